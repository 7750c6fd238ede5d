"""What the readers of folders share, and the tables and recordings that a folder holds."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from bnn.data.cells import listed, plain
from bnn.errors import BnnError
from bnn.progress import note

MAX_TABLE_BYTES = 2**30
MAX_TABLE_FILES = 50_000
PARTS = {"train": "train", "training": "train", "test": "test", "testing": "test"}

_DEPTH = 4


@dataclass(frozen=True)
class TableFile:
    """`name` is its path inside the folder, and `folder` the subfolder that may name its class."""

    path: Path
    name: str
    part: str = "all"
    folder: str | None = None


@contextmanager
def naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        raise BnnError(f"Cannot use {path}. {error}") from error
    except OSError as error:
        raise BnnError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error


def numbers_by_value(name: str) -> tuple[bool, int, str]:
    return not name.isdecimal(), int(name) if name.isdecimal() else 0, name


def visible(folder: Path) -> list[Path]:
    """Without what operating systems and open spreadsheets leave behind."""
    paths = (p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX", "~$")))
    return sorted(paths, key=lambda path: path.name)


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def is_signal(path: Path) -> bool:
    return path.suffix.lower() in (".wav", ".wave", ".mat", ".npy")


def files_below(
    folder: Path, wanted: Callable[[Path], object], depth: int = _DEPTH
) -> Iterator[Path]:
    for path in visible(folder):
        if path.is_dir():
            yield from files_below(path, wanted, depth - 1) if depth > 1 else ()
        elif wanted(path) and path.is_file():
            yield path


def tables_below(folder: Path) -> Iterator[Path]:
    """A recording counts as a table."""
    return files_below(folder, lambda path: is_table(path) or is_signal(path))


def table_files(source: Path, prefer_tables: bool = False) -> list[TableFile]:
    """The file itself or a folder's tables, once they are known to be within the limits.

    With `prefer_tables`, recordings count only in a folder that has no other table.
    """
    found = tables_below(source) if source.is_dir() else iter([source])
    if prefer_tables and source.is_dir() and any(map(is_table, tables_below(source))):
        found = filter(is_table, found)
    paths = list(islice(found, MAX_TABLE_FILES + 1))
    if len(paths) > MAX_TABLE_FILES:
        raise BnnError(f"It holds more than the limit of {MAX_TABLE_FILES:,} tables. Join some.")
    if sum(path.stat().st_size for path in paths) > MAX_TABLE_BYTES:
        raise BnnError(
            f"It is larger than the limit of {MAX_TABLE_BYTES >> 30} GB for tables. Use fewer rows."
        )
    if not source.is_dir():
        return [TableFile(source, source.name)]
    files = [_placed(path, path.relative_to(source).parts) for path in paths]
    if not {"train", "test"} <= {file.part for file in files}:
        return [replace(file, part="all") for file in files]
    if others := [file.name for file in files if file.part == "all"]:
        note(f"Left out, as neither train nor test: {listed(others)}.")
    # Directly inside train/ or test/, no folder names a class.
    files = [file if file.name.count("/") > 1 else replace(file, folder=None) for file in files]
    # The first file sets the order of the columns.
    return [file for part in ("train", "test") for file in files if file.part == part]


def _placed(path: Path, steps: tuple[str, ...]) -> TableFile:
    top, name = steps[0].lower(), plain("/".join(steps))
    if len(steps) == 1:
        parts = {PARTS[word] for word in re.findall("[a-z]+", top) if word in PARTS}
        return TableFile(path, name, parts.pop() if len(parts) == 1 else "all")
    folder = steps[1] if top in PARTS and len(steps) > 2 else steps[0]
    return TableFile(path, name, PARTS.get(top, "all"), plain(folder))
