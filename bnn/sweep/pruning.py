"""Sparing synthesis the designs that the cost model shows to be poor."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from bnn.sweep.front import with_front
from bnn.sweep.record import Point
from bnn.words import plural

# The model's LUTs are within about a tenth of Yosys's, so a closer race is left to synthesis.
_SURELY_SMALLER = 0.9


def pruned(points: Sequence[Point], limit: int | None) -> list[Point]:
    """One network's designs, of which at most `limit` are left waiting."""
    waiting = {n: point for n, point in enumerate(points) if point.status == "waiting"}
    causes = {n: cause for n in waiting if (cause := _why_poor(n, waiting))}
    hopeful = {n: point for n, point in waiting.items() if n not in causes}
    if limit is not None:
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
    """The smallest, then each time the farthest from those chosen; the model's front first."""
    paces = {n: math.log(_costs(point)[0]) for n, point in points.items()}
    as_if_done = with_front([replace(point, status="done") for point in points.values()])
    on_front = {n: point.pareto for n, point in zip(points, as_if_done, strict=True)}
    chosen = set(sorted(points, key=lambda n: _costs(points[n])[::-1])[:1])
    gaps = dict.fromkeys(points, math.inf)
    newest = next(iter(chosen), 0)
    while len(chosen) < min(limit, len(points)):
        gaps = {
            n: min(gap, abs(paces[n] - paces[newest])) for n, gap in gaps.items() if n != newest
        }
        newest = max(gaps, key=lambda n: (on_front[n], gaps[n]))
        chosen.add(newest)
    return chosen
