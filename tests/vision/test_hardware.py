import shutil

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from bnn.data import load_data
from bnn.errors import BnnError
from bnn.sim.verilator import VERILATOR
from bnn.vision import Framing, find_digit
from bnn.vision.framing import SOLID_ROWS, SOLID_WIDTH
from bnn.vision.scenes import render_blank, render_card, render_scene
from tests.vision import hardware
from tests.vision.drawn import drawn, noisy
from tests.vision.hardware import RESET, STALL, idle, played, run

needs_verilator = pytest.mark.skipif(bool(VERILATOR.missing()), reason="Verilator is missing")
needs_ghdl = pytest.mark.skipif(not shutil.which("ghdl"), reason="GHDL is missing")
SMALL = Framing(160, 120, 270)


@pytest.fixture(scope="module")
def scenes():
    digits = load_data("mnist-5k").test.x
    return lambda count, framing: [render_scene(digits[n], n, framing) for n in range(count)]


def scribbles(count, framing):
    """Marks of any size and shade, which reach each reason to refuse one."""
    rng, page = np.random.default_rng(0), (framing.width, framing.height)
    for seed in range(count):
        size, frame = rng.uniform(0.1, 1.1) * page[0], 255
        for _ in range(rng.integers(1, 4)):
            strokes = rng.random((rng.choice([1, 2, 14]), 2, 2)) * rng.uniform(0.1, 1, 2)
            at, width = rng.uniform(-0.05, 0.6, 2) * page, int(rng.choice([1, 2, 4, 24]))
            mark = drawn(strokes, size, at, width, int(rng.integers(240)), 255, page)
            frame = np.minimum(frame, mark)
        yield noisy(frame * rng.uniform(0.1, 1), rng.choice([0, 3, 12, 60]), seed)


def assert_matches(packets, frames, framing):
    assert len(packets) == len(frames)
    for packet, frame in zip(packets, frames, strict=True):
        expected = find_digit(frame, framing)
        assert_array_equal(packet.digit, expected)
        assert packet.ink == expected.any()


@pytest.mark.parametrize(
    "simulator", [hardware.myhdl, pytest.param(hardware.ghdl, marks=needs_ghdl)]
)
def test_myhdl_and_vhdl_match_the_model(simulator, tmp_path):
    framing = Framing(36, 32, 180)
    frame = noisy(drawn(size=24, at=(9, 4), width=3, ink=140, page=(36, 32)), 4)
    packets = run(simulator, framing, 16, [played(frame, 4, 0), idle(11_000)], tmp_path)
    assert_matches(packets, [frame], framing)
    assert packets[0].ink


@needs_verilator
def test_every_small_frame_matches(scenes, tmp_path):
    frames = [*scenes(12, SMALL), *scribbles(68, SMALL)]
    script = [*map(played, frames), idle(90_000)]
    packets = run(hardware.verilator, SMALL, 32, script, tmp_path)
    assert_matches(packets, frames, SMALL)
    assert 25 < sum(packet.ink for packet in packets) < 70


@needs_verilator
@pytest.mark.parametrize(("framing", "count"), [(SMALL, 60), (Framing(), 6)])
def test_cards_match(framing, count, tmp_path):
    digits = load_data("mnist-5k").test.x
    frames = [render_card(digits[n], n, framing, blank=n % 4 == 0) for n in range(count)]
    page = (framing.width, framing.height)
    # Solid ink of just too few rows for a region, and of just enough.
    for rows in (SOLID_ROWS - 1, SOLID_ROWS):
        cells = np.full((framing.rows, framing.columns), 200, np.uint8)
        cells[5 : 5 + rows, 8 : 8 + SOLID_WIDTH] = cells[5:55, 60] = cells[5, 8:75] = 0
        frames.append(np.array(Image.fromarray(cells).resize(page, Image.Resampling.NEAREST)))
    packets = run(hardware.verilator, framing, 32, [*map(played, frames), idle(470_000)], tmp_path)
    assert_matches(packets, frames, framing)
    assert count // 4 < sum(packet.ink for packet in packets) < count


@needs_verilator
def test_every_vga_frame_matches_in_time(scenes, tmp_path):
    framing = Framing()
    # The slowest kind: as large and thin as can be, and found only at the second attempt.
    slow = drawn([[(0, 0), (1.1, 1)], [(0, 1), (1.1, 0)]], 450, (60, 15), 3, 110)
    frames = [slow, *scenes(3, framing), render_blank(0), *scribbles(4, framing)]
    script = [*map(played, frames), idle(470_000)]
    packets = run(hardware.verilator, framing, 8, script, tmp_path)
    assert_matches(packets, frames, framing)
    assert packets[0].ink
    for number, packet in enumerate(packets):
        assert 0 < packet.ended_at - (510 * number + 480) * 1568 + 288 < 470_000


@needs_verilator
def test_cut_frames_and_resets_cost_only_their_own_frame(scenes, tmp_path):
    frames, script = scenes(9, SMALL), []
    # In the first line, around the end of a row of cells and its sweep, and before the last pixel.
    for frame, cut in zip(frames, [2, 6, 926, 928, 930, 934, 960, 1014, 72_670], strict=True):
        script += [played(frames[0])[:cut], played(frame)]
    interrupted = played(frames[1])
    interrupted[60_000] |= RESET
    script += [idle(90_000), interrupted, played(frames[2]), idle(90_000)]
    packets = run(hardware.verilator, SMALL, 32, script, tmp_path)
    assert_matches(packets, [*frames, frames[2]], SMALL)


@needs_verilator
def test_a_stalled_sink_drops_whole_frames(scenes, tmp_path):
    frames = scenes(7, SMALL)
    script = np.concatenate([*map(played, frames), idle(90_000)])
    script[np.random.default_rng(0).random(len(script)) < 0.7] |= STALL
    script[: 4 * len(played(frames[0]))] |= STALL
    packets = run(hardware.verilator, SMALL, 32, [script], tmp_path)
    assert_matches(packets, [frames[0], *frames[4:]], SMALL)


@needs_verilator
def test_a_stall_never_lets_a_vga_frame_overwrite_the_last(tmp_path):
    frames = [drawn(size=440, at=(100, 20)), drawn(at=(400, 270)), drawn(size=90)]
    script = np.concatenate([*map(played, frames), idle(470_000)])
    script[: (510 + 440) * 1568] |= STALL
    packets = run(hardware.verilator, Framing(), 8, [script], tmp_path)
    assert_matches(packets, [frames[0], frames[2]], Framing())


def test_other_stream_widths_are_refused():
    with pytest.raises(BnnError, match="24 bits wide"):
        hardware.new_finder(SMALL, 24)
