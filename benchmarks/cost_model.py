"""The cost model against Yosys and the simulator, on designs that it was not fitted to.

With --calibrate, fit its rates to other designs first, and write bnn/build/rates.json. The
rates of multi-bit parts are fitted after the rest, and `--calibrate multi-bit` fits only those.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

ROOT = Path(__file__).parent.parent

import bnn
from bnn.build.contents import Target, build_files
from bnn.build.cost import estimate, map_memories, multi_bit_sizes, part_sizes
from bnn.build.devices import find_device
from bnn.build.engine_contents import engine_contents
from bnn.build.folder import open_build
from bnn.files import write_folder
from bnn.network import BINARY, TERNARY, dense_chain
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from tests.low_bit import LOW_BIT, even_chain, signed, unsigned
from tests.networks import random_graph

RATES = ROOT / "bnn/build/rates.json"

# (layer sizes, shape, engine options, network options). The weights are random.
CALIBRATION = [
    ([64, 32, 4], "1x8", {"stream_width": 8}, {}),
    ([300, 120, 10], "2x16", {"stream_width": 16, "banks": 2}, {}),
    ([784, 256, 256, 10], "4x16", {"stream_width": 16, "batch": 4}, {}),
    ([500, 500, 20], "2x64", {"banks": 2, "batch": 2}, {}),
    ([400, 300, 300, 10], "16x16", {}, {"scores": "scaled"}),
    ([784, 300, 200, 10], "4x64", {"banks": 2}, {}),
    ([1000, 200, 40], "2x128", {"stream_width": 64}, {"ternary": [0]}),
    ([256, 256, 256, 10], "16x32", {"batch": 3, "stream_width": 64}, {}),
    ([600, 200, 5], "8x128", {}, {}),
    ([200, 100, 10], "8x32", {"batch": 8, "stream_width": 128}, {"scores": "ranks"}),
    ([200, 100, 10], "32x1", {}, {}),
    ([100, 250, 10], "128x1", {}, {}),
    ([784, 128, 10], "2x16", {"loadable": True, "spare": False, "stream_width": 16}, {}),
    ([100, 50, 10], "4x32", {"loadable": True}, {}),
    ([500, 400, 10], "8x32", {"loadable": True, "banks": 2, "stream_width": 64}, {}),
    ([784, 200, 10], "1x16", {"loadable": True, "stream_width": 8, "batch": 2}, {}),
    ([900, 300, 10], "2x16", {"banks": 3, "stream_width": 16}, {}),
    ([30, 60, 10], "32x16", {"loadable": True, "spare": False}, {}),
]
# (layer sizes, shape, engine options, weights, activations).
MULTI_BIT_CALIBRATION = [
    ([100, 30, 4], "1x16", {"stream_width": 16}, TERNARY, TERNARY),
    ([60, 12, 5], "2x16", {"stream_width": 16}, signed(8), unsigned(8)),
    ([200, 60, 10], "8x16", {"stream_width": 16}, BINARY, unsigned(3)),
    ([300, 40, 10], "2x64", {"batch": 2}, signed(3), unsigned(5)),
    ([200, 50, 8], "4x16", {"loadable": True, "spare": False}, signed(4), unsigned(2)),
    ([120, 64, 6], "8x32", {}, signed(6), unsigned(2)),
    ([300, 8, 3], "8x8", {"stream_width": 8}, signed(8), unsigned(6)),
]
# (network, options of `bnn build`, device).
HELD_OUT = [
    ("mnist-tfc", {}, "xc7"),
    ("mnist-sfc", {"lanes": 256, "batch": 4}, "xc7"),
    ("mnist-sfc", {"loadable": True}, "xc7"),
    ("mnist-sfc", {"cycles": 200}, "xc7"),
    ("mnist-tfc", {"shape": "64x1", "lanes": 64}, "xc7"),
    ("mnist-sfc", {"lanes": 512}, "ecp5"),
    ("mnist-tfc", {"lanes": 256, "batch": 6}, "ecp5"),
    ("mnist-sfc", {"lanes": 128, "loadable": True}, "ecp5"),
    ("mnist-tfc", {"lanes": 128, "batch": 2}, "ice40-hx8k"),
    ("mnist-sfc", {"cycles": 2000, "device": "ice40-up5k"}, "ice40-up5k"),
    ("ternary", {"lanes": 256, "batch": 2}, "xc7"),
    ("4-bit", {"lanes": 256, "loadable": True}, "ecp5"),
    ("ternary", {"lanes": 128}, "ice40"),
]


def synthesised(family, graph, shape, engine):
    spec = size_engine(dense_chain(graph), Shape.parse(shape), **engine)
    with tempfile.TemporaryDirectory() as folder:
        write_folder(
            folder,
            build_files(
                engine_contents(graph, spec, "bnn_design"), Target("bnn_design", "verilog")
            ),
            "build",
        )
        result = bnn.synthesise(folder, family)
    print(family, shape, engine, result.luts, result.ffs, result.brams, file=sys.stderr, flush=True)
    return spec, {"luts": result.luts, "ffs": result.ffs}


def fit_rates(family, designs, rates, multi_bit):
    """Fit one kind of part to what the other kind's `rates` leave unexplained."""
    results = [synthesised(family, *design) for design in designs]
    sizes = [part_sizes(spec, map_memories(spec, find_device(family))) for spec, _ in results]
    parts = [n for n in sizes[0] if (n in multi_bit_sizes(results[0][0])) == multi_bit]
    for cell in ("luts", "ffs"):
        kept = {part: rate for part, rate in rates[cell].items() if part not in parts}
        counts = np.array([count[cell] for _, count in results])
        known = np.array([sum(rate * s[part] for part, rate in kept.items()) for s in sizes])
        # Each row is divided by its count, so that the relative error is what is least.
        rows = np.array([[s[part] for part in parts] for s in sizes]) / counts[:, None]
        fitted, _ = nnls(rows, 1 - known / counts)
        rates[cell] = kept | {part: round(r, 3) for part, r in zip(parts, fitted, strict=True) if r}


