"""Synthesising a pipeline stage by stage, so that an unchanged stage is not synthesised again."""

from __future__ import annotations

import json
import os
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bnn.build.devices import Device
from bnn.build.names import network_entity
from bnn.files import digest, recall, remember
from bnn.progress import counted
from bnn.synth.toolchain import need_tool
from bnn.synth.yosys import Synthesis, flow_for, run_yosys
from bnn.tools import end_children

_TOP = "stage"
# A stage that is synthesised alone gets these at its ports, and the whole design does not.
_PADS = ("BUFG", "IBUF", "OBUF")


def synthesise_stages(verilog: str, top: str, device: Device, work: Path) -> Synthesis:
    """The cells of each module but those that only join others, and under `top` their sum."""
    flow, version = flow_for(device), need_tool("yosys").run(["-V"], work).split(" (")[0].strip()
    modules = re.findall(r"^module (\w+)(.*?^endmodule)", verilog, re.DOTALL | re.MULTILINE)
    texts = {
        name: f"module {_TOP}{body.replace(name, _TOP)}\n"
        for name, body in modules
        if name not in (top, network_entity(top))
    }

    def cells(text: str) -> Counter[str]:
        key = digest(version + flow.command + text)[:32]
        if (known := recall("synthesis", key)) is not None:
            return Counter(json.loads(known))
        (folder := work / key).mkdir()
        (folder / "stage.v").write_text(text, "utf-8")
        found = run_yosys(folder, device, ["stage.v"], _TOP, counts_only=True).cells[_TOP]
        inner = Counter({cell: count for cell, count in found.items() if cell not in _PADS})
        remember("synthesis", key, json.dumps(inner).encode())
        return inner

    largest_first = sorted(set(texts.values()), key=len, reverse=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {text: pool.submit(cells, text) for text in largest_first}
        try:
            results = {text: jobs[text].result() for text in counted(jobs, "Stages synthesised")}
        except BaseException:
            # An interruption reaches only this thread, and the others would wait for their Yosys.
            pool.shutdown(wait=False, cancel_futures=True)
            while not all(job.done() for job in jobs.values()):
                end_children(os.getpid(), within=work)
                time.sleep(0.05)
            raise
    each = {name: results[text] for name, text in texts.items()}
    return Synthesis(flow, each | {top: sum(each.values(), Counter())}, version)
