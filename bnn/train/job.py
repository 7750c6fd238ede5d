"""What a training run works on, settled before TensorFlow loads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from bnn.data import Split
from bnn.train.checkpoint import Checkpoint
from bnn.train.plan import Plan
from bnn.train.recipe import Recipe

if TYPE_CHECKING:
    from bnn.train.supply import Supply

SECONDS_BETWEEN_NOTES = 2

# Short runs get smaller batches, so that they still have about this many updates.
_LEAST_BATCHES = 1000
_LEAST_BATCH_SIZE = 16

Teach = Callable[[np.ndarray], np.ndarray]
"""From a raw batch to logits, with the classes last."""


class Samples(Protocol):
    """A `Split`, or squares that are cut from scenes on demand. A label of -1 is none."""

    def __len__(self) -> int: ...

    def take(self, rows: np.ndarray | slice) -> Split: ...


@dataclass(frozen=True)
class Job:
    """`test` and `validation` are only measured, and never steer the run."""

    recipe: Recipe
    plan: Plan
    supply: Supply
    test: Samples
    validation: Samples | None = None
    checkpoint: Checkpoint | None = None
    teacher: Teach | None = None

    @property
    def batch_size(self) -> int:
        return fitting_batch_size(self.recipe, len(self.supply))

    @property
    def batches_per_epoch(self) -> int:
        return len(self.supply) // self.batch_size


def fitting_batch_size(recipe: Recipe, count: int) -> int:
    fitting = max(_LEAST_BATCH_SIZE, count * recipe.epochs // _LEAST_BATCHES)
    return min(recipe.batch_size, fitting, count)


def answers(samples: Samples, score: Teach, chunk: int) -> tuple[np.ndarray, np.ndarray]:
    """The true and the predicted class of everything that has a label."""
    true, predicted = [], []
    for start in range(0, len(samples), chunk):
        part = samples.take(slice(start, start + chunk))
        true.append(part.y[part.y >= 0])
        predicted.append(score(part.x).argmax(axis=-1)[part.y >= 0])
    return np.concatenate(true), np.concatenate(predicted)


def accuracy(samples: Samples, score: Teach, chunk: int) -> float:
    return float(np.mean(np.equal(*answers(samples, score, chunk))))
