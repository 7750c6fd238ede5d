import tempfile
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from bnn.data import ClipSettings, read_events
from bnn.data.clips.gen1 import read_scenes
from bnn.data.clips.packets import EVENT
from bnn.detection.decoding import decoder_of
from bnn.detection.excerpts import Excerpts
from bnn.detection.labels import labelled_frames
from bnn.detection.settings import BoxRules
from bnn.detection.synthetic import HEIGHT, WIDTH, Digit, moving_scene, write_scenes
from bnn.errors import BnnError
from tests.detectors import FRAME_US, random_detector, write_recording

CLIPS = ClipSettings(frames=3, frame_ms=50, size=(12, 16))


def only_scene(folder):
    ((scene,),) = read_scenes(folder).values()
    return scene


def test_only_frames_with_a_box_that_counts_are_labelled(tmp_path):
    boxes = [
        (50_000, 1, 1, 6, 8, 0),  # too early
        (100_000, 1, 1, 6, 8, 1),
        (100_000, 1, 1, 2, 11, 0),  # too thin
        (100_001, 1, 1, 4, 4, 0),  # too short a diagonal
        (160_000, 1, 1, 6, 8, 0),  # a later time in the frame has labels too
        (190_000, -3, 4, 9, 20, 0),
        (250_000, 30, 1, 9, 9, 0),  # outside
    ]
    write_recording(tmp_path, "a", np.ones((1, 12, 16, 2)), boxes)
    decoder, scene = decoder_of(random_detector()), only_scene(tmp_path)
    rules = BoxRules(min_side=3, min_diagonal=10, skip_ms=50)
    found = labelled_frames(scene, CLIPS, replace(decoder, rules=rules))
    assert {n: (b.corners.tolist(), b.labels.tolist()) for n, b in found.items()} == {
        1: ([[1, 1, 7, 9]], [1]),
        3: ([[0, 4, 6, 12]], [0]),
    }
    assert list(labelled_frames(scene, CLIPS, decoder)) == [0, 1, 2, 3]
    with pytest.raises(BnnError, match="class 1, and the detector's are 0 to 0"):
        labelled_frames(scene, CLIPS, replace(decoder, names=("car",)))


def test_each_labelled_frame_is_in_one_excerpt(tmp_path):
    frames = np.random.default_rng(0).integers(0, 2, (12, 12, 16, 2))
    boxes = [((n + 1) * FRAME_US, n, 0, 2, 2, 0) for n in (0, 6, 7, 9)]
    write_recording(tmp_path, "a", frames, boxes)
    with tempfile.TemporaryFile() as spool:
        excerpts = Excerpts([only_scene(tmp_path)], CLIPS, decoder_of(random_detector()), spool)
        clips, truths = zip(*map(excerpts.read, range(len(excerpts))), strict=True)
    first = np.r_[np.zeros_like(frames[:2]), frames[:1]]
    np.testing.assert_equal(clips, (first, frames[4:7], frames[7:10]))
    lefts = [{place: boxes.corners[0, 0] for place, boxes in each.items()} for each in truths]
    assert lefts == [{2: 0}, {2: 6}, {0: 7, 2: 9}]


def test_a_long_recording_is_cut_in_little_memory(tmp_path):
    clips = ClipSettings(frames=3, frame_ms=50, size=(240, 304))
    boxes = [(n * 10**6, 1, 1, 5, 5, 0) for n in range(1, 61)]
    write_recording(tmp_path, "a", np.ones((2, 12, 16, 2)), boxes)
    scene, decoder = only_scene(tmp_path), decoder_of(random_detector())
    scene.frames(clips)
    tracemalloc.start()
    try:
        with tempfile.TemporaryFile() as spool:
            assert len(Excerpts([scene], clips, decoder, spool)) == 60
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 50 * 240 * 304 * 2, "of 1,200 frames"


def test_synthetic_boxes_fit_the_ink_and_not_the_noise():
    block = [
        (t, x, y, 1) for t in range(0, 300_000, 10_000) for x in range(9, 17) for y in range(8, 20)
    ]
    hot_pixel = [(t, 30, 30, 1) for t in range(0, 300_000, 1000)]
    digit = Digit.of(7, np.array(sorted(block + hot_pixel), EVENT))
    counts = set()
    for seed in range(6):
        events, boxes = moving_scene([digit], 8, np.random.default_rng(seed))
        counts.add(len(boxes) / 8)
        assert (np.diff(events["t"]) >= 0).all() and set(boxes["class_id"]) == {7}
        for t, x, y, width, height, *_ in boxes.tolist():
            # A digit moves at most 3 pixels in a frame.
            assert 8 <= width <= 11 and 12 <= height <= 15
            now = events[(t - FRAME_US <= events["t"]) & (events["t"] < t)]
            inside = (
                (x <= now["x"]) & (now["x"] < x + width) & (y <= now["y"]) & (now["y"] < y + height)
            )
            assert inside.sum() >= 5 * 8 * 12
    assert len(counts) > 1 and counts <= {1, 2, 3}


def test_synthetic_scenes_read_back_as_gen1(tmp_path):
    events = np.array([(t, 15 + t % 3, 15 + t % 4, t % 2) for t in range(0, 300_000, 499)], EVENT)
    digits = [Digit.of(3, events)]
    write_scenes(tmp_path / "val", digits, 2, 4, seed=5)
    write_scenes(tmp_path / "val", digits, 1, 4, seed=5)
    scene = only_scene(tmp_path)
    wanted, boxes = moving_scene(digits, 4, np.random.default_rng(5))
    np.testing.assert_equal((read_events(scene.path), scene.boxes), (wanted, boxes))
    assert np.shape(list(scene.frames(ClipSettings(frame_ms=50)))) == (4, HEIGHT, WIDTH, 2)
