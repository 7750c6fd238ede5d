from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

from bnn.data import held_out, load_data, pictures, read_samples
from bnn.errors import BnnError
from bnn.network import Graph, Input, chain_graph
from tests.data.files import digits, write_picture
from tests.networks import byte_input, random_graph

X, _ = digits(3)
PIXELS = X[0]


def graph_for(*shape, **changes):
    layers = random_graph([int(np.prod(shape)), 3]).layers
    return chain_graph([replace(byte_input(*shape), **changes), *layers[1:]])


def read(path, *shape):
    return read_samples([path], graph_for(*(shape or (5, 4))))[0]


def test_pictures_and_batches_keep_their_order(tmp_path):
    np.save(tmp_path / "flat.npy", X[1:].reshape(2, -1))
    np.save(tmp_path / "lone.npy", PIXELS)
    paths = [
        write_picture(tmp_path / "a.png", PIXELS),
        tmp_path / "flat.npy",
        tmp_path / "lone.npy",
    ]
    assert_array_equal(read_samples(paths, graph_for(5, 4, 1))[..., 0], X[[0, 1, 2, 0]])


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_every_mode_gives_the_same_grey(tmp_path, mode):
    path = write_picture(tmp_path / "a.png", Image.fromarray(PIXELS).convert(mode))
    assert_array_equal(read(path), PIXELS)
    assert_array_equal(read(path, 5, 4, 3), np.stack([PIXELS] * 3, axis=2))


def test_palette_is_looked_up(tmp_path):
    picture = Image.fromarray(255 - PIXELS).convert("P")
    picture.putpalette(np.arange(255, -1, -1).repeat(3).tolist())
    assert_array_equal(read(write_picture(tmp_path / "a.png", picture)), PIXELS)


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_16_bits_are_scaled_not_clipped(tmp_path, suffix):
    path = write_picture(tmp_path / f"a.{suffix}", PIXELS.astype(np.uint16) * 257)
    assert_array_equal(read(path), PIXELS)


def test_exif_turn(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert_array_equal(read(write_picture(tmp_path / "a.png", np.rot90(PIXELS), exif=exif)), PIXELS)


@pytest.mark.parametrize("ink", [0, 255])
def test_ink_on_a_transparent_page_stays_visible(tmp_path, ink):
    path = write_picture(tmp_path / "a.png", np.dstack([np.full_like(PIXELS, ink), PIXELS]))
    assert_array_equal(read(path), PIXELS if ink else 255 - PIXELS)


def test_flat_network_takes_a_square_picture(tmp_path):
    path = write_picture(tmp_path / "a.png", PIXELS[:4])
    assert_array_equal(read(path, 16), PIXELS[:4].ravel())
    with pytest.raises(BnnError, match="not pictures"):
        read(path, 15)


def test_network_for_shares_of_one_gets_them(tmp_path):
    graph = graph_for(5, 4, thresholds=[[0.5]], raw_range=(0, 1))
    batch = read_samples([write_picture(tmp_path / "a.png", PIXELS)], graph)
    assert_array_equal(batch[0] > 0.5, PIXELS > 127)


@pytest.mark.parametrize(
    ("array", "message"),
    [(X / 255, "from 0 to 255"), (X[:, 1:], "shape"), (X.astype(object), "could run code")],
)
def test_bad_batch_is_named(tmp_path, array, message):
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(BnnError, match=f"bad.npy.*{message}"):
        read(tmp_path / "bad.npy")


def test_bad_pictures(tmp_path, monkeypatch):
    path = write_picture(tmp_path / "a.png", PIXELS)
    with pytest.raises(BnnError, match="4 x 5 pixels, where 28 x 28"):
        read(path, 28, 28)
    with pytest.raises(BnnError, match="No such file"):
        read(tmp_path / "absent.png")
    with pytest.raises(BnnError, match="32-bit"):
        read(write_picture(tmp_path / "float.tif", PIXELS.astype(np.float32)))
    (tmp_path / "cut.png").write_bytes(path.read_bytes()[:50])
    with pytest.raises(BnnError, match="damaged"):
        read(tmp_path / "cut.png")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 19)
    with pytest.raises(BnnError, match="limit of 19 pixels"):
        read(path)


def bare_input(shape, **settings):
    """Any input, with no weights to fit its size."""
    layer = Input("input", (), shape, np.array([[127.5]]), **settings)
    return Graph((layer,), ("input",))


@pytest.mark.parametrize("size", [(5, 4), (3, 3), (1, 4)])
@pytest.mark.parametrize("free", [False, True])
def test_colour_reaches_its_channel_in_either_order(tmp_path, size, free):
    pixels = digits(1, shape=(*size, 3))[0][0]
    path, size = write_picture(tmp_path / "a.png", pixels), (None, None) if free else size
    assert_array_equal(read_samples([path], bare_input((*size, 3)))[0], pixels)
    first = read_samples([path], bare_input((3, *size), channels_first=True))[0]
    assert_array_equal(first, pixels.transpose(2, 0, 1))


def test_a_folder_is_read_to_suit_the_network(tmp_path):
    for n in range(2):
        write_picture(tmp_path / f"{n}/a.png", X[n])
    graph = graph_for(3, 5, 4, channels_first=True, thresholds=[[0.5]], raw_range=(0, 1))
    assert_array_equal(held_out(tmp_path, graph).x, np.stack([X[:2] / 255] * 3, axis=1))


def test_npz_of_images_and_labels(outside_data):
    path = outside_data / "larq/gtsrb_test_first500_30x30.npz"
    data = load_data(path)
    assert data.train.x.shape == (500, 30, 30, 3)
    assert_array_equal(data.train.y, np.load(path)["labels"])
