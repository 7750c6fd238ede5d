import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bnn.data import TableSettings, folders, held_out, load_data, read_samples
from bnn.errors import BnnError
from bnn.train.prepare import prepare
from bnn.train.recipe import load_recipe
from tests.data.files import digits, write_npz, write_picture
from tests.data.tables import graph_for, readings, trained_on, write_table

CLEAN = "ax,ay,label\n0.5,-1.25,walk\n1234.5,3,run\n0.125,2e1,walk\n"
VALUES = [[0.5, -1.25], [1234.5, 3], [0.125, 20]]


def load(tmp_path, text, name="t.csv", **settings):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_data(tmp_path / name, TableSettings(**settings))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("k\n", "k,,\n"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("-", "−"),
        re.sub(r"[^,\n]+", lambda cell: f'"{cell[0].replace(".", ",")}"', CLEAN),
        "\ufeff" + CLEAN.strip(),
        CLEAN + "\0" * 9,
        "Walks, and runs\n\n" + CLEAN,
        "Export,,\nRate,100,50\n" + CLEAN,
        "Left,Right,Truth\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_ways_of_saving_give_the_clean_result(tmp_path, text):
    data = load(tmp_path, text, "T.CSV")
    assert data.train.x.tolist() == VALUES
    assert (data.class_names, data.train.y.tolist()) == (("run", "walk"), [1, 0, 1])
    assert data.front_end["columns"] == ["ax", "ay"]


@given(
    rows=st.lists(st.tuples(*[st.floats(-1e30, 1e30)] * 2), min_size=2, max_size=8),
    separator=st.sampled_from(",;\t"),
    mark=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_numbers_are_read_exactly(tmp_path_factory, rows, separator, mark, quoting):
    path = tmp_path_factory.mktemp("exact") / "t.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter=separator, quoting=quoting)
        writer.writerow(["p", "note", "q", "label"])
        for p, q in rows:
            writer.writerow(
                [repr(p).replace(".", mark), 'a;"b",\nc', repr(q).replace(".", mark), 1]
            )
    assert_array_equal(load_data(path).train.x, rows)


def test_decimal_commas_that_first_show_far_down(tmp_path):
    data = load(tmp_path, "a;label\n" + "7;p\n3;q\n" * 100 + "2,5;p\n")
    assert data.train.x[-3:, 0].tolist() == [7, 3, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1234.5", "NaN"), "Line 3, column 'ax' holds 'NaN'"),
        (CLEAN.replace("1234.5", "12\0.5"), "Line 3, column 'ax' holds '12"),
        (CLEAN.replace("1234.5", "inf"), "Line 3, column 'ax' holds 'inf'"),
        (CLEAN.replace("1234.5", "9" * 400), "Line 3, column 'ax' holds '999"),
        (CLEAN.replace("0.5,-1.25", ","), "Line 2, column 'ax' is empty"),
        (CLEAN.replace("0.5,-1.25", "nan,nan"), "Line 2, column 'ax' holds 'nan'"),
        ("Title\n\n" + CLEAN.replace(",3,", ",high,"), "Line 5, column 'ay' holds 'high'"),
        (CLEAN.replace("run\n0.125", '"r\nun"\n\n?'), "Line 6, column 'ax'"),
        (CLEAN.replace("1234.5", '"1,234"'), "'1,234'.*no thousands marks"),
        ("a;label\n0,5;p\n1.200;q\n", "'1.200'.*decimal comma"),
        ('a,b,label\n"1,200",1,p\n"3,400",2,q\n', "column 'a' holds '1,200'"),
        (CLEAN.replace(".", ","), "Line 2 has 5 fields.*decimal commas"),
        (CLEAN + "7,8,run\n" * 200 + "1,2,run,4,5,6\n", "Line 205 has 6 fields"),
        (CLEAN.replace("label\n", "label\nm/s,m/s,\n"), "Line 2, column 'ax' holds 'm/s'"),
        (CLEAN.replace("run", ""), "Line 3, column 'label' is empty"),
        (CLEAN.replace("run", "NaN"), "Line 3, column 'label' holds 'NaN'"),
        (CLEAN.replace("run", "Walk"), "'Walk' and 'walk'"),
        (CLEAN.replace("run", '"run'), "quote is never closed"),
        (CLEAN.replace("ay", "ax"), "Two of its columns are named 'ax'"),
        (CLEAN.replace("label", "kind"), "it has ax, ay, kind. Name one with --label"),
        (CLEAN.replace("ay", "class"), "any of class, label"),
        ("x,y,z\n1,2,3\n4,5,6\n", "No column is named like a label"),
        ("a,target\n1,0.25\n2,0.5\n", "are no classes"),
        ("id,label\n1,p\n2,q\n", "no column of features"),
        ("site,a,label\nA,1,1\nB,2,2\nTotal,3,3\n", "Line 4 holds totals"),
        ("a,b,label\n" + "1,2,1\n3,1,2\n" * 5 + "20,15,15\n", "Line 12 holds totals"),
        ("ax,ay,label\n", "no rows"),
        ("\n\n", "is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ((CLEAN + "7,8,run\n" * 2000 + "1,2,café\n").encode("latin-1"), "not UTF-8"),
        ("a," * 30_000 + "label\n", "limit of 20,000 columns"),
        ("a" * 2**21, "limit of 1,048,576 characters"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_faults_are_named(tmp_path, text, message):
    with pytest.raises(BnnError, match=f"t.csv. .*{message}") as error:
        load(tmp_path, text)
    assert "\n" not in str(error.value)


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_TABLE_BYTES", 10)
    with pytest.raises(BnnError, match="larger than the limit"):
        load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("cells", "names", "labels"),
    [
        ([7, 1, 10], ("1", "7", "10"), [1, 0, 2]),
        ([1, -1, "+1"], ("-1", "1"), [1, 0, 1]),
        (["2.0", "02", 3], ("2", "3"), [0, 0, 1]),
        (["y", "n", "y"], ("n", "y"), [1, 0, 1]),
        (["é", "e\u0301 ", "None"], ("None", "é"), [1, 1, 0]),
    ],
)
def test_labels_become_just_the_classes_that_occur(tmp_path, cells, names, labels):
    data = load_data(write_table(tmp_path / "t.csv", readings(3) | {" Class": cells}))
    assert (data.class_names, data.train.y.tolist()) == (names, labels)


def test_indices_ids_and_times_are_no_features(tmp_path, capsys):
    rng = np.random.default_rng(0)
    others = {name: rng.permutation(20) for name in ("", "sensorId", "Time (s)", "subject")}
    others |= {"n": range(20), "t": np.sort(rng.random(20)), "place": ["sea"] * 20}
    features = readings(20) | {"reaction_time": rng.random(20), "acid": rng.random(20)}
    path = write_table(tmp_path / "t.csv", others | features | {"y": [0, 1] * 10})
    assert load_data(path).front_end["columns"] == list(features)
    assert "sensorId (an index or id), Time (s) (a time)" in capsys.readouterr().err
    assert load_data(path, TableSettings(ignore=("A", "acid"))).train.x.shape == (20, 2)
    chosen = load_data(path, TableSettings(columns=("B", "n"))).train.x
    assert_array_equal(chosen.T, [features["b"], range(20)])
    with pytest.raises(BnnError, match="no column 'c'"):
        load_data(path, TableSettings(ignore=("c",)))


@pytest.mark.parametrize(
    ("header", "label"),
    [("", "column4"), ("0,1,2,3\n", "3"), ("400,410,420,label\n", None), ("4,5,6,kind\n", "kind")],
)
def test_columns_without_words_as_names(tmp_path, header, label):
    data = load(tmp_path, header + "5,1,4,p\n2,8,3,q\n", label=label)
    assert data.train.x.tolist() == [[5, 1, 4], [2, 8, 3]]


def test_columns_are_matched_by_name_later(tmp_path):
    graph = trained_on(
        load_data(write_table(tmp_path / "t.csv", readings(20) | {"y": [3, 5] * 10}))
    )
    new = readings(4, seed=1)
    columns = {" B ": new["b"], "extra": ["?", 1, "", 2], "A": new["a"]}
    expected = np.array([new["a"], new["b"]]).T
    assert_array_equal(read_samples([write_table(tmp_path / "n.csv", columns)], graph), expected)
    test = held_out(write_table(tmp_path / "n.csv", columns | {"Y": [5] * 4}, ";"), graph)
    assert_array_equal(test.x, expected)
    assert test.y.tolist() == [1] * 4
    with pytest.raises(BnnError, match="class '1'"):
        held_out(write_table(tmp_path / "n.csv", columns | {"y": [1] * 4}), graph)
    with pytest.raises(BnnError, match="matched by name"):
        held_out(load_data(tmp_path / "n.csv", TableSettings(ignore=("extra",))), graph)
    with pytest.raises(BnnError, match="no column 'b'"):
        read_samples([write_table(tmp_path / "n.csv", {"a": new["a"]})], graph)
    with pytest.raises(BnnError, match="damaged"):
        read_samples([tmp_path / "t.csv"], replace(graph, front_end=graph.front_end | {"hop": "2"}))


def test_a_network_without_a_front_end_takes_the_columns_in_order(tmp_path):
    columns = {"id": [4, 5, 6], "label": [1, 0, 1], **readings(3)}
    path, expected = (
        write_table(tmp_path / "t.csv", columns),
        np.array([columns["a"], columns["b"]]),
    )
    graph = replace(graph_for((2,), 2), class_names=("cat", "dog"))
    assert_array_equal(read_samples([path], graph), expected.T)
    assert held_out(path, graph).y.tolist() == [1, 0, 1]
    other = write_table(tmp_path / "u.csv", readings(3) | {"pet": ["Dog", "cat", "cat"]})
    assert held_out(other, graph, label="pet").y.tolist() == [1, 0, 0]
    with pytest.raises(BnnError, match="takes 3 values, and the table has 2 columns of features"):
        read_samples([path], graph_for((3,), 2))


@pytest.mark.parametrize("names", [("train.csv", "My_TEST.TSV"), ("Training/a.csv", "test/a.csv")])
def test_train_and_test_files(tmp_path, names):
    train, test = readings(6), readings(2, seed=1)
    write_table(tmp_path / names[0], train | {"label": list("pqr") * 2})
    write_table(tmp_path / names[1], {"label": "rr", "B": test["b"], "a": test["a"]}, "\t")
    write_table(tmp_path / "summary.csv", {"rows": [8]})
    data = load_data(tmp_path)
    assert (len(data.train), data.test.y.tolist()) == (6, [2, 2])
    assert_array_equal(data.test.x.T, [test["a"], test["b"]])


def test_a_subfolder_for_each_class_among_stray_files(tmp_path):
    for seed, name in enumerate(["walk/1.CSV", "walk/2.csv", "train/1.csv"]):
        write_table(tmp_path / name, dict(zip("yz", readings(4, seed).values(), strict=True)))
    for stray in ("walk/._1.csv", "walk/Thumbs.db", "walk/~$1.csv", "__MACOSX/1.csv", "z.csv"):
        (tmp_path / stray).parent.mkdir(exist_ok=True)
        (tmp_path / stray).write_bytes(b"\xff\x00")
    write_picture(tmp_path / "walk/plot.png", digits(1)[0][0])
    data = load_data(tmp_path)
    assert (data.class_names, data.train.y.tolist()) == (("train", "walk"), [0] * 4 + [1] * 8)
    write_table(tmp_path / "walk/3.csv", {"y": [1]})
    with pytest.raises(BnnError, match=r"In walk/3\.csv: It has no column 'z'"):
        load_data(tmp_path)


def test_a_list_beside_pictures_leaves_them_pictures(tmp_path, capsys):
    x, _ = digits(2)
    write_picture(tmp_path / "cat/a.PNG", x[0])
    write_picture(tmp_path / "dog/a.Bmp", x[1])
    write_table(tmp_path / "labels.csv", {"file": ["a"], "label": ["cat"]})
    (tmp_path / "dog/b.HEIC").write_bytes(b"")
    assert_array_equal(load_data(tmp_path).train.x, x)
    assert "(1): dog/b.HEIC" in capsys.readouterr().err


@pytest.mark.parametrize(
    "settings",
    [
        {"window": 0},
        {"hop": 2},
        {"split": "day"},
        {"split": "group"},
        {"columns": "a"},
        {"label": 1},
    ],
)
def test_bad_settings(settings):
    with pytest.raises(BnnError):
        TableSettings(**settings)


def test_settings_are_not_ignored_for_other_data(tmp_path):
    x, y = digits(6)
    with pytest.raises(BnnError, match="is no table"):
        load_data(write_npz(tmp_path, x=x, y=y), TableSettings(window=2))


def test_real_table(outside_data):
    path = outside_data / "floating_debris/BALANCED_data.csv"
    data = load_data(path)
    assert data.class_names == tuple("1234567")
    assert np.bincount(data.train.y).tolist() == [150, 209, 62, 150, 150, 150, 150]
    assert_array_equal(
        data.train.x, np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(3, 20))
    )


@pytest.mark.parametrize("first", [0, 150])
def test_points_between_semicolons_may_be_thousands_marks(tmp_path, first):
    def table(*cells):
        return "a;label\n" + "987;x\n12;z\n" * first + "".join(f"{c};x\n" for c in cells)

    with pytest.raises(BnnError, match=r"holds '1\.234'.*no thousands marks"):
        load(tmp_path, table("987", "1.234", "15"))
    assert load(tmp_path, table("1.234", "0.5")).train.x[-2:, 0].tolist() == [1.234, 0.5]


def test_a_column_with_three_decimals_throughout_is_read(tmp_path):
    data = load(tmp_path, "a;b;label\n9.812;4;x\n1.000;7;z\n")
    assert data.train.x.tolist() == [[9.812, 4], [1, 7]]


def test_rows_above_a_repeated_header_are_not_dropped_as_a_title(tmp_path):
    with pytest.raises(BnnError, match="Line 5, column 'ax' holds 'ax'"):
        load(tmp_path, CLEAN * 2)


def test_rows_of_tabs_are_empty(tmp_path):
    assert load(tmp_path, CLEAN.replace("\n", "\n \t\n")).train.x.tolist() == VALUES


def test_a_person_is_no_feature(tmp_path):
    assert load(tmp_path, "person,a,label\n1,5,x\n2,3,z\n").train.columns == ("a",)


def test_classes_that_are_matched_by_position_are_named(tmp_path, capsys):
    held_out(load(tmp_path, CLEAN), graph_for((2,), 2))
    assert "run=0, walk=1" in capsys.readouterr().err


@pytest.mark.parametrize("shape", [(16,), (8, 2, 1)])
def test_training_rows_are_recognised_in_arrays_of_any_shape(tmp_path, shape):
    columns = readings(400) | {"label": ["x"] * 200 + ["z"] * 200}
    data = load_data(write_table(tmp_path / "t.csv", columns), TableSettings(window=8))
    shifted = data.train.x.reshape(-1, 2)[3:163].reshape(20, *shape)
    np.savez(tmp_path / "t.npz", x=shifted, y=np.zeros(20, int))
    with pytest.raises(BnnError, match="was trained on samples"):
        held_out(tmp_path / "t.npz", trained_on(data))


@pytest.mark.parametrize("copied", [False, True])
def test_training_warns_of_copied_files(tmp_path, capsys, copied):
    for n in range(4):
        write_table(tmp_path / "xz"[n // 2] / f"{n}.csv", readings(40, n // 2 if copied else n))
    prepare(load_recipe(None), load_data(tmp_path))
    assert ("100% of the held-out rows" in capsys.readouterr().err) == copied
