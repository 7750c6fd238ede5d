"""Corner cases of the arithmetic, with results worked out by hand."""

import numpy as np
import pytest

from bnn.build.script import Script
from bnn.network import Dense, Scores, Threshold, chain_graph, reference
from bnn.pack.packets import Packet, level_packets
from bnn.pack.spec import Reply
from tests.engines import check_script, make_build
from tests.networks import byte_input


def scores_layer(scale, offset):
    return Scores("scores", (), np.array(scale), np.array(offset))


def one_neuron(inputs, threshold):
    """Its only score is the output of a neuron whose weights are all +1."""
    return [
        Dense("wide", (), np.ones((1, inputs))),
        Threshold("sign", (), np.array([[threshold]])),
        Dense("copy", (), np.ones((1, 1))),
        scores_layer([1], [0]),
    ]


def sums_of(*sums, inputs=10):
    """A layer with these sums when every input is +1."""
    ones = (np.array(sums)[:, None] + inputs) // 2
    return Dense("dense", (), np.where(np.arange(inputs) < ones, 1, -1))


CASES = {
    "a tie with the threshold fires": (one_neuron(6, 6), [1], 0),
    "a threshold one past the range": (one_neuron(255, 256), [-1], 0),
    "a threshold far below the range": (one_neuron(4, -(2**62)), [1], 0),
    "a comparison is not truncated": (one_neuron(300, 100), [1], 0),
    "a count of 1,024": ([sums_of(1024, inputs=1024), scores_layer([1], [0])], [1024], 0),
    "scales decide": ([sums_of(10, 8), scores_layer([1, 2], [0, 0])], [10, 16], 1),
    "a tie goes to the lowest": (
        [sums_of(5, 7, 7, inputs=9), scores_layer([1] * 3, [0] * 3)],
        [5, 7, 7],
        1,
    ),
    "idle lanes never win": (
        [sums_of(*[-10] * 9, -8), scores_layer([1] * 10, [-5] * 10)],
        [-15] * 9 + [-13],
        9,
    ),
    "scores past 32 bits": (
        [sums_of(-10, 10), scores_layer([2**58, 3], [-7, 2**40])],
        [-10 * 2**58 - 7, 2**40 + 30],
        1,
    ),
}


@pytest.mark.parametrize("shape", ["16x16", "16x1"])
@pytest.mark.parametrize("case", CASES)
def test_all_inputs_high(tmp_path, case, shape):
    layers, scores, winner = CASES[case]
    graph = chain_graph([byte_input(layers[0].fan_in), *layers])
    raw = np.full((1, layers[0].fan_in), 255)
    assert reference.scores(graph, raw).tolist() == [scores]
    build = make_build(tmp_path, graph, shape)
    script, wrap = Script(build.spec), 1 << build.spec.output_width
    (sample,) = level_packets(np.ones_like(raw), 1, build.spec.stream_width)
    script.send(sample, Packet(Reply.SCORES, (*(score % wrap for score in scores), winner)))
    check_script(build, script, "ghdl" if shape == "16x16" else "myhdl")
