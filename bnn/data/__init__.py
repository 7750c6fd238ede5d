"""Data sets and readers. All give raw values, such as pixels of 0 to 255. See docs/data.md."""

from bnn.data.dataset import Dataset, Split
from bnn.data.photos import read_frame
from bnn.data.settings import TableSettings
from bnn.data.sources import DataLike, load_data, read_samples
from bnn.data.splits import held_out, simulation_samples, training_splits, validation_split

__all__ = [
    "DataLike",
    "Dataset",
    "Split",
    "TableSettings",
    "held_out",
    "load_data",
    "read_frame",
    "read_samples",
    "simulation_samples",
    "training_splits",
    "validation_split",
]
