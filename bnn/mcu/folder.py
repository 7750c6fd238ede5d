"""The folder of an export, as plain C or as an Arduino library, and reading it back."""

from __future__ import annotations

import io
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.build.folder import NETWORK
from bnn.build.names import identifier
from bnn.build.script import synthetic_samples
from bnn.errors import MALFORMED, BnnError
from bnn.files import StrPath, write_folder
from bnn.mcu.chips import AVR_ARRAY_BYTES
from bnn.mcu.code import Table
from bnn.mcu.program import Program
from bnn.mcu.raw import RawInput
from bnn.mcu.sources import c_sources, render
from bnn.network import Graph, reference, storage

MANIFEST = "export.json"
_VERSION = 1
_JOB = "export"
_MOST_SKETCH_VALUES = 2**16


@dataclass(frozen=True)
class Export:
    """`name` starts every C name, and is the stem of the files."""

    folder: Path
    name: str
    arduino: bool

    @property
    def graph(self) -> Graph:
        return storage.load(self.folder / ("extras" if self.arduino else "") / NETWORK)

    @property
    def sources(self) -> list[Path]:
        return [
            self.folder / ("src" if self.arduino else "") / (self.name + s) for s in (".h", ".c")
        ]


def is_export(folder: StrPath) -> bool:
    return (Path(folder) / MANIFEST).is_file()


def open_export(folder: StrPath) -> Export:
    try:
        manifest = json.loads((Path(folder) / MANIFEST).read_bytes())
        if manifest["version"] > _VERSION:
            raise BnnError(f"{folder} was exported by a newer release. Upgrade bnn-kit.")
        # The name goes into C and into tools' commands, and a folder may come from anyone.
        if manifest["name"] != identifier(manifest["name"]):
            raise ValueError(manifest["name"])
        return Export(Path(folder), manifest["name"], manifest["to"] == "arduino")
    except (OSError, *MALFORMED) as error:
        raise BnnError(
            f"{Path(folder) / MANIFEST} is damaged, or was not written by bnn. Move it away, "
            "and export the network again."
        ) from error


def write_export(
    export: Export, program: Program, raw: RawInput, sample: np.ndarray | None
) -> list[Path]:
    """The examples pass samples as `raw`. Without a `sample`, the sketch gets a synthetic one."""
    name = export.name
    if is_export(export.folder) and (other := open_export(export.folder).name) != name:
        raise BnnError(f"{export.folder} holds the export {other}. Give each a folder of its own.")
    sources = c_sources(program, name)
    network = storage.to_bytes(program.graph)
    about = {
        "README.md": render("README.md", program, name, arduino=export.arduino, floats=raw.floats)
    }
    files: dict[str, str | bytes]
    if export.arduino:
        library = {f"src/{file}": text for file, text in sources.items()} | about
        library["examples/Classify/Classify.ino"] = _sketch(program, name, raw, sample)
        for file in ("library.properties", "library.json"):
            library[file] = render(file, program, name)
        files = {**library, f"extras/{NETWORK}": network, f"{name}.zip": _zipped(name, library)}
    else:
        cmake = render("CMakeLists.txt", program, name)
        files = {**sources, "CMakeLists.txt": cmake, **about, NETWORK: network}
    manifest = {"version": _VERSION, "name": name, "to": "arduino" if export.arduino else "c"}
    return write_folder(export.folder, files | {MANIFEST: json.dumps(manifest) + "\n"}, _JOB)


def _sketch(program: Program, name: str, raw: RawInput, sample: np.ndarray | None) -> str:
    graph = program.graph
    if raw.size > _MOST_SKETCH_VALUES:
        graph.input.refuse(
            f"has more than the {_MOST_SKETCH_VALUES:,} values that a sketch can hold"
        )
    batch = sketch_batch(program, raw, sample)
    if graph.spiking:
        scores = reference.frames(graph, batch)[graph.outputs[0]][:, -1]
    else:
        scores = reference.scores(graph, batch)
    return render(
        "sketch.ino",
        program,
        name,
        sample=Table("example", batch.ravel()),
        type="float" if raw.floats else f"{name}_raw",
        synthetic=sample is None,
        frames=batch.size // raw.size,
        expected=int(scores.ravel()[0]),
    )


def sketch_batch(program: Program, raw: RawInput, sample: np.ndarray | None) -> np.ndarray:
    """The sketch's sample, as a batch. A clip is cut to the frames that an AVR's array holds."""
    batch = synthetic_samples(program.graph, 1) if sample is None else sample[None]
    if program.graph.spiking:
        batch = batch[:, : max(1, AVR_ARRAY_BYTES // (raw.size * raw.dtype.itemsize))]
    return raw.rounded(batch)


def _zipped(name: str, files: dict[str, str]) -> bytes:
    """With fixed dates, so that the same network gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            entry = zipfile.ZipInfo(f"{name}/{path}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return content.getvalue()
