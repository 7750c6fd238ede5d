"""Commands that take networks from other tools, and hand them on."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import Json, Net, printable, report, table


def _nir(text: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, rich_help_panel="Spiking (NIR)")


def import_(
    model: Annotated[Path, typer.Argument(help="An .h5, .keras, QONNX or NIR file.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="NET", help="The .bnn file.")],
    input_scale: options.InputScale = None,
    input_offset: options.InputOffset = None,
    input_threshold: options.InputThreshold = None,
    input_range: options.InputRange = None,
    input_shape: Annotated[
        str | None, typer.Option(metavar="SIZES", help="Like 28,28,1, if the model leaves it open.")
    ] = None,
    classes: options.Classes = None,
    data: Annotated[
        str | None, typer.Option(help="Samples for the check. Default: random ones.")
    ] = None,
    quantise: Annotated[
        int | None,
        typer.Option(
            "--quantise",
            "--quantize",
            metavar="BITS",
            help="Round float layers. It loses accuracy.",
        ),
    ] = None,
    check: Annotated[bool, typer.Option(help="Run the source, and compare.")] = True,
    framework: Annotated[
        str | None,
        _nir("snntorch, norse, spikingjelly, or nir for others.", "--from", metavar="NAME"),
    ] = None,
    dt: Annotated[
        float | None, _nir("The time step, unless the graph shows it.", metavar="X")
    ] = None,
    reset: Annotated[
        list[str] | None, _nir("hard (zero) or soft (subtract); also NODE=KIND.", metavar="KIND")
    ] = None,
    reset_delay: Annotated[bool, _nir("snnTorch's reset_delay.")] = True,
    formats: Annotated[
        list[str] | None,
        _nir("Fixed point; also LAYER=Q4.12. Default: Q8.8.", "--format", metavar="Q"),
    ] = None,
    input_bits: Annotated[
        int | None, _nir("Round real inputs to these, over --input-range.", metavar="BITS")
    ] = None,
    frames: Annotated[int | None, _nir("Read recordings as so many frames.", metavar="N")] = None,
    frame_ms: Annotated[float | None, _nir("The length of a frame.", metavar="MS")] = None,
    binary: Annotated[bool, _nir("Frames hold 0 or 1, not counts.", "--binary")] = False,
    as_json: Json = False,
) -> None:
    """Turn a Larq, Keras, QONNX or NIR model into a network that gives its answers."""
    sizes = options.numbers("shape", input_shape)
    if sizes and any(size % 1 for size in sizes):
        raise bnn.BnnError(f"The input shape {input_shape!r} is not sizes. Give it like 28,28,1.")
    result = bnn.import_model(
        model,
        output,
        **options.input_keywords(input_scale, input_offset, input_threshold, input_range, classes),
        input_shape=[int(size) for size in sizes] if sizes else None,
        data=data,
        quantise=quantise,
        check=check,
        framework=framework,
        dt=dt,
        reset=reset or (),
        reset_delay=reset_delay,
        formats=formats or (),
        input_bits=input_bits,
        frames=frames,
        frame_ms=frame_ms,
        binary=binary,
    )
    rows = [
        (n.name, n.kind, "x".join(map(str, n.shape)), n.values, n.weights) for n in result.layers
    ]
    lines = [
        *table(("Layer", "Kind", "Shape", "Values", "Weights"), rows),
        f"Input: {result.input}.",
        *([f"Read with {result.dynamics}."] if result.dynamics else []),
        *(f"Rounded: {printable(loss)}." for loss in result.losses),
        f"Checked: {printable(result.checked)}.",
    ]
    if result.accuracy is not None:
        lines.append(
            f"Accuracy there: {result.accuracy:.2%}; the source has {result.source_accuracy:.2%}."
        )
    figures = {key: value for key, value in vars(result).items() if key != "network"}
    report(figures | {"files": [output]}, as_json, [*lines, f"Wrote {output}."])


def export(
    network: Net,
    to: Annotated[str, typer.Option(metavar="FORMAT", help="qonnx, hls4ml, c or arduino.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="PATH", help="Where to write.")],
    name: Annotated[str | None, typer.Option(help="In place of the network's own.")] = None,
    chip: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="It must fit this: uno, stm32f103c8, or like 64k/8k."),
    ] = None,
    tile: Annotated[
        str | None, typer.Option(metavar="HxW", help="The size of a free input.")
    ] = None,
    data: Annotated[str | None, typer.Option(help="For the Arduino sketch's sample.")] = None,
    as_json: Json = False,
) -> None:
    """Write a network for other tools, or as C for microcontrollers."""
    result = bnn.export(network, output, to=to, name=name, chip=chip, tile=tile, data=data)
    if not (needs := result.needs):
        report(result, as_json, [f"Wrote {path}." for path in result.files])
        return
    code = f"compiled for {needs.compiled_for}" if needs.compiled_for else "estimated"
    lines = [
        f"Flash: {needs.flash:,} bytes ({needs.weights:,} of weights, {needs.tables:,} of tables, "
        f"{needs.code:,} of code, {code}).",
        f"RAM: {needs.ram:,} bytes ({needs.arena:,} of arena, {needs.caller:,} for a sample"
        f"{' of floats' * needs.floats} and its scores, at most about {needs.stack:,} of stack).",
    ]
    if needs.chip_flash and needs.chip_ram:
        if needs.sketch_ram:
            lines.append(
                f"Arduino's core and the example sketch add about {needs.sketch_flash:,} bytes of "
                f"flash and {needs.sketch_ram:,} of RAM."
            )
        flash = needs.chip_flash - needs.flash - needs.sketch_flash
        ram = needs.chip_ram - needs.ram - needs.sketch_ram
        lines.append(
            f"It fits the {needs.chip}, and leaves {flash:,} bytes of flash and {ram:,} of RAM "
            "for your own program."
        )
    lines.append(f"Wrote {result.files[0]}. {output / 'README.md'} says how to use it.")
    report(result, as_json, lines)


import_.__name__ = "import"
COMMANDS = (import_, export)
