"""Data sets and readers. All give raw values, such as pixels of 0 to 255. See docs/data.md."""

from bnn.data.dataset import Dataset, Split
from bnn.data.holdout import training_splits, validation_split
from bnn.data.photos import read_frame
from bnn.data.samples import Batch, read_batches, read_samples
from bnn.data.settings import TableSettings
from bnn.data.sources import DataLike, load_data
from bnn.data.splits import held_out, simulation_samples

__all__ = [
    "Batch",
    "DataLike",
    "Dataset",
    "Split",
    "TableSettings",
    "held_out",
    "load_data",
    "read_batches",
    "read_frame",
    "read_samples",
    "simulation_samples",
    "training_splits",
    "validation_split",
]
