"""An epoch's batches, each with a teacher's logits where there is one."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bnn.data import Split
from bnn.train.job import Job, Teach
from bnn.train.supply import Draw

# A large teacher costs more than its student. It answers this many samples, which then recur.
_TAUGHT_SAMPLES = 480_000
_MOST_KEPT_LOGITS = 2**27

Lesson = tuple[Split, np.ndarray | None]


@dataclass(eq=False)
class Lessons:
    job: Job
    _kept: dict[int, np.ndarray] = field(default_factory=dict)

    def epoch(self, number: int) -> Callable[[int], Lesson]:
        """From a batch's place in the epoch to that batch."""
        job, teach, versions = self.job, self.job.teacher, self._versions()
        order = np.random.default_rng([job.recipe.seed, number]).permutation(len(job.supply))
        version = number % versions if versions else number
        draw = job.supply.version(version)
        kept = self._logits(version, draw, teach) if teach and versions else None

        def lesson(place: int) -> Lesson:
            rows = order[place * job.batch_size :][: job.batch_size]
            batch = draw(rows)
            if kept is not None:
                return batch, kept[rows]
            return batch, teach(batch.x) if teach else None

        return lesson

    def _versions(self) -> int | None:
        """How many versions of the samples recur, where their logits are worth keeping."""
        job, shape = self.job, self.job.plan.outputs[0].result.sizes
        if job.teacher is None or len(shape) > 1:
            return None
        varies = job.recipe.augments or job.recipe.scenes
        versions = math.ceil(_TAUGHT_SAMPLES / len(job.supply)) if varies else 1
        return versions if versions * len(job.supply) * shape[0] <= _MOST_KEPT_LOGITS else None

    def _logits(self, version: int, draw: Draw, teach: Teach) -> np.ndarray:
        if version not in self._kept:
            rows, size = np.arange(len(self.job.supply)), self.job.batch_size
            parts = np.split(rows, range(size, len(rows), size))
            self._kept[version] = np.concatenate([teach(draw(part).x) for part in parts])
        return self._kept[version]
