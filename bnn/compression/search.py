"""Choosing each layer's number of terms: the same for all at first, then layer by layer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bnn.build.devices import Device
from bnn.compression.assembly import assemble
from bnn.compression.floats import FloatModel
from bnn.compression.risk import Judge
from bnn.compression.weights import Fitter
from bnn.cpu.model import CpuModel
from bnn.errors import BnnError
from bnn.network import Graph, Scores, Weighted
from bnn.pack.shape import ceil_div
from bnn.plan.prepare import trimmed
from bnn.progress import note
from bnn.words import plural

# The chance of losing too much that is accepted. On few test samples no network is safe, and more
# terms buy little, so it grows with the least that any uniform network has.
_ACCEPTED_RISK, _TIMES_LEAST_RISK, _MOST_RISK = 0.02, 1.5, 0.5
# A layer is not worth lowering for less than this share of all bits.
_LEAST_SAVING = 0.01
# About how many times a layer's squared error grows with each term that it loses.
_ERROR_A_TERM = 16.0
# The rest of a device's block RAM is left for line buffers and FIFOs.
_WEIGHTS_SHARE = 0.9

Terms = tuple[int, ...]
"""For each weighted layer, in order."""


@dataclass(frozen=True, eq=False)
class Trial:
    """One network, with its labels on the validation samples, and what `Judge` makes of it."""

    terms: Terms
    graph: Graph
    bits_per_weight: float
    labels: np.ndarray
    risk: float
    error: float


@dataclass(frozen=True)
class Found:
    """`uniform` is the paper's table I, and `lowered` its table II, by the layer's name."""

    chosen: Trial
    uniform: list[Trial]
    lowered: dict[str, Trial]


@dataclass(eq=False)
class Search:
    """`raw` holds the validation samples."""

    model: FloatModel
    fitter: Fitter
    judge: Judge
    raw: np.ndarray
    device: Device | None = None
    _trials: dict[Terms, Trial] = field(default_factory=dict)

    def run(self, given: int | None) -> Found:
        """With a number of terms `given`, every layer has that."""
        layers = self.model.weighted
        counts = [given] if given else range(1, self.fitter.encoding.most_terms + 1)
        self._check_fit(self.trial((counts[0],) * len(layers)).terms)
        uniform = [self.trial((count,) * len(layers)) for count in counts]
        least = min(trial.risk for trial in uniform)
        limit = min(_ACCEPTED_RISK + _TIMES_LEAST_RISK * least, _MOST_RISK)
        start = next((trial for trial in uniform if trial.risk <= limit), uniform[-1])
        if given:
            return Found(start, uniform, {})
        above = uniform[1] if start is uniform[0] else start
        lowered = [self.trial(_lowered(above.terms, n)) for n in range(len(layers))]
        # Errors add up about as their squares do, so the least for each bit saved goes first.
        costs = [
            (trial.error - above.error) / (above.bits_per_weight - trial.bits_per_weight)
            for trial in lowered
        ]
        chosen = self._descend(start, np.argsort(costs, kind="stable").tolist(), limit)
        chosen = self.trial(self._forced(chosen.terms, np.clip(costs, 1e-30, None)))
        return Found(chosen, uniform, {n.name: t for n, t in zip(layers, lowered, strict=True)})

    def trial(self, terms: Terms) -> Trial:
        if terms not in self._trials:
            names = (layer.name for layer in self.model.weighted)
            graph = assemble(self.model, self.fitter, dict(zip(names, terms, strict=True)))
            last = graph.layers[-1]
            assert isinstance(last, Scores)
            logits = CpuModel(graph).scores(self.raw) * last.unit
            figures = logits.argmax(axis=1), self.judge.risk(logits), self.judge.error(logits)
            self._trials[terms] = Trial(terms, graph, self._bits_per_weight(terms), *figures)
            differing = np.mean(figures[0] != self.judge.logits.argmax(axis=1))
            note(f"Terms {' '.join(map(str, terms))}: {differing:.2%} of labels change.")
        return self._trials[terms]

    def blocks(self, terms: Terms) -> float:
        """An estimate of the device's block RAMs that the weights take."""
        assert self.device
        family = self.device.family
        width = max(shape.width for shape in family.block_shapes)
        sizes = (
            self._stored[layer.name] * self.fitter.powers(layer, count).bits
            for layer, count in zip(self.model.weighted, terms, strict=True)
        )
        return sum(family.map_memory(ceil_div(size, width), width)[0] for size in sizes)

    @cached_property
    def _stored(self) -> dict[str, int]:
        """The weights that a pipeline keeps of each layer, which are as many in every trial."""
        layers = trimmed(next(iter(self._trials.values())).graph).layers
        return {layer.name: layer.weights.size for layer in layers if isinstance(layer, Weighted)}

    def _descend(self, chosen: Trial, order: Sequence[int], limit: float) -> Trial:
        """Lower layers in turn while that is safe, and a device, if there is one, is too full."""
        hopeful = list(order)
        while hopeful and not (self.device and self._fits(chosen.terms)):
            terms = _lowered(chosen.terms, layer := hopeful.pop(0))
            if not terms[layer]:
                continue
            saving = 1 - self._bits_per_weight(terms) / chosen.bits_per_weight
            if saving >= _LEAST_SAVING and (trial := self.trial(terms)).risk <= limit:
                chosen = trial
                hopeful.append(layer)
        return chosen

    def _forced(self, terms: Terms, costs: np.ndarray) -> Terms:
        """Lowered until the device holds them, safe or not."""
        while not self._fits(terms):
            counts = np.array(terms)
            now = np.where(counts > 1, costs / _ERROR_A_TERM**counts, np.inf)
            terms = _lowered(terms, int(now.argmin()))
        return terms

    def _bits_per_weight(self, terms: Terms) -> float:
        layers = self.model.weighted
        powers = map(self.fitter.powers, layers, terms)
        bits = [self.fitter.encoding.bits(each) for each in powers]
        return float(np.average(bits, weights=[layer.weights.size for layer in layers]))

    def _fits(self, terms: Terms) -> bool:
        return not self.device or self.blocks(terms) <= self.device.brams * _WEIGHTS_SHARE

    def _check_fit(self, terms: Terms) -> None:
        if self.device and not self._fits(terms):
            raise BnnError(
                f"With {plural(terms[0], 'term')} a weight, it needs about "
                f"{self.blocks(terms):g} block RAMs, and the {self.device.name} can spare "
                f"{self.device.brams * _WEIGHTS_SHARE:g} of its {self.device.brams:g}. Use a "
                f"larger device{', fewer terms' * (terms[0] > 1)} or a smaller model."
            )


def _lowered(terms: Terms, layer: int) -> Terms:
    return (*terms[:layer], terms[layer] - 1, *terms[layer + 1 :])
