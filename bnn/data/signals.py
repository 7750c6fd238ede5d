"""The channels of a WAV, MATLAB or NumPy recording. See docs/data.md."""

from __future__ import annotations

import io
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from bnn.data.arrays import read_npy
from bnn.data.cells import folded, listed, quoted
from bnn.data.dataset import check_size
from bnn.data.folders import MAX_TABLE_BYTES
from bnn.data.layout import MAX_COLUMNS
from bnn.errors import MALFORMED, BnnError, briefly
from bnn.progress import note
from bnn.words import plural

_PCM_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}
_MAT_HEADER_BYTES = 128
_MATLAB_NUMBERS = re.compile(r"double|single|u?int\d+")
_RATE_NAME = re.compile(r"fs|sr|rate|sampl(e|ing)_?(rate|freq|frequency)")
_TIME_NAMES = ("t", "time")
_POSITION = re.compile(r"column([1-9]\d{0,8})")
# Training and the hashes of samples use 32-bit floats.
_LARGEST = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class Stated:
    """What a file says of itself: its rows a second, and the value of a WAV's loudest sample."""

    sample_rate: float | None = None
    full_scale: float | None = None


@dataclass(frozen=True)
class Signal:
    """`values` has a column for each of `columns`."""

    columns: tuple[str, ...]
    values: np.ndarray
    stated: Stated


def positional_names(count: int) -> tuple[str, ...]:
    """As for a table without a header."""
    return tuple(f"column{n + 1}" for n in range(count))


def are_positional(names: Sequence[str]) -> bool:
    return bool(names) and all(_POSITION.fullmatch(folded(name)) for name in names)


def read_signal(path: Path, columns: Sequence[str], ignore: Sequence[str], least: int) -> Signal:
    """The channels that `columns` names, or all. An array below `least` rows is no signal."""
    suffix = path.suffix.lower()
    if suffix == ".mat":
        values, stated = _read_mat(path, columns, least)
    elif suffix == ".npy":
        values, stated = _in_rows(read_npy(path), "The array"), Stated()
    else:
        values, stated = _read_wav(path)
    if not values.size:
        raise BnnError("It holds no samples. Record it again.")
    signal = _chosen(Signal(positional_names(values.shape[1]), values, stated), columns, ignore)
    if not (sound := np.abs(signal.values) <= _LARGEST).all():
        raise BnnError(
            f"Row {int(sound.all(axis=1).argmin()) + 1:,} holds NaN, infinity or a number past "
            "32-bit floats. Remove or fill those values."
        )
    return signal


def _chosen(signal: Signal, columns: Sequence[str], ignore: Sequence[str]) -> Signal:
    """Channels have no names of their own, so they stand for a table's columns in order."""
    count = len(signal.columns)
    if columns and not are_positional(columns):
        if len(columns) == count:
            return Signal(tuple(columns), signal.values, signal.stated)
        wanted = list(columns)
    else:
        unwanted = {folded(name) for name in ignore}
        # No refusal, as a table in the same folder may have such a column.
        if unknown := sorted(unwanted - set(signal.columns)):
            note(f"Nothing is ignored as {listed(unknown)}, among {listed(signal.columns)}.")
        wanted = [folded(n) for n in columns] or [n for n in signal.columns if n not in unwanted]
    if not wanted or not set(wanted) <= set(signal.columns) or len(set(wanted)) < len(wanted):
        raise BnnError(
            f"It has {plural(count, 'channel')}, which cannot stand for "
            f"{listed(wanted) or 'no column'}. Give every recording the same channels."
        )
    if len(wanted) < count:
        note(f"Of a recording's {count:,} channels, only {listed(wanted)} is read.")
    places = [signal.columns.index(name) for name in wanted]
    return Signal(tuple(wanted), signal.values[:, places], signal.stated)


def _read_wav(path: Path) -> tuple[np.ndarray, Stated]:
    """Whole samples keep their own scale: 16 bits run from −32,768 to 32,767."""
    import soundfile

    with _refusing_damage("a WAV file"), path.open("rb") as file, soundfile.SoundFile(file) as wav:
        if wav.subtype not in (*_PCM_BITS, "FLOAT", "DOUBLE"):
            raise BnnError(f"Its samples are coded as {wav.subtype}. Save them as PCM or floats.")
        check_size("Its samples", (wav.frames, wav.channels), 8)
        full_scale = 2.0 ** (_PCM_BITS.get(wav.subtype, 1) - 1)
        values = wav.read(dtype="float64", always_2d=True)
        values *= full_scale
        return values, Stated(float(wav.samplerate), full_scale)


