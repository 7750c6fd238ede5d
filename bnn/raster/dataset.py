"""A folder of images and masks as data to train and test on, divided by area or by folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.data import built_in
from bnn.data.cells import listed
from bnn.data.dataset import UNLABELLED
from bnn.data.dividing import unit_codes, whole_units
from bnn.data.holdout import TEST_SHARE
from bnn.data.sources import naming
from bnn.errors import BnnError, reading_record
from bnn.network import Graph
from bnn.progress import note
from bnn.raster.pairs import find_pairs, holds_pairs
from bnn.raster.record import Record, record_of
from bnn.raster.scenes import MAX_CODE, Scene, read_scenes
from bnn.raster.settings import RasterSettings
from bnn.raster.units import check_unit

NOTES_KEY = "scenes"

_STRIPS = 5
_MOST_HELD_OUT = 0.55
_MOST_PIXELS = 2**20


@dataclass(frozen=True, eq=False)
class SceneSet:
    """The labels are class indices. `pixels` is an even draw of the training pixels."""

    name: str
    train: list[Scene]
    test: list[Scene]
    validation: list[Scene]
    record: Record
    class_names: tuple[str, ...]
    pixels: np.ndarray

    @property
    def classes(self) -> int:
        return len(self.class_names)

    def provenance(self) -> dict[str, list[Any]]:
        """For each image that training saw, the boxes of it that were held out."""
        seen: dict[str, list[Any]] = {scene.source: [] for scene in self.train}
        for scene in self.test:
            seen.get(scene.source, []).append(list(scene.box))
        return seen


def holds_scenes(source: object) -> bool:
    if not isinstance(source, str | Path) or source in built_in.NAMES:
        return isinstance(source, SceneSet)
    with naming(Path(source)):
        return holds_pairs(Path(source))


def refuse_unused(settings: RasterSettings) -> None:
    if replace(settings, patch=RasterSettings().patch) != RasterSettings():
        raise BnnError("The data holds no images with masks. Leave out the settings for rasters.")


def load_scenes(
    folder: Path | str, settings: RasterSettings | None = None, validation: float = 0
) -> SceneSet:
    """`validation` is the share to set aside, where the folder has no such part."""
    folder, settings = Path(folder), settings or RasterSettings()
    with naming(folder):
        pairs = find_pairs(folder)
    scenes, bands = read_scenes(pairs, settings)
    found = np.flatnonzero(sum(scene.counts for scene in scenes)).tolist()
    names = {int(code): name for code, name in settings.classes.items()}
    names = names or {code: str(code) for code in found}
    codes = sorted(names)
    with naming(folder):
        if len(found) < 2 or codes[-1] > MAX_CODE:
            raise BnnError(f"Its masks need two classes or more, numbered 0 to {MAX_CODE}.")
        parts: dict[str, list[Scene]] = {"all": [], "train": [], "test": [], "validation": []}
        for pair, scene in zip(pairs, _indexed(scenes, codes), strict=True):
            parts[pair.part] += [scene] if scene.counts.any() else []
        train, test, aside = parts["train"] or parts["all"], parts["test"], parts["validation"]
        if not train:
            raise BnnError("It holds no labelled training images. Add some.")
        if {scene.source for scene in train} & {scene.source for scene in test}:
            raise BnnError("An image is both trained and tested on. Remove one of the copies.")
        if not test:
            train, test = _set_aside(train, TEST_SHARE, "test")
        if validation and not aside:
            train, aside = _set_aside(train, validation, "validate")
    step = sum(scene.y.size for scene in train) // _MOST_PIXELS + 1
    pixels = np.concatenate([s.x[~np.isnan(s.x[..., 0])][::step].copy() for s in train])
    fill, sizes = np.median(pixels, axis=0), np.abs(pixels).mean(axis=0, dtype=float)
    record = Record(tuple(bands), fill, tuple(codes), sizes, settings.unlabelled)
    for pair, scene in zip(pairs, scenes, strict=True):
        with naming(pair.image):
            check_unit(record, scene.x, "Save all images in one unit")
    note(f"Bands: {listed(map(str, bands), 400)}. Mask values: {listed(map(str, codes))}.")
    class_names = tuple(names[code] for code in codes)
    return SceneSet(folder.resolve().name, train, test, aside, record, class_names, pixels)


def scenes_for(
    folder: Path | str, graph: Graph, settings: RasterSettings | None = None
) -> tuple[list[Scene], bool]:
    """The scenes that are fittest to test a network, and whether it was trained without them."""
    folder, record, settings = Path(folder), record_of(graph), settings or RasterSettings()
    with naming(folder):
        pairs = find_pairs(folder)
    tests = [pair for pair in pairs if pair.part == "test"]
    if settings.unlabelled is None:
        settings = replace(settings, unlabelled=record.unlabelled)
    scenes, _ = read_scenes(tests or pairs, settings, record.bands)
    with naming(folder):
        scenes = [scene for scene in _indexed(scenes, record.codes) if scene.counts.any()]
        if not scenes:
            raise BnnError("Its masks hold no labels. Add some.")
        for scene in scenes:
            check_unit(record, scene.x, "Save them in the network's unit")
    with reading_record("images"):
        seen = graph.notes.get(NOTES_KEY, {})
        unseen = [s.part(tuple(box)) for s in scenes for box in seen.get(s.source, [s.box])]
    unseen = [scene for scene in unseen if scene.counts.any()]
    return unseen or scenes, bool(unseen)


def _indexed(scenes: Sequence[Scene], codes: Sequence[int]) -> list[Scene]:
    present = np.flatnonzero(sum(scene.counts for scene in scenes)).tolist()
    if unknown := [code for code in present if code not in codes]:
        raise BnnError(
            f"Its masks hold the value {unknown[0]}, and the classes are "
            f"{listed(map(str, codes))}. If it marks pixels without a label, give it as "
            "--unlabelled."
        )
    # The last entry serves the index -1.
    table = np.full(MAX_CODE + 2, UNLABELLED, np.int16)
    table[list(codes)] = range(len(codes))
    return [replace(scene, y=table[scene.y]) for scene in scenes]


def _set_aside(scenes: list[Scene], share: float, purpose: str) -> tuple[list[Scene], list[Scene]]:
    """Whole folders, or else whole images, or else strips of them: never scattered pixels."""
    strips = [strip for scene in scenes for strip in _strips(scene) if strip.counts.any()]
    for what, pieces, names in (
        ("folders", scenes, [scene.group for scene in scenes]),
        ("images", scenes, [scene.source for scene in scenes]),
        ("strips", strips, [f"{strip.source}{strip.box}" for strip in strips]),
    ):
        counts, units = np.stack([piece.counts for piece in pieces]), unit_codes(names)
        rows, labels = np.nonzero(counts)
        taken = units[rows][whole_units(units[rows], labels, share, counts[rows, labels])]
        aside = np.isin(units, taken)
        part = counts[aside].sum() / counts.sum()
        places = [
            {(pieces[n].source, pieces[n].box) for n in np.flatnonzero(s)} for s in (aside, ~aside)
        ]
        if 0 < part <= _MOST_HELD_OUT and not places[0] & places[1]:
            note(f"Whole {what}, with {part:.0%} of the labels, are held out to {purpose} on.")
            rest, held = ([pieces[n] for n in np.flatnonzero(side)] for side in (~aside, aside))
            if what == "strips":
                rest, held = (_joined(side, scenes) for side in (rest, held))
            return rest, held
    raise BnnError(f"No area can be spared to {purpose} without losing a class. Add images.")


def _strips(scene: Scene) -> list[Scene]:
    top, bottom, left, right = scene.box
    upright = right - left > bottom - top
    edges = np.linspace(*((left, right) if upright else (top, bottom)), _STRIPS + 1).astype(int)
    cuts = zip(edges.tolist(), edges[1:].tolist(), strict=False)
    return [scene.part((top, bottom, *cut) if upright else (*cut, left, right)) for cut in cuts]


def _joined(strips: list[Scene], wholes: list[Scene]) -> list[Scene]:
    """Neighbouring strips as one, so that training sees across their seam."""
    joined = strips[:1]
    for strip in strips[1:]:
        a, b = joined[-1].box, strip.box
        touching = (a[:2] == b[:2] and a[3] == b[2]) or (a[2:] == b[2:] and a[1] == b[0])
        box = (a[0], b[1], a[2], b[3])
        holders = (
            w
            for w in wholes
            if w.source == strip.source == joined[-1].source and _within(box, w.box)
        )
        if touching and (whole := next(holders, None)):
            joined[-1] = whole.part(box)
        else:
            joined.append(strip)
    return joined


def _within(inner: Sequence[int], outer: Sequence[int]) -> bool:
    return all(outer[n] <= inner[n] and inner[n + 1] <= outer[n + 1] for n in (0, 2))
