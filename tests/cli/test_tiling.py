import numpy as np
import pytest
from PIL import Image

import bnn
from bnn.plan.coverage import Coverage
from tests.convolutional import two_scales, with_size

NETWORK = bnn.Network(with_size(two_scales(), (None, None)))
PIXELS = np.random.default_rng(0).integers(0, 256, (14, 18), np.uint8)


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiled")
    bnn.build_design(NETWORK, folder, tile="10x12")
    return folder


def test_a_picture_through_the_vhdl(run, design):
    Image.fromarray(PIXELS).save("large.png")
    result = run(f"sim {design} --image large.png --simulator ghdl --stall 0.2 --json")
    assert (result["count"], result["mismatches"], result["synthetic"]) == (9, 0, False)
    assert result["tiling"]["values"] == 2 * (14 * 18 + 7 * 9)
    assert result["tiling"]["overhead"] == pytest.approx(9 * 10 * 12 / (14 * 18) - 1)


def test_too_small_an_overlap_is_caught(run, design, monkeypatch):
    # As if no tile's edge spoilt a window, so that tiles only abut.
    monkeypatch.setattr(Coverage, "_exact_windows", lambda *_: True)
    np.save("large.npy", PIXELS[:10, :, None])
    errors = run(f"sim {design} --image large.npy --simulator ghdl", status=1)
    assert "the untiled reference's is" in errors


def test_real_samples_for_a_spatial_output_are_not_called_synthetic(run, design):
    np.savez("data.npz", x_test=np.stack([PIXELS[:10, :12], PIXELS[4:, 6:]]), y_test=[0, 1])
    output = run(f"sim {design} --data data.npz --simulator ghdl")
    assert "2 held-out samples, 0 mismatches\n" in output


def test_refusals(run, design):
    bnn.Network(two_scales()).save("fixed.bnn")
    np.save("odd.npy", PIXELS[:13])
    assert "is a dense layer" in run("build net.bnn --tile 8 -o out", status=2)
    assert "tile height of 9 or 10" in run("build fixed.bnn --tile 6x12 -o out", status=2)
    assert "image height of 12 or 14" in run(f"sim {design} --image odd.npy", status=2)
    assert "Leave out --data" in run(f"sim {design} --image odd.npy --count 1", status=2)
    assert "missing.npy" in run(f"sim {design} --image missing.npy", status=2)
