"""Telling a network's training samples from others, however they were reordered or saved."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from bnn.data.dataset import Split
from bnn.network import Graph

NOTES_KEY = "data"

_HASH_DIGITS = 12
_SKETCH_SIZE = 512


def set_aside(split: Split, share: float) -> tuple[Split, Split]:
    """The rest, and a share of each class. The choice follows from the samples' content alone.

    Copies of a sample stay together, and every class keeps at least one sample in the rest.
    """
    aside = aside_by_hash(_row_hashes(split.x), split.y, share)
    return split.take(~aside), split.take(aside)


def aside_by_hash(hashes: np.ndarray, y: np.ndarray, share: float) -> np.ndarray:
    """Whether each sample has one of the highest hashes of its class."""
    aside = np.zeros(len(y), bool)
    for members in np.split(np.argsort(y, kind="stable"), np.bincount(y).cumsum()[:-1]):
        distinct = np.unique(hashes[members])
        count = min(max(1, round(len(distinct) * share)), len(distinct) - 1)
        if count > 0:
            aside[members] = hashes[members] >= distinct[-count]
    return aside


def is_copied_from(test: Split, train: Split) -> bool:
    """Whether most test samples are training samples, in data that does not repeat by nature."""
    distinct = np.unique(_row_hashes(train.x))
    repeats = len(distinct) < 0.9 * len(train)
    return not repeats and bool(np.isin(_row_hashes(test.x), distinct).mean() > 0.5)


def describe(name: str, train: Split, test: Split) -> dict[str, Any]:
    """What a network remembers of its data: the lowest hashes of `train`, and one of `test`."""
    lowest = np.unique(_row_hashes(train.x))[:_SKETCH_SIZE]
    return {
        "name": name,
        "training_samples": len(train),
        "training_sketch": "".join(f"{value:0{_HASH_DIGITS}x}" for value in lowest.tolist()),
        "test_samples": len(test),
        "test_fingerprint": _fingerprint(test),
    }


def is_recorded_test(split: Split, graph: Graph) -> bool:
    """Whether these are the very samples that training held out."""
    record = _record(graph)
    same_size = record.get("test_samples") == len(split)
    return same_size and record.get("test_fingerprint") == _fingerprint(split)


def trained_share(split: Split, graph: Graph) -> float:
    """An estimate of the share of these samples that the network was trained on.

    Hashes are uniform, so the samples whose hash is low enough for the sketch are a fair draw.
    """
    text = str(_record(graph).get("training_sketch", ""))
    if not text:
        return 0.0
    sketch = {text[start : start + _HASH_DIGITS] for start in range(0, len(text), _HASH_DIGITS)}
    highest = max(sketch) if len(sketch) == _SKETCH_SIZE else "f" * _HASH_DIGITS
    hashes = (f"{value:0{_HASH_DIGITS}x}" for value in _row_hashes(split.x).tolist())
    drawn = [value in sketch for value in hashes if value <= highest]
    return sum(drawn) / max(1, len(drawn))


def source_name(graph: Graph) -> str:
    return str(_record(graph).get("name"))


def knows_scenes(graph: Graph) -> bool:
    """Whether the network was trained on digits as the camera's front end gives them."""
    recipe = graph.notes.get("recipe")
    return isinstance(recipe, dict) and bool(recipe.get("scenes"))


def _record(graph: Graph) -> dict[str, Any]:
    record = graph.notes.get(NOTES_KEY)
    return record if isinstance(record, dict) else {}


def _fingerprint(split: Split) -> str:
    return hashlib.sha256(np.sort(_row_hashes(split.x)).astype("<u8").tobytes()).hexdigest()[:32]


def _row_hashes(x: np.ndarray) -> np.ndarray:
    digests = (hashlib.sha256(row.astype("<f4").tobytes()).hexdigest() for row in x)
    return np.array([int(digest[:_HASH_DIGITS], 16) for digest in digests], np.int64)
