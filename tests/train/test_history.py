import json
import math

import numpy as np
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from bnn.train.checkpoint import Checkpoint
from bnn.train.history import entry, is_recorded, validated_rows


@given(st.integers(1, 5000))
def test_a_run_of_any_length_records_few_epochs_with_both_ends(epochs):
    recorded = [epoch for epoch in range(1, epochs + 1) if is_recorded(epoch, epochs)]
    assert (recorded[0], recorded[-1]) == (1, epochs)
    assert min(epochs, 25) <= len(recorded) <= 52
    assert min(epochs, 1000) <= len(range(epochs)[validated_rows(epochs)]) <= 2000


def test_a_diverged_loss_is_left_out():
    assert entry(2, "binary", math.nan, {"accuracy": 1 / 3}) == {
        "epoch": 2,
        "step": "binary",
        "validation_accuracy": 0.33333,
    }


def test_a_checkpoint_without_a_history_opens(tmp_path):
    facts = json.dumps({"run": "ours", "batches": 7, "real_accuracy": None})
    safetensors.numpy.save_file({"0": np.ones(2)}, tmp_path / "state", {"bnn-checkpoint": facts})
    state = Checkpoint(tmp_path / "state", "ours").load(required=True)
    assert (state.batches, state.history) == (7, [])
