"""Each engine shape against the baseline and published peers: docs/figures.md.

Cycles are simulated, logic is synthesised, and Fmax is routed. `--only` picks rows by name.
"""

import argparse
import tempfile

import bnn
from benchmarks.tables import row
from tests.low_bit import LOW_BIT, even_chain

SYNTHESISED = {
    "baseline": {"shape": "1024x1"},
    "default": {},
    "loadable": {"loadable": True},
    "wide": {"cycles": 750},
}
ROUTED = {
    "up5k": ("mnist-sfc", {"device": "ice40-up5k", "cycles": 6000}),
    "ecp5": ("mnist-lfc", {"device": "ecp5-85f", "lanes": 2048, "shape": "64x32", "batch": 4}),
}
# Published by their authors, from vendor tools: cycles, LUTs, block RAMs, logic efficiency.
PEERS = {
    "FINN, LFC-max (published)": ("128", "83,000", "396", "3.65"),
    "BNN-PYNQ, LFC (published)": ("", "28,360", "110", "4.52"),
    "Ye and Huang (published)": ("4,100", "33,000 Cyclone IV cells", "", ""),
}


def header(*cells):
    print()
    row(*cells)
    row("---", *["---:"] * (len(cells) - 1))


def flags(options):
    words = (
        f"--{name}" if value is True else f"--{name} {value}" for name, value in options.items()
    )
    return f"`{' '.join(words)}`" if options else "default"


def measure(network, options, **synthesis):
    with tempfile.TemporaryDirectory() as folder:
        built = bnn.build_design(network, folder, hdl="verilog", **options)
        simulated = bnn.simulate(folder, count=4 * built.batch)
        assert simulated.mismatches == 0
        return built, simulated, bnn.synthesise(folder, **synthesis)


def synthesised(options):
    built, simulated, result = measure("mnist-lfc", options, device="xc7")
    assert result.dsps == 0
    row(
        flags(options),
        f"{built.shape} × {built.batch}",
        f"{simulated.cycles_per_sample:,.6g}",
        f"{simulated.latency_cycles:,}",
        f"{result.luts:,}",
        f"{result.ffs:,}",
        result.cells.get("CARRY4", 0),
        result.brams,
        f"{simulated.memory_bits_read / 1e6:.2f} M",
        f"**{result.logic_efficiency:.2f}**",
    )


def low_bit(name):
    built, simulated, result = measure(bnn.Network(even_chain(*LOW_BIT[name])), {}, device="xc7")
    assert result.dsps == 0
    cycles = (f"{simulated.cycles_per_sample:,.6g}", f"{simulated.latency_cycles:,}")
    row(name, built.shape, *cycles, f"{result.luts:,}", f"{result.ffs:,}", result.brams)


def routed(network, options):
    _, simulated, result = measure(network, options, route=True)
    rams = f"{result.brams} + {result.sprams} large" if result.sprams else result.brams
    row(
        f"`{network}` {flags(options)}",
        f"{simulated.cycles_per_sample:,.6g}",
        f"{result.luts:,}",
        f"{result.ffs:,}",
        rams,
        result.fmax_mhz,
        f"**{result.samples_per_second:,}**",
    )


if __name__ == "__main__":
    names = [*SYNTHESISED, *LOW_BIT, *ROUTED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    chosen = parser.parse_args().only
    costs = ("LUTs", "Flip-flops", "Carry cells", "Block RAMs", "Bits read", "Efficiency")
    header("Options", "Shape × batch", "Cycles", "Latency", *costs)
    for name in chosen:
        if name in SYNTHESISED:
            synthesised(SYNTHESISED[name])
    for peer, (cycles, luts, brams, efficiency) in PEERS.items():
        row(peer, "", cycles, "", luts, "", "", brams, "", efficiency)
    header("Widths", "Shape", "Cycles", "Latency", "LUTs", "Flip-flops", "Block RAMs")
    for name in chosen:
        if name in LOW_BIT:
            low_bit(name)
    header("Design", "Cycles", "LUTs", "Flip-flops", "Block RAMs", "Fmax (MHz)", "Images a second")
    for name in chosen:
        if name in ROUTED:
            routed(*ROUTED[name])
