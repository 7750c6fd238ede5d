"""Photographs of a handwritten digit, as camera frames and as input for MNIST networks."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from bnn import vision
from bnn.data import provenance
from bnn.data.built_in import DIGITS
from bnn.data.pictures import read_grey
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph
from bnn.vision.framing import SIDE, VGA, Framing

# MNIST's background is 0, which JPEG disturbs a little.
_BLACK = 32


def read_frame(path: StrPath, framing: Framing = VGA) -> np.ndarray:
    """Any picture as a camera's frame. See `bnn.vision.as_frame`."""
    return vision.as_frame(read_grey(Path(path)), framing)


def read_digit(path: Path, graph: Graph) -> np.ndarray:
    """The picture's digit in MNIST's form. A picture that has that form already is not changed."""
    picture = read_grey(path)
    if picture.shape == (SIDE, SIDE) and np.median(picture) < _BLACK and picture.max() > 127:
        return picture
    knows_scenes = provenance.knows_scenes(graph)
    digit = vision.find_digit(vision.as_frame(picture), straighten=knows_scenes)
    if not digit.any() and picture.shape == (VGA.height, VGA.width):
        # A picture of just this size is taken as a frame, and gets no margin as others do.
        digit = vision.find_digit(vision.as_frame(picture[:, 1:]), straighten=knows_scenes)
    if not digit.any():
        raise BnnError(
            f"There is no digit in {path}. Show one digit on plain paper, at least a tenth as "
            "high as the picture."
        )
    return digit


def reads_digits(graph: Graph) -> bool:
    """Whether the network was trained on MNIST or, if it does not say, has digits as classes."""
    if not graph.input.raw_range and graph.input.thresholds.max() <= 1:
        return False
    if provenance.NOTES_KEY in graph.notes:
        return provenance.source_name(graph).lower() in ("mnist", "mnist-5k")
    return graph.class_names == DIGITS
