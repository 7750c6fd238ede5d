"""`segment`: the class of every pixel of a GeoTIFF, in bounded memory. See docs/segmentation.md."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bnn.api.evaluation import Evaluation, compare
from bnn.api.network import Network, NetworkLike, load
from bnn.convert.inputs import Scaling
from bnn.data.cells import folded, listed
from bnn.errors import BnnError
from bnn.files import StrPath, check_folder, write_folder
from bnn.network import Graph, Input
from bnn.network.raw import clipped_shares
from bnn.progress import working
from bnn.raster import reading
from bnn.raster.bands import Band
from bnn.raster.labelling import Labeller
from bnn.raster.record import record_of
from bnn.raster.scenes import Scene
from bnn.raster.settings import RasterSettings
from bnn.raster.units import check_unit

if TYPE_CHECKING:
    from bnn.raster.products import Detection


@dataclass(frozen=True)
class Segmented:
    """`scores` counts each class's pixels, and `label` and `name` are the commonest class's.

    `bands` are those of the scene that were used, in the network's order. `clipped` gives, for
    each that has any, about the share of values beyond the span that the network encodes.
    """

    sample: str
    label: int
    name: str
    scores: list[int]
    no_data: int
    bands: list[str]
    clipped: dict[str, float]
    detections: list[Detection]
    files: list[Path]


def segment(
    network: NetworkLike,
    scene: StrPath,
    output: StrPath = "predictions",
    *,
    bands: str | Sequence[str | int] = (),
    sensor: str | None = None,
    input_scale: ArrayLike = 1.0,
    input_offset: ArrayLike = 0.0,
    detect: str | Sequence[str] = (),
    min_pixels: int = 1,
) -> Segmented:
    """Write a scene's mask and preview into the folder `output`, and list what to `detect`.

    Bands are matched with the network's by wavelength or name, unless `bands` gives them in order.
    The network takes the scene's values times `input_scale`, plus `input_offset`.
    """
    from bnn.raster import products
    from bnn.raster.detections import Patches

    graph, path = load(network).graph, Path(scene)
    record, labeller = record_of(graph), labeller_for(graph)
    scaling = Scaling(input_scale, input_offset)
    scaling.check(len(record.bands))
    if not reading.is_tiff(path):
        raise BnnError(
            f"{path} is no GeoTIFF. Give a .tif file, or leave out the options for scenes."
        )
    names = {code: graph.class_name(label) for label, code in enumerate(record.codes)}
    wanted = [detect] if isinstance(detect, str) else detect
    patches = {_label_named(graph, name): Patches(min_pixels) for name in wanted}
    ends = ["classes.tif", "preview.png", *["detections.geojson"] * bool(patches)]
    files, job = [f"{path.stem}.{end}" for end in ends], f"predict-{path.stem}"
    check_folder(output, dict.fromkeys(files), job)
    counts = np.zeros(graph.classes + 1, np.int64)
    with (
        reading.opened(path) as file,
        working(f"Labelling {file.height:,} x {file.width:,} pixels"),
    ):
        used = reading.used_bands(file, RasterSettings(bands, sensor), record.bands)

        def read(
            window: tuple[slice, slice] | None, size: tuple[int, int] | None = None
        ) -> np.ndarray:
            pixels = reading.read(file, used, window, size)
            if np.any(np.array(input_scale) != 1) or np.any(input_offset):
                pixels[:] = pixels * np.array(input_scale, float) + np.array(input_offset, float)
            return pixels

        def strips() -> Iterator[np.ndarray]:
            for strip in labeller.strips(file.shape, read):
                counts[:] += np.bincount(strip.ravel() + 1, minlength=len(counts))
                for label, found in patches.items():
                    found.add(strip == label)
                yield strip

        overview = read(None, products.preview_size(file))
        check_unit(record, overview, "Convert them with --input-scale")
        mask = products.mask_file(file, strips(), names)
        detections = [
            detection
            for label, found in patches.items()
            for detection in products.located(file, graph.class_name(label), found.result())
        ]
        preview = products.preview_file(overview, used, mask, names)
    contents = (mask, preview, products.detections_file(detections))
    written = write_folder(output, dict(zip(files, contents, strict=False)), job)
    label, clipped = int(counts[1:].argmax()), clipped_bands(graph.input, used, overview)
    figures = (counts[1:].tolist(), int(counts[0]), list(map(str, used)), clipped)
    return Segmented(str(path), label, graph.class_name(label), *figures, detections, written)


def evaluate_scenes(graph: Graph, scenes: Sequence[Scene]) -> Evaluation:
    """Over the labelled pixels, each with the label that `segment` would give it."""
    labeller = labeller_for(graph)
    true = np.concatenate([scene.y[scene.y >= 0] for scene in scenes])
    found = np.concatenate([labeller.whole(scene.x)[scene.y >= 0] for scene in scenes])
    pixels = np.concatenate([scene.x[scene.y >= 0][:: len(true) // 2**20 + 1] for scene in scenes])
    names = graph.label_names
    return compare(true, found, names, clipped_bands(graph.input, record_of(graph).bands, pixels))


def labeller_for(graph: Graph) -> Labeller:
    """On the CPU kernels, which are planned once for each size of tile."""
    shape, scores = graph.input.shape, graph.tensors[graph.outputs[0]].shape
    by_pixel = len(shape) == 1 and not graph.front_end.get("window") and len(scores) == 1
    if not by_pixel and not len(shape) == len(scores) == 3:
        raise BnnError(
            f"The network gives one label for a sample of the shape {shape}. A scene needs one "
            "that labels each pixel, or that was trained on a table of pixels."
        )
    kernels: dict[tuple[int | None, ...], Network] = {}

    def scorer(fitted: Graph) -> Callable[[np.ndarray], np.ndarray]:
        return kernels.setdefault(fitted.input.shape, Network(fitted)).scores

    return Labeller(graph, record_of(graph).fill, scorer)


def clipped_bands(layer: Input, bands: Sequence[Band], pixels: np.ndarray) -> dict[str, float]:
    valid = pixels[~np.isnan(pixels[..., 0])]
    shares = np.broadcast_to(clipped_shares(layer, valid), len(bands)).tolist()
    return {str(band): share for band, share in zip(bands, shares, strict=True) if share}


def _label_named(graph: Graph, name: str) -> int:
    names = graph.label_names
    alike = [label for label, known in enumerate(names) if folded(known) == folded(str(name))]
    if name not in names and len(alike) != 1:
        raise BnnError(f"The network has no class {name!r}. Use one of {listed(names)}.")
    return names.index(name) if name in names else alike[0]
