"""`export`: a network for other tools. See docs/import.md and docs/microcontrollers.md."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from bnn.api.network import Network, NetworkLike, load
from bnn.errors import BnnError
from bnn.files import StrPath, write_file
from bnn.plan.tiles import TileLike, at_tile
from bnn.progress import note

if TYPE_CHECKING:
    from bnn.data import DataLike
    from bnn.mcu.needs import Needs

_ONNX, _C = ("qonnx", "onnx", "hls4ml"), ("c", "arduino")


@dataclass(frozen=True)
class Exported:
    """C has a `name`, with which all of its own start, and `needs` of flash and RAM."""

    files: list[Path]
    name: str | None = field(default=None, metadata={"optional": True})
    needs: Needs | None = field(default=None, metadata={"optional": True})


def export(
    network: NetworkLike,
    output: StrPath,
    *,
    to: str = "qonnx",
    name: str | None = None,
    chip: str | None = None,
    tile: TileLike | None = None,
    data: DataLike | None = None,
) -> Exported:
    """Write a network as `qonnx`, `hls4ml`, `c` or `arduino`.

    For ONNX, a folder as `output` gets a file of the network's name. The other two are folders.
    They are refused if they do not fit the `chip`. `tile` fixes a free size of the input, like
    `"64x48"`. The example sketch of an Arduino library takes its sample from `data`.
    """
    to = to.lower()
    if to not in _ONNX + _C:
        raise BnnError(f"There is no export to {to!r}. Give qonnx, hls4ml, c or arduino.")
    if to in _ONNX and chip:
        raise BnnError("A chip is for C and Arduino. Leave it out.")
    if data is not None and to != "arduino":
        raise BnnError("Data is for the example sketch of an Arduino library. Leave it out.")
    loaded = load(network)
    graph = loaded.graph if tile is None else at_tile(loaded.graph, tile)
    loaded = Network(graph, name or loaded.name)
    if to in _ONNX:
        return _as_onnx(loaded, output, bipolar=to != "hls4ml")
    return _as_c(loaded, Path(output), to == "arduino", chip, data)


def _as_onnx(network: Network, output: StrPath, bipolar: bool) -> Exported:
    from bnn.convert.onnx.export import to_qonnx

    path = Path(output)
    if path.is_dir() or str(output).endswith(("/", "\\")):
        path /= f"{Path(network.name).name}.onnx"
    if path.suffix.lower() == ".bnn":
        raise BnnError(f"{path} is the name of a network. Name the export like model.onnx.")
    write_file(path, to_qonnx(network.graph, network.name, bipolar=bipolar))
    return Exported([path])


def _as_c(
    network: Network,
    folder: Path,
    arduino: bool,
    chip: str | None,
    data: DataLike | None,
) -> Exported:
    from bnn.build.folder import MANIFEST
    from bnn.build.names import identifier
    from bnn.mcu.chips import find_chip
    from bnn.mcu.folder import Export, sketch_batch, write_export
    from bnn.mcu.needs import needs_of
    from bnn.mcu.program import plan_program
    from bnn.mcu.raw import RawInput
    from bnn.mcu.sources import column_names

    if folder.suffix.lower() in (".c", ".cpp", ".h", ".hpp", ".zip", ".ino", ".bnn"):
        raise BnnError(f"The export is a folder of files. Name one like {folder.with_suffix('')}.")
    if (folder / MANIFEST).exists():
        raise BnnError(f"{folder} holds a build. Give the export a folder of its own.")
    target = None if chip is None else find_chip(chip)
    program = plan_program(network.graph)
    graph, name, samples = program.graph, identifier(network.name), None
    if data is not None:
        from bnn.data import simulation_samples

        samples = simulation_samples(data, graph)[0].x
    raw = RawInput.usual(graph.input, samples)
    sample = None if samples is None else samples[0]
    example_bytes = sketch_batch(program, raw, sample).nbytes if arduino else 0
    needs = needs_of(program, raw, target, example_bytes)
    files = write_export(Export(folder, name, arduino), program, raw, sample)
    if rows := raw.blurred_rows:
        columns = column_names(graph)
        named = len(columns) == len(graph.input.thresholds)
        where = f"the column {columns[rows[0]]!r}" if named else "the input"
        note(
            f"A float has too few digits to tell the levels of {where} apart, so the C may give "
            "other answers than Python. Subtract the values' offset, and train again."
        )
    return Exported(files, name, needs)
