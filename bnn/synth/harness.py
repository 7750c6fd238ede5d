"""Writing the harness in which a design is routed."""

from __future__ import annotations

from pathlib import Path

from bnn.build.convert import to_verilog
from bnn.build.folder import Build
from bnn.build.templating import render
from bnn.rtl.harness import serialiser
from bnn.rtl.signals import bit, vector
from bnn.rtl.top import instantiate

HARNESS = "harness"
# Beside the data: reset, `tuser`, `tlast`, `tvalid` and `tready` in; all but reset out.
_CONTROL_INPUTS, _CONTROL_OUTPUTS = 6, 5


def write_harness(build: Build, work: Path) -> str:
    """Gives the name of the file, whose top module is `HARNESS`."""
    spec = build.spec
    buses = (
        vector(build.input_width + _CONTROL_INPUTS),
        vector(spec.output_width + _CONTROL_OUTPUTS),
    )
    pins = to_verilog(instantiate(serialiser, bit(), bit(), bit(), *buses), "serialiser")
    top = render(
        "harness.v.j2", {"name": build.name, "spec": spec, "input_width": build.input_width}
    )
    (work / f"{HARNESS}.v").write_text(pins + "\n" + top, "utf-8")
    return f"{HARNESS}.v"
