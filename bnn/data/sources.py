"""Finding the reader for what the user names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bnn.data import built_in
from bnn.data.arrays import read_npy, read_npz
from bnn.data.dataset import Dataset, checked_dataset
from bnn.data.idx import read_idx_folder
from bnn.data.photos import read_digit, reads_digits
from bnn.data.pictures import read_class_folders, read_picture
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph
from bnn.network.raw import checked_batch

DataLike = Dataset | StrPath

_CHOICES = (
    f"Give {', '.join(built_in.NAMES)}, an .npz file, a folder of IDX files, or a folder with "
    "one subfolder of pictures for each class."
)


def load_data(source: DataLike, table: TableSettings | None = None) -> Dataset:
    """Read a data set. A built-in name always means that set: a folder `mnist` is `./mnist`."""
    if isinstance(source, Dataset):
        return source
    if isinstance(source, str) and source in built_in.NAMES:
        return built_in.load_built_in(source)
    path = Path(source)
    with _naming(path):
        if path.is_dir():
            return _read_folder(path)
        if not path.exists():
            raise BnnError(f"There is no such file or folder. {_CHOICES}")
        if path.suffix.lower() == ".npz":
            return read_npz(path)
        if path.suffix.lower() in (".csv", ".tsv"):
            raise BnnError("CSV is not supported yet. Save the table as an .npz with x and y.")
        raise BnnError(f"It is not a kind of file that holds labelled samples. {_CHOICES}")


def read_samples(paths: Sequence[StrPath], graph: Graph) -> np.ndarray:
    """One raw batch from pictures and `.npy` batches, in the order given."""
    if not paths:
        raise BnnError("There is nothing to read. Give pictures or .npy files.")
    return np.concatenate([_read_file(Path(path), graph) for path in paths])


def _read_folder(folder: Path) -> Dataset:
    name = folder.resolve().name
    if parts := read_idx_folder(folder):
        return checked_dataset(name, parts)
    parts, class_names = read_class_folders(folder)
    if not parts:
        raise BnnError(f"It holds neither IDX files nor subfolders of pictures. {_CHOICES}")
    return checked_dataset(name, parts, class_names)


def _read_file(path: Path, graph: Graph) -> np.ndarray:
    layer = graph.input
    if path.suffix.lower() == ".npy":
        with _naming(path):
            return checked_batch(layer, read_npy(path))
    sizes = [size for size in layer.shape if size not in (1, None)]
    match sizes:
        case [28, 28] | [784] if reads_digits(graph):
            pixels = read_digit(path, graph).reshape(sizes)
        case [int(height), int(width)]:
            pixels = read_picture(path, (height, width), 1)
        case [int(height), int(width), 3]:
            pixels = read_picture(path, (height, width), 3)
        case [int(count)] if (side := round(count**0.5)) ** 2 == count and layer.raw_range:
            pixels = read_picture(path, (side, side), 1).ravel()
        case _:
            raise BnnError(
                f"The network takes samples of shape {layer.shape}, which are not pictures. "
                f"Give an .npy file in place of {path}."
            )
    # A picture's brightness has a meaning of its own, so it can take the network's scale.
    return checked_batch(layer, pixels[None] / 255 if layer.raw_range == (0, 1) else pixels[None])


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except BnnError as error:
        raise BnnError(f"Cannot use {path}. {error}") from error
    except OSError as error:
        raise BnnError(f"Cannot read {path}: {error.strerror or error}. Check the path.") from error
