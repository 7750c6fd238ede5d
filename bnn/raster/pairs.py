"""Finding a folder's images with their masks, and the part of the data that each belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bnn.data.cells import listed
from bnn.data.folders import PARTS, visible
from bnn.errors import BnnError
from bnn.progress import note
from bnn.raster.reading import is_tiff

MAX_FILES = 200_000

_DEPTH = 5
_PARTS = PARTS | dict.fromkeys(("val", "valid", "validation"), "validation")
_MASK_END = re.compile(r"[_.-](cl|gt|masks?|labels?)$")
_IMAGE_END = re.compile(r"[_.-](img|images?)$")
_MASK_FOLDERS = ("mask", "masks", "label", "labels", "gt", "annotations")
_IMAGE_FOLDERS = ("image", "images", "img", "imgs", "scenes")


@dataclass(frozen=True)
class Pair:
    """`group` is the folder, which stands for a place or a date."""

    image: Path
    mask: Path
    group: str
    part: str = "all"

    @property
    def is_marida(self) -> bool:
        return self.mask.stem.lower().endswith("_cl")


def holds_pairs(folder: Path) -> bool:
    images, masks = _by_key(folder) if folder.is_dir() else ({}, {})
    return bool(images.keys() & masks.keys())


def find_pairs(folder: Path) -> list[Pair]:
    images, masks = _by_key(folder)
    if lone := [masks[key][0].name for key in masks if key not in images]:
        raise BnnError(f"It has masks without an image: {listed(lone)}. Add or remove them.")
    for key in masks:
        if twins := next((found for found in (images[key], masks[key]) if len(found) > 1), None):
            raise BnnError(f"{twins[0].name} and {twins[1].name} have one role. Remove one.")
    # MARIDA keeps each mask's confidence beside it.
    if lone := [images[k][0].name for k in images if k not in masks and k[-1][-5:] != "_conf"]:
        note(f"Left out, as they have no mask: {listed(lone)}.")
    parts = _listed_parts(folder, [key[-1] for key in masks])
    pairs = []
    for key in sorted(masks):
        part = parts.get(key[-1]) or next((_PARTS[n] for n in key[:-1] if n in _PARTS), "all")
        pairs.append(Pair(images[key][0], masks[key][0], "/".join(key[:-1]), part))
    divided = {pair.part for pair in pairs} - {"all"}
    if divided and (others := [pair.image.name for pair in pairs if pair.part == "all"]):
        note(f"Left out, as neither train, validation nor test: {listed(others)}.")
        pairs = [pair for pair in pairs if pair.part != "all"]
    if "test" not in divided:
        pairs = [replace(p, part="test") if p.part == "validation" else p for p in pairs]
    return pairs


Found = dict[tuple[str, ...], list[Path]]


def _by_key(folder: Path) -> tuple[Found, Found]:
    """An image and its mask have the same path, but for the words that tell them apart."""
    paths = list(islice(_tiffs_below(folder, _DEPTH), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise BnnError(f"It holds more than the limit of {MAX_FILES:,} TIFF files.")
    images: Found = {}
    masks: Found = {}
    for path in paths:
        *steps, stem = (step.lower() for step in path.relative_to(folder).with_suffix("").parts)
        in_masks = any(step in _MASK_FOLDERS for step in steps)
        # Class folders may be called `mask` and `no_mask`; their files then have no partner.
        place = [step for step in steps if step not in (*_MASK_FOLDERS, *_IMAGE_FOLDERS)]
        key = (*place, _IMAGE_END.sub("", _MASK_END.sub("", stem)))
        (masks if in_masks or _MASK_END.search(stem) else images).setdefault(key, []).append(path)
    return images, masks


def _tiffs_below(folder: Path, depth: int) -> Iterator[Path]:
    for path in visible(folder):
        if path.is_dir():
            yield from _tiffs_below(path, depth - 1) if depth > 1 else ()
        elif is_tiff(path):
            yield path


def _listed_parts(folder: Path, stems: list[str]) -> dict[str, str]:
    """From lists such as `splits/train_X.txt`, in which MARIDA leaves out each name's `S2_`."""
    known = {name: stem for stem in stems for name in (stem.removeprefix("s2_"), stem)}
    places = [folder, *(p for p in visible(folder) if p.name.lower() == "splits" and p.is_dir())]
    parts: dict[str, str] = {}
    for path in (path for place in places for path in visible(place)):
        named = re.fullmatch(r"([a-z]+)(_x)?\.txt", path.name.lower())
        if not named or (part := _PARTS.get(named[1])) is None:
            continue
        lines = path.read_text("utf-8-sig", errors="replace").lower().splitlines()
        names = [re.sub(r".*[/\\]|\.tiff?$", "", line.strip()) for line in lines if line.strip()]
        found = [known[name] for name in names if name in known]
        if names and not found:
            raise BnnError(f"{path.name} names none of its images. List one a line, in UTF-8.")
        for stem in found:
            if parts.setdefault(stem, part) != part:
                raise BnnError(f"{stem!r} is listed for {parts[stem]} and for {part}. Choose one.")
    return parts
