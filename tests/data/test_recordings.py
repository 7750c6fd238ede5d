"""WAV, MATLAB, NumPy and CSV recordings, written by SciPy and the standard library."""

import struct
import wave
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat, wavfile

from bnn.data import TableSettings, held_out, load_data, read_batches, read_samples, training_splits
from bnn.errors import BnnError
from tests.data.tables import graph_for, trained_on, write_table

# No value comes twice, so a value tells its row.
CODES = (np.random.default_rng(0).permutation(2400) - 1200).reshape(2, 600, 2)


def write_pcm(path, rows, size, rate=8000):
    content = rows.astype("<i4").reshape(-1, 1).view(np.uint8)[:, :size].tobytes()
    with wave.open(str(path), "wb") as file:
        file.setparams((rows.shape[1], size, rate, 0, "NONE", ""))
        file.writeframes(content)


WRITERS = {
    "16.wav": lambda path, rows: write_pcm(path, rows, 2),
    "24.wav": lambda path, rows: write_pcm(path, rows, 3),
    "32.WAV": lambda path, rows: write_pcm(path, rows, 4),
    "float.wav": lambda path, rows: wavfile.write(path, 8000, rows.astype("f4")),
    "columns.mat": lambda path, rows: savemat(path, {"X097_DE_time": rows, "X097RPM": 1796}),
    "rows.mat": lambda path, rows: savemat(path, {"x": rows.T, "t": np.arange(len(rows))}),
    "array.npy": np.save,
    "table.csv": lambda path, rows: write_table(path, {"a": rows[:, 0], "b": rows[:, 1]}),
}


def two_classes(folder, kind="16.wav", **settings):
    for name, rows in zip(("hum", "knock"), CODES, strict=True):
        (folder / name).mkdir(parents=True)
        WRITERS[kind](folder / name / kind, rows)
    return load_data(folder, TableSettings(**{"window": 20, "hop": 10} | settings))


def windows(rows, window=20, hop=10):
    return np.array([rows[n : n + window] for n in range(0, len(rows) - window + 1, hop)])


@pytest.mark.parametrize("kind", WRITERS)
def test_every_kind_gives_the_same_windows(kind, tmp_path):
    data = two_classes(tmp_path, kind)
    assert data.class_names == ("hum", "knock")
    assert_array_equal(data.train.x, [*windows(CODES[0]), *windows(CODES[1])])
    train, test = training_splits(data)
    assert not np.intersect1d(train.x, test.x).size and set(test.y) == {0, 1}
    graph = trained_on(data)
    assert_array_equal(held_out(tmp_path, graph).x, test.x)
    assert not {"decimate", "step"} & set(graph.front_end)
    (batch,) = read_batches([tmp_path / "hum" / kind], graph)
    assert_array_equal(batch.x, windows(CODES[0]))
    assert batch.sample_names()[1].endswith("row 11")


@pytest.mark.parametrize("kind", ["columns.mat", "array.npy", "table.csv"])
def test_a_network_of_one_kind_reads_the_others(kind, tmp_path):
    WRITERS[kind](tmp_path / kind, CODES[0])
    graph = trained_on(two_classes(tmp_path / "data"))
    assert_array_equal(read_samples([tmp_path / kind], graph), windows(CODES[0]))


def test_files_name_the_classes(tmp_path):
    for name, rows in zip(("hum", "knock"), CODES, strict=True):
        np.save(tmp_path / f"{name}_train.npy", rows[:400])
        np.save(tmp_path / f"{name}_test.npy", rows[400:])
    data = load_data(tmp_path, TableSettings(window=50))
    assert data.class_names == ("hum", "knock")
    assert_array_equal(data.test.x, CODES[:, 400:].reshape(8, 50, 2))


