"""Where the labels of a folder's tables and recordings come from."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from bnn.data.cells import listed, plain
from bnn.data.columns import Header
from bnn.data.folders import PARTS, TableFile, is_signal, is_table, table_files, tables_below
from bnn.data.recordings import layout_of
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.progress import note

_PART_WORD = re.compile(rf"[\W_]*(?<![a-z])({'|'.join(PARTS)})(?![a-z])", re.IGNORECASE)


def labelled_files(source: Path, settings: TableSettings) -> tuple[list[TableFile], TableSettings]:
    """By the column that is named or has a usual name, else the subfolders, else the files."""
    # Recordings have no column of labels, and are only read in windows.
    prefer_tables = settings.label is not None or not settings.window
    files = table_files(source, prefer_tables)
    passed_over = prefer_tables and source.is_dir() and is_table(files[0].path)
    if passed_over and (strays := [p.name for p in tables_below(source) if is_signal(p)]):
        note(f"Left out, as no table: {listed(strays)}.")
    if settings.label is not None:
        return files, settings
    sorted_away = [file for file in files if file.folder]
    first = next((file for file in sorted_away or files if is_table(file.path)), None)
    by_name = bool(files[1:] and (settings.window or not first))
    if first:
        with naming_file(first, source):
            header = header_of(first, settings)
            taken = (settings.group, settings.time, *settings.columns, *settings.ignore)
            if label := header.usual_label(taken, bool(sorted_away)):
                tables = [file for file in files if is_table(file.path)]
                return _only(tables, files, "no table"), replace(settings, label=label)
            if not sorted_away and not by_name:
                raise BnnError(
                    f"No column is named like a label: it has {listed(header.names)}. Name one "
                    "with --label, or put each class's files in a subfolder."
                )
    if sorted_away:
        return _only(sorted_away, files, "in no class's subfolder"), settings
    if not by_name:
        raise BnnError("One recording has no labels. Give a folder with a file for each class.")
    files = [replace(file, folder=_class_of(file)) for file in files]
    note(f"The files name the classes: {listed(sorted({str(file.folder) for file in files}))}.")
    return files, settings


def header_of(file: TableFile, settings: TableSettings) -> Header:
    """A WAV, MATLAB or NumPy file has none."""
    return Header(layout_of(file.path, settings).names if is_table(file.path) else ())


@contextmanager
def naming_file(file: TableFile, source: Path) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        if file.path == source:
            raise
        raise BnnError(f"In {listed([file.name])}: {error}") from error


def _only(kept: list[TableFile], files: list[TableFile], why: str) -> list[TableFile]:
    if strays := sorted({file.name for file in files} - {file.name for file in kept}):
        note(f"Left out, as {why}: {listed(strays)}.")
    return kept


def _class_of(file: TableFile) -> str:
    """Of `ball_train.wav` and `test/ball.wav` alike."""
    stem = file.path.stem
    return plain(stem if file.part == "all" else _PART_WORD.sub("", stem).strip("_-. "))
