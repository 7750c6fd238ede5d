"""Where an epoch's samples come from. They follow from the seed, so a resumed run sees the same."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from bnn.data import Split
from bnn.raster.scenes import Scene, Squares
from bnn.train.recipe import Recipe

Draw = Callable[[np.ndarray], Split]
"""From row numbers to their samples."""

# Small scenes give at least this many squares an epoch, so that `epochs` means much the same.
_LEAST_SQUARES = 256
# Squares are placed around at most this many pixels of each class.
_MOST_ANCHORS = 2**17


class Supply(Protocol):
    def __len__(self) -> int: ...

    @property
    def counts(self) -> np.ndarray:
        """The labels of each class."""

    def plain(self, rows: np.ndarray) -> np.ndarray:
        """Raw samples as the finished network will meet them."""

    def version(self, number: int) -> Draw:
        """Every sample, varied in the way that `number` stands for."""


@dataclass(frozen=True, eq=False)
class Varied:
    """Samples with one label each. `views` are other versions of them, which take their place."""

    recipe: Recipe
    train: Split
    classes: int
    views: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.train)

    @property
    def counts(self) -> np.ndarray:
        return np.bincount(self.train.y[self.train.y >= 0], minlength=self.classes)

    def plain(self, rows: np.ndarray, number: int = 0) -> np.ndarray:
        """Each sample goes through its views in turn, out of step with the next."""
        if self.views is None:
            return self.train.x[rows]
        return self.views[(rows + number) % len(self.views), rows]

    def version(self, number: int) -> Draw:
        if not self.recipe.augments:
            return lambda rows: Split(self.plain(rows, number), self.train.y[rows])
        from bnn.train import augment

        rng = np.random.default_rng([self.recipe.seed, number, 1])
        moves = augment.random_moves(self.recipe, self.train.x.shape[1:], len(self), rng)
        return lambda rows: Split(
            augment.moved(self.plain(rows, number), moves[rows]), self.train.y[rows]
        )


@dataclass(frozen=True, eq=False)
class Cropped:
    """Squares around labelled pixels, so that none is wasted where labels are sparse.

    With a recipe's `balance`, the pixels of rare classes are chosen more often.
    """

    recipe: Recipe
    scenes: Sequence[Scene]
    classes: int
    shape: tuple[int, ...]
    fill: np.ndarray

    def __len__(self) -> int:
        return self._length

    @property
    def counts(self) -> np.ndarray:
        return np.sum([scene.counts for scene in self.scenes], axis=0)[: self.classes]

    def plain(self, rows: np.ndarray) -> np.ndarray:
        return self.version(0)(rows).x

    def version(self, number: int) -> Draw:
        rng, count = np.random.default_rng([self.recipe.seed, number, 1]), len(self)
        anchors, chances = self._anchors
        scenes, *pixel = anchors[rng.choice(len(anchors), count, p=chances)].T
        sizes, side = np.array([scene.y.shape for scene in self.scenes])[scenes], self.shape
        corners = np.stack(pixel, 1) - rng.integers(0, side, (count, 2))
        corners = corners.clip(0, np.maximum(0, sizes - side))
        boxes = np.stack([corners, corners + side], axis=-1).reshape(count, 4)
        squares = Squares(self.scenes, np.column_stack([scenes, corners, boxes]), side, self.fill)
        # A view from above has no up or left.
        flips = rng.integers(0, (2, 2, 1 + (side[0] == side[1])), (count, 3)).astype(bool)

        def draw(rows: np.ndarray) -> Split:
            split = squares.take(rows)
            down, across, turned = flips[rows].T & self.recipe.mirror
            for array in (split.x, split.y):
                array[down] = array[down][:, ::-1]
                array[across] = array[across][:, :, ::-1]
                if turned.any():
                    array[turned] = array[turned].swapaxes(1, 2)
            return split

        return draw

    @cached_property
    def _length(self) -> int:
        """As many squares as it takes to cover the labels."""
        cells = (np.argwhere(scene.y >= 0) // self.shape for scene in self.scenes)
        return max(_LEAST_SQUARES, sum(len(np.unique(each @ (2**20, 1))) for each in cells))

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows of a scene and a pixel in it, and the chance of each."""
        rng, counts, found, labels = np.random.default_rng(0), self.counts, [], []
        kept = np.minimum(1, _MOST_ANCHORS / np.maximum(1, counts))
        for number, scene in enumerate(self.scenes):
            draws = rng.random(scene.y.shape, np.float32)
            places = np.nonzero((scene.y >= 0) & (draws < kept.astype(np.float32)[scene.y]))
            found.append(np.column_stack([np.full(len(places[0]), number), *places]))
            labels.append(scene.y[places])
        weights = (np.maximum(1, counts) ** -float(self.recipe.balance) / kept)[
            np.concatenate(labels)
        ]
        return np.concatenate(found), weights / weights.sum()
