from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import ExifTags, Image

import bnn
from bnn.data import load_data, read_frame, read_samples
from bnn.errors import BnnError
from bnn.network import Graph, Input, ValueSet
from bnn.vision import Framing
from tests.data.files import write_picture
from tests.vision.drawn import FOUR, drawn, noisy

NETWORKS = ["mnist-tfc", "mnist-sfc", "mnist-lfc", "camera-digits"]
PHOTO = noisy(drawn(FOUR, 260, (500, 200), 9, page=(900, 700)) * np.linspace(0.6, 1.1, 900), 3)


def labels(network, paths):
    return [prediction.name for prediction in bnn.predict(network, paths)]


@pytest.mark.parametrize("network", NETWORKS)
def test_every_form_of_a_photograph_gives_its_digit(network, tmp_path):
    image, exif = Image.fromarray(PHOTO), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    paths = [
        write_picture(tmp_path / "grey.png", image),
        write_picture(tmp_path / "light.png", 255 - PHOTO),
        write_picture(tmp_path / "colour.jpg", image.convert("RGB")),
        write_picture(tmp_path / "palette.png", image.convert("RGB").quantize(32)),
        write_picture(tmp_path / "deep.png", PHOTO.astype(np.uint16) * 257),
        write_picture(tmp_path / "clear.png", np.dstack([0 * PHOTO, 255 - PHOTO])),
        write_picture(tmp_path / "turned.jpg", np.rot90(PHOTO), exif=exif),
    ]
    assert labels(network, paths) == ["4"] * len(paths)


def test_mnist_digits_pass_unchanged_and_their_negatives_are_read(tmp_path):
    digits = load_data("mnist-5k").test.take(slice(10))
    paths = [write_picture(tmp_path / f"{n}.png", x) for n, x in enumerate(digits.x)]
    assert_array_equal(read_samples(paths, bnn.load("mnist-lfc").graph), digits.x)
    paths = [write_picture(tmp_path / f"{n}.png", 255 - x) for n, x in enumerate(digits.x)]
    assert labels("mnist-lfc", paths) == list(map(str, digits.y))


def test_an_input_of_many_levels_with_channels_first_gets_the_same_digit(tmp_path):
    plain = bnn.load("mnist-tfc").graph
    levels = np.arange(255)[None] + 0.5
    layer = Input("input", (), (1, 28, 28), levels, None, ValueSet(0, 255), channels_first=True)
    graph = Graph((layer,), ("input",), notes=plain.notes)
    grey = load_data("mnist-5k").test.x[0]
    paths = [write_picture(tmp_path / "a.png", PHOTO), write_picture(tmp_path / "b.png", grey)]
    assert_array_equal(read_samples(paths, graph)[:, 0], [read_samples(paths, plain)[0], grey])


@pytest.mark.parametrize("shape", [(28, 28), (90, 70), (250, 250), (700, 900)])
@pytest.mark.parametrize("grey", [0, 40, 190])
def test_a_blank_photograph_is_refused(shape, grey, tmp_path):
    path = write_picture(tmp_path / "blank.png", noisy(np.full(shape, grey), 8))
    with pytest.raises(BnnError, match=r"no digit in .*blank\.png"):
        bnn.predict("mnist-lfc", [path])


def test_other_networks_take_pictures_as_they_are(tmp_path):
    graph = replace(bnn.load("mnist-tfc").graph, notes={"data": {"name": "fashion-mnist"}})
    small = 255 - drawn(size=18, at=(7, 5), width=3, ink=255, paper=0, page=(28, 28))
    assert_array_equal(read_samples([write_picture(tmp_path / "a.png", small)], graph)[0], small)
    with pytest.raises(BnnError, match="900 x 700 pixels, where 28 x 28"):
        read_samples([write_picture(tmp_path / "b.png", PHOTO)], graph)


def test_a_picture_becomes_a_frame(tmp_path):
    frame = read_frame(write_picture(tmp_path / "a.png", 255 - PHOTO), Framing(160, 120))
    assert frame.shape == (120, 160) and frame.min() < 90 < 150 < np.median(frame)


# The small networks know only plain MNIST, which has few 1s with an upstroke or 9s with a hook.
@pytest.mark.parametrize(
    ("network", "least"), list(zip(NETWORKS, [0.75, 0.8, 0.9, 0.9], strict=True))
)
def test_real_photographs(network, least, outside_data):
    paths = sorted((outside_data / "photos").glob("[0-9]_*"))
    right = [
        label == path.name[0] for label, path in zip(labels(network, paths), paths, strict=True)
    ]
    assert len(right) >= 10 and np.mean(right) >= least
