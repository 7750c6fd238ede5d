"""A sweep under way: which job each point waits for, and the folder that shows how far it is."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from dask.tokenize import tokenize

from bnn.api.exploring_jobs import (
    Checks,
    Versions,
    opened,
    train_member,
    try_design,
    with_verdict,
)
from bnn.api.exploring_members import Member, verifying_samples
from bnn.api.network import Network
from bnn.data import Dataset
from bnn.errors import BnnError
from bnn.files import digest, write_file, write_folder
from bnn.network import storage
from bnn.progress import note
from bnn.raster.dataset import SceneSet
from bnn.sweep.designs import Space, designs, distinct
from bnn.sweep.earlier import keep_earlier
from bnn.sweep.front import with_front
from bnn.sweep.pruning import pruned
from bnn.sweep.queue import Finished, Job, Queue
from bnn.sweep.record import JOB, NETWORKS, RECORD, Basis, Point, Sweep, to_json

_EVERY_DESIGN = "every design"


@dataclass
class Run:
    """`limit` is the number of designs to try for each network. `outline` has no points."""

    folder: Path
    outline: Sweep
    space: Space
    limit: int | None
    checks: Checks
    tools: Versions
    data: object
    count: int | None
    queue: Queue
    tally: Counter[str] = field(default_factory=Counter)
    _points: dict[str, list[Point]] = field(default_factory=dict)
    _takers: dict[str, Callable[[Finished], str]] = field(default_factory=dict)
    _files: dict[str, bytes] = field(default_factory=dict)
    _files_written: int | None = None

    def add_family(self, members: list[Member], tools: Versions) -> None:
        data = self.data
        assert isinstance(data, Dataset | SceneSet)
        fingerprint = tokenize(data, ensure_deterministic=True)
        for member in members:
            if misfit := self._why_hopeless(member):
                self._points[member.stem] = [misfit]
                continue
            self._points[member.stem] = [Point(member.label, _EVERY_DESIGN, "waiting")]
            key = _key("train", fingerprint, member.recipe.settings(), tools)
            # Training goes first, as designs wait for it.
            job = Job(
                -1e9 - member.stand_in.macs, key, partial(train_member, member.recipe, data, tools)
            )
            self._add(job, partial(self._take_network, member))

    def add_network(self, label: str, network: Network, **accuracies: float | None) -> str:
        """`network.name` is the stem of its file. Gives a line on what is left to try."""
        graph, stem = network.graph, network.name
        found = distinct(designs(label, graph, self.space))
        if not any(point.basis for point in found):
            raise BnnError(found[0].cause)
        found = pruned(found, self.limit) if self.space.prune else found
        self._files[f"{stem}.bnn"] = content = storage.to_bytes(graph)
        basis: Basis = "recorded" if self.data is None else "measured"
        self._points[stem] = points = [
            _rebuildable(point, stem).with_figures(basis, **accuracies) for point in found
        ]
        samples = verifying_samples(graph, self.data, self.count, self.space.tile)
        fingerprint = (digest(content), stem, tokenize(samples.x), self.checks, self.tools)
        waiting = [(n, point) for n, point in enumerate(points) if point.status == "waiting"]
        for place, point in waiting:
            run = partial(
                try_design, content, stem, point.options, samples, self.checks, self.tools
            )
            # The largest go first, so that no long one is left for the end.
            job = Job(-(point.luts or 0), _key("point", *fingerprint, point.options), run)
            self._add(job, partial(self._take_verdict, stem, place))
        return f"designs to try: {len(waiting)}; pruned: {len(points) - len(waiting)}"

    def finish(self) -> Sweep:
        """What an earlier run finished is taken in first, so that the folder never loses it."""
        for finished in self.queue.remembered():
            self._take(finished)
        keep_earlier(self.folder, self._every_point(), self._files)
        sweep = self._save()
        for finished in self.queue.results():
            self._take(finished)
            sweep = self._save()
        return sweep

    def _why_hopeless(self, member: Member) -> Point | None:
        """The design that comes nearest, if the cost model leaves none."""
        misfits = []
        for point in designs(member.label, member.stand_in, self.space):
            if point.status == "waiting":
                return None
            misfits.append(point)
        nearest = min(misfits, key=lambda point: (not point.basis, point.brams, point.luts))
        cause = f"Not trained, as no design is possible. Of the {nearest.design}: {nearest.cause}"
        return replace(nearest, design=_EVERY_DESIGN, cause=cause)

    def _add(self, job: Job, taker: Callable[[Finished], str]) -> None:
        self._takers[job.key] = taker
        self.queue.add(job)

    def _take(self, finished: Finished) -> None:
        line = self._takers[finished.key](finished)
        self.tally["reused" if finished.reused else "computed"] += 1
        cached = " (cached)" * finished.reused
        note(f"[{self.tally.total()}/{len(self._takers)}] {line}{cached}")

    def _take_network(self, member: Member, finished: Finished) -> str:
        fault = finished.fault
        if not fault:
            network = opened(finished.content, member.stem)
            notes = network.graph.notes
            accuracies = {key: notes[key] for key in ("validation_accuracy", "accuracy")}
            try:
                left = self.add_network(member.label, network, **accuracies)
                return f"{member.label}: {notes['validation_accuracy']:.2%} in validation; {left}"
            except BnnError as error:
                fault = str(error)
        self._points[member.stem] = [Point(member.label, _EVERY_DESIGN, "error", fault)]
        return f"{member.label}: {fault}"

    def _take_verdict(self, stem: str, place: int, finished: Finished) -> str:
        point = self._points[stem][place]
        if finished.fault:
            point = replace(point, status="error", cause=finished.fault)
        else:
            typical = not self.outline.spiking or isinstance(self.data, Dataset)
            point = with_verdict(point, finished.content, typical)
        self._points[stem][place] = point
        figures = f"{point.cycles_per_sample:,.10g} cycles, {point.luts:,} LUTs"
        return f"{point.network}, {point.design}: {point.cause or figures}"

    def _every_point(self) -> list[Point]:
        return with_front([point for own in self._points.values() for point in own])

    def _save(self) -> Sweep:
        if len(self._files) != self._files_written:
            write_folder(self.folder / NETWORKS, self._files, JOB)
            self._files_written = len(self._files)
        sweep = replace(self.outline, points=self._every_point())
        write_file(self.folder / RECORD, to_json(sweep))
        return sweep


def _key(kind: str, *inputs: object) -> str:
    return f"{kind}-{digest(repr(inputs))[:32]}"


def _rebuildable(point: Point, stem: str) -> Point:
    file = f"{NETWORKS}/{stem}.bnn"
    words = ["bnn", "build", file]
    for key, value in point.options.items():
        words += [f"--{key.replace('_', '-')}", str(value)]
    command = shlex.join([*words, "-o", "build"]) if point.options else None
    return replace(point, file=file, command=command)
