import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from bnn.detection.anchors import decode, encode, match, place_anchors
from bnn.detection.boxes import MAX_BOXES, Boxes, overlaps, suppress
from bnn.detection.decoding import decoder_of
from bnn.detection.scoring import mean_precision
from bnn.errors import BnnError
from tests.detectors import ANCHORS, random_detector

seeds = st.integers(0, 2**32 - 1)


def random_boxes(seed, count=12):
    """Crowded, and with many equal scores."""
    rng = np.random.default_rng(seed)
    starts = rng.integers(0, 6, (count, 2)).astype(float)
    corners = np.c_[starts, starts + rng.integers(3, 9, (count, 2))]
    return Boxes(corners, rng.integers(0, 2, count), rng.integers(1, 5, count) / 4)


def coco_form(boxes):
    return np.c_[boxes.corners[:, :2], boxes.sides]


@given(seeds, st.sampled_from([0, 0.3, 0.5, 1]))
def test_a_box_is_kept_unless_a_better_kept_one_of_its_class_overlaps_it(seed, overlap):
    boxes, kept = random_boxes(seed), []
    shared = mask.iou(coco_form(boxes), coco_form(boxes), [0] * len(boxes))
    np.testing.assert_allclose(overlaps(boxes.corners, boxes.corners), shared)
    for row in sorted(range(len(boxes)), key=lambda row: (-boxes.scores[row], row)):
        if all(shared[row, n] <= overlap or boxes.labels[n] != boxes.labels[row] for n in kept):
            kept.append(row)
    np.testing.assert_equal(vars(suppress(boxes, overlap)), vars(boxes[np.array(kept)]))


@given(seeds)
def test_offsets_lead_back_to_their_boxes(seed):
    boxes, anchors = random_boxes(seed).corners, random_boxes(seed + 1).corners
    np.testing.assert_allclose(decode(encode(boxes, anchors), anchors), boxes, atol=1e-9)


def test_anchors_go_by_map_row_column_and_size():
    anchors = place_anchors((8, 12), [(2, 3), (1, 1)], [[[4, 2], [2, 2]], [[12, 8]]])
    assert anchors[[0, 1, 2, 6, 12]].tolist() == [
        [0, 1, 4, 3],
        [1, 1, 3, 3],
        [4, 1, 8, 3],
        [0, 5, 4, 7],
        [0, 0, 12, 8],
    ]


def test_every_box_has_an_anchor():
    anchors = np.array([[0, 0, 10, 10], [2, 0, 12, 10], [20, 0, 30, 10], [24, 0, 34, 10.0]])
    # The two small ones both overlap the third anchor most.
    truth = Boxes.true([[0, 0, 10, 10], [21, 0, 25, 5], [22, 5, 25, 10]], [0, 1, 2])
    classes, offsets = match(truth, anchors)
    assert classes.tolist() == [1, 1, 2, 3]
    small = [-2, -2.5, 5 * math.log(0.4), 5 * math.log(0.5)]
    np.testing.assert_allclose(offsets[:3], [[0, 0, 0, 0], [-2, 0, 0, 0], small])
    assert not match(truth[np.zeros(0, int)], anchors)[0].any()


def test_integer_outputs_become_boxes_by_their_unit():
    decoder = decoder_of(random_detector())
    outputs = {"head0": np.zeros((6, 8, 2, 7), int), "head1": np.zeros((3, 4, 1, 7), int)}
    for values in outputs.values():
        values[..., 4] = 256 * 20
    # The 8 × 4 anchor around (7, 5), moved right by a tenth of its width.
    outputs["head0"][2, 3, 1] = [256, 0, 0, 0, 0, -(2**40), 256]
    # The 12 × 12 anchor around (2, 2), grown past every edge.
    outputs["head1"][0, 0, 0] = [0, 0, 2**62, 2**62, 0, 512, -(2**40)]
    boxes = decoder.boxes(outputs, 0.5)
    np.testing.assert_allclose(boxes.corners, [[0, 0, 16, 12], [3.8, 3, 11.8, 7]])
    np.testing.assert_allclose(boxes.scores, [1 / (1 + math.exp(-n)) for n in (2, 1)])
    assert boxes.labels.tolist() == [0, 1]
    assert len(decoder.boxes(outputs, 0.8)) == 1
    loose = replace(decoder, rules=replace(decoder.rules, overlap=1))
    assert len(loose.boxes(outputs, 0)) == MAX_BOXES


@pytest.mark.parametrize(
    "change",
    [
        *({"anchors": value} for value in (None, 3, "ab", [], ANCHORS[::-1], [*ANCHORS, []])),
        *({"anchors": [ANCHORS[0], [pair]]} for pair in ([0, 1], [math.nan, 1], [1], "12", 5)),
        {"anchors": [ANCHORS[0], [[1e300, 1]]]},
        {"overlap": 2},
        {"min_side": "10"},
        {"skip_ms": math.inf},
        {"kind": "yolo"},
        {"steps": [2, 4]},
    ],
    ids=str,
)
def test_a_damaged_record_is_refused(change):
    graph = random_detector()
    with pytest.raises(BnnError, match=r"damaged|Upgrade"):
        decoder_of(replace(graph, boxes=graph.boxes | change))


def test_precision_by_plain_arithmetic(capsys):
    truth = Boxes.true([[0, 0, 10, 10]], [1])
    # A false box comes first, and the true one has an IoU of 0.72: right at 5 of 10 thresholds.
    found = Boxes(np.array([[20, 0, 30, 9], [0, 0, 10, 7.2]]), np.ones(2, int), np.r_[0.9, 0.8])
    result = mean_precision([truth], [found], ["absent", "car"])
    assert (result.map_50, result.map) == pytest.approx((0.5, 0.25))
    assert [each.name for each in result.classes] == ["car"]
    assert mean_precision([truth], [truth], "ab").map == pytest.approx(1)
    assert mean_precision([truth], [found[np.zeros(0, int)]], "ab").map_50 == 0
    assert capsys.readouterr().out == ""


def test_precision_is_that_of_the_usual_coco_summary():
    truths, found = ([random_boxes(n + count, count) for n in range(4)] for count in (4, 40))
    rows = [
        np.concatenate(
            [np.c_[[n] * len(b), coco_form(b), b.scores, b.labels] for n, b in enumerate(frames)]
        )
        for frames in (truths, found)
    ]
    empty = COCO()
    empty.dataset = {"images": [{"id": n} for n in range(4)], "categories": [{"id": 0}, {"id": 1}]}
    empty.createIndex()
    job = COCOeval(*map(empty.loadRes, rows), "bbox")
    job.evaluate(), job.accumulate(), job.summarize()
    result = mean_precision(truths, found, "ab")
    assert 0 < result.map < result.map_50 < 1
    assert [result.map, result.map_50] == pytest.approx(job.stats[:2])
