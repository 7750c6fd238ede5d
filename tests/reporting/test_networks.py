import base64
import io
import json
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import bnn
from bnn.cli import main
from bnn.network import chain_graph
from bnn.reporting.curves import curves_section, recorded_figures
from bnn.reporting.document import Page
from bnn.reporting.exports import table_files
from bnn.reporting.likeness import likeness
from bnn.reporting.page import as_html
from tests.detectors import FRAME_US, random_detector, write_recording
from tests.networks import byte_input, random_graph
from tests.raster.files import NAMES, landscape, u_network, write
from tests.reporting.subjects import column, labelled, rows
from tests.sensing.sensors import classifier, input_layer
from tests.spiking import clip_input

NETWORK = bnn.Network(random_graph([64, 16, 5]))


def pixels(address):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))))


def test_the_matrix_and_the_wrong_samples_are_the_references(tmp_path):
    data = labelled(NETWORK.graph, 100)
    x, y = data.test.x, data.test.y
    report = bnn.report(NETWORK, tmp_path, data=data)
    predicted = NETWORK.reference_scores(x).argmax(axis=1)
    pairs = Counter(zip(y, predicted, strict=True))
    assert [
        [int(row[f"{n} (measured)"]) for n in range(5)] for row in rows(report, "confusion")
    ] == [[pairs[true, n] for n in range(5)] for true in range(5)]
    assert column(report, "wrong", "Sample") == [f"#{n}" for n in np.flatnonzero(y != predicted)]
    accuracy = next(row for row in rows(report, "summary") if row["Figure"] == "Accuracy")
    assert (float(accuracy["Value"]), accuracy["Basis"]) == (np.mean(y == predicted), "measured")

    shown = re.findall(r'<img src="([^"]+)" alt="Sample #(\d+)', report.page.read_text("utf-8"))
    assert all((pixels(address).ravel() == x[int(n)]).all() for address, n in shown)
    mistakes = [(y[int(n)], predicted[int(n)]) for _, n in shown]
    assert set(mistakes) == {(true, taken) for true, taken in pairs if true != taken}
    assert pairs[mistakes[0]] == max(pairs[mistake] for mistake in mistakes)


def test_the_command_writes_the_same_bytes_again_and_says_what_is_left_out(tmp_path, capsys):
    contents = []
    for _ in range(2):
        with pytest.raises(SystemExit, match="0"):
            main(["report", "mnist-tfc", "-o", str(tmp_path / "a.html"), "--json"])
        result = json.loads(capsys.readouterr().out)
        contents.append({path: path.read_bytes() for path in tmp_path.rglob("*.*")})
    assert contents[0] == contents[1] and set(result["files"]) <= set(map(str, contents[0]))
    assert result["sections"] == ["Layers", "Memory map"]
    assert "--data" in result["missing"]["Confusion matrix and wrong samples"]
    assert f"numpy {np.__version__}" in (tmp_path / "a-tables/layers.tex").read_text()


