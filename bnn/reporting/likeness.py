"""A small drawing of one raw sample."""

from __future__ import annotations

import base64
import io
from collections.abc import Sequence

import numpy as np
from PIL import Image

from bnn.data.picture_input import picture_form
from bnn.network import Graph
from bnn.reporting.document import Likeness

_SIDE = 112
_MOST_VALUES = 12
_MOST_TRACES = 6
_TRACE_BINS = 100
_WHITES: dict[object, int] = {(0, 1): 1, (0, 255): 255}
# For an event camera's two polarities. Those who cannot tell red from green tell these apart.
_POLARITY_COLOURS = np.array([[0.1, 0.5, 1.0], [1.0, 0.5, 0.0]])


def likeness(graph: Graph, sample: np.ndarray, columns: Sequence[str] = ()) -> Likeness:
    layer = graph.input
    sample = sample.astype(np.float64)
    if layer.channels_first:
        sample = np.moveaxis(sample, int(layer.clips), -1)
    if layer.clips:
        return _picture(_summed_events(sample) if sample.ndim == 4 else _by_time(sample))
    if not columns and (shape := _picture_shape(graph, sample)):
        pixels, white = sample.reshape(shape), _WHITES.get(layer.raw_range)
        return _picture(pixels / white if white else _stretched(pixels))
    if sample.ndim == 3 and not columns:
        return _picture(_stretched(sample.mean(axis=-1)))
    if sample.size == len(columns) or sample.size <= _MOST_VALUES:
        names = columns if sample.size == len(columns) else [f"x{n}" for n in range(sample.size)]
        return Likeness(values=list(zip(names, sample.flat[:_MOST_VALUES].tolist(), strict=False)))
    channels = len(columns) or (sample.shape[-1] if sample.ndim > 1 else 1)
    return _traces(sample.reshape(-1, channels))


def drawing_note(graph: Graph) -> str:
    if not graph.spiking:
        return ""
    if len(graph.input.shape) == 3:
        return "A clip's events are added up over its frames."
    return "Time runs to the right."


def _picture_shape(graph: Graph, sample: np.ndarray) -> tuple[int, ...] | None:
    """Nine measurements make a square too, and a window of three signals a thin rectangle."""
    if not (form := picture_form(graph)) or sample.size <= _MOST_VALUES:
        return None
    height, width = (fixed or sample.shape[axis] for axis, fixed in enumerate(form.size))
    thin = sample.ndim == 2 and not form.flat and width <= _MOST_TRACES
    return None if thin else (height, width, form.channels)


def _summed_events(clip: np.ndarray) -> np.ndarray:
    counts = np.sqrt(_stretched(clip.sum(axis=0)))
    return counts @ _POLARITY_COLOURS if counts.shape[-1] == 2 else counts.mean(axis=-1)


def _by_time(clip: np.ndarray) -> np.ndarray:
    """The first value of each moment is at the bottom, as in a spectrogram."""
    rows = clip.reshape(-1, clip.shape[-1]).T[::-1]
    # One coefficient may dwarf the others, so each is drawn around its own usual value.
    rows = rows - np.median(rows, axis=1, keepdims=True)
    pixels = 0.5 + rows / (2 * abs(rows).max(axis=1, keepdims=True) + 1e-12)
    square = Image.fromarray(pixels.astype(np.float32)).resize((_SIDE, _SIDE), Image.Resampling.BOX)
    return np.asarray(square)


def _stretched(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1)


def _picture(shares: np.ndarray) -> Likeness:
    pixels = (255 * shares.clip(0, 1)).round().astype(np.uint8)
    picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
    picture.thumbnail((_SIDE, _SIDE))
    picture.save(file := io.BytesIO(), "PNG")
    return Likeness(picture=f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}")


def _traces(rows: np.ndarray) -> Likeness:
    """A band for each channel. A long signal keeps each stretch's ends, so its peaks still show."""
    channels, traces = rows.T[:_MOST_TRACES], []
    for number, channel in enumerate(channels):
        if len(channel) > 2 * _TRACE_BINS:
            parts = np.array_split(channel, _TRACE_BINS)
            channel = np.array([(part.min(), part.max()) for part in parts]).ravel()
        heights = (number + 0.9 - 0.8 * _stretched(channel)) * 100 / len(channels)
        places = zip(np.linspace(0, 100, len(channel)), heights, strict=True)
        traces.append(" ".join(f"{x:.1f},{y:.1f}" for x, y in places))
    return Likeness(traces=traces)
