"""Finding a folder's images with their masks, and the part of the data that each belongs to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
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
_MASK_WORD = re.compile(r"^(gt|mask|label)[_.-]|[_.-](cl|gt|masks?|labels?)$")
_IMAGE_WORD = re.compile(r"^(img|image)[_.-]|[_.-](img|images?)$")
_MASK_FOLDERS = ("mask", "masks", "label", "labels", "gt", "annotations")
_IMAGE_FOLDERS = ("image", "images", "img", "imgs", "scenes")

Key = tuple[str, ...]
"""A file's path, without the words that tell an image from its mask."""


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


def refuse_as_classes(names: Sequence[str]) -> None:
    """Folders of images and masks that do not pair up would pass for two classes of pictures."""
    lower = {name.lower() for name in names}
    if lower & {*_MASK_FOLDERS} and lower & {*_IMAGE_FOLDERS}:
        raise BnnError(
            f"The folders {listed(names)} hold no pairs. Save an image and its mask as TIFFs of "
            "one name, like images/a.tif and masks/a.tif."
        )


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
    parts = _listed_parts(folder, list(masks))
    pairs = []
    for key in sorted(masks):
        part = parts.get(key) or _part_by_folder(key)
        pairs.append(Pair(images[key][0], masks[key][0], "/".join(key[:-1]), part))
    divided = {pair.part for pair in pairs} - {"all"}
    if divided and (others := [pair.image.name for pair in pairs if pair.part == "all"]):
        note(f"Left out, as neither train, validation nor test: {listed(others)}.")
        pairs = [pair for pair in pairs if pair.part != "all"]
    if "test" not in divided:
        pairs = [replace(p, part="test") if p.part == "validation" else p for p in pairs]
    return pairs


Found = dict[Key, list[Path]]


def _by_key(folder: Path) -> tuple[Found, Found]:
    """The images and the masks."""
    paths = list(islice(_tiffs_below(folder, _DEPTH), MAX_FILES + 1))
    if len(paths) > MAX_FILES:
        raise BnnError(f"It holds more than the limit of {MAX_FILES:,} TIFF files.")
    images: Found = {}
    masks: Found = {}
    for path in paths:
        *steps, stem = (step.lower() for step in path.relative_to(folder).with_suffix("").parts)
        # Class folders may be called `mask` and `no_mask`; their files then have no partner.
        is_mask = any(step in _MASK_FOLDERS for step in steps) or _MASK_WORD.search(stem)
        (masks if is_mask else images).setdefault(_key(steps, stem), []).append(path)
    return images, masks


def _key(steps: Sequence[str], stem: str) -> Key:
    place = [step for step in steps if step not in ("", ".", *_MASK_FOLDERS, *_IMAGE_FOLDERS)]
    return (*place, _IMAGE_WORD.sub("", _MASK_WORD.sub("", stem)))


def _part_by_folder(key: Key) -> str:
    return next((_PARTS[step] for step in key[:-1] if step in _PARTS), "all")


def _tiffs_below(folder: Path, depth: int) -> Iterator[Path]:
    for path in visible(folder):
        if path.is_dir():
            yield from _tiffs_below(path, depth - 1) if depth > 1 else ()
        elif is_tiff(path):
            yield path


def _listed_parts(folder: Path, keys: list[Key]) -> dict[Key, str]:
    """From lists such as `splits/train_X.txt`, in which MARIDA leaves out each name's `S2_`."""
    known: dict[str, list[Key]] = {}
    for key in keys:
        for stem in {key[-1], key[-1].removeprefix("s2_")}:
            known.setdefault(stem, []).append(key)
    places = [folder, *(p for p in visible(folder) if p.name.lower() == "splits" and p.is_dir())]
    parts: dict[Key, str] = {}
    for path in (path for place in places for path in visible(place)):
        named = re.fullmatch(r"([a-z]+)(_x)?\.txt", path.name.lower())
        if not named or (part := _PARTS.get(named[1])) is None:
            continue
        text = path.read_text("utf-8-sig", errors="replace")
        lines = [line for line in map(str.strip, text.splitlines()) if line]
        found = {line: _listed_key(line, known, part) for line in lines}
        if not any(found.values()):
            raise BnnError(f"{path.name} names none of its images. List one a line, in UTF-8.")
        if missing := [line for line in lines if not found[line]]:
            note(f"{path.name} lists what is not there: {listed(missing)}.")
        for line, listed_key in found.items():
            if listed_key and parts.setdefault(listed_key, part) != part:
                raise BnnError(f"{line!r} is listed for {parts[listed_key]} and for {part}.")
    return parts


def _listed_key(line: str, known: dict[str, list[Key]], part: str) -> Key | None:
    """A line may give more or fewer folders than the key has. No list moves a test image."""
    *steps, stem = re.split(r"[/\\]", re.sub(r"\.tiff?$", "", line.lower()))
    *place, stem = _key(steps, stem)
    fitting = [
        key
        for key in known.get(stem, ())
        if all(a == b for a, b in zip(key[-2::-1], place[::-1], strict=False))
        and (_part_by_folder(key) == "all" or (_part_by_folder(key) == "test") == (part == "test"))
    ]
    if len(fitting) > 1:
        raise BnnError(f"Several images could be {line!r}. List them with their folders.")
    return fitting[0] if fitting else None
