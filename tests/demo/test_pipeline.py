"""The demo with a convolutional network, which only a pipeline runs. test_command.py plays one."""

from dataclasses import replace

import pytest

from bnn.demo.board import load_board
from bnn.demo.folder import design_demo
from bnn.errors import BnnError
from bnn.network import Conv, Graph, reference
from bnn.vision import Framing, find_digit
from tests.demo.scenes import SMALL, scene, taught


def test_only_the_first_output_is_built_and_as_a_row():
    *layers, dense, _ = taught().layers
    whole = Conv("whole", ("sign",), dense.weights.reshape(10, 13, 13, 2))
    graph, raw = Graph((*layers, dense, whole), ("whole", "dense")), find_digit(scene(3), SMALL)
    built = design_demo(graph, load_board("ulx3s"), SMALL).graph
    assert len(built.outputs) == 1
    assert reference.scores(built, raw).tolist() == reference.scores(taught(), raw).tolist()


def test_what_the_board_cannot_run_or_show_is_refused():
    board = load_board("icebreaker")
    with pytest.raises(BnnError, match=r"output 'sign' has the shape \(13, 13, 2\)"):
        design_demo(replace(taught(), outputs=("sign",)), board, Framing())
    with pytest.raises(BnnError, match="does not fit ice40-up5k"):
        design_demo(taught(128), board, Framing())
