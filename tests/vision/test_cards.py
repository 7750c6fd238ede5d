"""Large flat regions are no digits."""

import numpy as np
import pytest

import bnn
from bnn.data import load_data
from bnn.vision import Framing, find_digit
from bnn.vision.scenes import render_card
from tests.vision.drawn import FOUR, card, drawn, is_like, noisy

TONES = [0.1, 0.3, 0.5, 0.65, 0.75, 0.8, 0.85, 0.9, 1.25, 3]
SHAPES = {
    "square on": {},
    "tilted left": {"turn": -8},
    "tilted right": {"turn": 8},
    "on its corner": {"turn": 40, "half": (160, 140)},
    "oval": {"oval": True},
    "small": {"turn": 20, "half": (110, 130)},
    "taller than the frame": {"turn": 5, "half": (200, 300)},
}
MARK = drawn(FOUR, size=120, at=(270, 210), width=9, paper=220)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_blank_card_shows_nothing(shape):
    for tone in TONES:
        for paper, sigma in [(220, 0), (220, 5), (110, 3)]:
            frame = noisy(paper * card(tone, **SHAPES[shape]), sigma)
            for rotate in (0, 90):
                assert not find_digit(frame, Framing(rotate=rotate)).any(), (tone, paper, sigma)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_digit_on_a_card_is_read_or_left_blank(shape):
    network = bnn.load("camera-digits")
    for tone in TONES:
        found = find_digit(noisy(MARK * card(tone, **SHAPES[shape]), 3))
        if found.any() or tone >= 0.8:
            assert found.any() and network.reference_scores(found[None]).argmax() == 4, tone


def test_a_mark_is_found_on_a_tall_card_a_third_darker():
    frame = noisy(MARK * card(0.67, half=(240, 300)), 3)
    assert is_like(find_digit(frame), find_digit(MARK))


@pytest.mark.parametrize("shift", [-140, 140])
@pytest.mark.parametrize("shape", ["on its corner", "oval"])
def test_a_blank_card_that_leaves_the_frame_shows_nothing(shape, shift):
    for tone in TONES:
        light = np.pad(card(tone, **SHAPES[shape]), ((0, 0), (140, 140)), "edge")
        assert not find_digit(noisy(200 * light[:, 140 + shift :][:, :640], 3)).any(), tone


def test_two_blank_cards_show_nothing():
    one = card(0.8, half=(110, 130))
    frame = 200 * np.roll(one, (-70, -150), (0, 1)) * np.roll(one, (60, 150), (0, 1))
    assert not find_digit(noisy(frame, 3)).any()


def test_rendered_cards_are_read_or_left_blank():
    digits, count = load_data("mnist-5k").test, 40
    written, blank = (
        np.stack([find_digit(render_card(digits.x[n], n, blank=blank)) for n in range(count)])
        for blank in (False, True)
    )
    assert not blank.any()
    shown = written.any(axis=(1, 2))
    right = bnn.load("camera-digits").reference_scores(written).argmax(axis=1) == digits.y[:count]
    # The network misreads about one digit in forty, on any paper.
    assert (shown & right).sum() >= 24 and (shown & ~right).sum() <= 2
