"""Commands that train networks."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import bnn
from bnn.cli import options
from bnn.cli.common import DATA_HELP, Data, Folder, Json, Simulator, report
from bnn.cli.detecting import training_lines
from bnn.cli.simulating import fail_on_mismatch
from bnn.cli.simulation_text import simulation_lines

Epochs = Annotated[int | None, typer.Option(help="Epochs in all, over both steps.")]
Seed = Annotated[int | None, typer.Option(help="The same seed gives the same network.")]


def _width(what: str) -> Any:
    return typer.Option(metavar="N", help=f"{what}: 1 to 8, or ternary.", rich_help_panel="Widths")


def _encoding(text: str) -> Any:
    return typer.Option(metavar="N", help=text, rich_help_panel="Widths")


def _spiking(text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Spiking networks")


Output = Annotated[Path, typer.Option("--output", "-o", metavar="NET", help="The .bnn file.")]
RecipeName = Annotated[str | None, typer.Argument(help="A TOML file or a built-in name.")]
Layers = Annotated[str | None, typer.Option(help="Hidden layers, like 256,256 or c32,p,c64,p,128.")]
BothBits = Annotated[str | None, _width("Bits of weights and activations")]
WeightBits = Annotated[str | None, _width("Bits of weights")]
ActivationBits = Annotated[str | None, _width("Bits of activations")]
InputBits = Annotated[int | None, _encoding("Round each input to a level of N bits.")]
Validation = Annotated[
    float | None, typer.Option(help="A share of the training samples to choose settings on.")
]
Checkpoint = Annotated[
    Path | None, typer.Option(help="Where to keep the state. Default: beside the output.")
]
Resume = Annotated[
    bool, typer.Option("--resume", help="Refuse to start afresh if there is no checkpoint.")
]


def quickstart(
    output: Folder = Path("quickstart"),
    data: Data = "mnist-5k",
    epochs: Epochs = None,
    seed: Seed = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Train a network, write its engine as VHDL, and verify it."""
    result = bnn.quickstart(output, data=data, epochs=epochs, seed=seed, simulator=simulator)
    lines = [
        _accuracies(result.real_accuracy, result.accuracy, result.count),
        *(line for simulation in result.simulations for line in simulation_lines(simulation)),
        f"The network is {result.files[-1]}.",
        f"The VHDL is {result.files[0]}. {output / 'README.md'} describes its ports and the rest.",
    ]
    report(result, as_json, lines)
    for simulation in result.simulations:
        fail_on_mismatch(simulation)


