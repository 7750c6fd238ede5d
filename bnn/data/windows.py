"""Cutting rows into windows, and the windows that a network takes."""

from __future__ import annotations

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bnn.data.dataset import check_size
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.network import Input
from bnn.network.raw import checked_batch

# An input with this many rows for each channel is taken for a window, and not for a picture.
_SERIES_ASPECT = 4


def starts_window(offsets: np.ndarray, lengths: np.ndarray | int, cut: TableSettings) -> np.ndarray:
    """Whether a sample starts at each of these rows of a stretch."""
    return (offsets % cut.stride == 0) & (offsets + cut.span <= lengths)


def samples_at(values: np.ndarray, starts: np.ndarray, cut: TableSettings) -> np.ndarray:
    """The samples that begin at the rows `starts`."""
    if cut.step:
        values = np.rint(values / cut.step)
    if cut.window is None:
        return averages(values[starts], cut) if cut.step else values[starts]
    if not len(starts):
        raise BnnError(
            f"No {cut.span} rows in a row belong to one file, group and label. Use a shorter "
            "window or longer recordings."
        )
    shape = (len(starts), cut.window, values.shape[1])
    check_size("Its windows", shape, 8)
    if cut.decimate == 1:
        sums = sliding_window_view(values, shape[1:])[starts, 0]
    else:
        # Windows that overlap share their sums.
        firsts = starts[:, None] + cut.decimate * np.arange(cut.window)
        firsts, places = np.unique(firsts, return_inverse=True)
        blocks = sliding_window_view(values, cut.decimate, axis=0)[firsts]
        sums = blocks.sum(axis=-1)[places.ravel()].reshape(shape)
    return averages(sums, cut)


def all_windows(values: np.ndarray, cut: TableSettings) -> np.ndarray:
    """Of one unbroken stretch of rows."""
    starts = np.flatnonzero(starts_window(np.arange(len(values)), len(values), cut))
    return samples_at(values, starts, cut)


def averages(sums: np.ndarray, cut: TableSettings) -> np.ndarray:
    """The raw values that sums of `decimate` rows stand for. With a `step`, they count steps."""
    return sums if cut.decimate == 1 and not cut.step else sums / cut.decimate * (cut.step or 1)


def shaped_for(layer: Input, samples: np.ndarray) -> np.ndarray:
    """A checked batch of a table's samples. A flat input takes a window row after row."""
    flat = len(layer.shape) == 1
    return checked_batch(layer, samples.reshape(len(samples), -1) if flat else samples)


def input_count(shape: tuple[int | None, ...]) -> int:
    if None in shape:
        raise BnnError("The network has a free input size, which a row cannot fill. Use an array.")
    return math.prod(size or 1 for size in shape)


def implied_window(layer: Input) -> tuple[int, int]:
    """Rows and channels, where a network does not state them. Time is its first axis above 1."""
    count = input_count(layer.shape)
    rows = next((size for size in layer.channels_last_shape if size and size > 1), 1)
    return rows, count // rows


def looks_like_series(layer: Input) -> bool:
    if None in layer.shape or len(layer.shape) < 2:
        return False
    rows, channels = implied_window(layer)
    return rows >= _SERIES_ASPECT * channels
