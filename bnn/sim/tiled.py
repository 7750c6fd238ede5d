"""Running an image's tiles through a build, and comparing the whole with the untiled reference."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bnn.build.folder import Build
from bnn.errors import BnnError
from bnn.network import reference
from bnn.plan.tiles import Tiling, at_size
from bnn.sim.check import Outcome, check_build
from bnn.sim.driver import Options, Simulator

# Stands for the values of a reply that was not whole.
_MISSING = np.iinfo(np.int64).min


@dataclass(frozen=True)
class TiledRun:
    """`grid` counts the tiles along each axis. `overhead` is their pixels beyond the image's own,
    as a share of those. `wrong_values` are stitched values that differ from the untiled reference.
    `wrong_tiles` differ from the reference for the tile alone, be it in a part that is not kept."""

    image: tuple[int, ...]
    tile: tuple[int, ...]
    grid: tuple[int, ...]
    tiles: int
    overhead: float
    values: int
    wrong_values: int
    wrong_tiles: int


def check_tiled(
    build: Build, tiling: Tiling, image: np.ndarray, simulator: Simulator, options: Options
) -> tuple[TiledRun, Outcome]:
    """The outcome has the first batch's pace, and mismatches of both kinds."""
    graph = tiling.graph
    try:
        untiled = at_size(graph, tiling.size)
    except BnnError as error:
        raise BnnError(
            f"The image is too large for the untiled reference. {error} Simulate a part of it."
        ) from error
    outcomes: list[Outcome] = []

    def run(tiles: np.ndarray) -> dict[str, np.ndarray]:
        (outcome,) = check_build(build, [(graph, tiles)], simulator, options)
        outcomes.append(replace(outcome, values=[]))
        sizes = {name: math.prod(graph.tensors[name].sizes) for name in graph.outputs}
        return {
            name: np.stack([r[name] if r else np.full(size, _MISSING) for r in outcome.values])
            for name, size in sizes.items()
        }

    stitched = tiling.stitched(image, run)
    wanted = {name: batch[0] for name, batch in reference.outputs(untiled, image[None]).items()}
    result = TiledRun(
        tiling.size,
        tiling.tile,
        tuple(map(len, tiling.spans)),
        tiling.count,
        tiling.overhead,
        values=sum(whole.size for whole in wanted.values()),
        wrong_values=sum(int((stitched[name] != wanted[name]).sum()) for name in wanted),
        wrong_tiles=sum(outcome.mismatches for outcome in outcomes),
    )
    in_a_tile = (f"a tile, {n.first_mismatch}" for n in outcomes if n.mismatches)
    return result, replace(
        outcomes[0],
        mismatches=result.wrong_values + result.wrong_tiles,
        first_mismatch=_first_difference(stitched, wanted) or next(in_a_tile, None),
    )


def _first_difference(
    stitched: Mapping[str, np.ndarray], wanted: Mapping[str, np.ndarray]
) -> str | None:
    for name, ours in stitched.items():
        if (wrong := ours != wanted[name]).any():
            place = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
            value = "missing" if ours[place] == _MISSING else ours[place]
            return (
                f"cell {', '.join(map(str, place[:-1]))} of {name!r}: the score of class "
                f"{place[-1]} is {value}, and the untiled reference's is {wanted[name][place]}"
            )
    return None
