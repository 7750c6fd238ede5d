"""The unbroken runs of rows behind a network's samples, as a sensor would have given them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bnn.data import front_end
from bnn.data.dataset import Dataset
from bnn.data.recordings import sample_starts
from bnn.data.settings import TableSettings
from bnn.data.sources import DataLike, load_for_network, naming
from bnn.data.splits import best_split
from bnn.data.tables import is_unlabelled, read_unlabelled
from bnn.errors import BnnError
from bnn.network import Graph


@dataclass(frozen=True, eq=False)
class Stretch:
    """Raw `rows`, with a column for each channel, before any rounding or averaging."""

    rows: np.ndarray
    label: int | None = None

    def windows(self, cut: TableSettings) -> int:
        return max(0, (len(self.rows) - cut.span) // cut.stride + 1)


def simulation_stretches(
    source: DataLike, graph: Graph, cut: TableSettings
) -> tuple[list[Stretch], bool]:
    """The rows of `simulation_samples`, or of one recording, and whether they are held out.

    A sample that was not cut from rows is a stretch of its own, for one window of `cut`.
    """
    if not isinstance(source, Dataset):
        with naming(path := Path(source)):
            if is_unlabelled(path, graph):
                recording, own = read_unlabelled(path, graph)
                return _runs(recording.values, sample_starts(recording, own)[0], None, own), False
    data = load_for_network(source, graph)
    split, objection = best_split(data, graph)
    settings = front_end.settings_in(data.front_end)
    if data.rows is not None and split.origins is not None and settings:
        return _runs(data.rows, split.origins["row"], split.y, settings), not objection
    x = np.moveaxis(split.x, 1, -1) if graph.input.channels_first else split.x
    rows = x.reshape(len(x), cut.window or 1, -1).repeat(cut.decimate, axis=1)
    return [Stretch(*pair) for pair in zip(rows, split.y.tolist(), strict=True)], not objection


def first_windows(stretches: list[Stretch], cut: TableSettings, count: int) -> list[Stretch]:
    """The start of each stretch, with its share of at most `count` windows."""
    sizes = [stretch.windows(cut) for stretch in stretches]
    if not (total := sum(sizes)):
        raise BnnError(f"The data has no {cut.span:,} rows in a row. Give a longer recording.")
    count = min(count, total)
    owners = np.searchsorted(np.cumsum(sizes), np.arange(count) * total // count, "right")
    return [
        replace(stretch, rows=stretch.rows[: cut.span + (share - 1) * cut.stride])
        for stretch, share in zip(stretches, np.bincount(owners).tolist(), strict=False)
        if share
    ]


def _runs(
    rows: np.ndarray, starts: np.ndarray, labels: np.ndarray | None, cut: TableSettings
) -> list[Stretch]:
    """Samples of one label, which follow each other by a hop, share a stretch."""
    breaks = np.diff(starts) != cut.stride
    if labels is not None:
        breaks |= np.diff(labels) != 0
    return [
        Stretch(
            rows[starts[run[0]] : starts[run[-1]] + cut.span],
            None if labels is None else int(labels[run[0]]),
        )
        for run in np.split(np.arange(len(starts)), np.flatnonzero(breaks) + 1)
        if len(run)
    ]
