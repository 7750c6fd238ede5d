"""The files that describe a labelled scene: a mask, a preview and a list of detections."""

from __future__ import annotations

import colorsys
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from PIL import Image, ImageDraw

from bnn.raster.bands import Band
from bnn.raster.reading import Reader

NO_DATA = 255

_PREVIEW_SIDE = 1024
_LEGEND_WIDTH, _LEGEND_LINE = 200, 16


@dataclass(frozen=True)
class Detection:
    """A connected patch of one class. `box` has its first row and column, and those past its end.

    `x` and `y` are its centre in the scene's own coordinates. `longitude` and `latitude` are in
    WGS 84, or None where the scene is not georeferenced.
    """

    name: str
    pixels: int
    x: float
    y: float
    longitude: float | None
    latitude: float | None
    box: list[int]


def colour(label: int) -> tuple[int, ...]:
    """Hues a golden angle apart, so that neighbouring classes differ."""
    shares = colorsys.hsv_to_rgb((0.58 + 0.382 * label) % 1, 0.7, 0.95 - 0.25 * (label % 3 == 2))
    return tuple(round(255 * share) for share in shares)


def mask_file(scene: Reader, strips: Iterable[np.ndarray], names: Mapping[int, str]) -> bytes:
    """`names` has the classes in order, by their values in the mask."""
    values = np.array([*names, NO_DATA], np.uint8)
    points, system = scene.gcps
    place = {"gcps": points, "crs": system} if points else {"crs": scene.crs}
    place |= {} if points else {"transform": scene.transform}
    form = {"count": 1, "dtype": "uint8", "nodata": NO_DATA, "compress": "deflate", "zlevel": 2}
    size = {"height": scene.height, "width": scene.width}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", rpcs=scene.rpcs, **size, **place, **form) as mask:
            mask.write_colormap(1, {code: colour(label) for label, code in enumerate(names)})
            mask.update_tags(1, **{f"CLASS_{code}": name for code, name in names.items()})
            top = 0
            for strip in strips:
                mask.write(values[strip], 1, window=((top, top + len(strip)), (0, scene.width)))
                top += len(strip)
        return memory.read()


def preview_size(scene: Reader) -> tuple[int, int]:
    step = -(-max(scene.shape) // _PREVIEW_SIDE)
    return max(1, scene.height // step), max(1, scene.width // step)


def preview_file(
    pixels: np.ndarray, bands: Sequence[Band], mask: bytes, names: Mapping[int, str]
) -> bytes:
    """The scene in true colour where its wavelengths allow, the mask beside it, and a legend."""
    shown = [0, min(1, len(bands) - 1), min(2, len(bands) - 1)]
    if all(band.nanometres for band in bands):
        lengths = np.array([band.nanometres for band in bands])
        shown = [int(np.abs(lengths - wanted).argmin()) for wanted in (660, 560, 485)]
    colours, valid = pixels[..., shown], ~np.isnan(pixels[..., 0])
    low, high = np.percentile(colours[valid], (2, 98), axis=0) if valid.any() else (0, 1)
    picture = np.nan_to_num((colours - low) / np.where(high > low, high - low, 1)).clip(0, 1) * 255
    palette = np.zeros((NO_DATA + 1, 3))
    palette[list(names)] = [colour(label) for label in range(len(names))]
    with rasterio.MemoryFile(mask) as memory, memory.open() as file:
        classes = palette[file.read(1, out_shape=pixels.shape[:2])]
    zoom = max(1, _PREVIEW_SIDE // 2 // max(pixels.shape[:2]))
    both = np.hstack([picture, classes]).astype(np.uint8).repeat(zoom, 0).repeat(zoom, 1)
    height = max(len(both), _LEGEND_LINE * (len(names) + 1))
    page = Image.new("RGB", (both.shape[1] + _LEGEND_WIDTH, height), "white")
    page.paste(Image.fromarray(both))
    pen = ImageDraw.Draw(page)
    for label, name in enumerate(names.values()):
        left, top = both.shape[1] + 8, 8 + _LEGEND_LINE * label
        pen.rectangle((left, top, left + 11, top + 11), colour(label))
        pen.text((left + 18, top), " ".join(name.split())[:40], "black")
    page.save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def located(
    scene: Reader, name: str, patches: Sequence[tuple[int, float, float, list[int]]]
) -> list[Detection]:
    if not patches:
        return []
    pixels, rows, columns, boxes = zip(*patches, strict=True)
    points, system = scene.gcps
    xs, ys = rasterio.transform.xy(points or scene.transform, rows, columns, offset="ul")
    degrees = _degrees(system or scene.crs, xs, ys)
    each = zip(pixels, map(float, xs), map(float, ys), degrees, boxes, strict=True)
    return [Detection(name, size, x, y, *place, box) for size, x, y, place, box in each]


def _degrees(system: Any, xs: Any, ys: Any) -> list[tuple[float | None, float | None]]:
    try:
        found = zip(*rasterio.warp.transform(system, "EPSG:4326", xs, ys), strict=True)
    except Exception:  # GDAL has private errors for places that are not on the Earth
        return [(None, None)] * len(xs)
    return [place if np.isfinite(place).all() else (None, None) for place in found]


def detections_file(detections: Sequence[Detection]) -> str:
    """GeoJSON, with a point for each."""
    features = [
        {
            "type": "Feature",
            "geometry": None
            if found.longitude is None or found.latitude is None
            else {
                "type": "Point",
                "coordinates": [round(found.longitude, 7), round(found.latitude, 7)],
            },
            "properties": {"class": found.name, "pixels": found.pixels, "box": found.box},
        }
        for found in detections
    ]
    return json.dumps({"type": "FeatureCollection", "features": features}, separators=(",", ":"))
