"""`export`: a network for other tools. See docs/import.md."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from bnn.api.network import NetworkLike, load
from bnn.errors import BnnError
from bnn.files import StrPath, write_file


@dataclass(frozen=True)
class Exported:
    files: list[Path]


def export(network: NetworkLike, output: StrPath, *, to: str = "qonnx") -> Exported:
    """Write a network for other tools. A folder as `output` gets a file of the network's name."""
    if to.lower() not in ("qonnx", "onnx", "hls4ml"):
        raise BnnError(f"There is no export to {to!r}. Give qonnx or hls4ml.")
    from bnn.convert.onnx.export import to_qonnx

    loaded, path = load(network), Path(output)
    if path.is_dir() or str(output).endswith(("/", "\\")):
        path /= f"{loaded.name}.onnx"
    if path.suffix.lower() == ".bnn":
        raise BnnError(f"{path} is the name of a network. Name the export like model.onnx.")
    write_file(path, to_qonnx(loaded.graph, loaded.name, bipolar=to.lower() != "hls4ml"))
    return Exported([path])
