import gzip
import io
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bnn.data import load_data
from bnn.errors import BnnError
from tests.data.files import digits, idx_bytes, write_idx, write_npz, write_picture

X, Y = digits(6)


@pytest.mark.parametrize(
    "pattern",
    [
        "t10k-{}-idx{}-ubyte",
        "t10k-{}-idx{}-ubyte.gz",
        "t10k-{}.idx{}-ubyte",
        "T10K-{}-IDX{}-UBYTE.GZ",
        "test_{}_idx{}_ubyte",
        "emnist-digits-test-{}-idx{}-ubyte.gz",
    ],
)
def test_idx_names(tmp_path, pattern):
    write_idx(tmp_path, X, Y, pattern)
    (tmp_path / "._t10k-images-idx3-ubyte").write_bytes(b"resource fork")
    data = load_data(tmp_path)
    assert data.train is None
    assert_array_equal(data.test.x, X)
    assert_array_equal(data.test.y, Y)


def test_idx_beside_its_archive_is_one_set_and_another_prefix_is_not(tmp_path):
    write_idx(tmp_path, X, Y)
    write_idx(tmp_path, X, Y, "train-{}-idx{}-ubyte.gz")
    assert len(load_data(tmp_path).train) == 6
    write_idx(tmp_path, X, Y, "letters-train-{}-idx{}-ubyte")
    with pytest.raises(BnnError, match="Keep one data set"):
        load_data(tmp_path)


def test_idx_of_wide_numbers_is_big_endian(tmp_path):
    write_idx(tmp_path, X[:1], Y[:1])
    content = struct.pack(">HBB2I2h", 0, 0x0B, 2, 1, 2, 258, -3)
    (tmp_path / "train-images-idx3-ubyte").write_bytes(content)
    x = load_data(tmp_path).train.x
    assert x.tolist() == [[258, -3]] and x.dtype.isnative


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "cut off"),
        (b"<html>Not found</html>", "not IDX"),
        (idx_bytes(X)[:-1], "cut off"),
        (idx_bytes(X) + bytes(10**6), "damaged"),
        (idx_bytes(X[:5]), "5 samples but 6 labels"),
        (struct.pack(">HBB3I", 0, 8, 3, 2**31, 28, 28), "limit of 2 GB"),
    ],
    ids=["empty", "foreign", "short", "long", "unpaired", "huge"],
)
def test_bad_idx(tmp_path, content, message):
    write_idx(tmp_path, X, Y, "train-{}-idx{}-ubyte.gz")
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(content))
    with pytest.raises(BnnError, match=message):
        load_data(tmp_path)


def test_idx_without_labels(tmp_path):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(idx_bytes(X))
    with pytest.raises(BnnError, match="not the labels"):
        load_data(tmp_path)


@pytest.mark.parametrize(
    "labels",
    [
        Y,
        Y[:, None],
        Y.astype(np.float32),
        np.eye(3)[Y],
        np.eye(3, dtype=bool)[Y],
        np.eye(3)[Y] * 2 - 1,
    ],
)
def test_npz_labels_as_users_save_them(tmp_path, labels):
    data = load_data(write_npz(tmp_path, X=X, y=labels))
    assert data.undivided and data.test is None and data.class_names == ()
    assert data.train.y.tolist() == [0, 1, 2, 0, 1, 2]


