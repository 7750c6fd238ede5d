"""Synthetic scenes of real digits, and small demos to play them to."""

from functools import cache

import numpy as np

import bnn
from bnn.data import load_data
from bnn.demo.bench import play, start_up_frames
from bnn.demo.board import load_board
from bnn.demo.folder import demo_files, design_demo
from bnn.demo.pins import GLANCE_CYCLES
from bnn.network import Conv, Dense, Input, Scores, Threshold, chain_graph, reference
from bnn.sim.models.camera import Mishap
from bnn.vision import Framing, find_digit
from tests.engines import simulator

SMALL = Framing(160, 120)


def scene(digit, framing=SMALL):
    """A plain one: dark ink, large, on even paper. None is blank paper."""
    frame = np.full((framing.height, framing.width), 190, np.uint8)
    if digit is not None:
        test, zoom = load_data("mnist-5k").test, framing.height // 40
        ink = np.kron(test.x[test.y == digit][1].reshape(28, 28), np.ones((zoom, zoom)))
        top, left = (framing.height - len(ink)) // 2, framing.width // 4
        frame[top : top + len(ink), left : left + len(ink)] -= (0.6 * ink).astype(np.uint8)
    return frame


def taught(channels=2):
    """Each class's weights are the features of one scene, so it knows just those scenes."""
    rng = np.random.default_rng(0)
    features = [
        Input("input", (), (28, 28, 1), [[127]], (0, 255)),
        Conv("conv", (), rng.choice([-1, 1], (channels, 3, 3, 1)), stride=(2, 2)),
        Threshold("sign", (), np.ones((channels, 1), int)),
    ]
    seen = reference.scores(chain_graph(features), [find_digit(scene(n), SMALL) for n in range(10)])
    scores = Scores("scores", (), np.ones(10, int), np.zeros(10, int))
    return chain_graph([*features, Dense("dense", (), seen.reshape(10, -1)), scores])


@cache
def small_demo(board, network="mnist-sfc"):
    demo = design_demo(bnn.load(network).graph, load_board(board), SMALL)
    return demo, demo_files(demo)


class Film:
    """Plays (digit, mishap) frames after start-up."""

    def __init__(self, demo, files, frames, name="verilator", **options):
        simulator(name)
        self.lead = start_up_frames(demo)
        frames = [(None, Mishap.NONE)] * self.lead + frames
        self.log = play(demo, files, [(scene(d), m) for d, m in frames], name, **options)

    def during(self, frame):
        return (self.lead + frame + 1) * self.log.frame_cycles - GLANCE_CYCLES

    def symbol(self, frame, place=0):
        return self.log.symbol(self.during(frame), place)

    def leds(self, frame):
        return self.log.at("leds", self.during(frame))


def held(digit, frames=3, mishap=Mishap.NONE):
    return [(digit, mishap)] * frames
