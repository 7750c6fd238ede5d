"""A folder's recordings, with the class and the split that its layout gives each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bnn.data.cells import listed, plain, quoted
from bnn.data.clips.audio import holds_sound
from bnn.data.clips.events import holds_events
from bnn.data.clips.settings import AUDIO, EVENTS
from bnn.data.folders import PARTS, files_below, visible
from bnn.errors import BnnError
from bnn.progress import note

MAX_RECORDINGS = 250_000
MAX_LIST_BYTES = 2**25

_VALIDATION = ("val", "valid", "validation")
_GAPS = " \t,;"
_LIST_NAME = re.compile(r"(train|test|val).*\.txt", re.IGNORECASE)
# The Free Spoken Digit Dataset's names, of which the first five of each speaker are its test.
_SPOKEN_DIGIT = re.compile(r"(\d)_[^_]+_(\d{1,9})", re.ASCII)
_SPOKEN_TESTS = 5


@dataclass(frozen=True)
class Entry:
    """`part` is `train`, `test`, `val` or `all`. `label` is None where nothing names the class."""

    path: Path
    part: str = "all"
    label: str | None = None


def kind_of(path: Path) -> str | None:
    return EVENTS if holds_events(path) else AUDIO if holds_sound(path) else None


def recordings_in(folder: Path, kind: str | None = None) -> list[Path]:
    """Those of one kind: by default, the commoner."""
    paths = list(islice(files_below(folder, kind_of), MAX_RECORDINGS + 1))
    if len(paths) > MAX_RECORDINGS:
        raise BnnError(f"It holds more than the limit of {MAX_RECORDINGS:,} recordings. Use fewer.")
    kinds = [kind_of(path) for path in paths]
    chosen = kind if kind and kind in kinds else max((EVENTS, AUDIO), key=kinds.count)
    return [path for path, own in zip(paths, kinds, strict=True) if own == chosen]


def labelled(folder: Path, paths: list[Path]) -> list[Entry]:
    """Without the recordings that belong to no split that we use."""
    # An archive unpacks into a folder of its own.
    root = Path(os.path.commonpath([path.parent for path in paths]))
    entries = [_by_folders(path, folder, root) for path in paths]
    classes = len({entry.label for entry in entries})
    if all(_SPOKEN_DIGIT.fullmatch(p.stem) and holds_sound(p) for p in paths) and classes == 1:
        entries = [_spoken_digit(entry) for entry in entries]
    if all(entry.part == "all" for entry in entries):
        entries = _by_lists(entries, root)
    parts = {entry.part for entry in entries}
    used = (parts & {"train", "test"}) or parts
    named = any(entry.label is not None for entry in entries)
    kept = [e for e in entries if e.part in used and (e.label is not None or not named)]
    if left := sorted({entry.path for entry in entries} - {entry.path for entry in kept}):
        names = listed(str(path.relative_to(folder)) for path in left[:20])
        note(f"Left out, as in no class of train or test ({len(left):,}): {names}.")
    if not kept:
        raise BnnError("No recording of train or test has a class. Give each class a subfolder.")
    return [replace(entry, part="all") if entry.part == "val" else entry for entry in kept]


def part_of(steps: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """The split that the innermost of these folders names, and the folders inside it."""
    for depth in reversed(range(len(steps))):
        if (step := steps[depth].lower()) in (*PARTS, *_VALIDATION):
            return PARTS.get(step, "val"), steps[depth + 1 :]
    return "all", steps


def _by_folders(path: Path, folder: Path, root: Path) -> Entry:
    part, below = part_of(path.relative_to(folder).parts[:-1])
    if part == "all":
        below = path.relative_to(root).parts[:-1] or below[-1:]
    # Speech Commands keeps `_background_noise_` beside its classes.
    named = below and below[0] != "_background_noise_"
    return Entry(path, part, plain(below[0]) if named else None)


def _spoken_digit(entry: Entry) -> Entry:
    digit, _, index = entry.path.stem.split("_")
    own = "test" if int(index) < _SPOKEN_TESTS else "train"
    return Entry(entry.path, own if entry.part == "all" else entry.part, digit)


def _by_lists(entries: list[Entry], root: Path) -> list[Entry]:
    """A line of `train*.txt` or `test*.txt` names a recording, and perhaps then its class.

    Where only the other splits have lists, the remaining recordings train.
    """
    lists = [path for path in visible(root) if _LIST_NAME.fullmatch(path.name) and path.is_file()]
    if not lists:
        return entries
    by_name = {
        name.as_posix(): entry
        for entry in entries
        for name in (entry.path.relative_to(root), entry.path.relative_to(root).with_suffix(""))
    }
    placed: dict[Path, Entry] = {}
    for path in lists:
        part = next(p for p in ("train", "test", "val") if path.name.lower().startswith(p))
        for number, line in _lines(path):
            where = f"Line {number:,} of {path.name}, {quoted(line)},"
            if (known := _named(line, by_name)) is None:
                raise BnnError(f"{where} names no recording there. Add it, or remove the line.")
            if known.label is None:
                raise BnnError(f"{where} has no class. Put it after the recording's name.")
            entry = replace(known, part=part)
            if placed.setdefault(entry.path, entry) != entry:
                raise BnnError(f"{where} has another split or class already. Keep one.")
    rest = "val" if any(entry.part == "train" for entry in placed.values()) else "train"
    return [*placed.values(), *(replace(e, part=rest) for e in entries if e.path not in placed)]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if path.stat().st_size > MAX_LIST_BYTES:
        raise BnnError(f"{path.name} is past the limit of {MAX_LIST_BYTES >> 20} MB. Shorten it.")
    text = path.read_text("utf-8-sig", "replace").replace('"', "")
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip(_GAPS) and not line.lstrip(_GAPS).startswith("#"):
            yield number, line.strip(_GAPS)


def _named(line: str, by_name: dict[str, Entry]) -> Entry | None:
    """A name may have spaces, so the class is the line's last word."""
    if line in by_name:
        return by_name[line]
    label = re.split(f"[{_GAPS}]", line)[-1]
    entry = by_name.get(line.removesuffix(label).rstrip(_GAPS))
    return entry and replace(entry, label=plain(label))