def test_npz_text_labels_become_names_shared_by_the_splits(tmp_path):
    path = write_npz(tmp_path, x_train=X[:2], y_train=["owl", "cat"], x_test=X[:1], y_test=["owl"])
    data = load_data(path)
    assert data.class_names == ("cat", "owl")
    assert (data.train.y.tolist(), data.test.y.tolist()) == ([1, 0], [1])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": X, "y": Y}, "holds images, y"),
        ({"x": X}, "either x and y"),
        ({"x": X, "y": Y, "x_test": X, "y_test": Y}, "either x and y"),
        ({"x": X, "y": Y - 1}, "label -1"),
        ({"x": X, "y": Y / 2}, "label 0.5"),
        ({"x": X, "y": Y * 10**9}, "label 1000000000"),
        ({"x": X, "y": np.ones((6, 3))}, "one-hot"),
        ({"x": X, "y": Y, "class_names": ["a", "b"]}, "beyond its 2 class names"),
        ({"x": X[:0], "y": Y[:0]}, "no samples"),
        ({"x": X * np.nan, "y": Y}, "NaN"),
        ({"x": X.astype(str), "y": Y}, "real numbers"),
        ({"x": X.astype(object), "y": Y}, "could run code"),
        ({"x_train": X, "y_train": Y, "x_test": X[:, 1:], "y_test": Y}, "Make them alike"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    with pytest.raises(BnnError, match=f"data.npz.*{message}"):
        load_data(write_npz(tmp_path, **arrays))


def test_npz_is_refused_by_its_header_before_it_unfolds(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**8, 784)}
    )
    with zipfile.ZipFile(tmp_path / "huge.npz", "w") as archive:
        archive.writestr("x.npy", header.getvalue())
        archive.writestr("y.npy", b"")
    with pytest.raises(BnnError, match="limit of 2 GB"):
        load_data(tmp_path / "huge.npz")


@given(place=st.floats(0, 1, exclude_max=True), cut=st.booleans())
def test_damaged_npz_is_refused_or_unharmed(tmp_path, place, cut):
    path = tmp_path / "data.npz"
    np.savez_compressed(path, x=X, y=Y)
    content = bytearray(path.read_bytes())
    position = int(place * len(content))
    content[position] ^= 0x55
    path.write_bytes(content[:position] if cut else content)
    try:
        assert_array_equal(load_data(path).train.x, X)
    except BnnError as error:
        assert "\n" not in str(error)


def test_class_folders_skip_strays_and_sort_numbers_by_value(tmp_path):
    for pixels, name in zip(X, ["10/a.png", "2/b.PNG", "2/c.bmp", "größe/d.tif"], strict=False):
        write_picture(tmp_path / name, pixels)
    write_picture(tmp_path / ".ipynb_checkpoints" / "a.png", X[0])
    for stray in ("2/Thumbs.db", "2/._b.png", "notes.txt"):
        (tmp_path / stray).write_text("stray")
    data = load_data(tmp_path)
    assert data.undivided and data.class_names == ("2", "10", "größe")
    assert data.train.y.tolist() == [1, 0, 0, 2]
    assert_array_equal(data.train.x, X[:4])


def test_train_and_test_folders_share_names_and_channels(tmp_path):
    colour = digits(1, shape=(5, 4, 3))[0][0]
    write_picture(tmp_path / "train/cat/a.png", X[0])
    write_picture(tmp_path / "train/owl/a.png", X[1])
    write_picture(tmp_path / "Test/owl/a.png", colour)
    data = load_data(tmp_path)
    assert data.train.x.shape == (2, 5, 4, 3)
    assert data.test.y.tolist() == [1]
    assert_array_equal(data.test.x[0], colour)


def test_class_folders_name_a_picture_of_another_size(tmp_path):
    write_picture(tmp_path / "a/one.png", X[0])
    write_picture(tmp_path / "b/odd.png", X[0][1:])
    with pytest.raises(BnnError, match=r"odd\.png has 4 x 4 pixels, where 4 x 5"):
        load_data(tmp_path)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("table.csv", "No column is named like a label"),
        ("notes.txt", "not a kind of file"),
        ("a.npz", "damaged"),
    ],
)
def test_other_files(tmp_path, name, message):
    (tmp_path / name).write_text("1,2,3\n")
    with pytest.raises(BnnError, match=message):
        load_data(tmp_path / name)


def test_nothing_there(tmp_path):
    with pytest.raises(BnnError, match="neither IDX files, tables nor"):
        load_data(tmp_path)
    with pytest.raises(BnnError, match=r"no such file.*mnist-5k"):
        load_data("minst")


def test_reading_data_loads_no_heavy_library():
    code = (
        "import sys, bnn.api.training, bnn.data; bnn.data.load_data('mnist-5k');"
        "sys.exit(bool({'pandas', 'sklearn', 'tensorflow', 'pooch'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
