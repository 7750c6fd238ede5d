"""Sparing synthesis the designs that the cost model shows to be poor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from bnn.sweep.record import Point
from bnn.words import plural

# The model's LUTs are mostly within a tenth of Yosys's, so a closer race is left to synthesis.
_SURELY_SMALLER = 0.9
# A larger batch often saves a few cycles in a hundred, for half as many LUTs again.
_CLEARLY_FASTER = 0.95


def pruned(points: Sequence[Point], limit: int | None) -> list[Point]:
    """One network's designs, of which at most `limit` are left waiting."""
    waiting = {n: point for n, point in enumerate(points) if point.status == "waiting"}
    causes = {n: cause for n in waiting if (cause := _why_poor(n, waiting))}
    hopeful = {n: point for n, point in waiting.items() if n not in causes}
    if limit is not None and len(hopeful) > limit:
        cause = f"Others, spread from small to fast, fill the {plural(limit, 'place')} of --points."
        causes |= dict.fromkeys(hopeful.keys() - _spread(hopeful, limit), cause)
    return [
        replace(point, status="pruned", cause=causes[n]) if n in causes else point
        for n, point in enumerate(points)
    ]


def _costs(point: Point) -> tuple[float, int]:
    assert point.cycles_per_sample and point.luts is not None
    return point.cycles_per_sample, point.luts


def _why_poor(own: int, points: dict[int, Point]) -> str | None:
    cycles, luts = _costs(points[own])
    rivals = [(*_costs(point)[::-1], n) for n, point in points.items()]
    least, _, best = min(rival for rival in rivals if rival[1] <= cycles)
    if least < _SURELY_SMALLER * luts:
        return f"The {points[best].design} is at least as fast, in about {least:,} LUTs."
    twin = next(n for *costs, n in rivals if costs == [luts, cycles])
    return None if twin == own else f"It has the figures of the {points[twin].design}."


def _spread(points: dict[int, Point], limit: int) -> set[int]:
    """The smallest, then each time the farthest in pace from those chosen; the steps first."""
    paces = {n: math.log(_costs(point)[0]) for n, point in points.items()}
    steps = _steps(points)
    chosen = steps[:1]

    def merit(n: int) -> tuple[bool, float]:
        return n in steps, min(abs(paces[n] - paces[other]) for other in chosen)

    while len(chosen) < limit:
        chosen.append(max((n for n in points if n not in chosen), key=merit))
    return set(chosen)


def _steps(points: dict[int, Point]) -> list[int]:
    """From the smallest design on, each that is clearly faster than the step before it."""
    steps, pace = [], math.inf
    for n in sorted(points, key=lambda n: _costs(points[n])[::-1]):
        if (cycles := _costs(points[n])[0]) < _CLEARLY_FASTER * pace:
            steps.append(n)
            pace = cycles
    return steps
