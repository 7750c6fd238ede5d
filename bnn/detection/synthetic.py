"""Synthetic scenes: N-MNIST recordings that move over a larger canvas, as GEN1's files."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from bnn.data.clips.gen1 import BOX
from bnn.data.clips.packets import EVENT
from bnn.files import StrPath, write_folder

HEIGHT, WIDTH = 80, 96
LABEL_US = 50_000
MOST_DIGITS = 3
NOISE_HZ = 1.0
SPEEDS = (20, 60)
"""In pixels a second."""

# N-MNIST's three saccades end where they began, so a recording can repeat.
_PERIOD_US, _SIDE = 300_000, 34
# A recording's rim holds little but noise, and may leave the canvas.
_RIM = 3
_LEAST_DISTANCE = 22
# An event is ink if so many lie within a pixel and a step of it.
_INK_EVENTS, _INK_STEP_US = 6, 10_000


@dataclass(frozen=True, eq=False)
class Digit:
    """`ink` tells the events of the strokes from the sensor's noise. Only boxes depend on it."""

    label: int
    events: np.ndarray
    ink: np.ndarray

    @classmethod
    def of(cls, label: int, events: np.ndarray) -> Digit:
        events = events[(events["t"] < _PERIOD_US) & (np.maximum(events["x"], events["y"]) < _SIDE)]
        cells = (events["t"] // _INK_STEP_US, events["y"], events["x"])
        active = np.zeros((_PERIOD_US // _INK_STEP_US, _SIDE, _SIDE), np.int64)
        active[cells] = 1  # so that one hot pixel is not ink
        near = ndimage.convolve(active, np.ones((3, 3, 3), np.int64), mode="constant")
        return cls(label, events, near[cells] >= _INK_EVENTS)


def moving_scene(
    digits: Sequence[Digit], frames: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The events of one to three digits and of noise, and a box for each digit every `LABEL_US`."""
    duration = frames * LABEL_US
    parts, boxes = [_noise(duration, rng)], []
    for path in _paths(rng.integers(MOST_DIGITS) + 1, duration, rng):
        digit = digits[rng.integers(len(digits))]
        events, ink = _moved(digit, path, duration, rng.integers(_PERIOD_US))
        parts.append(events)
        boxes += _boxes(events[ink], digit.label)
    events = np.concatenate(parts)
    return events[events["t"].argsort(kind="stable")], np.array(sorted(boxes), BOX)


def write_scenes(
    folder: StrPath, digits: Sequence[Digit], count: int, frames: int, seed: int
) -> list[Path]:
    rng, files = np.random.default_rng(seed), dict[str, bytes]()
    for number in range(count):
        files |= gen1_files(f"synthetic_{number:05}", *moving_scene(digits, frames, rng))
    return write_folder(folder, files, "scenes")


def gen1_files(
    name: str, events: np.ndarray, boxes: np.ndarray, size: tuple[int, int] = (HEIGHT, WIDTH)
) -> dict[str, bytes]:
    """The contents of a recording's two files, by their names."""
    header = f"% Data file containing CD events.\n% Version 2\n% Height {size[0]}\n"
    header += f"% Width {size[1]}\n"
    t, x, y, on = (events[key].astype(np.int64) for key in ("t", "x", "y", "on"))
    words = np.stack([t, x | y << 14 | on << 28], axis=1).astype("<u4")
    np.save(labels := io.BytesIO(), boxes)
    # The two bytes after the header are the events' type and size.
    recording = header.encode() + b"\x0c\x08" + words.tobytes()
    return {f"{name}_td.dat": recording, f"{name}_bbox.npy": labels.getvalue()}


def _paths(count: int, duration: int, rng: np.random.Generator) -> np.ndarray:
    """By (digit, millisecond), the recording's corner as x and y. It bounces off the edges."""
    room = np.array([WIDTH, HEIGHT]) - _SIDE + 2 * _RIM
    seconds = np.arange(-(-duration // 1000))[:, None] / 1000
    paths: list[np.ndarray] = []
    # In a long scene, no further path may keep its distance.
    for _ in range(100):
        angle = rng.uniform(0, 2 * np.pi)
        velocity = rng.uniform(*SPEEDS) * np.array([np.cos(angle), np.sin(angle)])
        travelled = (rng.uniform(0, 2 * room) + velocity * seconds) % (2 * room)
        path = np.abs(travelled - room).round().astype(np.int64) - _RIM
        if all(np.abs(path - other).max(axis=1).min() >= _LEAST_DISTANCE for other in paths):
            paths.append(path)
        if len(paths) == count:
            break
    return np.array(paths)


def _moved(
    digit: Digit, path: np.ndarray, duration: int, phase: int
) -> tuple[np.ndarray, np.ndarray]:
    """The digit's events on the canvas, and which of them are ink."""
    starts = np.arange(-phase, duration, _PERIOD_US)
    times = starts[:, None] + digit.events["t"]
    repeats, rows = np.nonzero((times >= 0) & (times < duration))
    events = digit.events[rows]
    events["t"] = times[repeats, rows]
    x, y = (path[events["t"] // 1000] + np.stack([events["x"], events["y"]], axis=1)).T
    inside = (x >= 0) & (x < WIDTH) & (y >= 0) & (y < HEIGHT)
    events["x"], events["y"] = x, y
    return events[inside], digit.ink[rows][inside]


def _boxes(ink: np.ndarray, label: int) -> list[tuple[int, ...]]:
    """For each frame, at its end, the least box that holds its ink."""
    frames, boxes = ink["t"] // LABEL_US, list[tuple[int, ...]]()
    for frame in np.unique(frames).tolist():
        x, y = (ink[key][frames == frame] for key in "xy")
        sides = (int(np.ptp(x)) + 1, int(np.ptp(y)) + 1)
        boxes.append(((frame + 1) * LABEL_US, int(x.min()), int(y.min()), *sides, label, 1))
    return boxes


def _noise(duration: int, rng: np.random.Generator) -> np.ndarray:
    events = np.empty(rng.poisson(NOISE_HZ * HEIGHT * WIDTH * duration / 1e6), EVENT)
    for key, end in (("t", duration), ("x", WIDTH), ("y", HEIGHT), ("on", 2)):
        events[key] = rng.integers(end, size=len(events))
    return events
