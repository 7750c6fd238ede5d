"""Which samples a simulation runs: the user's, or synthetic ones."""

from __future__ import annotations

import numpy as np

from bnn.build.script import SYNTHETIC_FRAMES, synthetic_samples
from bnn.data import DataLike, simulation_samples
from bnn.errors import BnnError
from bnn.network import Graph
from bnn.network.raw import checked_batch
from bnn.pack.shape import ceil_div
from bnn.plan.packets import has_label
from bnn.plan.tiles import own_size
from bnn.raster.dataset import holds_scenes, scenes_for
from bnn.raster.record import record_of
from bnn.raster.scenes import covering

MAX_SYNTHETIC_SAMPLES = 100_000
_USUAL_SYNTHETIC_SAMPLES = 1000


def chosen_samples(
    graph: Graph, data: DataLike | None, count: int | None, reasonable: int
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Raw samples, their labels if they have any, and whether they are held out.

    For a spiking network, `reasonable` counts frames.
    """
    if data is None:
        reasonable = ceil_div(reasonable, SYNTHETIC_FRAMES) if graph.spiking else reasonable
        return synthetic_samples(graph, synthetic_count(count, reasonable)), None, False
    shape = graph.tensors[graph.outputs[0]].shape
    if len(shape) == 3 and not graph.spiking and holds_scenes(data):
        scenes, held_out = scenes_for(str(data), graph)
        squares = covering(scenes, own_size(graph), record_of(graph).fill)
        count = min(count or reasonable, len(squares))
        x = squares.take(np.arange(count) * len(squares) // count).x
        return checked_batch(graph.input, x), None, held_out
    split, held_out = simulation_samples(data, graph)
    reasonable = ceil_div(reasonable, split.x.shape[1]) if graph.spiking else reasonable
    # Data may be sorted by class, so a part of it is taken at even steps.
    count = min(count or reasonable, len(split))
    split = split.take(np.arange(count) * len(split) // count)
    return split.x, split.y if has_label(graph) and split.labelled else None, held_out


def synthetic_count(count: int | None, reasonable: int) -> int:
    count = count or min(reasonable, _USUAL_SYNTHETIC_SAMPLES)
    if count > MAX_SYNTHETIC_SAMPLES:
        raise BnnError(f"The limit is {MAX_SYNTHETIC_SAMPLES:,} synthetic samples. Ask for fewer.")
    return count
