import numpy as np
import pytest
from numpy.testing import assert_array_equal

from bnn.errors import BnnError
from bnn.vision import Framing, find_digit
from bnn.vision.scenes import render_blank
from bnn.vision.shading import ink_levels
from tests.vision.drawn import drawn, is_like, noisy

Y, X = np.mgrid[:480, :640]


@pytest.mark.parametrize(
    ("size", "at", "width"),
    [(200, (240, 140), 14), (64, (560, 20), 5), (420, (20, 30), 3), (300, (300, 100), 40)],
)
def test_the_result_is_sized_and_centred_as_in_mnist(size, at, width):
    digit = find_digit(drawn(size=size, at=at, width=width), straighten=False)
    ys, xs = np.nonzero(digit)
    assert digit.dtype == np.uint8 and set(np.unique(digit)) == {0, 255}
    assert 19 <= np.ptp(ys) + 1 <= 21
    assert abs(ys.mean() - 14) <= 1 and abs(xs.mean() - 14) <= 1
    # Below its arms, the F is one stem.
    assert 1 <= (ys == ys.max() - 3).sum() <= 3


@pytest.mark.parametrize("lean", [-0.5, 0.4])
def test_a_leaning_stroke_is_stood_up(lean):
    frame = drawn([[(lean, 0), (0, 1)]])
    for straighten, slope in [(True, 0), (False, -lean)]:
        ys, xs = np.nonzero(find_digit(frame, straighten=straighten))
        assert np.polyfit(ys, xs, 1)[0] == pytest.approx(slope, abs=0.12)


@pytest.mark.parametrize(("level", "last_grey"), [(1, 143), (2, 126), (3, 86)])
def test_each_level_starts_past_its_threshold(level, last_grey):
    # Paper of 162 falls to 156 over a slight drop, so level 1 is past 3 + 9 below that. Over a deep
    # drop it falls to 160, so level 2 is past 3 + 10 + 20, and level 3 past 40 more.
    frame = np.full((480, 640), 162, np.uint8)
    frame[400:404, 400:404], frame[400:404, 440:444] = last_grey, last_grey + 1
    assert ink_levels(frame, 2)[100, [100, 110]].tolist() == [level, level - 1]


CLUTTER = {
    "gradient": 0.35 + 0.65 * X / 640,
    "vignetting": 1 - 0.6 * ((X - 320) ** 2 + (Y - 240) ** 2) / 400**2,
    "soft shadow": 0.75 + 0.25 * np.tanh((X + Y - 560) / 60),
    "desk": np.where((abs(X - 320 + Y / 20) < 250) & (abs(Y - 240) < 190), 1, 0.3),
    "finger": np.where(((X - 520) / 40) ** 2 + ((Y - 480) / 110) ** 2 < 1, 0.5, 1),
    "ruled lines": np.where((Y + X // 16) % 50 < 2, 0.75, 1),
    "specks": np.where((abs(X % 400 - 100) < 5) & (abs(Y % 340 - 60) < 5), 0.1, 1),
    "blot": np.where((X - 100) ** 2 + (Y - 100) ** 2 < 30**2, 0.2, 1),
}


@pytest.mark.parametrize("name", CLUTTER)
def test_clutter_is_no_digit_and_hides_none(name):
    assert not find_digit(noisy(200 * CLUTTER[name], 4)).any()
    assert is_like(find_digit(noisy(drawn() * CLUTTER[name], 4)), find_digit(drawn()))


@pytest.mark.parametrize(("paper", "ink", "sigma"), [(200, 165, 2), (50, 15, 4), (160, 40, 25)])
def test_faint_dark_and_noisy_frames(paper, ink, sigma):
    assert is_like(find_digit(noisy(drawn(paper=paper, ink=ink), sigma)), find_digit(drawn()))


@pytest.mark.parametrize("framing", [Framing(), Framing(160, 120)])
def test_blank_frames_show_no_digit(framing):
    shape = (framing.height, framing.width)
    plain = [noisy(np.full(shape, grey), sigma) for grey in (0, 128, 255) for sigma in (0, 4, 10)]
    for frame in [*plain, *(render_blank(seed, framing) for seed in range(40))]:
        assert not find_digit(frame, framing).any()


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize("rotate", [0, 90, 180, 270])
def test_a_turned_camera_gives_an_upright_digit(rotate, mirror):
    upright, framing = drawn(at=(140, 140), page=(480, 480)), Framing(480, 480, rotate, mirror)
    seen = np.rot90(np.fliplr(upright) if mirror else upright, rotate // 90)
    assert is_like(find_digit(seen, framing), find_digit(upright, Framing(480, 480)))
    assert_array_equal(framing.as_seen(upright), seen)
    turned = np.rot90(seen, -framing.rotate // 90)
    assert_array_equal(turned[:, ::-1] if framing.mirror else turned, upright)


def test_bad_frames_and_framings():
    with pytest.raises(BnnError, match=r"uint8 of shape \(480, 640\)"):
        find_digit(drawn().T)
    with pytest.raises(BnnError, match="float64"):
        find_digit(drawn() / 255)
    with pytest.raises(BnnError, match="45 degrees"):
        Framing(rotate=45)
    for size in [(642, 480), (640, 484), (160, 122), (0, 0)]:
        with pytest.raises(BnnError, match="multiples of 4"):
            Framing(*size)
