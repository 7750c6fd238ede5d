"""The engine's walk through a network, and the cycles that it takes. Exact, not estimated."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np

from bnn.network import DenseChain
from bnn.pack.planes import WeightCode
from bnn.pack.scoring import countings, score_scales
from bnn.pack.shape import Shape, ceil_div
from bnn.pack.spec import EngineSpec


@dataclass(frozen=True)
class LayerWalk:
    """For each group of neurons, each slice of inputs, each plane, each turn: one row of weights.

    Only the rotating shape has more than one turn. `pause` idle cycles follow the layer.

    A multi-bit engine reads a group's rows once for each of the `input_planes`. While it compares
    them with their `thresholds`, the next group runs, but a group that is too quick must `rest`.
    """

    groups: int
    slices: int
    planes: int
    turns: int
    input_planes: int = 1
    thresholds: int = 0
    rest: int = 0
    pause: int = 0

    @property
    def repeats(self) -> int:
        return self.planes * self.turns

    @property
    def rows(self) -> int:
        return self.groups * self.slices * self.repeats

    @property
    def group_cycles(self) -> int:
        return self.slices * self.repeats * self.input_planes + self.rest

    @property
    def cycles(self) -> int:
        return self.groups * self.group_cycles


@dataclass(frozen=True)
class Timing:
    """With streams that never stall. `batch_cycles` is the steady time for a full batch."""

    batch_cycles: int
    cycles_per_sample: float
    latency_cycles: int
    input_bound: bool


def layer_walks(chain: DenseChain, shape: Shape, input_ring: int) -> list[LayerWalk]:
    layers = zip(chain.dense_layers, chain.activations, strict=True)
    return [
        LayerWalk(
            groups=ceil_div(layer.neurons, shape.neurons),
            slices=ceil_div(layer.fan_in, shape.slice_bits),
            planes=WeightCode.of(layer.values).planes,
            turns=(shape.neurons if index else input_ring) if shape.rotating else 1,
            input_planes=source.values.bits,
        )
        for index, (layer, source) in enumerate(layers)
    ]


def schedule(chain: DenseChain, spec: EngineSpec) -> list[LayerWalk]:
    """The walks, each with the shortest pause that keeps the next layer behind its inputs."""
    walks = layer_walks(chain, spec.shape, spec.input_ring)
    if spec.multi_bit:
        for index, (_, threshold) in enumerate(chain.hidden):
            walk, levels = walks[index], threshold.values.levels
            rest = max(0, max(levels, spec.activation_bits) - walk.group_cycles)
            walks[index] = replace(walk, thresholds=levels - 1, rest=rest)
    paused = [replace(walk, pause=_pause(walk, after, spec)) for walk, after in pairwise(walks)]
    return [*paused, walks[-1]]


def _pause(walk: LayerWalk, after: LayerWalk, spec: EngineSpec) -> int:
    """The next layer starts on early words while the last ones are still in the pipeline."""
    groups_a_word = spec.buffer_bits // spec.shape.neurons
    slices_a_word = spec.buffer_bits // spec.shape.slice_bits
    slack = []
    for word, first_slice in enumerate(range(0, after.slices, slices_a_word)):
        later_groups = max(0, walk.groups - (word + 1) * groups_a_word)
        # Layers are at least two cycles apart, as fetching a descriptor takes one.
        until_read = first_slice * (1 if spec.multi_bit else after.repeats)
        slack.append(later_groups * walk.group_cycles + walk.rest + 2 + until_read)
    return max(0, spec.feedback_cycles + walk.thresholds - min(slack))


def sample_beats(chain: DenseChain, spec: EngineSpec) -> int:
    return chain.input.values.bits * spec.plane_beats(chain.dense_layers[0].fan_in)


def timing(chain: DenseChain, spec: EngineSpec) -> Timing:
    """Intake, datapath and scorer overlap, so the slowest of them sets the pace."""
    walks = schedule(chain, spec)
    intake = spec.batch * (sample_beats(chain, spec) + 1) + 2
    compute = sum(1 + walk.cycles + walk.pause for walk in walks)
    # From the last step to the first score at the output: the datapath, then the scorer.
    drain = spec.fetch_cycles + spec.count_cycles + 7 + bool(spec.capacity.table_rows)
    drain += bool(spec.multi_bit)  # the walk through the planes follows the sequencer
    reply = chain.last.neurons + 1
    if spec.score_shift is None:
        scales = score_scales(chain, countings(chain, spec.shape, bool(spec.multi_bit))[-1])
        reply += sum((scale % (1 << spec.value_bits)).bit_length() for scale in scales)
    output = walks[-1].cycles + drain + spec.batch * reply
    period = max(intake, compute, output)
    return Timing(
        batch_cycles=period,
        cycles_per_sample=per_sample(period, spec.batch),
        latency_cycles=intake - 2 + compute + drain + reply,
        input_bound=intake > max(compute, output),
    )


def per_sample(total: int, samples: int) -> float:
    """An `int` where it divides, so that whole counts print as such."""
    return total / samples if total % samples else total // samples


def bits_read(chain: DenseChain, spec: EngineSpec) -> float:
    """Bits that the weight, threshold and activation memories give a sample, in a full batch."""
    walks, shape = schedule(chain, spec), spec.shape
    steps = sum(walk.rows * walk.input_planes for walk in walks)
    if spec.multi_bit:
        thresholds, fetches = sum(walk.groups * walk.thresholds for walk in walks), steps
    else:
        thresholds = sum(walk.groups for walk in walks)
        fetches = sum(walk.groups * walk.slices for walk in walks)
    shared = (steps + _rests_on_zeros(walks, spec)) * shape.lanes
    shared += thresholds * shape.neurons * spec.capacity.sum_bits
    return per_sample(shared + fetches * spec.buffer_bits * spec.batch, spec.batch)


def plane_pairs(input_planes: int, weight_planes: int) -> list[tuple[int, int]]:
    """The order in which a multi-bit engine meets planes. Plane 0 is the most significant."""
    pairs = product(range(input_planes), range(weight_planes))
    return sorted(pairs, key=lambda pair: (sum(pair), pair[1]))


def _rests_on_zeros(walks: list[LayerWalk], spec: EngineSpec) -> int:
    """One of several banks reads its row of zeros whenever the walk leaves it or stands still."""
    if len(spec.banks) == 1:
        return 0
    idle, first, runs = np.array([-1]), 0, []
    for walk in walks:
        rows = first + np.arange(walk.rows).reshape(walk.groups, walk.slices, walk.repeats)
        if spec.multi_bit:
            order = [plane for _, plane in plane_pairs(walk.input_planes, walk.planes)]
            rows = rows.transpose(0, 2, 1)[:, order]
        banks = np.searchsorted(np.cumsum(spec.bank_rows), rows.reshape(walk.groups, -1), "right")
        runs += [np.pad(banks, ((0, 0), (0, bool(walk.rest))), constant_values=-1).ravel(), idle]
        first += walk.rows
    visited = np.concatenate(runs)
    return int(((visited[:-1] >= 0) & (visited[:-1] != visited[1:])).sum())