def train(
    data: Data,
    output: Output,
    recipe: RecipeName = None,
    layers: Layers = None,
    epochs: Epochs = None,
    seed: Seed = None,
    sparsity: Annotated[
        float | None, typer.Option(help="Make the weights ternary, with this share of zeros.")
    ] = None,
    bits: BothBits = None,
    weight_bits: WeightBits = None,
    activation_bits: ActivationBits = None,
    input_bits: InputBits = None,
    thermometer: Annotated[int | None, _encoding("Compare each input with N thresholds.")] = None,
    label: options.Label = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    window: options.Window = None,
    hop: options.Hop = None,
    decimate: options.Decimate = None,
    step: options.Step = None,
    split: options.Split = None,
    group: options.Group = None,
    time: options.Time = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    unlabelled: options.Unlabelled = None,
    frames: Annotated[int | None, _spiking("The frames of a clip.")] = None,
    frame_ms: Annotated[float | None, _spiking("Milliseconds of events in a frame.")] = None,
    neuron: Annotated[str | None, _spiking("if, lif or plif.")] = None,
    formats: Annotated[
        list[str] | None, _spiking("Like Q8.8, or conv1=Q2.6/Q8.8 for one layer.", "--format")
    ] = None,
    validation: Validation = None,
    checkpoint: Checkpoint = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Train a real-valued network, then a bitwise or a fixed-point spiking one from it."""
    result = bnn.train_network(
        recipe,
        data=data,
        layers=layers,
        epochs=epochs,
        seed=seed,
        sparsity=sparsity,
        bits=_bits(bits),
        weight_bits=_bits(weight_bits),
        activation_bits=_bits(activation_bits),
        input_bits=input_bits,
        thermometer=thermometer,
        validation=validation,
        **options.table_keywords(
            label, columns, ignore, window, hop, decimate, step, split, group, time
        ),
        bands=bands,
        sensor=sensor,
        unlabelled=unlabelled,
        frames=frames,
        frame_ms=frame_ms,
        neuron=neuron,
        formats=formats or None,
        output=output,
        checkpoint=checkpoint,
        resume=resume,
    )
    from bnn.api.detector_training import DetectorResult

    if isinstance(result, DetectorResult):
        figures = [name for name in vars(result) if name != "network"]
        lines = list(training_lines(result))
    else:
        figures = ["accuracy", "real_accuracy", "validation_accuracy", "macro_f1", "count"]
        form = "in fixed point" if result.activity else "bitwise"
        lines = [_accuracies(result.real_accuracy, result.accuracy, result.count, form)]
    if result.activity:
        figures.append("activity")
        shares = (f"{name} {share:.1%}" for name, share in result.activity.items())
        lines.append(f"Activity: {', '.join(shares)}")
    report(
        {name: getattr(result, name) for name in figures} | {"files": [output]},
        as_json,
        [*lines, f"Wrote {output}."],
    )


def distill(
    teacher: Annotated[Path, typer.Argument(help="An .h5, .keras or ONNX file.")],
    output: Output,
    recipe: RecipeName = None,
    data: Annotated[str | None, typer.Option(help=f"{DATA_HELP} Default: none.")] = None,
    samples: Annotated[
        int | None, typer.Option(metavar="N", help="Use only N training samples, or 0.")
    ] = None,
    synthetic: Annotated[
        int | None, typer.Option(metavar="N", help="Samples to make. Default: where data is short.")
    ] = None,
    synthesis: Annotated[
        str | None, typer.Option(metavar="HOW", help="Without data: recover (Keras) or generate.")
    ] = None,
    input_scale: options.InputScale = None,
    input_offset: options.InputOffset = None,
    input_threshold: options.InputThreshold = None,
    input_range: options.InputRange = None,
    classes: options.Classes = None,
    layers: Layers = None,
    epochs: Epochs = None,
    seed: Seed = None,
    bits: BothBits = None,
    weight_bits: WeightBits = None,
    activation_bits: ActivationBits = None,
    input_bits: InputBits = None,
    bands: options.Bands = None,
    sensor: options.Sensor = None,
    unlabelled: options.Unlabelled = None,
    validation: Validation = None,
    checkpoint: Checkpoint = None,
    resume: Resume = False,
    as_json: Json = False,
) -> None:
    """Train a small quantised student on the answers of a large float teacher."""
    result = bnn.distill(
        teacher,
        recipe,
        data=data,
        samples=samples,
        synthetic=synthetic,
        synthesis=synthesis,
        **options.input_keywords(input_scale, input_offset, input_threshold, input_range, classes),
        layers=layers,
        epochs=epochs,
        seed=seed,
        bits=_bits(bits),
        weight_bits=_bits(weight_bits),
        activation_bits=_bits(activation_bits),
        input_bits=input_bits,
        bands=bands,
        sensor=sensor,
        unlabelled=unlabelled,
        validation=validation,
        output=output,
        checkpoint=checkpoint,
        resume=resume,
    )
    lines = [
        f"Parameters: {result.parameters:,}, which is {1 / result.size_ratio:.1%} of the "
        f"teacher's {result.teacher_parameters:,}",
        f"The teacher's label on {result.agreement:.2%} of synthetic samples. Without data, the "
        "accuracy is unknown."
        if result.accuracy is None
        else f"Accuracy on {result.count:,} held-out labels: {result.accuracy:.2%}; the teacher "
        f"has {result.teacher_accuracy:.2%}\n"
        f"Macro F1: {result.macro_f1:.2%}; the teacher has {result.teacher_macro_f1:.2%}",
        f"Wrote {output}.",
    ]
    figures = {key: value for key, value in vars(result).items() if key != "network"}
    report(figures | {"files": [output]}, as_json, lines)


def _bits(text: str | None) -> int | str | None:
    return int(text) if text and text.isdecimal() and len(text) < 10 else text and text.lower()


def _accuracies(real: float | None, exact: float, count: int, form: str = "bitwise") -> str:
    first = "" if real is None else f"{real:.2%} real-valued, "
    return f"Accuracy on {count:,} held-out samples: {first}{exact:.2%} {form}"


COMMANDS = (quickstart, train, distill)