@pytest.mark.parametrize(
    ("subject", "output", "options", "cause"),
    [
        ("absent.bnn", "out", {}, "no network file"),
        (".", "out", {}, "no build and no sweep"),
        ("mnist-tfc", "out.pdf", {}, "A report is HTML"),
        ("mnist-tfc", "thesis", {}, "where a folder is needed"),
        ("mnist-tfc", "mine", {}, "would be overwritten"),
        ("mnist-tfc", "out", {"device": "xc7"}, "for a folder from `bnn build`"),
        ("mnist-tfc", "out", {"label": "kind"}, "Add --data"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, monkeypatch, subject, output, options, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    for name in ("thesis", "mine/report.html"):
        (tmp_path / name).write_text("years of work")
    with pytest.raises(bnn.BnnError, match=cause):
        bnn.report(subject, output, **options)
    assert len(list(tmp_path.rglob("*"))) == 3


numbers = st.floats() | st.floats(0, 1) | st.integers(-1, 3) | st.just(10**400)
anything = numbers | st.none() | st.booleans() | st.text(max_size=2) | st.just([[]])
entries = st.fixed_dictionaries(
    {"epoch": numbers | anything, "step": st.just("binary") | anything},
    optional={"loss": numbers | anything, "validation_accuracy": numbers | anything},
)


@settings(max_examples=15)
@given(st.lists(entries | anything, min_size=4) | anything, anything)
def test_notes_may_hold_anything(history, accuracy):
    notes = {"history": history, "accuracy": accuracy}
    page = Page("t", "network", [recorded_figures(notes), curves_section(notes)], {})
    assert not re.search(r'\b(nan|inf)[%",]', as_html(page)) and table_files(page)


def test_curves_are_those_of_the_notes(tmp_path):
    history = [
        {"epoch": 1, "step": "real-valued", "loss": 2.0, "validation_accuracy": 0.5},
        {"epoch": 2, "step": "binary", "loss": 1.0, "validation_accuracy": 0.75},
    ]
    report = bnn.report(bnn.Network(replace(NETWORK.graph, notes={"history": history})), tmp_path)
    assert column(report, "history", "Validation accuracy (recorded)", float) == [0.5, 0.75]
    heights = re.findall(r'<circle cx="[\d.]+%" cy="([\d.]+)%"', report.page.read_text("utf-8"))
    assert np.argsort(np.array(heights, float).reshape(2, 2)).tolist() == [[0, 1], [1, 0]]


def test_each_kind_of_sample_has_its_likeness():
    def drawn(layer, sample, columns=()):
        return likeness(
            replace(NETWORK.graph, layers=(layer,), outputs=("input",)), sample, columns
        )

    colours = np.arange(3 * 4 * 5).reshape(3, 4, 5)
    first = drawn(replace(byte_input(3, 4, 5), channels_first=True), colours)
    assert (pixels(first.picture) == colours.transpose(1, 2, 0)).all()
    assert pixels(drawn(byte_input(None, None, 1), np.zeros((900, 450, 1))).picture).shape == (
        112,
        56,
    )
    assert pixels(drawn(byte_input(6, 6, 11), np.ones((6, 6, 11))).picture).shape == (6, 6)
    events = np.zeros((2, 4, 4, 2))
    events[0, 1, 1, 0] = events[1, 2, 3, 1] = 1
    summed = pixels(drawn(clip_input((4, 4, 2)), events).picture)
    assert np.argwhere(summed.any(axis=-1)).tolist() == [[1, 1], [2, 3]]
    assert drawn(clip_input((8,)), np.ones((5, 8))).picture
    assert drawn(input_layer((4,), 0), np.arange(4), "abcd").values[3] == ("d", 3)
    traces = drawn(input_layer((5000, 2), 0), np.eye(5000, 2)).traces
    assert [len(trace.split()) for trace in traces] == [200, 200] and ",5.0" in traces[0]


def test_a_detector_gets_its_precisions(tmp_path):
    network, frames = bnn.Network(random_detector()), np.ones((4, 12, 16, 2), bool)
    write_recording(tmp_path / "data/test", "a", frames, [(4 * FRAME_US, 1, 1, 6, 6, 0)])
    report = bnn.report(network, tmp_path / "r", data=tmp_path / "data")
    expected = bnn.evaluate(network, tmp_path / "data").classes
    assert column(report, "classes", "AP (measured)", float) == [n.ap for n in expected]
    assert "Detection" in report.sections


def test_a_scenes_matrix_counts_its_pixels(tmp_path):
    pixels, mask = landscape(16, 24)
    write(tmp_path / "data/images/a.tif", pixels, NAMES)
    write(tmp_path / "data/masks/a.tif", mask)
    report = bnn.report(u_network(), tmp_path / "r", data=tmp_path / "data")
    counts = np.unique(mask, return_counts=True)[1].tolist()
    assert [n for n in column(report, "classes", "Count (counted)", int) if n] == counts
    assert "Wrong samples" in report.missing


def test_many_classes_and_mistakes_give_a_small_page(tmp_path):
    graph = classifier(byte_input(16), 1000)
    report = bnn.report(bnn.Network(graph), tmp_path, data=labelled(graph, 10_000))
    assert report.page.stat().st_size < 150_000 and len(rows(report, "confusion")) == 24
    wrong = len(rows(report, "wrong"))
    assert 9900 < wrong == sum(column(report, "mistakes", "Count (measured)", int))


def test_many_layers_with_long_names_give_a_small_page(tmp_path):
    plain = random_graph([2] * 2048)
    layers = [replace(n, name=n.name + "w" * 1000, sources=()) for n in plain.layers]
    report = bnn.report(bnn.Network(chain_graph(layers)), tmp_path)
    assert report.page.stat().st_size < 350_000 and len(rows(report, "layers")) == 4095