@given(
    window=st.integers(2, 9),
    hop=st.integers(1, 12),
    decimate=st.integers(2, 5),
    step=st.sampled_from([None, 0.3, 8]),
)
def test_rounding_and_averaging(tmp_path_factory, window, hop, decimate, step):
    folder = tmp_path_factory.mktemp("data")
    data = two_classes(folder, "array.npy", window=window, hop=hop, decimate=decimate, step=step)
    rows = [[round(v / step) * step if step else v for v in row] for row in CODES[0].tolist()]
    means = windows(rows, decimate, decimate).mean(axis=1)
    got = read_samples([folder / "hum" / "array.npy"], trained_on(data))
    assert_allclose(got, windows(means, window, hop), atol=1e-9)
    train, test = (
        {row + n for row in side.origins["row"].tolist() for n in range(window * decimate)}
        for side in training_splits(data)
    )
    assert train and test and not train & test


def test_sample_rates_must_agree(tmp_path):
    graph = trained_on(two_classes(tmp_path))
    write_pcm(tmp_path / "knock" / "fast.wav", CODES[1], 2, rate=48000)
    savemat(tmp_path / "slow.mat", {"x": CODES[0], "Fs": 100})
    with pytest.raises(BnnError, match=r"fast\.wav.*48,000 Hz.*hum/16\.wav is 8,000 Hz"):
        load_data(tmp_path, TableSettings(window=20))
    with pytest.raises(BnnError, match=r"100 Hz.*network's recordings is 8,000 Hz"):
        read_samples([tmp_path / "slow.mat"], graph)


def test_a_wav_of_another_depth_keeps_its_loudness(tmp_path):
    graph = trained_on(two_classes(tmp_path / "data"))
    write_pcm(tmp_path / "deep.wav", CODES[0] * 256, 3)
    wavfile.write(tmp_path / "float.wav", 8000, CODES[0] / 32768)
    for name in ("deep.wav", "float.wav"):
        assert_array_equal(read_samples([tmp_path / name], graph), windows(CODES[0]))


def test_a_batch_stays_a_batch(tmp_path):
    graph = trained_on(two_classes(tmp_path / "data", decimate=2))
    for batch in (windows(CODES[0]), windows(CODES[0]).reshape(-1, 40), CODES[0, :20]):
        np.save(tmp_path / "batch.npy", batch)
        assert_array_equal(read_samples([tmp_path / "batch.npy"], graph), batch.reshape(-1, 20, 2))


def test_a_network_without_windows_takes_them_end_to_end(tmp_path):
    write_pcm(tmp_path / "new.wav", CODES[0], 2)
    got = read_samples([tmp_path / "new.wav"], graph_for((50, 2), 2))
    assert_array_equal(got, CODES[0].reshape(12, 50, 2))


def test_a_variable_is_named_by_its_end(tmp_path):
    for number, rows in enumerate(CODES):
        variables = {f"X{number}_DE_time": rows[:, :1], f"X{number}_FE_time": rows[:, 1:]}
        savemat(tmp_path / f"{number}.mat", variables)
    with pytest.raises(BnnError, match="any of the variables X0_DE_time, X0_FE_time"):
        load_data(tmp_path, TableSettings(window=20))
    data = load_data(tmp_path, TableSettings(window=20, columns=("FE_time", "DE_time")))
    assert_array_equal(data.train.x, CODES[..., ::-1].reshape(-1, 20, 2))


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.mat", lambda p: p.write_bytes(b"MATLAB 7.3".ljust(124) + b"\0\2IM" * 99), "7.3 file"),
        ("a.mat", lambda p: savemat(p, {"log": {"x": CODES[0]}}), r"log \(struct\)"),
        ("a.mat", lambda p: savemat(p, {"x": CODES[0] * 1j}), "real numbers"),
        ("a.mat", lambda p: savemat(p, {"x": CODES}), "a row for each moment"),
        ("a.mat", lambda p: p.write_text("1,2\n" * 99), "not a MATLAB file"),
        ("a.wav", lambda p: p.write_bytes(b"RIFF"), "not a WAV file"),
        ("a.wav", lambda p: write_pcm(p, CODES[0, :0], 2), "no samples"),
        ("a.wav", lambda p: write_pcm(p, CODES[0, :19], 2), "No 20 rows"),
        ("a.wav", lambda p: write_pcm(p, CODES[0, :, :1], 2), "1 channel,"),
        ("a.csv", lambda p: write_table(p, {"time": range(600), "x": CODES[0, :, 0]}), "has 1 col"),
        ("a.csv", lambda p: p.write_text("#DIV/0!,-2.5\n" + "1,2\n3,1\n" * 20), "first row"),
        ("a.npy", lambda p: np.save(p, np.where(CODES[0] == CODES[0, 6], np.nan, 0)), "Row 7 "),
    ],
)
def test_refusals_name_the_cause(name, write, cause, tmp_path):
    write(tmp_path / name)
    with pytest.raises(BnnError, match=cause):
        read_samples([tmp_path / name], trained_on(two_classes(tmp_path / "data")))


