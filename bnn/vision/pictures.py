"""Making a camera frame of any picture."""

from __future__ import annotations

import numpy as np
from PIL import Image, ImageFilter

from bnn.errors import BnnError
from bnn.vision.framing import VGA, Framing

# Paper is judged on a thumbnail, through a window wider than any stroke.
_THUMBNAIL = 48
_WINDOW = 15
_PEN_WINDOW = 5
_NOISE_MARGIN = 6
# Grey levels that say nothing of the ink.
_FAINTEST = 8


def as_frame(picture: np.ndarray, framing: Framing = VGA) -> np.ndarray:
    """Grey bytes of any size as a frame of dark ink on light paper. It is not turned.

    A picture that is not of the frame's size is scaled, and set on paper of its own tone.
    """
    if picture.dtype != np.uint8 or picture.ndim != 2 or not picture.size:
        raise BnnError(
            f"The picture is {picture.dtype} of shape {picture.shape}. Give rows of grey bytes."
        )
    if _has_light_ink(picture):
        picture = 255 - picture
    if picture.shape == (framing.height, framing.width):
        return picture
    scale = _scale(picture.shape, framing)
    image = _scaled(Image.fromarray(picture), scale)
    paper, grey = _closed(image), np.asarray(image)
    # Scaling and padding hide the noise from the finder's own estimate, so it is taken out here.
    is_ink = paper - grey.astype(int) > _NOISE_MARGIN * _noise(picture) * min(scale, 1)
    spare_x, spare_y = framing.width - image.width, framing.height - image.height
    left, top = spare_x // 2, spare_y // 2
    frame = np.pad(paper, ((top, spare_y - top), (left, spare_x - left)), "edge")
    frame[top : top + image.height, left : left + image.width] = np.where(is_ink, grey, paper)
    return frame


def _scale(shape: tuple[int, ...], framing: Framing) -> float:
    """Leave two cells of margin. Enlarge a crop towards half the frame, by one cell a pixel."""
    cell = 1 << framing.cell_bits
    fitting = min((framing.height - 4 * cell) / shape[0], (framing.width - 4 * cell) / shape[1])
    return min(fitting, max(1, min(fitting / 2, cell)))


def _scaled(image: Image.Image, scale: float) -> Image.Image:
    size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    return image.resize(size, Image.Resampling.BILINEAR)


def _thumbnail(image: Image.Image) -> Image.Image:
    return _scaled(image, _THUMBNAIL / max(image.size))


def _noise(picture: np.ndarray) -> float:
    """About the standard deviation, from the steps between neighbours in some of the rows."""
    steps = np.abs(np.diff(picture[:: 1 + len(picture) // 200].astype(int)))
    return float(np.median(steps)) if steps.size else 0.0


def _closed(image: Image.Image, window: int = _WINDOW) -> np.ndarray:
    """The picture with its dark strokes closed over."""
    closed = _thumbnail(image).filter(ImageFilter.MaxFilter(window))
    closed = closed.filter(ImageFilter.MinFilter(window))
    return np.asarray(closed.resize(image.size, Image.Resampling.BILINEAR))


def _has_light_ink(picture: np.ndarray) -> bool:
    """Ink is what strays furthest from the median around it.

    A sheet on a dark desk strays too, so only what is as narrow as a stroke counts.
    """
    image = Image.fromarray(picture)
    image = _scaled(image, 4 * _THUMBNAIL / max(image.size))
    grey = np.asarray(image, np.float64)
    mirrored = Image.fromarray(np.pad(np.asarray(_thumbnail(image)), _WINDOW, "symmetric"))
    median = mirrored.filter(ImageFilter.MedianFilter(2 * _WINDOW + 1))
    inner = (_WINDOW, _WINDOW, median.width - _WINDOW, median.height - _WINDOW)
    around = np.asarray(median.resize(image.size, Image.Resampling.BILINEAR, inner))
    darker = np.minimum(around, _closed(image)) - grey
    unwritten = Image.fromarray(255 - _closed(image, _PEN_WINDOW))
    # A sheet's edge is blurred in the thumbnail, so the sheet is taken to be a little larger.
    sheet = _thumbnail(Image.fromarray(255 - _closed(unwritten))).filter(ImageFilter.MaxFilter(5))
    sheet = sheet.resize(image.size, Image.Resampling.BILINEAR)
    lighter = grey - np.maximum(around, np.asarray(sheet))
    # The brighter the paper, the less likely that ink is brighter still.
    tone = np.median(grey)
    doubt = max(1, tone / (256 - tone))
    light, dark = (((side - _FAINTEST).clip(0) ** 3).sum() for side in (lighter, darker))
    return bool(light > doubt * dark)
