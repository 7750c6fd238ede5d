import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import bnn
from bnn.cli.evaluation_text import evaluation_lines
from bnn.data import (
    ClipSettings,
    held_out,
    load_clips,
    load_data,
    provenance,
    read_events,
    simulation_samples,
    training_splits,
)
from bnn.data.clips.settings import clip_settings_in
from bnn.errors import BnnError
from bnn.network import Graph, Pool
from bnn.network.values import ValueSet
from tests.event_files import evt3, nmnist, written
from tests.spiking import clip_input, one_neuron

CLIP = ClipSettings(frames=3, frame_ms=1, size=(4, 4))


def recordings(folder, names):
    """Each has events of its own, which are ON if its name has a 1."""
    for n, name in enumerate(names):
        events = [(1000 * step, n % 4, n // 4, int("1" in name)) for step in range(3)]
        written(folder / name, nmnist(events))
    return folder


def polarity_network(**more):
    """Its scores count the OFF and the ON events."""
    first = clip_input((4, 4, 2), ValueSet(0, 255))
    layers = (first, Pool("count", ("input",), "average", (4, 4)))
    return bnn.Network(Graph(layers, ("count",), **{"front_end": CLIP.record()} | more))


def names_and_labels(split):
    return [(path.name, label) for path, label in zip(split.files, split.y, strict=True)]


@pytest.mark.parametrize("inner", ["", "N-MNIST/"])
def test_splits_and_classes_from_folders(tmp_path, inner, capsys):
    names = ["Train/10/a.bin", "Train/9/b.bin", "Test/10/c.bin", "val/9/d.bin", "Train/e.bin"]
    data = load_clips(recordings(tmp_path, [inner + n for n in [*names, "Train/9/._b.bin"]]))
    assert (data.class_names, data.undivided) == (("9", "10"), False)
    assert names_and_labels(data.train) == [("a.bin", 1), ("b.bin", 0)]
    assert names_and_labels(data.test) == [("c.bin", 1)]
    assert data.train.x.shape[1:] == (10, *clip_settings_in(data.front_end).shape)
    assert "Left out" in capsys.readouterr().err


def test_lists_name_splits_and_classes(tmp_path):
    recordings(tmp_path, ["1.bs2", "2.bs2", "my 3.bs2"])
    (tmp_path / "train1K.txt").write_bytes(b"\xef\xbb\xbf#sample #class\r\n2\t5\r\n\r\n1 0\r\n")
    (tmp_path / "test100.txt").write_text('"my 3.bs2","5"\n')
    data = load_clips(tmp_path)
    assert names_and_labels(data.train) == [("2.bs2", 1), ("1.bs2", 0)]
    assert names_and_labels(data.test) == [("my 3.bs2", 1)]
    for line, cause in (
        ("4 5", "no recording there"),
        ("1 0", "another split"),
        ("my 3", "no class"),
    ):
        (tmp_path / "test100.txt").write_text(line)
        with pytest.raises(BnnError, match=f"Line .* of .*{cause}"):
            load_clips(tmp_path)


def sounds(folder, names):
    for n, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.sin(np.arange(900) / (n + 1)), 8000 * (1 + n % 2))
    return folder


def test_spoken_digits_have_their_own_test_split(tmp_path):
    data = load_clips(sounds(tmp_path, [f"recordings/{n}.wav" for n in ("3_al_4", "7_al_5")]))
    assert names_and_labels(data.test) == [("3_al_4.wav", 0)]
    assert names_and_labels(data.train) == [("7_al_5.wav", 1)]
    assert (data.train.x.shape, data.front_end["sample_rate"]) == ((1, 2, 24, 10), 8000)


def test_the_layout_of_speech_commands(tmp_path):
    sounds(tmp_path, ["no/a.wav", "yes/b.wav", "yes/c.wav", "no/d.wav", "_background_noise_/e.wav"])
    (tmp_path / "testing_list.txt").write_text("yes/c.wav\n")
    (tmp_path / "validation_list.txt").write_text("no/d.wav\n")
    data = load_clips(tmp_path)
    assert names_and_labels(data.train) == [("a.wav", 0), ("b.wav", 1)]
    assert names_and_labels(data.test) == [("c.wav", 1)]


def test_real_nmnist(outside_data, tmp_path):
    with tarfile.open(outside_data / "nmnist/nmnist_small.tar.xz", "r|xz") as archive:
        content = next(archive.extractfile(m).read() for m in archive if m.name.endswith("/1.bs2"))
    events = read_events(written(tmp_path / "5/1.bs2", content))
    assert (len(events), events[0].tolist()) == (4681, (893, 18, 16, 1))
    x = load_clips(tmp_path, ClipSettings(frames=11)).train.x
    assert (x.shape, x.sum()) == ((1, 11, 34, 34, 2), 4681)


@pytest.mark.parametrize(
    "wrong",
    [
        {"frames": 0},
        {"frames": True},
        {"frame_ms": float("nan")},
        {"frame_ms": 0.0015},
        {"binary": "yes"},
        {"size": [34]},
        {"frame_ms": 5, "rows": 4},
        {"rows": 49, "frames": 2},
        {"coefficients": 13, "bands": 12},
    ],
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(BnnError):
        ClipSettings(**wrong)


def test_settings_survive_json_and_damage_is_refused():
    record = json.loads(json.dumps(CLIP.record()))
    assert clip_settings_in(record) == replace(CLIP, binary=False)
    with pytest.raises(BnnError, match="damaged"):
        clip_settings_in(record | {"size": None})


def test_arrays_take_settings_that_could_have_made_them(tmp_path):
    np.savez(path := tmp_path / "a.npz", x=np.zeros((2, 3, 4, 4, 2)), y=[0, 1])
    assert load_clips(path).front_end == {}
    assert load_clips(path, ClipSettings(frame_ms=1)).front_end == CLIP.record()
    with pytest.raises(BnnError, match="cannot have been made"):
        load_clips(path, ClipSettings(frames=4))


def test_evaluation_uses_only_what_training_held_out(tmp_path):
    recordings(tmp_path, [f"{label}/{name}.bin" for label in "01" for name in "abcde"])
    train, test = training_splits(load_clips(tmp_path, CLIP))
    network = polarity_network(notes={"data": provenance.describe("own", train, test)})
    result = bnn.evaluate(network, tmp_path)
    assert (result.accuracy, result.count) == (1, 2)
    assert result.activity == pytest.approx({"input": 1 / (32 * 8)})
    assert "Activity" in "".join(evaluation_lines(result))
    with pytest.raises(BnnError, match="other settings"):
        held_out(load_clips(tmp_path, replace(CLIP, binary=True)), network.graph)


def test_predictions_from_recordings_and_arrays(tmp_path, capsys):
    events = [(t, 1, 2, 1) for t in (0, 1, 2999, 3000, 9000)]
    np.save(tmp_path / "a.npy", np.ones((2, 4, 4, 2)))
    np.savez(tmp_path / "a.npz", x=np.ones((2, 1, 4, 4, 2)))
    files = [written(tmp_path / "a.bin", nmnist(events)), written(tmp_path / "a.raw", evt3(events))]
    found = bnn.predict(polarity_network(), [*files, tmp_path / "a.npy", tmp_path / "a.npz"])
    assert [each.scores for each in found] == [[0, 3], [0, 3], [32, 32], [16, 16], [16, 16]]
    assert "Longer than a clip" in capsys.readouterr().err


def test_clips_without_labels_simulate_but_test_nothing(tmp_path):
    np.savez(tmp_path / "a.npz", x=np.ones((1, 5, 4, 4, 2), bool))
    graph = polarity_network().graph
    for source in (tmp_path / "a.npz", recordings(tmp_path, ["a.bin"]), tmp_path / "a.bin"):
        split, is_held_out = simulation_samples(source, graph)
        assert (len(split), split.labelled, is_held_out) == (1, False, False)
        with pytest.raises(BnnError, match="no labels"):
            held_out(source, graph)


def test_the_wrong_kind_of_data_is_named(tmp_path):
    recordings(tmp_path / "events", ["0/a.bin", "1/b.bin"])
    sounds(tmp_path, ["a.wav"])
    recording = tmp_path / "events/0/a.bin"
    for network, path, cause in (
        (bnn.Network(one_neuron()), recording, "does not say how a recording"),
        (polarity_network(), tmp_path / "a.wav", "holds audio, and the network takes events"),
        (polarity_network(), tmp_path / "a.png", "takes clips"),
    ):
        with pytest.raises(BnnError, match=cause):
            bnn.predict(network, path)
    with pytest.raises(BnnError, match="only a spiking network"):
        load_data(tmp_path / "events")
    with pytest.raises(BnnError, match="rows is a setting for audio"):
        load_clips(tmp_path / "events", ClipSettings(rows=8))