def test_a_damaged_record_of_the_rate_is_refused(tmp_path):
    graph = trained_on(two_classes(tmp_path))
    graph = replace(graph, front_end=graph.front_end | {"sample_rate": "fast"})
    with pytest.raises(BnnError, match="damaged"):
        read_samples([tmp_path / "hum" / "16.wav"], graph)


def test_the_bearing_recordings(outside_data):
    data = load_data(outside_data / "vibration", TableSettings(window=1000))
    assert data.class_names[-1] == "97_normal"
    assert np.bincount(data.train.y).tolist() == [121, 122, 121, 243]
    spreads = [data.train.x[data.train.y == label].std() for label in range(4)]
    assert_allclose(spreads, [0.2912, 0.1387, 0.6691, 0.0727], rtol=0.005)


def with_a_datetime(path, variables):
    """As MATLAB saves an object: a stub without a shape, and a nameless array of its contents."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    def array(matlab_class, *parts):
        return element(14, element(6, struct.pack("<II", matlab_class, 0)) + b"".join(parts))

    shape = element(5, struct.pack("<ii", 1, 800))
    contents = array(9, shape, element(1, b""), element(2, bytes(800)))
    stub = array(17, *(element(1, name) for name in (b"when", b"MCOS", b"datetime")), contents)
    savemat(path, variables, do_compression=True)
    path.write_bytes(path.read_bytes() + stub + contents)
    return path


def test_the_objects_of_a_matlab_file_are_no_signal(tmp_path):
    graph = graph_for((20, 1), 2)
    path = with_a_datetime(tmp_path / "a.mat", {"x": CODES[0, :, :1]})
    assert_array_equal(read_samples([path], graph), CODES[0, :, 0].reshape(-1, 20, 1))
    with pytest.raises(BnnError, match="no array of numbers"):
        read_samples([with_a_datetime(path, {"fs": 100})], graph)


def test_a_channel_that_cannot_be_ignored_is_pointed_out(tmp_path, capsys):
    two_classes(tmp_path, ignore=("right",))
    assert "Nothing is ignored as right" in capsys.readouterr().err


def test_a_column_y_labels_windows_before_the_files_do(tmp_path):
    for day, rows in enumerate(CODES):
        write_table(tmp_path / f"day{day}.csv", {"a": rows[:, 0], "y": np.arange(600) // 200})
    assert load_data(tmp_path, TableSettings(window=20)).class_names == ("0", "1", "2")


@pytest.mark.parametrize("window", [None, 20])
def test_arrays_beside_a_labelled_table_are_left_out(window, tmp_path):
    write_table(tmp_path / "log.csv", {"a": CODES[0, :, 0], "state": np.arange(600) // 40 % 2})
    settings = TableSettings(label="state", window=window)
    alone = load_data(tmp_path, settings)
    for part in ("train", "test"):
        np.save(tmp_path / f"X_{part}.npy", CODES[1])
    assert_array_equal(load_data(tmp_path, settings).train.x, alone.train.x)
    assert_array_equal(held_out(tmp_path, trained_on(alone)).x, training_splits(alone)[1].x)
