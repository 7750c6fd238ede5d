"""Where windows lie in a buffer, and the step for a max pool."""

from __future__ import annotations

import numpy as np

from bnn.cpu.buffers import Buffer, Margins, Places, lanes_for, padded
from bnn.cpu.steps import Step
from bnn.cpu.window_kernels import Maxima
from bnn.network.window import Window


def margins_of(window: Window) -> Margins:
    return Margins(*window.padding[0], *window.padding[1])


def maxima_step(window: Window, source: Buffer, target: Buffer, flips: np.ndarray | None) -> Step:
    """Padding counts as the least value that the source can store."""
    lanes, taps = lanes_for(source.channels), tap_offsets(window, source).ravel()
    flips = padded(np.zeros(source.channels, bool) if flips is None else flips, lanes)
    parameters = {"tiles": len(flips) // lanes, "taps": taps, "tap_bytes": taps.nbytes}
    parameters["flips"] = np.packbits(flips, bitorder="little")
    cells = (window_starts(window, source), target.places())
    return Step(Maxima(lanes, source.bits), cells, parameters)


def window_starts(window: Window, source: Buffer) -> Places:
    return source.places(*(window.first_taps(*axis) for axis in enumerate(source.grid)))


def tap_offsets(window: Window, source: Buffer) -> np.ndarray:
    """In bytes, by (row, column)."""
    rows, columns = map(lambda n, apart: np.arange(n) * apart, window.size, window.dilation)
    return np.add.outer(rows * source.row_bytes, columns * source.cell_bytes)


def covering_words(window: Window, source: Buffer, channels: int) -> tuple[np.ndarray, np.ndarray]:
    """Covers a window's inputs with 32-bit words: their offsets, and each input's slot in them.

    Words start afresh at each row or at each cell, whichever takes fewer.
    """
    cells, each = tap_offsets(window, source)[..., None], 32 // source.bits
    choices = []
    for starts in (cells, cells[:, :1]):
        along = (cells - starts) * 8 // source.bits + np.arange(channels)
        offsets, word = np.unique((starts + along // each * 4).ravel(), return_inverse=True)
        choices.append((offsets, word * each + along.ravel() % each))
    return min(choices, key=lambda choice: len(choice[0]))
