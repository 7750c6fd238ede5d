"""Recognising a table's training rows, also in windows that are cut at other places."""

from __future__ import annotations

import base64

import numpy as np

_SKETCH_SIZE = 2048
_CHUNK_VALUES = 2**21
_ODD = 0x9E3779B97F4A7C15


def sketch(x: np.ndarray) -> str:
    """The lowest hashes of the samples' rows, as text."""
    return base64.b64encode(_pieces(x)[:_SKETCH_SIZE].astype("<u8").tobytes()).decode()


def sketched_share(x: np.ndarray, text: str) -> float:
    """An estimate of the share of these samples' rows that went into the sketch."""
    lowest, pieces = np.frombuffer(base64.b64decode(text), "<u8"), _pieces(x)
    drawn = pieces[pieces <= lowest[-1]] if len(lowest) == _SKETCH_SIZE else pieces
    return float(np.isin(drawn, lowest).sum() / max(1, len(drawn)))


def sample_hashes(x: np.ndarray) -> np.ndarray:
    return np.concatenate([_row_hashes(chunk.reshape(len(chunk), -1)) for chunk in _chunks(x)])


def _pieces(x: np.ndarray) -> np.ndarray:
    """The distinct hashes, in rising order, of every half window of rows that the samples hold.

    Single rows of a sensor repeat by chance, and whole windows differ once a file is cut.
    """
    x = x if x.ndim == 3 else x[:, None]
    window = x.shape[1]
    length = (window + 1) // 2
    powers, inverses = _powers(_ODD, window), _powers(pow(_ODD, -1, 2**64), window - length + 1)
    found = []
    for chunk in _chunks(x):
        sums = np.pad((_row_hashes(chunk) * powers).cumsum(axis=1), ((0, 0), (1, 0)))
        found.append(np.unique(_mixed((sums[:, length:] - sums[:, :-length]) * inverses)))
    return np.unique(np.concatenate(found))


def _row_hashes(x: np.ndarray) -> np.ndarray:
    # Adding 0 turns -0 into 0.
    bits = (x.astype(np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
    return _mixed(_mixed(bits + _powers(_ODD, x.shape[-1])).sum(axis=-1))


def _powers(base: int, count: int) -> np.ndarray:
    return np.full(count, base, np.uint64).cumprod()


def _mixed(words: np.ndarray) -> np.ndarray:
    """Each bit of a word comes to depend on all the others. The arithmetic wraps."""
    for shift in (32, 29, 32):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(_ODD)
    return words


def _chunks(x: np.ndarray) -> list[np.ndarray]:
    step = max(1, _CHUNK_VALUES // x[0].size)
    return np.split(x, range(step, len(x), step))
