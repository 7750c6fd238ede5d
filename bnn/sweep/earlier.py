"""Keeping what an earlier sweep found, when another takes its folder."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bnn.files import check_folder, write_file, write_folder
from bnn.progress import note
from bnn.sweep.record import JOB, NETWORKS, RECORD, Point, is_sweep, read_sweep


def keep_earlier(folder: Path, points: list[Point], networks: Mapping[str, bytes]) -> None:
    """Copy it to `earlier-N`, unless these `points` and `networks` hold all its results."""
    earlier = read_sweep(folder).points if is_sweep(folder) else []
    # Those that we would replace or remove, and those that the record needs.
    names = check_folder(folder / NETWORKS, {}, JOB)
    names |= {Path(point.file).name for point in earlier if point.file}
    paths = [path for path in (folder / NETWORKS).glob("*.bnn") if path.name in names]
    files = {path.name: path.read_bytes() for path in paths}
    verdicts = _verdicts(points)
    if files.items() <= networks.items() and all(n in verdicts for n in _verdicts(earlier)):
        return
    places = (folder / f"earlier-{n}" for n in itertools.count(1))
    place = next(place for place in places if not place.exists())
    write_folder(place / NETWORKS, files, JOB)
    if is_sweep(folder):
        write_file(place / RECORD, (folder / RECORD).read_bytes())
    note(f"Copied the earlier sweep to {place}.")


def _verdicts(points: list[Point]) -> list[Point]:
    return [replace(n, pareto=False) for n in points if n.status in ("done", "failed")]
