"""Setting samples of a table aside, so that the two sides share no row."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable

import numpy as np

from bnn.data import overlap, provenance
from bnn.data.dataset import Split

# A sample's first row in all files together, and their number; its file or group; and its place
# in time.
ORIGIN = np.dtype([("row", np.int64), ("span", np.int64), ("unit", np.int64), ("when", np.float64)])

# A class with this share of the samples must be on both sides of a cut in time.
_COMMON = 0.05


def unit_codes(names: Iterable[str]) -> np.ndarray:
    """Numbers that put files or groups in an order that looks random, and never changes."""
    digests = (hashlib.sha256(name.encode(errors="replace")).digest() for name in names)
    return np.array([int.from_bytes(digest[:7]) for digest in digests], np.int64)


def divide(split: Split, method: str, share: float) -> tuple[Split, Split]:
    """The rest, and about `share` of the samples. That part is empty where none can be spared."""
    assert split.origins is not None
    if method == "random":
        aside = provenance.aside_by_hash(overlap.sample_hashes(split.x), split.y, share)
    elif method == "time":
        aside = _latest(split, share)
    else:
        aside = whole_units(split.origins["unit"], split.y, share)
    return split.take(_clear_of(split, aside)), split.take(aside)


def _clear_of(split: Split, aside: np.ndarray) -> np.ndarray:
    """The samples that share no row with one that is set aside."""
    assert split.origins is not None
    rows, span = split.origins["row"], split.origins["span"]
    taken = np.sort(rows[aside])
    return taken.searchsorted(rows - span, "right") == taken.searchsorted(rows + span)


def _latest(split: Split, share: float) -> np.ndarray:
    """All after one cut, or else, where the classes come one after another, the end of each."""
    assert split.origins is not None
    when, totals = split.origins["when"], np.bincount(split.y)
    aside = _after_cut(when, share)
    kept, held = (
        np.bincount(split.y[side], minlength=len(totals))
        for side in (_clear_of(split, aside), aside)
    )
    if kept[totals > 0].all() and held[totals >= _COMMON * len(split)].all():
        return aside
    for members in np.split(np.argsort(split.y, kind="stable"), totals.cumsum()[:-1]):
        aside[members] = _after_cut(when[members], share)
    # A class that is too short to be cut stays whole.
    kept = np.bincount(split.y[_clear_of(split, aside)], minlength=len(totals))
    return aside & (kept[split.y] > 0)


def _after_cut(when: np.ndarray, share: float) -> np.ndarray:
    """Samples of one moment stay together."""
    moments, earlier = np.unique(np.sort(when), return_index=True)
    if len(moments) < 2:
        return np.zeros(len(when), bool)
    return when >= moments[1 + np.abs(earlier[1:] / len(when) - (1 - share)).argmin()]


def whole_units(
    units: np.ndarray, y: np.ndarray, share: float, times: np.ndarray | None = None
) -> np.ndarray:
    """Files or groups that bring each class near its share, and never take the last of one.

    `times` is the number of samples that each entry stands for.
    """
    codes, members = np.unique(units, return_inverse=True)
    totals = np.bincount(y, times)
    pairs, places = np.unique(members * len(totals) + y, return_inverse=True)
    counts = np.bincount(places, times)
    edges = np.flatnonzero(np.diff(pairs // len(totals))) + 1
    contents = list(zip(np.split(pairs % len(totals), edges), np.split(counts, edges), strict=True))
    held, chosen = np.zeros_like(totals), np.zeros(len(codes), bool)

    def choose(unit: int) -> None:
        classes, sizes = contents[unit]
        if (held[classes] + sizes < totals[classes]).all():
            held[classes] += sizes
            chosen[unit] = True

    for unit, (classes, sizes) in enumerate(contents):
        gaps = held[classes] / totals[classes] - share
        if np.abs(gaps + sizes / totals[classes]).sum() < np.abs(gaps).sum():
            choose(unit)
    # Classes that are still untested get their smallest unit, while most samples stay behind.
    weights = np.bincount(members, times)
    for unit in np.argsort(weights, kind="stable").tolist():
        untested = not chosen[unit] and not held[contents[unit][0]].all()
        if untested and (not held.any() or held.sum() + weights[unit] <= totals.sum() / 2):
            choose(unit)
    return chosen[members]
