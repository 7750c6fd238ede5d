"""`pack_weights`: from a network to an engine's ROM files."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from bnn.api.network import NetworkLike, load
from bnn.build.choose import Wishes, choose_engine
from bnn.build.folder import open_build
from bnn.build.names import identifier
from bnn.errors import BnnError
from bnn.files import StrPath, write_folder
from bnn.network import dense_chain
from bnn.pack.bits import Rows
from bnn.pack.image import load_image
from bnn.pack.program import pack_network
from bnn.pack.romfiles import rom_format
from bnn.pack.spec import EngineSpec
from bnn.pack.words import as_words, rom_files


@dataclass(frozen=True)
class PackResult:
    """`words` counts the 1024-bit words of weights."""

    shape: str
    words: int
    files: list[Path]


def pack_weights(
    network: NetworkLike,
    output: StrPath,
    *,
    format: str = "mem",
    for_build: StrPath | None = None,
    shape: str | None = None,
    lanes: int | None = None,
) -> PackResult:
    """Write the contents of an engine's memories, one file for each.

    The engine is the one in the folder `for_build`, or else the default one.
    For a loadable engine, the load image is written too.
    """
    form, network = rom_format(format), load(network)
    chain = dense_chain(network.graph)
    if for_build is None:
        spec = choose_engine(chain, Wishes(shape, lanes))
    elif shape is None and lanes is None:
        if not isinstance(built := open_build(for_build).spec, EngineSpec):
            raise BnnError(f"{for_build} is a pipeline, whose weights are built in. Use an engine.")
        spec = built
    else:
        raise BnnError("A build already fixes the shape and the lanes. Give one or the other.")
    program = pack_network(chain, spec)
    memories = as_words(program)
    if spec.loadable:
        memories["image"] = Rows.of_bytes(spec.stream_width, load_image(program, spec))
    files = rom_files(memories, form, identifier(network.name))
    layout = {
        "memories": {name: {"rows": len(r), "width": r.width} for name, r in memories.items()},
        "layer_fields": spec.layer_fields.widths,
        "score_fields": spec.score_fields.widths,
        "setting_fields": spec.setting_fields.widths,
        "engine": spec.to_json(),
    }
    files["layout.json"] = json.dumps(layout, indent=2) + "\n"
    return PackResult(
        str(spec.shape), len(memories["weights"]), write_folder(output, files, "pack")
    )
