"""A frame's events as a picture, with labelled boxes."""

from __future__ import annotations

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from bnn.detection.boxes import Boxes

# No event, OFF, ON, both.
_PALETTE = np.array([(16, 18, 24), (64, 126, 200), (235, 235, 235), (150, 180, 218)], np.uint8)
_LEAST_SIDE = 768
_FONT_SIZE = 16
_MOST_LETTERS = 24
# Hues this far apart keep any few classes distinct.
_GOLDEN_ANGLE = 137.5


def draw(frame: np.ndarray, boxes: Boxes, names: Sequence[str]) -> bytes:
    """A PNG, enlarged by a whole factor. The first channel is OFF, and any other is ON."""
    shades = (frame[..., 0] != 0) + 2 * (frame[..., 1:] != 0).any(axis=-1)
    factor = -(-_LEAST_SIDE // max(shades.shape))
    picture = Image.fromarray(_PALETTE[shades].repeat(factor, 0).repeat(factor, 1))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(_FONT_SIZE)
    # The best box is drawn last, so that it is on top.
    for row in reversed(range(len(boxes))):
        label, corners = int(boxes.labels[row]), (boxes.corners[row] * factor).tolist()
        colour = ImageColor.getrgb(f"hsv({(40 + label * _GOLDEN_ANGLE) % 360}, 65%, 100%)")
        name = "".join(filter(str.isprintable, names[label][:_MOST_LETTERS]))
        text = f" {name}: {boxes.scores[row]:.0%} "
        width, height = pen.textlength(text, font), _FONT_SIZE + 4
        left, top = max(0, min(corners[0], picture.width - width)), max(0, corners[1] - height)
        pen.rectangle(corners, outline=colour, width=2)
        pen.rectangle((left, top, left + width, top + height), colour)
        pen.text((left, top), text, "black", font)
    picture.save(content := io.BytesIO(), "PNG")
    return content.getvalue()
