"""The Pareto front of accuracy, throughput and logic."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from bnn.sweep.record import Point


def with_front(points: Sequence[Point]) -> list[Point]:
    """A finished point is on it unless another is as good in all three, and better in one."""
    merits = [_merits(point) if point.status == "done" else None for point in points]
    # In falling order, whatever beats a point comes before it.
    front: list[tuple[float, ...]] = []
    for own in sorted(set(filter(None, merits)), reverse=True):
        if not any(all(a >= b for a, b in zip(other, own, strict=True)) for other in front):
            front.append(own)
    return [replace(point, pareto=own in front) for point, own in zip(points, merits, strict=True)]


def _merits(point: Point) -> tuple[float, ...]:
    """More is better. The test accuracy is left out, so that it stays a fair test of the choice."""
    assert point.cycles_per_sample and point.luts is not None
    throughput = (point.fmax_mhz or 1) / point.cycles_per_sample
    return point.validation_accuracy or 0, throughput, -point.luts
