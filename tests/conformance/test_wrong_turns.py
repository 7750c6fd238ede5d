"""A likely mistake is told for what it is, with what to use instead."""

import pytest

import bnn
from bnn.api.network import shipped_networks
from bnn.cli import main
from tests.conformance.features import BY_TITLE

NETWORK = str(shipped_networks()["mnist-tfc"])


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (["train", "spiking", "--data", "mnist-5k"], "still pictures"),
        (["import", NETWORK], "a bnn-kit network"),
        (["distill", NETWORK], "a bnn-kit network"),
        (["compress", NETWORK, "--data", "mnist-5k"], "a bnn-kit network"),
    ],
)
def test_the_wrong_kind_of_input_is_named(command, words, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*command, "-o", str(tmp_path / "out.bnn")])
    assert words in " ".join(capsys.readouterr().err.split())


def test_a_free_size_asks_for_a_tile(tmp_path):
    network = bnn.Network(BY_TITLE["Free size, fixed by `--tile`"].graph)
    with pytest.raises(bnn.BnnError, match=r"'input' has a free size.*--tile"):
        bnn.export(network, tmp_path)


def test_an_engine_for_shift_add_weights_points_to_the_stages(tmp_path, capsys):
    network = bnn.Network(BY_TITLE["Shift-add weights"].graph)
    assert bnn.build_design(network, tmp_path, hdl="verilog").architecture == "engine"
    assert "--arch pipeline" in capsys.readouterr().err
