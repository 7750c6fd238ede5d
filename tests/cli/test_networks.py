import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.api.evaluation import compare
from bnn.cli.evaluation_text import evaluation_lines
from bnn.data import TableSettings, load_data, training_splits
from bnn.network import Add, Conv, Graph, Input, Pool, Threshold, ValueSet, reference
from tests.data.files import digits, write_picture
from tests.data.tables import readings, trained_on, write_table


def branched(shape=(6, 4, 3), outputs=("sum", "pool")):
    rng = np.random.default_rng(0)
    layers = (
        Input("in", (), shape, np.array([[63.5, 127.5, 191.5]]), (0, 255), ValueSet(0, 3)),
        Conv("conv", ("in",), rng.integers(-8, 8, (3, 3, 3, 3)), ValueSet(-8, 7), padding=(1,) * 4),
        Threshold("sign", ("conv",), np.array([[-8], [0], [7]])),
        Add("sum", ("sign", "in")),
        Pool("pool", ("sum",), "max", (2, 2)),
    )
    return Graph(layers, outputs, ("sea", "\x1b[2J", "land"), {"import": {"source": "a\nb.h5"}})


def test_inspect_counts_bits_macs_and_memory(run):
    bnn.Network(branched()).save("conv.bnn")
    result = run("inspect conv.bnn --json")
    keys = ("bits", "bits_per_weight", "macs", "weight_bits", "threshold_bits", "result_bits")
    found = {layer["name"]: [layer[key] for key in keys] for layer in result["layers"]}
    # The sums reach ±27 · 8 · 3, which is 1,297 values.
    assert found["conv"] == [11, 4, 27 * 72, 81 * 4, 0, 72 * 11]
    assert found["sign"] == [1, None, 0, 0, 3 * 4, 72]
    assert (result["parameters"], result["outputs"]) == (81, ["sum", "pool"])
    text = run("inspect conv.bnn")
    for words in ("window 3x3, stride 1x1, padding 1/1/1/1 with 0", "from sign and in", "max 2x2"):
        assert words in text
    assert "4 levels" in text and "source: a\\nb.h5" in text and "\x1b" not in text


def test_predict_gives_a_label_map_and_further_outputs_at_any_size(run, tmp_path):
    graph = branched((None, None, 3))
    bnn.Network(graph).save("conv.bnn")
    pictures = [digits(1, shape=(*size, 3))[0] for size in ((4, 6), (2, 2))]
    for n, picture in enumerate(pictures):
        write_picture(tmp_path / f"{n}.png", picture[0])
    predictions = run("predict conv.bnn 0.png 1.png --json")["predictions"]
    for found, picture in zip(predictions, pictures, strict=True):
        expected = reference.outputs(graph, picture)
        assert found["label_map"] == expected["sum"][0].argmax(axis=-1).tolist()
        assert found["outputs"] == {"pool": expected["pool"][0].tolist()}
    text = run("predict conv.bnn 0.png")
    assert " ".join(map(str, predictions[0]["label_map"][-1])) == text.splitlines()[-1]
    assert "labels each position" in run("eval conv.bnn --data mnist-5k", status=2)


def test_a_table_from_eval_to_predict(run, tmp_path):
    columns = readings(200) | {"label": ["up"] * 100 + ["down\x1b[2J"] * 100}
    data = load_data(write_table(tmp_path / "t.csv", columns), TableSettings(window=4))
    graph, test = trained_on(data, spans=(-9, 9, -1, 1)), training_splits(data)[1]
    bnn.Network(graph).save("t.bnn")
    result = run("eval t.bnn --data t.csv --json")
    right = reference.scores(graph, test.x).argmax(axis=1) == test.y
    assert (result["accuracy"], result["count"]) == (right.mean(), 10)
    assert result["clipped"] == {"b": pytest.approx((abs(test.x[..., 1]) > 1).mean())}
    text = run("eval t.bnn --data t.csv")
    assert "span: b " in text and "\x1b" not in text
    assert text.splitlines()[-3].split() == ["down\\x1b[2J", "up"]

    write_table(tmp_path / "new.csv", {"b": [0, 5, 0, 0] * 2, "a": [1] * 8})
    result = run("predict t.bnn new.csv --json")
    assert [p["sample"] for p in result["predictions"]] == ["new.csv row 1", "new.csv row 5"]
    assert result["clipped"] == {"b": 0.25}
    assert "columns: a, b" in run("inspect t.bnn")
    bnn.Network(replace(graph, front_end={"kind": "table"})).save("t.bnn")
    assert "damaged" in run("predict t.bnn new.csv", status=2)


@given(pairs=st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1))
def test_figures_follow_from_counting(pairs):
    result = compare(*np.array(pairs).T, "abcdef", {})
    assert result.confusion == [[pairs.count((y, p)) for p in range(6)] for y in range(6)]
    scores = []
    for found in result.classes:
        hits = pairs.count((found.label, found.label))
        count, chosen = (side.count(found.label) for side in zip(*pairs, strict=True))
        precision, recall = hits and hits / chosen, hits and hits / count
        f1 = hits and 2 * precision * recall / (precision + recall)
        assert (found.precision, found.recall, found.f1) == pytest.approx((precision, recall, f1))
        scores += [f1] * bool(count or chosen)
    assert result.macro_f1 == pytest.approx(np.mean(scores))


@pytest.mark.parametrize(("classes", "most_lines"), [(43, 110), (1000, 45), (65_536, 45)])
def test_many_classes_stay_small(classes, most_lines):
    labels = np.arange(2 * classes) % classes
    predicted = np.where(np.arange(2 * classes) < 3, 7, labels)
    tracemalloc.start()
    result = compare(labels, predicted, list(map(str, range(classes))), {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    lines = list(evaluation_lines(result))
    assert peak < 50e6 and len(lines) <= most_lines and max(map(len, lines)) <= 130
    assert [(m.label, m.predicted, m.count) for m in result.mistakes] == [
        (n, 7, 1) for n in range(3)
    ]
