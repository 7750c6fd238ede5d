"""Refusing a size of tile or image, with the nearest that would do."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable

from bnn.errors import BnnError
from bnn.plan.coverage import Axis, Coverage, GapError, Span

# Sizes this near are all tried. Further ones only if they leave no remainder by the stride.
_NEAR = 16
# The search for a large enough tile gives up this far on.
_LONGEST_ADVISED = 2**16


def check_tile(axis: Axis, side: str, tile: int) -> None:
    """Refuse a tile at which the network is undefined, or another network."""
    try:
        axis.lengths(tile)
    except BnnError as error:
        remedy = _use(side, [], _general_tiles(axis, tile))
        raise BnnError(f"A tile {side} of {tile} is impossible. {error} {remedy}") from error


def check_room(axis: Axis, side: str, tile: int, image: int | None = None) -> None:
    """Refuse a tile that is too small for the inside of images. The advice suits the `image`."""
    try:
        Coverage(axis, tile, _roomy_image(axis, tile)).spans()
    except GapError as error:
        tiles = _tiles_for(axis, tile, image) if image else _general_tiles(axis, tile)
        raise BnnError(
            f"A tile {side} of {tile} is too small: its edges reach cells of {error.output!r} that "
            f"no other tile gives. {_use(side, [], tiles)}"
        ) from error


def checked_spans(axis: Axis, side: str, tile: int, image: int) -> list[Span]:
    try:
        return Coverage(axis, tile, image).spans()
    except GapError as error:
        if image < tile:
            cause = f"It is less than the tile's {tile}, so the padding would lie elsewhere."
        else:
            check_room(axis, side, tile, image)
            cause = (
                f"Tiles of {tile} start at multiples of {axis.stride}, so none ends at its edge, "
                f"as {error.output!r} needs."
            )
        tiles = _tiles_for(axis, tile, image)
    except BnnError as error:
        cause, tiles = str(error), []
    images = _around(axis, image, tile, lambda size: _serves(axis, tile, size)) or [tile]
    raise BnnError(
        f"An image {side} of {image} cannot be tiled exactly. {cause} {_use(side, images, tiles)}"
    )


def _use(side: str, images: list[int], tiles: list[int]) -> str:
    choices = [
        f"{what} {side} of {' or '.join(map(str, sizes))}"
        for what, sizes in (("an image", images), ("a tile", tiles))
        if sizes
    ]
    return f"Use {', or '.join(choices)}." if choices else "Keep the network's own size."


def _tiles_for(axis: Axis, tile: int, image: int) -> list[int]:
    if image < tile:
        return [image]
    sizes = _nearest(axis, tile, image, lambda n: n >= image or _serves(axis, n, image))
    return [size for size in sizes if size <= image]


def _general_tiles(axis: Axis, tile: int) -> list[int]:
    """A tile suits images with its own remainder by the stride, so the usual one is offered too."""

    def works(size: int) -> bool:
        return _serves(axis, size, _roomy_image(axis, size))

    like = axis.own or 0
    sizes = _nearest(axis, tile, like, works)
    usual = [size + (like - size) % axis.stride for size in sizes[-1:]]
    return sorted({*sizes, *filter(works, usual)})


def _around(axis: Axis, size: int, like: int, works: Callable[[int], bool]) -> list[int]:
    """The nearest size that works on each side. Those with the remainder of `like` usually do."""
    below = size - 1 - (size - 1 - like) % axis.stride
    above = size + 1 + (like - size - 1) % axis.stride
    sides = (
        [*range(size - 1, size - _NEAR, -1), below],
        [*range(size + 1, size + _NEAR), above],
    )
    return [n for side in sides if (n := next((n for n in side if n > 0 and works(n)), 0))]


def _nearest(axis: Axis, tile: int, like: int, works: Callable[[int], bool]) -> list[int]:
    """The nearest tiles that work, however much larger they must be."""
    if near := _around(axis, tile, like, works):
        return near
    first, strides = tile + (like - tile) % axis.stride, 1
    while not works(first + strides * axis.stride):
        if (strides := 2 * strides) * axis.stride > _LONGEST_ADVISED:
            return []
    sizes = range(first, first + (strides + 1) * axis.stride, axis.stride)
    least = sizes[bisect_left(sizes, True, key=works)]
    return [next(n for n in (*range(max(tile, least - _NEAR), least), least) if works(n))]


def _roomy_image(axis: Axis, tile: int) -> int:
    """Large enough that some cells are out of reach of the tiles at both its edges."""
    return tile + 2 * (axis.rounded_up(tile) + axis.margin + axis.stride)


def _serves(axis: Axis, tile: int, image: int) -> bool:
    try:
        return bool(Coverage(axis, tile, image).spans())
    except BnnError:
        return False
