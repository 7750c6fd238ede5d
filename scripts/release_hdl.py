"""Write hdl/ and sim/: the loadable engine, and a bench for it that needs only GHDL."""

from pathlib import Path

import bnn
from bnn.build.choose import Wishes, choose_engine
from bnn.build.contents import Target, build_files
from bnn.build.engine_contents import engine_contents
from bnn.build.folder import MANIFEST
from bnn.build.script import Script, synthetic_samples
from bnn.build.templating import render
from bnn.files import write_file
from bnn.network import dense_chain
from bnn.pack.image import load_image
from bnn.pack.program import pack_network
from bnn.pack.spec import Status

ROOT = Path(__file__).parent.parent
NAME = "bnn_engine"


def released_files():
    largest = bnn.load("mnist-lfc").graph
    spec = choose_engine(dense_chain(largest), Wishes(loadable=True))
    built = build_files(engine_contents(largest, spec, NAME), Target(NAME))
    files = {f"hdl/{name}": built[name] for name in (f"{NAME}.vhd", "bnn_support.vhd", MANIFEST)}

    script = Script(spec)
    for network in ("mnist-tfc", "mnist-sfc"):
        graph = bnn.load(network).graph
        image = load_image(pack_network(dense_chain(graph), spec), spec)
        files[f"hdl/{network}.bin"] = image
        script.send_image(image[:64], Status.BAD_IMAGE)
        script.send_image(image)
        script.send_samples(graph, synthetic_samples(graph, 4))
    files |= {
        f"sim/{NAME}_tb.vhd": built[f"{NAME}_tb.vhd"],
        "sim/stimulus.txt": script.stimulus_text(),
        "sim/expected.txt": script.expected_text(),
        "sim/Makefile": render("Makefile.j2", {"name": NAME, "hdl": "vhdl", "sources": "../hdl"}),
    }
    return {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}


if __name__ == "__main__":
    for name, content in released_files().items():
        write_file(ROOT / name, content)
