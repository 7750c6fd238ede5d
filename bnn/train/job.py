"""What a training run works on, settled before TensorFlow loads."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnn.data import Split
from bnn.train.checkpoint import Checkpoint
from bnn.train.plan import Plan
from bnn.train.recipe import Recipe

# Short runs get smaller batches, so that they still have about this many updates.
_LEAST_BATCHES = 1000
_LEAST_BATCH_SIZE = 16


@dataclass(frozen=True)
class Job:
    """`test` and `validation` are only measured, and never steer the run.

    `views` are other versions of `train.x`, which then take its place.
    """

    recipe: Recipe
    plan: Plan
    train: Split
    test: Split
    validation: Split | None = None
    checkpoint: Checkpoint | None = None
    views: np.ndarray | None = None

    def samples(self, rows: np.ndarray, epoch: int) -> np.ndarray:
        """Training samples. Each goes through its views in turn, out of step with the next."""
        if self.views is None:
            return self.train.x[rows]
        return self.views[(rows + epoch) % len(self.views), rows]

    @property
    def batch_size(self) -> int:
        fitting = max(_LEAST_BATCH_SIZE, len(self.train) * self.recipe.epochs // _LEAST_BATCHES)
        return min(self.recipe.batch_size, fitting, len(self.train))

    @property
    def batches_per_epoch(self) -> int:
        return len(self.train) // self.batch_size
