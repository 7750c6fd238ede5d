"""Data sets and readers. All give raw values, such as pixels of 0 to 255. See docs/data.md."""

from bnn.data.clips.events import read_events
from bnn.data.clips.frames import read_event_frames
from bnn.data.clips.gen1 import read_boxes
from bnn.data.clips.loading import load_clips
from bnn.data.clips.settings import ClipSettings
from bnn.data.dataset import Dataset, Split
from bnn.data.holdout import training_splits, validation_split
from bnn.data.photos import read_frame
from bnn.data.samples import Batch, read_batches, read_samples
from bnn.data.settings import TableSettings
from bnn.data.sources import DataLike, load_data
from bnn.data.splits import held_out, simulation_samples

__all__ = [
    "Batch",
    "ClipSettings",
    "DataLike",
    "Dataset",
    "Split",
    "TableSettings",
    "held_out",
    "load_clips",
    "load_data",
    "read_batches",
    "read_boxes",
    "read_event_frames",
    "read_events",
    "read_frame",
    "read_samples",
    "simulation_samples",
    "training_splits",
    "validation_split",
]
