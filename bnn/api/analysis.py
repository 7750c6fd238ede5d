"""`inspect`, `evaluate` and `predict`: questions about a network, answered on the CPU."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bnn.api.evaluation import Evaluation, compare
from bnn.api.network import Network, NetworkLike, load
from bnn.api.summary import Summary, summarise
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.network import Graph, raw
from bnn.progress import counted

if TYPE_CHECKING:
    from bnn.data import Batch, DataLike, Split
    from bnn.detection.scoring import DetectionEvaluation

# Bounds the memory that the scores of many classes take.
_CHUNK_SCORES = 2**23
# JSON leaves such a field out where it is empty.
_OPTIONAL = {"optional": True}


@dataclass(frozen=True)
class Prediction:
    """`scores` is the first output, and `outputs` holds any further ones by name.

    Where the first is spatial, `label_map` has each position's class and `label` the commonest.
    `sample` names the file and, in a table or array, the sample's first row, counted from 1.
    """

    label: int
    name: str
    scores: list[Any]
    outputs: dict[str, list[Any]] = field(default_factory=dict, metadata=_OPTIONAL)
    label_map: list[Any] | None = field(default=None, metadata=_OPTIONAL)
    sample: str | None = field(default=None, compare=False, metadata=_OPTIONAL)


class Predictions(list[Prediction]):
    """A list, with `clipped` as in `Evaluation`."""

    def __init__(self, predictions: Iterable[Prediction], clipped: dict[str, float]) -> None:
        super().__init__(predictions)
        self.clipped = clipped


def inspect(network: NetworkLike) -> Summary:
    """A network's layers and size."""
    return summarise(load(network).graph)


def evaluate(
    network: NetworkLike,
    data: DataLike,
    *,
    label: str | None = None,
    bands: str | Sequence[str | int] = (),
    sensor: str | None = None,
    unlabelled: int | None = None,
) -> Evaluation | DetectionEvaluation:
    """The accuracy, from 0 to 1, and each class's figures, on samples that did not train it.

    `label` names a table's label column, where the network does not know it. The other keywords
    are for a folder of images and masks, whose samples are its labelled pixels. Of a detector, it
    gives the mAP on a folder of recordings and boxes.
    """
    from bnn.raster.dataset import holds_scenes, refuse_unused, scenes_for
    from bnn.raster.settings import RasterSettings

    network = load(network)
    graph, settings = network.graph, RasterSettings(bands, sensor, unlabelled=unlabelled)
    if graph.boxes:
        from bnn.api.detecting import evaluate_detector

        refuse_unused(settings)
        if label:
            raise BnnError("A detector's labels are boxes. Leave out the label's column.")
        return evaluate_detector(network, data)
    if holds_scenes(data):
        from bnn.api.segmenting import evaluate_scenes

        scenes, unseen = scenes_for(str(data), graph, settings)
        if not unseen:
            raise BnnError(f"The network was trained on all of {data}. Give other images.")
        return evaluate_scenes(graph, scenes)
    refuse_unused(settings)
    return evaluate_samples(network, data, label)[0]


def evaluate_samples(
    network: Network, data: DataLike, label: str | None
) -> tuple[Evaluation, Split, np.ndarray]:
    """For a classifier: the figures, the held-out samples, and the class that each was given."""
    from bnn.data import held_out

    graph = network.graph
    if _is_spatial(graph):
        raise BnnError(
            f"The output {graph.outputs[0]!r} has the shape {graph.tensors[graph.outputs[0]].shape}"
            ", so it labels each position and not the sample. "
            + ("" if graph.spiking else "Give a folder of images and masks; ")
            + "`bnn predict` gives its label map."
        )
    split = held_out(data, graph, label)
    step = max(1, _CHUNK_SCORES // graph.classes)
    chunks = np.split(split.x, range(step, len(split), step))
    shown = counted(chunks, "Batches scored")
    predicted = np.concatenate([network.predict(chunk).ravel() for chunk in shown])
    names = graph.label_names
    result = compare(split.y, predicted, names, _clipped(graph, [split.x], split.columns))
    activity = network.activity(split.x) if graph.spiking else {}
    return replace(result, activity=activity), split, predicted


def predict(network: NetworkLike, files: StrPath | Sequence[StrPath]) -> Predictions:
    """One prediction for each picture, each row of an `.npy` batch, and each sample of a table.

    A spiking network gives one for each recording, and for each clip of an array.
    """
    from bnn.data import read_batches

    network = load(network)
    if network.graph.boxes:
        raise BnnError("The network is a detector, and gives boxes. Use `bnn detect`.")
    paths = files if isinstance(files, Sequence) and not isinstance(files, str) else [files]
    batches = read_batches(paths, network.graph)
    return Predictions(
        predictions_by(network.outputs, network.graph, batches),
        _clipped(network.graph, [batch.x for batch in batches], batches[0].columns),
    )


def are_scenes(network: NetworkLike, files: Sequence[Path]) -> bool:
    from bnn.raster.reading import is_tiff
    from bnn.raster.record import takes_scenes

    return all(map(is_tiff, files)) and takes_scenes(load(network).graph)


def _is_spatial(graph: Graph) -> bool:
    return any(size != 1 for size in graph.tensors[graph.outputs[0]].shape[:-1])


def predictions_by(
    run: Callable[[np.ndarray], dict[str, np.ndarray]], graph: Graph, batches: list[Batch]
) -> Iterator[Prediction]:
    """`run` is any back end's `outputs`. Files may differ in size, or in their clips' length."""
    for _, alike in itertools.groupby(batches, lambda batch: batch.x.shape[1:]):
        group = list(alike)
        yield from as_predictions(graph, group, run(np.concatenate([batch.x for batch in group])))


def as_predictions(
    graph: Graph, batches: list[Batch], outputs: dict[str, np.ndarray]
) -> Iterator[Prediction]:
    """From any back end's `outputs` for the batches' samples."""
    spatial, outputs = _is_spatial(graph), dict(outputs)
    scores = outputs.pop(graph.outputs[0])
    scores = scores if spatial else scores.reshape(len(scores), graph.classes)
    labels = scores.argmax(axis=-1)
    for n, sample in enumerate(name for batch in batches for name in batch.sample_names()):
        label = int(np.bincount(labels[n].ravel()).argmax() if spatial else labels[n])
        yield Prediction(
            label,
            graph.class_name(label),
            scores[n].tolist(),
            {name: output[n].tolist() for name, output in outputs.items()},
            labels[n].tolist() if spatial else None,
            sample,
        )


def _clipped(graph: Graph, batches: list[np.ndarray], columns: Sequence[str]) -> dict[str, float]:
    shares = sum(raw.clipped_shares(graph.input, x) * x.size for x in batches)
    shares = np.asarray(shares) / max(1, sum(x.size for x in batches))
    if len(set(columns)) == len(columns) > 0 and len(shares) % len(columns) == 0:
        # A flat input has a window's rows one after another.
        names, shares = list(columns), shares.reshape(-1, len(columns)).mean(axis=0)
    else:
        names = [f"channel {n}" for n in range(len(shares))] if len(shares) > 1 else ["input"]
    return {name: share for name, share in zip(names, shares.tolist(), strict=True) if share}
