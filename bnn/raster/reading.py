"""Opening a GeoTIFF, and reading parts of it."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bnn.data.cells import folded, listed
from bnn.data.sources import naming
from bnn.errors import BnnError, briefly
from bnn.files import digest
from bnn.progress import note
from bnn.raster.bands import Band, chosen, describe, matched
from bnn.raster.settings import RasterSettings

MAX_SIDE = 2**17
MAX_BANDS = 1024
MAX_BLOCK_BYTES = 2**29
# GDAL would otherwise keep a twentieth of the machine's memory.
_CACHE_BYTES = 2**28
_LEAST_FILLED_BANDS = 3

Reader = Any
"""A rasterio data set."""


def is_tiff(path: Path) -> bool:
    return path.suffix.lower() in (".tif", ".tiff")


@contextmanager
def opened(path: Path) -> Iterator[Reader]:
    """Only as a TIFF on this machine: GDAL's other formats can point at any file or address."""
    import rasterio

    with (
        naming(path),
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning),
    ):
        if not path.is_file():
            raise BnnError("There is no such file. Check the path.")
        try:
            with rasterio.open(path.resolve(), driver="GTiff") as file:
                _check(file)
                yield file
        except rasterio.errors.RasterioError as error:
            raise BnnError(
                f"It is cut off, damaged or not a GeoTIFF ({briefly(error)}). Save it again."
            ) from error


def used_bands(file: Reader, settings: RasterSettings, needed: Sequence[Band]) -> list[Band]:
    """Those that the user chose, or else those that stand for the `needed` ones, or else all
    but an alpha band.
    """
    tags = [file.tags(n) | file.tags(n, ns="IMAGERY") for n in file.indexes]
    count = file.count
    # A network or a user may count it all the same: GDAL marks any fourth byte as alpha.
    wanted = str(count) in settings.bands or (needed and needed[0].of == count)
    if _ends_in_alpha(file, tags[-1]) and not wanted:
        count -= 1
        if not (needed or settings.bands):
            note(f"Band {file.count} is alpha, and is left out. To use it, list it in --bands.")
    bands = describe(file.descriptions[:count], tags[:count], settings.sensor)
    if not settings.bands:
        return matched(bands, needed) if needed else bands
    if needed and len(settings.bands) != len(needed):
        raise BnnError(f"The network takes {listed(map(str, needed))}. Give as many --bands.")
    return chosen(bands, settings.bands)


def read(
    file: Reader,
    bands: Sequence[Band],
    window: tuple[slice, slice] | None = None,
    size: tuple[int, int] | None = None,
) -> np.ndarray:
    """Rows, columns and bands, with the file's scale and offset, and NaN for no data.

    A pixel that lacks one band lacks all. `size` resamples to the nearest pixels.
    """
    numbers = [band.number for band in bands]
    part = window and tuple((cut.start, cut.stop) for cut in window)
    stack = file.read(numbers, window=part, out_shape=size and (len(bands), *size), masked=True)
    with np.errstate(over="ignore", invalid="ignore"):
        values = stack.data.astype(np.float32)
        for layer, number in zip(values, numbers, strict=True):
            if (line := (file.scales[number - 1], file.offsets[number - 1])) != (1, 0):
                layer[:] = layer.astype(np.float64) * line[0] + line[1]
    absent = (np.ma.getmaskarray(stack) | ~np.isfinite(values)).any(axis=0)
    # Sentinel-2 and Landsat fill their edges with 0, and many files do not say so.
    if file.nodata is None and len(bands) >= _LEAST_FILLED_BANDS and stack.dtype != np.uint8:
        absent |= ~stack.data.any(axis=0)
    values[:, absent] = np.nan
    return np.ascontiguousarray(np.moveaxis(values, 0, -1))


def content_hash(file: Reader) -> str:
    """The same whichever bands are used, and in whatever order the file has them."""
    return digest("".join(sorted(digest(file.read(n).tobytes()) for n in file.indexes)))[:16]


def _ends_in_alpha(file: Reader, tags: Mapping[str, str]) -> bool:
    """A band with a name or a wavelength of its own is data, however it is marked."""
    (last,) = describe(file.descriptions[-1:], [tags], None)
    plain = folded(last.name or "alpha") == "alpha" and not last.nanometres
    return file.count > 1 and file.colorinterp[-1].name == "alpha" and plain


def _check(file: Reader) -> None:
    if max(file.shape) > MAX_SIDE or file.count > MAX_BANDS:
        raise BnnError(
            f"It has {file.height:,} x {file.width:,} pixels of {file.count:,} bands. The limits "
            f"are {MAX_SIDE:,} pixels a side and {MAX_BANDS:,} bands."
        )
    if "complex" in file.dtypes[0]:
        raise BnnError("Its values are complex. Save their size, or their parts as bands.")
    block = math.prod(file.block_shapes[0]) * file.count * np.dtype(file.dtypes[0]).itemsize
    if block > MAX_BLOCK_BYTES:
        raise BnnError(
            f"It is stored in blocks of more than {MAX_BLOCK_BYTES >> 20} MB. Save it in tiles, "
            "as gdal_translate -co TILED=YES does."
        )
