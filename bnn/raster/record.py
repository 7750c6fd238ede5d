"""What a network remembers of the images that it was trained on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnn.data import front_end
from bnn.data.picture_input import picture_form
from bnn.errors import BnnError, reading_record
from bnn.network import Graph
from bnn.raster.bands import Band, describe
from bnn.raster.scenes import MAX_CODE

_KIND = "raster"


@dataclass(frozen=True, eq=False)
class Record:
    """`fill` stands in for pixels without data, and `codes` are the classes' values in a mask.

    `sizes` has each band's mean absolute value, against which a scene's unit is checked.
    """

    bands: tuple[Band, ...]
    fill: np.ndarray
    codes: tuple[int, ...]
    sizes: np.ndarray | None = None
    unlabelled: int | None = None

    def front_end(self) -> dict[str, Any]:
        assert self.sizes is not None
        return {
            "kind": _KIND,
            "bands": [band.name for band in self.bands],
            "nanometres": [band.nanometres for band in self.bands],
            "band_numbers": [band.number for band in self.bands],
            "bands_in_file": self.bands[0].of,
            "unnamed_in_file": self.bands[0].unnamed,
            "fill": self.fill.tolist(),
            "usual_sizes": self.sizes.tolist(),
            "mask_values": list(self.codes),
            "unlabelled": self.unlabelled,
        }


def takes_scenes(graph: Graph) -> bool:
    """Whether a TIFF is a scene to the network, and not a picture with one label."""
    return len(graph.tensors[graph.outputs[0]].shape) == 3 or picture_form(graph) is None


def record_of(graph: Graph) -> Record:
    """A network that was made otherwise takes bands in order, or by the names of its columns."""
    channels = graph.input.channels_last_shape[-1] or 0
    if graph.classes > MAX_CODE + 1:
        raise BnnError(f"A mask holds {MAX_CODE + 1} classes, and the network has {graph.classes}.")
    if graph.front_end.get("kind") != _KIND:
        table = front_end.settings_in(graph.front_end)
        names = table.columns if table else [None] * channels
        bands = tuple(describe(names, [{}] * len(names), None))
        middles = np.median(graph.input.thresholds, axis=1).clip(
            *graph.input.raw_range or (-1e9, 1e9)
        )
        fill = np.broadcast_to(middles.round() if graph.input.whole else middles, channels)
        ends = np.abs(np.reshape(graph.input.spans, (-1, 2)))
        sizes = ends.mean(axis=1) if len(ends) else None
        return Record(bands, fill.astype(np.float32), tuple(range(graph.classes)), sizes)
    with reading_record("bands"):
        facts = graph.front_end
        each = zip(facts["band_numbers"], facts["bands"], facts["nanometres"], strict=True)
        of, unnamed = int(facts["bands_in_file"]), bool(facts["unnamed_in_file"])
        record = Record(
            tuple(
                Band(int(n), of, name and str(name), nm and float(nm), unnamed)
                for n, name, nm in each
            ),
            np.array(facts["fill"], np.float32).reshape(channels),
            tuple(map(int, facts["mask_values"])),
            np.array(facts["usual_sizes"], float).reshape(channels),
            None if facts["unlabelled"] is None else int(facts["unlabelled"]),
        )
        fits = len(record.bands) == channels and len(record.codes) == graph.classes
        numbered = all(1 <= band.number <= of for band in record.bands)
        if not (fits and numbered and 0 <= min(record.codes) <= max(record.codes) <= MAX_CODE):
            raise ValueError("it does not suit the layers")
    return record
