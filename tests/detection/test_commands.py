from dataclasses import asdict, replace

import numpy as np
import pytest
from PIL import Image

import bnn
from bnn.detection.decoding import decoder_of
from bnn.network import reference
from tests.detectors import FRAME_US, random_detector, write_recording
from tests.link.test_commands import serving
from tests.spiking import random_clips

GRAPH = random_detector()
(FRAMES,) = random_clips(GRAPH, count=1)


@pytest.fixture
def recording(run, tmp_path):
    bnn.Network(GRAPH).save("detector.bnn")
    return write_recording(tmp_path / "data" / "test", "a", FRAMES, [(FRAME_US, 1, 1, 5, 5, 0)])


def reference_boxes(min_score):
    outputs, decoder = reference.frames(GRAPH, FRAMES), decoder_of(GRAPH)
    frames = ({name: values[0, n] for name, values in outputs.items()} for n in range(len(FRAMES)))
    return [decoder.boxes(frame, min_score) for frame in frames]


def test_detect_gives_the_references_boxes_for_each_kind_of_input(run, recording):
    result = run(f"detect detector.bnn {recording} --picture boxes.png --picture-frame 2 --json")
    assert [frame["t"] for frame in result["frames"]] == [50_000, 100_000, 150_000, 200_000]
    found = [frame["boxes"] for frame in result["frames"]]
    for boxes, wanted in zip(found, reference_boxes(0.5), strict=True):
        assert len(boxes) and [box["score"] for box in boxes] == wanted.scores.tolist()
        assert [box["width"] for box in boxes] == wanted.sides[:, 0].tolist()
    np.save("frames.npy", FRAMES)
    for source in ("frames.npy", FRAMES, FRAMES[None], iter(FRAMES)):
        frames = bnn.detect("detector.bnn", source).frames
        assert [asdict(frame)["boxes"] for frame in frames] == found
    assert (result["pictured"], result["files"]) == (2, ["boxes.png"])
    assert "Frames: 1." in run("detect detector.bnn frames.npy --count 1")


def test_the_picture_shows_the_events_and_any_boxes(run, recording):
    for name, score in (("bare", 1), ("boxed", 0.5)):
        run(f"detect detector.bnn {recording} --count 1 --min-score {score} --picture {name}.png")
    bare, boxed = (np.array(Image.open(f"{name}.png")) for name in ("bare", "boxed"))
    assert bare.shape == (12 * 48, 16 * 48, 3)
    np.testing.assert_equal(bare[::48, ::48].max(axis=-1) > 50, FRAMES[0].any(axis=-1))
    assert (bare != boxed).any()


def test_eval_scores_the_labelled_frames_of_each_recording(run, recording):
    """With the detector's own boxes as the labels, and then with those of another frame."""
    found = reference_boxes(0.01)[3]
    best = found[np.unique(found.labels, return_index=True)[1]]
    rows = np.c_[best.corners[:, :2], best.sides, best.labels].tolist()
    for frame, wanted in ((3, True), (0, False)):
        for name in "ab":
            boxes = [((frame + 1) * FRAME_US, *row) for row in rows]
            write_recording(recording.parent, name, FRAMES, boxes)
        result = run("eval detector.bnn --data data --json")
        assert result["count"] == 2
        assert (min(result["map"], result["map_50"]) > 0.999) == wanted
    assert "at IoU 0.5" in run("eval detector.bnn --data data/test")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict detector.bnn {}", "bnn detect"),
        ("detect net.bnn {}", "no detector"),
        ("detect detector.bnn missing.dat", "missing.dat"),
        ("detect detector.bnn two.npy", "2 clips"),
        ("detect detector.bnn {} --min-score nan", "from 0 to 1"),
        ("detect detector.bnn {} --count 0", "from 1"),
        ("detect detector.bnn {} --picture detector.bnn", "End it in .png"),
        ("detect detector.bnn {} --picture a.png --picture-frame 4", "there are 4"),
        ("detect detector.bnn {} --picture-frame 1", "Give --picture"),
        ("detect bare.bnn {}", "how events become its frames"),
        ("eval detector.bnn --data two.npy", "NAME_td.dat"),
    ],
)
def test_refusals(run, recording, line, cause):
    np.save("two.npy", random_clips(GRAPH))
    bnn.Network(replace(GRAPH, front_end={})).save("bare.bnn")
    assert cause in run(line.format(recording), status=2)


def test_boxes_over_the_link_are_those_of_the_cpu(run, recording):
    run("build detector.bnn -o design")
    bnn.Network(random_detector(seed=1)).save("other.bnn")
    with bnn.listen("design", simulator="ghdl") as server, serving(server) as url:
        line = f"detect detector.bnn {recording} --count 2 --json"
        # The second run shows that the first left no potentials behind.
        assert run(f"{line} --port {url}") == run(f"{line} --port {url}") == run(line)
        assert "another network" in run(f"detect other.bnn {recording} --port {url}", status=2)
