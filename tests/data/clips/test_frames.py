import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bnn.data import ClipSettings, read_boxes, read_event_frames
from bnn.data.clips.frames import binned
from bnn.data.clips.gen1 import holds_boxes, read_scenes
from bnn.data.clips.packets import EVENT
from bnn.errors import BnnError
from tests.event_files import dat, evt2, nmnist, written

SMALL = ClipSettings(frame_ms=1, size=(3, 4))
GEN1 = [("ts", "<u8"), *((n, "<f4") for n in "xywh"), ("class_id", "u1"), ("confidence", "<f4")]


def frames_of(tmp_path, events, clip=SMALL):
    return np.array(list(read_event_frames(written(tmp_path / "a.bin", nmnist(events)), clip)))


def test_one_event_makes_one_frame(tmp_path):
    assert np.argwhere(frames_of(tmp_path, [(0, 3, 2, 1)])).tolist() == [[0, 2, 3, 1]]


def test_an_event_on_a_boundary_counts_once_in_the_later_frame(tmp_path):
    frames = frames_of(tmp_path, [(t, 0, 0, 0) for t in (0, 999, 1000, 3000)])
    assert frames.sum(axis=(1, 2, 3)).tolist() == [2, 1, 0, 1]


@pytest.mark.parametrize(("binary", "off_and_on"), [(False, [1, 2]), (True, [1, 1])])
def test_polarities_stay_apart(tmp_path, binary, off_and_on):
    clip = ClipSettings(size=(3, 4), binary=binary)
    frames = frames_of(tmp_path, [(1, 2, 1, 1), (2, 2, 1, 0), (3, 2, 1, 1)], clip)
    assert frames[0, 1, 2].tolist() == off_and_on


def test_counts_saturate(tmp_path):
    assert frames_of(tmp_path, [(1, 0, 0, 1)] * 256).sum() == 255


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(0, 40), st.integers(0, 3), st.integers(0, 2), st.booleans())),
    st.integers(1, 9),
)
def test_every_event_counts_once_however_packets_fall(events, parts):
    packets = np.array_split(np.array(sorted(events), EVENT), parts)
    frames = np.array(list(binned(packets, ClipSettings(frame_ms=0.007, size=(3, 4)), 0)))
    counts = {tuple(place): frames[tuple(place)] for place in np.argwhere(frames).tolist()}
    assert counts == Counter((t // 7, y, x, int(on)) for t, x, y, on in events)


def test_a_running_clock_starts_at_the_first_event(outside_data):
    frames = read_event_frames(outside_data / "events/evt2.raw", ClipSettings(frame_ms=1))
    assert (frames.start, frames.settings.size) == (913716224, (480, 640))
    assert sum(int(frame.sum()) for frame in frames) == 521_252


def test_a_long_recording_takes_little_memory(tmp_path):
    path = written(tmp_path / "a.raw", evt2([(n * 50_000, 1, 1, 1) for n in range(500)]))
    frames = read_event_frames(path, ClipSettings(frame_ms=50, size=(240, 304)))
    tracemalloc.start()
    count = sum(1 for _ in frames)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 500 and peak < 40 * 240 * 304 * 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (evt2([(0, 4, 0, 1)]), "x = 4, y = 0"),
        (evt2([(0, 0, 0, 1)], b"% evt 2.0\n% geometry 640x480\n"), "640 wide and 480 high"),
        (evt2([(0, 0, 0, 1), (10**9, 0, 0, 1)]), "jumps by 1,000 s"),
    ],
)
def test_what_fits_no_frame_is_refused(tmp_path, content, cause):
    with pytest.raises(BnnError, match=f"a.raw.*{cause}"):
        list(read_event_frames(written(tmp_path / "a.raw", content), SMALL))


@pytest.mark.parametrize("names", [("ts", "confidence"), ("t", "class_confidence")])
def test_gen1_boxes_belong_to_the_frame_that_they_end(tmp_path, names):
    dtype = [(names[0], "<u8"), *GEN1[1:-1], (names[1], "<f4"), ("track_id", "<u4")]
    boxes = [(t, -2, 3, 40, 50, 1, 0.5, 9) for t in (200_000, 0, 49_999, 50_000, 50_001)]
    for part in ("train", "val"):
        written(tmp_path / part / "a_td.dat", dat([(60_000, 303, 239, 1)]))
        np.save(tmp_path / part / "a_bbox.npy", np.array(boxes, dtype))
    scenes, clip = read_scenes(tmp_path), ClipSettings(frames=1, frame_ms=50)
    assert holds_boxes(tmp_path) and list(scenes) == ["train", "val"]
    (scene,) = scenes["val"]
    assert scene.boxes[0].tolist() == (0, -2, 3, 40, 50, 1, 0.5)
    assert scene.box_frames(clip).tolist() == [0, 0, 0, 1, 3]
    assert [frame[239, 303, 1] for frame in scene.frames(clip)] == [0, 1, 0, 0]
    written(tmp_path / "val/b_td.dat", dat([]))
    with pytest.raises(BnnError, match=r"lacks b_bbox\.npy"):
        read_scenes(tmp_path)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 7)), "named fields"),
        (np.zeros(2, GEN1[1:]), "no number 't'"),
        (np.array([(0, np.nan, 0, 1, 1, 0, 1)], GEN1), "Box 1 has x = nan"),
        (np.array([(0, 0, 0, -1, 1, 0, 1)], GEN1), "Box 1 has w = -1"),
        (np.array([{}]), "could run code"),
    ],
)
def test_bad_boxes_are_refused(tmp_path, array, cause):
    np.save(tmp_path / "a_bbox.npy", array)
    with pytest.raises(BnnError, match=cause):
        read_boxes(tmp_path / "a_bbox.npy")
