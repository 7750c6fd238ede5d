import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from bnn.data import (
    TableSettings,
    held_out,
    load_data,
    read_samples,
    simulation_samples,
    training_splits,
    validation_split,
)
from bnn.errors import BnnError
from tests.data.tables import readings, trained_on, write_table

ROWS = 1200
LOG = readings(ROWS) | {
    "label": np.arange(ROWS) // 50 % 2,
    "person": [f"p{row // 200}" for row in range(ROWS)],
    "time": np.datetime64("2024-01-31T23:50") + np.arange(ROWS).astype("m8[s]"),
}
ROW_OF = {value: row for row, value in enumerate(LOG["a"])}


def rows(split):
    return {ROW_OF[value] for value in split.x[..., 0].ravel().tolist()}


def part(rows):
    return {name: np.array(cells, object)[rows] for name, cells in LOG.items()}


def load(path, columns=LOG, **settings):
    return load_data(write_table(path / "log.csv", columns), TableSettings(**settings))


def test_windows_start_each_hop_and_hold_one_label(tmp_path):
    data = load(tmp_path, window=20, hop=15)
    starts = [row for row in range(0, ROWS - 19, 15) if row // 50 == (row + 19) // 50]
    values = np.array([LOG["a"], LOG["b"]]).T
    assert_array_equal(data.train.x, [values[row : row + 20] for row in starts])
    assert_array_equal(data.train.y, LOG["label"][starts])
    # Without labels, no window is left out.
    path = write_table(tmp_path / "new.csv", readings(ROWS))
    assert len(read_samples([path], trained_on(data))) == len(range(0, ROWS - 19, 15))


@given(
    window=st.integers(2, 12),
    hop=st.integers(1, 14),
    split=st.sampled_from([None, "file", "time", "group"]),
    files=st.sampled_from([1, 4]),
)
def test_no_row_is_on_two_sides(tmp_path_factory, window, hop, split, files):
    folder, files = tmp_path_factory.mktemp("log"), 4 if split == "file" else files
    for n, block in enumerate(np.split(np.arange(ROWS), files)):
        write_table(folder / f"{n}.csv", part(block))
    group = "person" if split == "group" else None
    data = load_data(folder, TableSettings(window=window, hop=hop, split=split, group=group))
    train, test = training_splits(data)
    sides = [rows(side) for side in (*validation_split(data, train, 0.2), test)]
    assert all(sides) and sum(map(len, sides)) == len(set.union(*sides))
    assert set(test.y) == set(train.y) == {0, 1}

    length = 200 if group else ROWS // files
    if data.front_end["split"] != "time":
        units = [{row // length for row in side} for side in sides]
        assert sum(map(len, units)) == len(set.union(*units))
    elif split or files == 1:
        assert max(sides[0] | sides[1]) < min(sides[2])
    graph = trained_on(replace(data, front_end=json.loads(json.dumps(data.front_end))))
    assert_array_equal(held_out(folder, graph).x, test.x)


@pytest.mark.parametrize("edge", ["file", "group", "time"])
def test_windows_stop_at_edges(tmp_path, edge):
    columns = readings(20) | {"label": [0] * 20, "run": [0] * 10 + [1] * 10, "t": [*range(10)] * 2}
    for name in ("a", "b") if edge == "file" else ("a",):
        length = 10 if edge == "file" else 20
        write_table(tmp_path / f"{name}.csv", {key: c[:length] for key, c in columns.items()})
    settings = {"group": {"group": "run"}, "time": {"time": "t"}}.get(edge, {})
    assert len(load_data(tmp_path, TableSettings(window=4, hop=1, **settings)).train) == 2 * 7


def test_groups_that_take_turns(tmp_path):
    mixed = part(np.arange(ROWS).reshape(6, -1).T.ravel())
    expected = load(tmp_path, window=10, group="person").train.x
    assert_array_equal(load(tmp_path, mixed, window=10, group="person").train.x, expected)


def test_classes_that_follow_each_other_are_each_cut_in_time(tmp_path):
    data = load(tmp_path, LOG | {"label": np.arange(ROWS) // 400}, window=10)
    assert rows(training_splits(data)[1]) == {row for row in range(ROWS) if row % 400 >= 320}


def test_a_split_by_time_follows_the_column_and_not_the_rows(tmp_path):
    data = load(tmp_path, part(np.random.default_rng(0).permutation(ROWS)), split="time")
    assert rows(training_splits(data)[1]) == set(range(960, ROWS))


def test_validation_where_no_further_file_can_be_spared(tmp_path):
    for n, block in enumerate(np.split(np.arange(ROWS), 2)):
        write_table(tmp_path / f"{n}.csv", part(block))
    data = load_data(tmp_path, TableSettings(window=10, hop=2))
    rest, validation = validation_split(data, training_splits(data)[0], 0.2)
    assert max(rows(rest)) < min(rows(validation))


@pytest.mark.parametrize("settings", [{}, {"window": 10}, {"window": 10, "hop": 7}])
@pytest.mark.parametrize("piece", [slice(3, None), slice(203, 290), slice(1, 700)])
def test_training_rows_never_test_however_they_are_cut(tmp_path, settings, piece):
    graph = trained_on(load(tmp_path, **settings))
    path = write_table(tmp_path / "piece.csv", part(piece))
    train = rows(training_splits(load(tmp_path, **settings))[0])
    split, is_held_out = simulation_samples(path, graph)
    assert is_held_out == (not rows(split) & train)


@pytest.mark.parametrize("settings", [{"group": "person"}, {"time": "time"}])
def test_the_stored_split_outlives_a_change_to_the_table(tmp_path, settings):
    data = load(tmp_path, window=10, hop=3, **settings)
    train, test = training_splits(data)
    path = write_table(tmp_path / "cut.csv", part(np.arange(ROWS) % 200 != 1))
    found = rows(held_out(path, trained_on(data)))
    assert not found & rows(train) and len(found) > 0.8 * len(rows(test))


def test_new_recordings_are_used_whole_and_need_no_group(tmp_path):
    graph = trained_on(load(tmp_path, window=10, group="person"))
    path = write_table(tmp_path / "new.csv", readings(100, seed=1) | {"label": [1] * 100})
    assert len(held_out(path, graph)) == 10


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({}, {"window": 10, "hop": 5, "split": "random"}, "both sides"),
        ({}, {"window": 51}, "No 51 rows"),
        ({}, {"split": "file"}, "no file that can be held out"),
        ({"person": LOG["label"]}, {"group": "person"}, "no group that can be held out"),
        ({"label": [0] * (ROWS - 5) + [1] * 5}, {"window": 10}, "wholly in the class '1'"),
        ({"time": LOG["time"][::-1]}, {"window": 10, "time": "time"}, "not in order of time"),
        ({"time": ["01/02/2024"] * ROWS}, {"split": "time"}, "Line 2, column 'time'"),
    ],
)
def test_splits_that_cannot_be_made(tmp_path, changes, settings, message):
    with pytest.raises(BnnError, match=message):
        training_splits(load(tmp_path, LOG | changes, **settings))
