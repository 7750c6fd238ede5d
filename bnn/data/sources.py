"""Finding the reader for the data set that the user names."""

from __future__ import annotations

from pathlib import Path

from bnn.data import built_in, front_end, tables
from bnn.data.arrays import read_npz
from bnn.data.cells import folded, listed
from bnn.data.clips.events import holds_events
from bnn.data.clips.for_network import load_clips_for
from bnn.data.clips.loading import CHOICES
from bnn.data.clips.settings import clip_settings_in
from bnn.data.dataset import Dataset, checked_dataset
from bnn.data.folders import files_below, is_signal, is_table, naming, tables_below
from bnn.data.idx import read_idx_folder
from bnn.data.picture_input import as_raw, picture_form
from bnn.data.pictures import class_files, read_class_folders
from bnn.data.settings import TableSettings
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph

DataLike = Dataset | StrPath

_CHOICES = (
    f"Give {', '.join(built_in.NAMES)}, an .npz or .csv file, a folder of IDX, CSV, WAV, .mat "
    "or .npy files, or a folder with one subfolder for each class."
)


def load_data(source: DataLike, table: TableSettings | None = None) -> Dataset:
    """Read a data set. A built-in name always means that set: a folder `mnist` is `./mnist`."""
    given = table not in (None, TableSettings())
    if (path := _path_of(source)) is not None:
        with naming(path):
            if _holds_tables(path, preferred=given):
                return tables.read_for_training(path, table or TableSettings())
    data = _read_other(source)
    if given and not data.front_end:
        raise BnnError(f"{data.name} is no table. Leave out the settings for tables.")
    return data


def load_for_network(source: DataLike, graph: Graph, label: str | None = None) -> Dataset:
    """As `load_data`, but tables, pictures and recordings are read to suit the network."""
    if graph.spiking:
        return _load_for_spiking(source, graph, label)
    settings = front_end.settings_in(graph.front_end)
    if (path := _path_of(source)) is not None:
        with naming(path):
            if _holds_tables(path, preferred=bool(settings or label)):
                return tables.read_for_network(path, graph, label)
    data = _read_other(source, graph)
    if label:
        raise BnnError(f"{data.name} is no table's file. Leave out the label's column.")
    theirs = front_end.settings_in(data.front_end)
    if settings and theirs and [*map(folded, theirs.columns)] != [*map(folded, settings.columns)]:
        raise BnnError(
            f"The network takes the columns {listed(settings.columns)}, and {data.name} was read "
            "with others. Give its path, so that they are matched by name."
        )
    return data


def _load_for_spiking(source: DataLike, graph: Graph, label: str | None) -> Dataset:
    if label:
        raise BnnError("A spiking network takes no table. Leave out the label's column.")
    if isinstance(source, Dataset):
        ours, theirs = graph.front_end, source.front_end
        if ours and theirs and clip_settings_in(ours) != clip_settings_in(theirs):
            raise BnnError(
                f"{source.name} was read with other settings than the network's clips. Give its "
                "path, so that the network's are used."
            )
        return source
    if (path := _path_of(source)) is None:
        raise BnnError(f"The network spikes, and {source} holds still pictures. {CHOICES}")
    return load_clips_for(path, graph)


def _path_of(source: DataLike) -> Path | None:
    if isinstance(source, Dataset) or (isinstance(source, str) and source in built_in.NAMES):
        return None
    return Path(source)


def _holds_tables(path: Path, preferred: bool) -> bool:
    """A list of labels may lie beside pictures, and plots beside recordings. The majority wins."""
    if not path.is_dir():
        return (is_table(path) or (preferred and is_signal(path))) and path.is_file()
    count = sum(1 for _ in tables_below(path))
    if not count or preferred:
        return count > 0
    classes = [paths for part in class_files(path).values() for paths in part.values()]
    return (len(classes) < 2 or count > sum(map(len, classes))) and not read_idx_folder(path)


def _read_other(source: DataLike, graph: Graph | None = None) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if (path := _path_of(source)) is None:
        return built_in.load_built_in(str(source))
    with naming(path):
        if path.is_dir():
            return _read_folder(path, graph)
        if not path.exists():
            raise BnnError(f"There is no such file or folder. {_CHOICES}")
        if path.suffix.lower() == ".npz":
            return read_npz(path)
        raise BnnError(f"It is not a kind of file that holds labelled samples. {_CHOICES}")


def _read_folder(folder: Path, graph: Graph | None) -> Dataset:
    name = folder.resolve().name
    if parts := read_idx_folder(folder):
        return checked_dataset(name, parts)
    form = picture_form(graph) if graph else None
    # A flat input does not say whether its pictures have colour.
    parts, class_names = read_class_folders(
        folder, form.channels if form and not form.flat else None
    )
    if not parts and any(files_below(folder, holds_events)):
        raise BnnError("It holds recordings of events, which only a spiking network takes.")
    if not parts:
        raise BnnError(f"It holds neither IDX files, tables nor subfolders of pictures. {_CHOICES}")
    if graph:
        parts = {part: (as_raw(x, graph.input), y) for part, (x, y) in parts.items()}
    return checked_dataset(name, parts, class_names)