def calibrate(everything):
    binary = [
        (random_graph(sizes, **net), shape, engine) for sizes, shape, engine, net in CALIBRATION
    ]
    wide = [
        (even_chain(sizes, *values), shape, engine)
        for sizes, shape, engine, *values in MULTI_BIT_CALIBRATION
    ]
    rates = json.loads(RATES.read_text())
    for family, own in rates.items():
        if everything:
            fit_rates(family, binary, own, multi_bit=False)
        fit_rates(family, wide, own, multi_bit=True)
        RATES.write_text(json.dumps(rates, indent=1) + "\n")


def compare(network, options, device):
    with tempfile.TemporaryDirectory() as folder:
        source = bnn.Network(even_chain(*LOW_BIT[network])) if network in LOW_BIT else network
        built = bnn.build_design(source, folder, hdl="verilog", **options)
        model = estimate(open_build(folder).spec, find_device(device))
        real, simulated = bnn.synthesise(folder, device), bnn.simulate(folder, count=12)
    assert simulated.mismatches == 0
    kind = ", loadable" if built.loadable else ""
    print(
        f"| `{network}`, {built.shape} × {built.batch}{kind} | {device} "
        f"| {built.cycles_per_sample:,.6g} / {simulated.cycles_per_sample:,.6g} "
        f"| {model.brams} / {real.brams} | {model.luts:,} / {real.luts:,} "
        f"| {model.luts / real.luts - 1:+.0%} |",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibrate", nargs="?", const="all", choices=["all", "multi-bit"])
    if scope := parser.parse_args().calibrate:
        calibrate(scope == "all")
    else:
        print("| Design (shape × batch) | Device | Cycles | Block RAMs | LUTs | Error |")
        print("| --- | --- | ---: | ---: | ---: | ---: |")
        for design in HELD_OUT:
            compare(*design)
