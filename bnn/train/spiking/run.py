"""A whole run of spiking training: from a plan and an objective to a fixed-point network."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bnn.cpu.spiking.model import with_activity
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.progress import note
from bnn.train import history
from bnn.train.checkpoint import Checkpoint
from bnn.train.job import fitting_batch_size
from bnn.train.recipe import Recipe
from bnn.train.spiking.objective import Objective
from bnn.train.spiking.plan import SpikingPlan

if TYPE_CHECKING:
    from bnn.train.spiking.model import SpikingModel

# Each value has several companions on the gradient tape.
MAX_CHUNK_VALUES = 2**27
# Batch norms and activity are measured on training clips that give about this many values.
_STATISTICS_VALUES = 2**26
_ACTIVITY_VALUES = 2**24


@dataclass(frozen=True)
class TrainedSpiking:
    graph: Graph
    model: SpikingModel


def train(
    recipe: Recipe,
    plan: SpikingPlan,
    objective: Objective,
    checkpoint: Path | None = None,
    resume: bool = False,
) -> TrainedSpiking:
    """The notes hold the recipe, the history, and each layer's activity on training clips."""
    plan.check_complete()
    frames = objective.batch(np.arange(1), None)[0].shape[1]
    size = fitting_batch_size(recipe, len(objective))
    _check_memory(plan, size, frames)
    learned = replace(recipe, spiking=plan.settings.as_trained())
    state = Checkpoint.of_run(checkpoint, learned, *objective.arrays) if checkpoint else None
    saved = state.load(required=resume) if state else None
    note("Loading TensorFlow")
    from bnn.train.spiking.loop import fit
    from bnn.train.spiking.lowering import lowered
    from bnn.train.spiking.model import SpikingModel

    model = SpikingModel(plan, recipe.seed)
    # Formats that are too wide are refused now, and not after the last epoch.
    lowered(model, quiet=True)
    curves = fit(model, recipe, objective, frames, state, saved)
    rows = np.random.default_rng(recipe.seed).permutation(len(objective))
    clip_values = frames * plan.frame_values
    if recipe.recalibrate:
        batches = max(1, min(len(rows), _STATISTICS_VALUES // clip_values) // size)
        parts = rows[: batches * size].reshape(batches, size)
        model.measure_batch_norm(objective.batch(part, None)[0] for part in parts)
    usual, _ = objective.batch(rows[: max(1, _ACTIVITY_VALUES // clip_values)], None)
    graph = replace(lowered(model), notes={"recipe": recipe.settings(), history.NOTES_KEY: curves})
    return TrainedSpiking(with_activity(graph, usual), model)


def _check_memory(plan: SpikingPlan, clips: int, frames: int) -> None:
    if (values := clips * min(frames, plan.settings.chunk) * plan.frame_values) > MAX_CHUNK_VALUES:
        raise BnnError(
            f"The layers would give {values:,} values a chunk, and the limit is "
            f"{MAX_CHUNK_VALUES:,}. Lower batch_size, or chunk in [spiking], or use more strides."
        )