def _read_mat(path: Path, columns: Sequence[str], least: int) -> tuple[np.ndarray, Stated]:
    from scipy.io import matlab

    with _refusing_damage("a MATLAB file", matlab.MatReadError), path.open("rb") as file:
        if matlab.matfile_version(file)[0] == 2:
            raise BnnError("It is a MATLAB 7.3 file, which is HDF5. Save it with `save -v7`.")
        # MATLAB keeps the contents of its objects in an array of bytes, which is no signal.
        listing = [each for each in _variables(file) if each[0] != "__function_workspace__"]
        shapes = {name: shape for name, shape, kind in listing if _MATLAB_NUMBERS.fullmatch(kind)}
        arrays = [name for name, shape in shapes.items() if max(shape) > 1 and min(shape) > 0]
        if not arrays:
            held = listed(f"{name} ({kind})" for name, _, kind in listing) or "no variable"
            raise BnnError(
                f"It holds {held}, and no array of numbers. Save the signal as a variable of its "
                "own, outside any struct, cell or table."
            )
        names = _signal_names([n for n in arrays if max(shapes[n]) >= least] or arrays, columns)
        rates = [n for n in shapes if _RATE_NAME.fullmatch(n.lower()) and set(shapes[n]) == {1}]
        check_size("Its samples", (sum(np.prod(shapes[n], dtype=object) for n in names),), 8)
        found = matlab.loadmat(file, variable_names=[*names, *rates[:1]])
        rate = float(found[rates[0]].item()) if rates else 0
        parts = [_in_rows(found[name], f"The variable {quoted(name)}") for name in names]
    if len({len(part) for part in parts}) > 1:
        raise BnnError(f"Its variables {listed(names)} differ in length. Cut them to one.")
    return np.hstack(parts), Stated(rate if 0 < rate < np.inf else None)


def _variables(file: BinaryIO) -> list[tuple[str, tuple[int, ...], str]]:
    """Names, shapes and kinds. SciPy lists no file that holds a table, string or datetime, so such
    a file's variables are listed one by one."""
    from scipy.io import matlab

    with suppress(TypeError):
        return list(matlab.whosmat(file))
    file.seek(0)
    header, listing = file.read(_MAT_HEADER_BYTES), []
    while tag := file.read(8):
        size = int.from_bytes(tag[4:], "little" if header.endswith(b"IM") else "big")
        alone = io.BytesIO(header + tag + file.read(min(size, MAX_TABLE_BYTES)))
        try:
            listing += matlab.whosmat(alone)
        except TypeError:
            listing.append(("an object", (1, 1), "such as a table"))
    return listing


def _signal_names(arrays: list[str], columns: Sequence[str]) -> list[str]:
    """A name's end will do, as loggers number their variables: DE_time finds X097_DE_time."""
    matches = [
        [name for name in arrays if folded(name) == folded(column)]
        or [name for name in arrays if folded(name).endswith("_" + folded(column).lstrip("_"))]
        for column in columns
    ]
    if matches and all(len(names) == 1 for names in matches):
        return [names[0] for names in matches]
    signals = [name for name in arrays if folded(name) not in _TIME_NAMES] or arrays
    if len(signals) > 1:
        raise BnnError(
            f"The signal could be any of the variables {listed(signals)}. Name it with --columns, "
            "whole or by its end after an underscore, or save it alone."
        )
    if columns and not are_positional(columns) and not any(matches):
        note(f"The variable {quoted(signals[0])} is read as {listed(columns)}.")
    return signals


def _in_rows(array: np.ndarray, what: str) -> np.ndarray:
    """Time runs along the longer axis."""
    if array.dtype.kind not in "biuf":
        raise BnnError(f"{what} holds {array.dtype}. Save real numbers.")
    if sum(size > 1 for size in array.shape) > 2:
        raise BnnError(f"{what} has the shape {array.shape}. Save a row for each moment.")
    check_size(what, array.shape, 8)
    rows = np.atleast_2d(array.squeeze())
    rows = rows.T if rows.shape[0] < rows.shape[1] else rows
    if rows.shape[1] > MAX_COLUMNS:
        raise BnnError(f"{what} has more than the limit of {MAX_COLUMNS:,} channels. Use fewer.")
    return np.ascontiguousarray(rows, np.float64)


@contextmanager
def _refusing_damage(kind: str, *more: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (*MALFORMED, *more, OSError, RuntimeError, zlib.error)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except PermissionError:
        raise
    except faults as error:
        cause = getattr(error, "error_string", None) or briefly(error)
        raise BnnError(
            f"It is cut off, damaged or not {kind}: {cause.rstrip('.')}. Save it again."
        ) from error
