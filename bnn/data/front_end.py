"""What a network remembers of the table that it was trained on. See docs/data.md."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from bnn.data import dividing, overlap
from bnn.data.dataset import Split
from bnn.data.settings import TableSettings
from bnn.data.signals import Stated
from bnn.errors import reading_record

_KIND = "table"
_MOST_NAMES = 1000
# Stored only where they are used, so that other networks stay as earlier releases wrote them.
_OPTIONAL = {"decimate": 1, "step": None, "sample_rate": None, "full_scale": None}


def describe(settings: TableSettings, stated: Stated | None = None) -> dict[str, Any]:
    record = asdict(settings) | {"columns": list(settings.columns)} | asdict(stated or Stated())
    unused = {"ignore", *(name for name, usual in _OPTIONAL.items() if record[name] == usual)}
    return {"kind": _KIND} | {name: value for name, value in record.items() if name not in unused}


def describe_division(
    settings: TableSettings, train: Split, test: Split, units: tuple[str, ...]
) -> dict[str, Any]:
    """What finds the held-out samples again in a table that has changed since."""
    assert train.origins is not None and test.origins is not None
    record: dict[str, Any] = {"training_sketch": overlap.sketch(train.x)}
    if settings.split in ("file", "group"):
        codes = dividing.unit_codes(units)
        held = np.isin(codes, test.origins["unit"]) & ~np.isin(codes, train.origins["unit"])
        record["held_out"] = sorted(units[n] for n in np.flatnonzero(held))[:_MOST_NAMES]
    elif settings.split == "time" and settings.time:
        later = test.origins["when"][test.origins["when"] > train.origins["when"].max()]
        record["held_out_from"] = float(later.min()) if len(later) else None
    return record


def settings_in(front_end: Mapping[str, Any]) -> TableSettings | None:
    """None unless the samples came from a table."""
    if front_end.get("kind") != _KIND:
        return None
    with reading_record("table"):
        names = [field.name for field in fields(TableSettings) if field.name != "ignore"]
        record: dict[str, Any] = _OPTIONAL | dict(front_end)
        return TableSettings(**{name: record[name] for name in names})


def stated_in(front_end: Mapping[str, Any]) -> Stated:
    """What the network's own recordings said of themselves."""
    with reading_record("table"):
        numbers = [front_end.get(field.name) for field in fields(Stated)]
        if not all(number is None or 0 < number < np.inf for number in numbers):
            raise ValueError(numbers)
        return Stated(*numbers)


def trained_share(x: np.ndarray, front_end: Mapping[str, Any]) -> float:
    if "training_sketch" not in front_end:
        return 0.0
    with reading_record("table"):
        # An array may hold the table's samples flat, or with further axes.
        window, width = front_end["window"] or 1, len(front_end["columns"])
        if x[0].size != window * width:
            return 0.0
        return overlap.sketched_share(x.reshape(-1, window, width), front_end["training_sketch"])


def stored_test(split: Split, front_end: Mapping[str, Any]) -> Split:
    """The samples of the files or groups that were held out, or of a later time."""
    assert split.origins is not None
    with reading_record("table"):
        if front_end.get("held_out_from") is not None:
            return split.take(split.origins["when"] >= float(front_end["held_out_from"]))
        codes = dividing.unit_codes(front_end.get("held_out", ()))
        return split.take(np.isin(split.origins["unit"], codes))
