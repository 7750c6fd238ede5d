"""Pictures, and folders with one subfolder of them for each class."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from bnn.data.cells import listed
from bnn.data.dataset import check_size
from bnn.data.folders import PARTS, numbers_by_value, visible
from bnn.errors import BnnError
from bnn.progress import counted, note

MAX_PIXELS = 64_000_000

# Pillow reads more, but some of those formats, such as EPS, run another program on the file.
_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")
_SUFFIXES = {
    *(".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pbm", ".pgm"),
    *(".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}


def read_picture(path: Path, size: tuple[int | None, int | None], channels: int) -> np.ndarray:
    """Bytes of the shape (height, width, channels), as a viewer shows them.

    `size` is (height, width), with None where any will do.
    """
    with _opened(path) as picture:
        size = (size[0] or picture.height, size[1] or picture.width)
        if picture.size != size[::-1]:
            raise BnnError(
                f"{path} has {picture.width} x {picture.height} pixels, where {size[1]} x "
                f"{size[0]} are needed. Crop and resize it first."
            )
        pixels = _without_transparency(_with_bytes(picture)).convert(
            "L" if channels == 1 else "RGB"
        )
    return np.asarray(pixels).reshape(pixels.height, pixels.width, channels)


def read_grey(path: Path) -> np.ndarray:
    """Grey bytes of the picture's own size, as a viewer shows them."""
    with _opened(path) as picture:
        return np.asarray(_without_transparency(_with_bytes(picture)).convert("L"))


def class_files(folder: Path) -> dict[str, dict[str, list[Path]]]:
    """By split and class, the pictures of a folder of classes, or of `train` and `test` ones."""
    roots = {
        PARTS[path.name.lower()]: path
        for path in visible(folder)
        if path.name.lower() in PARTS and path.is_dir() and _classes_in(path)
    } or {"all": folder}
    return {part: _classes_in(root) for part, root in roots.items()}


def read_class_folders(
    folder: Path, channels: int | None = None
) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], list[str]]:
    """The `(x, y)` pairs and class names. By default they are grey unless one has colour."""
    files = class_files(folder)
    names = sorted({name for classes in files.values() for name in classes}, key=numbers_by_value)
    if not names:
        return {}, []
    _note_strays(files)
    first = next(paths[0] for classes in files.values() for paths in classes.values())
    with _opened(first) as picture:
        size = (picture.height, picture.width)
    parts, places = {}, {name: place for place, name in enumerate(names)}
    for part, classes in files.items():
        paths = [path for paths in classes.values() for path in paths]
        check_size("Its pictures", (len(paths), *size, channels or 3), 1)
        x = np.stack(
            [read_picture(path, size, channels or 3) for path in counted(paths, "Pictures read")]
        )
        labels = [places[name] for name in classes]
        parts[part] = x, np.repeat(labels, [len(paths) for paths in classes.values()])
    if channels != 3 and all((x == x[..., :1]).all() for x, _ in parts.values()):
        parts = {part: (x[..., 0].copy(), y) for part, (x, y) in parts.items()}
    return parts, names


def _note_strays(files: dict[str, dict[str, list[Path]]]) -> None:
    """Pictures in a format that is not read would otherwise vanish, and whole classes with them."""
    pictures = {path for classes in files.values() for paths in classes.values() for path in paths}
    roots = sorted({path.parent.parent for path in pictures})
    folders = (folder for root in roots for folder in visible(root) if folder.is_dir())
    strays = [path for folder in folders for path in visible(folder) if path not in pictures]
    if strays:
        names = listed(f"{path.parent.name}/{path.name}" for path in strays[:20])
        note(f"Left out, as no pictures of a known kind ({len(strays):,}): {names}.")


def _classes_in(root: Path) -> dict[str, list[Path]]:
    classes = {
        folder.name: [p for p in visible(folder) if p.suffix.lower() in _SUFFIXES and p.is_file()]
        for folder in visible(root)
        if folder.is_dir()
    }
    return {name: paths for name, paths in classes.items() if paths}


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    too_large = BnnError(f"{path} has more than the limit of {MAX_PIXELS:,} pixels. Shrink it.")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=_FORMATS) as picture,
        ):
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            yield ImageOps.exif_transpose(picture)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (EOFError, OSError, SyntaxError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged or not a picture"
        raise BnnError(f"Cannot read {path}: {cause}. Use a PNG, JPEG, BMP or TIFF.") from error


def _with_bytes(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip 16-bit grey at 255."""
    if picture.mode not in ("F", "I") and not picture.mode.startswith("I;16"):
        return picture
    if picture.mode == "F" or (picture.mode == "I" and np.asarray(picture).max() >= 2**16):
        raise BnnError("A picture has 32-bit pixels, of no known range. Save it with 8 or 16 bits.")
    return Image.fromarray((np.asarray(picture) / 257).round().clip(0).astype(np.uint8))


def _without_transparency(picture: Image.Image) -> Image.Image:
    """Lay it on black, or on white where its ink is dark, so that the ink never vanishes."""
    if not picture.has_transparency_data:
        return picture
    picture = picture.convert("RGBA")
    grey, alpha = np.moveaxis(np.asarray(picture.convert("LA")), 2, 0)
    dark_ink = alpha.any() and grey[alpha > 0].max() < 128
    page = Image.new("RGBA", picture.size, "white" if dark_ink else "black")
    return Image.alpha_composite(page, picture)
