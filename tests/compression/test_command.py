"""`bnn compress`, as a user runs it."""

import re
import subprocess
import sys

import numpy as np
import pandas as pd

import bnn
from tests.cli.conftest import run  # noqa: F401
from tests.compression.models import Floats, labelled, pictures

SHAPE = (1, 6, 6)


def files(folder):
    net = Floats(*SHAPE)
    last = net.dense(net.unit("x", 1, 4), 144, 3)
    output, data, _ = labelled(net, last, pictures(SHAPE, 400), 1 / 255)
    # As pictures come, with no axis of channels.
    splits = {"train": data.train, "test": data.test}
    arrays = {f"x_{name}": split.x[:, 0] for name, split in splits.items()}
    np.savez(folder / "data.npz", **arrays, y_train=data.train.y, y_test=data.test.y)
    return f"compress {net.save(folder, output)} --data data.npz --input-scale 1/255 -o small.bnn"


def test_the_command_prints_both_tables_and_eval_agrees(run, tmp_path):  # noqa: F811
    line = files(tmp_path)
    text = run(f"{line} --max-loss 50 --classes cat,dog,eel")
    assert "The same terms in all layers" in text and "One layer at 1, and the others at 2" in text
    assert text.count("eel") == 2 and "float" in text
    result = run(f"{line} --terms 3 --max-loss 5 --json")
    assert (result["float_accuracy"], result["bits_per_weight"]) == (1, 12)
    assert run("eval small.bnn --data data.npz --json")["accuracy"] == result["accuracy"]
    assert "Nothing was written" in run(f"{line} --terms 1 --encoding paper", 1)
    assert "no encoding" in run(f"{line} --encoding other", 2)


def test_an_onnx_model_needs_no_tensorflow(tmp_path):
    code = "import sys; sys.modules['tensorflow'] = None; from bnn.cli import main; main()"
    line = f"{files(tmp_path)} --terms 2 --max-loss 50".split()
    subprocess.run([sys.executable, "-c", code, *line], cwd=tmp_path, check=True)


def test_windows_of_a_recording_keep_their_front_end_and_names(run, tmp_path):  # noqa: F811
    """The model is the mean of a rectified signal, against a limit."""
    rng, net = np.random.default_rng(0), Floats(1, 16)
    rectified = net("Relu", net("Conv", "x", np.array([1.0, -1]).reshape(2, 1, 1)))
    mean = net("Flatten", net("GlobalAveragePool", rectified))
    path = net.save(tmp_path, net("Gemm", mean, np.array([[0.0, 1], [0, 1]]), np.array([0.5, 0])))
    loud = np.arange(6400) // 320 % 2
    table = {"value": rng.normal(0, 0.1 + 2 * loud), "label": np.where(loud, "worn", "sound")}
    pd.DataFrame(table).to_csv("shaft.csv", index=False)
    options = "--data shaft.csv --window 16 --input-scale 1 -o shaft.bnn --json"
    result = run(f"compress {path} {options}")
    assert result["accuracy"] == result["float_accuracy"] == 1
    graph = bnn.load("shaft.bnn").graph
    assert graph.class_names == ("sound", "worn") and graph.front_end["window"] == 16
    assert run("eval shaft.bnn --data shaft.csv --json")["count"] == result["count"]


def test_the_checkpoint_of_a_training_run_is_kept(run, tmp_path):  # noqa: F811
    (checkpoint := tmp_path / "small.bnn.checkpoint").write_text("hours of training")
    run(f"{files(tmp_path)} --terms 2 --max-loss 50")
    assert checkpoint.exists()


def test_a_quantised_model_is_sent_to_import(run, tmp_path):  # noqa: F811
    line, net = files(tmp_path), Floats(*SHAPE)
    net.save(tmp_path, net.dense(net.quant(net.unit("x", 1, 4), 0.1, 4), 144, 3))
    assert re.search("Layer 'Quant_.* Use bnn import", run(line, 2))
