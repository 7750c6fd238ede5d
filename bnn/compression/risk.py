"""The chance that a network loses more than is allowed, on test samples that it has not met.

Accuracy on validation samples cannot tell: it is noisy, and the float model was usually trained on
them. So this looks at how far the float model's best class leads, and at how much the network
changes that lead.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

# A model is surer of its training samples than of new ones. At least this share of new samples is
# taken to have leads that are spread evenly from 0 to the median.
_UNSURE_SHARE = 0.05
# Changes are pooled over the closest quarter of the samples, or at least so many.
_LEAST_POOLED = 100
# So many of the very closest leads are taken to be spread evenly, as chance decides where they lie.
_SMOOTHED = 16


@dataclass(frozen=True, eq=False)
class Judge:
    """`logits` are the float model's, on validation samples with these `labels`."""

    logits: np.ndarray
    labels: np.ndarray
    test_count: int
    max_loss: float

    def risk(self, logits: np.ndarray) -> float:
        """From a network's logits on the same samples."""
        harmful, helpful = (self.test_count * max(rate, 1e-12) for rate in self._rates(logits))
        allowed = allowed_mistakes(self.max_loss, self.test_count)
        return float(stats.skellam.sf(allowed, harmful, helpful))

    def error(self, logits: np.ndarray) -> float:
        """The mean square change of the closest leads."""
        return float(np.square(self._changes(logits)).mean())

    def _rates(self, logits: np.ndarray) -> tuple[float, float]:
        """The shares of samples that turn wrong, and that turn right. No gain is counted on."""
        changes, typical = self._changes(logits), float(np.median(self._leads))
        turning = changes.searchsorted(-self._leads, "right") / len(changes)
        nearest = self._by_lead[:_SMOOTHED]
        turning[nearest] = _turning_share(changes, float(self._leads[nearest[-1]]))
        harmful, helpful = (float(np.mean(turning * (n == self.labels))) for n in self._best_two)
        total = max(harmful + helpful, _UNSURE_SHARE * _turning_share(changes, typical))
        excess = max(0.0, harmful - helpful)
        return (total + excess) / 2, (total - excess) / 2

    def _changes(self, logits: np.ndarray) -> np.ndarray:
        """Of the closest leads, in rising order. A factor on all logits would turn no label."""
        closest = self._by_lead[: max(_LEAST_POOLED, len(logits) // 4)]
        theirs, ours = self._leads[closest], self._lead_in(logits)[closest]
        factor = np.clip(ours @ theirs / (theirs @ theirs or 1), 0.1, 10)
        return np.sort(ours / factor - theirs)

    @cached_property
    def _by_lead(self) -> np.ndarray:
        return np.argsort(self._leads, kind="stable")

    @cached_property
    def _best_two(self) -> np.ndarray:
        return np.argsort(-self.logits, axis=1, kind="stable")[:, :2].T

    @cached_property
    def _leads(self) -> np.ndarray:
        return self._lead_in(self.logits)

    def _lead_in(self, logits: np.ndarray) -> np.ndarray:
        """Of the float model's best class over all others."""
        best = self._best_two[0][:, None] == np.arange(logits.shape[1])
        return logits[best] - np.where(best, -np.inf, logits).max(axis=1)


def _turning_share(changes: np.ndarray, reach: float) -> float:
    """Of leads that are spread evenly from 0 to `reach`."""
    return float((-changes).clip(0, reach).mean()) / (reach or 1)


def allowed_mistakes(max_loss: float, count: int) -> int:
    """How many more of `count` samples may be wrong, at a loss of `max_loss` points."""
    return math.floor(max_loss * count / 100 + 1e-9)
