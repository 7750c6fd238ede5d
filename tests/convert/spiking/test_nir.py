"""NIR import, against a channels-first simulation in SciPy and the frameworks' own equations."""

import json

import h5py
import nir
import numpy as np
import pytest
from scipy.signal import correlate

import bnn
from bnn.cli import main
from bnn.errors import BnnError
from bnn.network import reference

WIDE = "Q8.22"
DT = 1e-3


def array(value, shape=(1,)):
    return np.full(shape, value, np.float64)


def chain(shape, *nodes, more_nodes=(), more_edges=()):
    named = {"input": nir.Input(np.array(shape))} | {f"n{k}": n for k, n in enumerate(nodes)}
    named["output"] = nir.Output(np.array([1]))
    edges = [*zip(named, list(named)[1:], strict=False), *more_edges]
    return nir.NIRGraph(named | dict(more_nodes), edges, type_check=False)


def unit_if(threshold=1.0, shape=(1,)):
    return nir.IF(array(1, shape), array(threshold, shape))


def lif(tau, r=1.0, v_leak=0.0, threshold=1.0, v_reset=0.0):
    return nir.LIF(*map(array, (tau, r, v_leak, threshold, v_reset)))


def snn_leaky(beta, threshold=1.0):
    with np.errstate(divide="ignore"):
        tau = np.float32(1e-4) / (1 - np.float32(beta))
    return lif(tau, tau / np.float32(1e-4), threshold=threshold)


@pytest.fixture
def saved(tmp_path):
    def saved(graph):
        nir.write(tmp_path / "model.nir", graph)
        return tmp_path / "model.nir"

    return saved


def results(model, clips, **options):
    """The first output by (clip, frame), in the model's own unit."""
    graph = bnn.import_model(model, **{"formats": WIDE, "check": False} | options).network.graph
    last = graph.layer(graph.outputs[0])
    return reference.frames(graph, clips)[last.name] * (1 if last.fires else last.unit)


def spike_steps(node, value, steps=5, **options):
    spikes = results(chain((1,), node), np.full((1, steps, 1), value), **options)
    return (np.flatnonzero(spikes) + 1).tolist()


def simulate(graph, clip):
    """One clip through a chain, by Euler steps of NIR's equations."""
    state, outputs = {}, []
    for x in clip.astype(float):
        for name, n in list(graph.nodes.items())[1:-1]:
            x = step(n, x, state.setdefault(name, {"v": 0.0, "i": 0.0}))
        outputs.append(x)
    return np.array(outputs)


def step(n, x, state):
    kind = type(n).__name__
    if kind.startswith("Conv"):
        padded = np.pad(x, [(0, 0), *[(p, p) for p in np.atleast_1d(n.padding)]])
        cells = tuple(slice(None, None, s) for s in np.atleast_1d(n.stride))
        maps = [correlate(padded, w, "valid")[0][cells] for w in n.weight]
        return np.array([m + b for m, b in zip(maps, n.bias, strict=True)])
    if kind.endswith("Pool2d"):
        (rows, columns), (channels, height, width) = n.kernel_size, x.shape
        blocks = x.reshape(channels, height // rows, rows, width // columns, columns)
        return (np.sum if kind == "SumPool2d" else np.mean)(blocks, axis=(2, 4))
    if kind in ("Affine", "Linear"):
        return n.weight @ x + getattr(n, "bias", 0)
    if kind in ("Flatten", "Scale"):
        return x.ravel() if kind == "Flatten" else x * n.scale
    if kind.startswith("Cuba"):
        x = state["i"] = state["i"] + DT / n.tau_syn * (n.w_in * x - state["i"])
    if kind in ("I", "IF"):
        v = state["v"] + DT * n.r * x
    else:
        tau = n.tau_mem if kind.startswith("Cuba") else n.tau
        v = state["v"] + DT / tau * (n.v_leak - state["v"] + n.r * x)
    fired = v > getattr(n, "v_threshold", np.inf)
    state["v"] = np.where(fired, getattr(n, "v_reset", 0), v)
    return fired.astype(float) if kind.endswith("F") else v


def random_neurons(rng, kind, shape):
    def draw(low, high):
        return np.broadcast_to(rng.uniform(low, high, (shape[0], *[1] * len(shape[1:]))), shape)

    fields = {"r": draw(1, 3) * (1 if "L" in kind else 200)}
    if "L" in kind:
        taus = ("tau_syn", "tau_mem") if "Cuba" in kind else ("tau",)
        fields |= {tau: draw(2 * DT, 5 * DT) for tau in taus} | {"v_leak": draw(-0.2, 0.2)}
    fields |= {"w_in": draw(1, 2)} if "Cuba" in kind else {}
    if kind.endswith("F"):
        fields |= {"v_threshold": draw(0.3, 1), "v_reset": array(-0.1, shape)}
    return getattr(nir, kind)(**fields)


def conv_graph(seed, first="LIF", second="IF", last="LI"):
    rng, window = np.random.default_rng(seed), np.array([3, 2])
    pool = nir.SumPool2d if seed % 2 else nir.AvgPool2d
    return chain(
        (2, 6, 8),
        nir.Conv2d((6, 8), rng.normal(size=(3, 2, 3, 3)), (1, 2), 1, 1, 1, rng.uniform(size=3)),
        pool(window, window, np.array([0, 0])),
        random_neurons(rng, first, (3, 2, 2)),
        nir.Flatten({"input": np.array([3, 2, 2])}, 0),
        random_neurons(rng, second, (12,)),
        nir.Scale(rng.normal(size=12)),
        nir.Affine(rng.normal(size=(5, 12)), rng.normal(size=5)),
        random_neurons(rng, last, (5,)),
    )


def spikes(shape, count=3, frames=12):
    return (np.random.default_rng(1).random((count, frames, *shape)) < 0.4).astype(np.uint8)


@pytest.mark.parametrize(
    ("seed", "kinds"),
    [(0, "LIF IF LI"), (1, "CubaLIF LIF I"), (2, "IF CubaLIF CubaLI"), (3, "LI I LIF")],
)
def test_every_kind_of_node_follows_nirs_equations(saved, seed, kinds):
    graph, clips = conv_graph(seed, *kinds.split()), spikes((2, 6, 8))
    expected = np.array([simulate(graph, clip) for clip in clips])
    assert expected.std(axis=0).any()
    np.testing.assert_allclose(results(saved(graph), clips, dt=DT), expected, atol=1e-3)
    assert not np.allclose(results(graph, clips, dt=DT / 2), expected, atol=1e-3)


def test_a_flattened_output_keeps_nirs_order(saved):
    rng = np.random.default_rng(0)
    conv = nir.Conv1d(7, rng.normal(size=(3, 2, 3)), 1, 1, 1, 1, rng.normal(size=3))
    flatten = nir.Flatten({"input": np.array([3, 7])}, 0)
    graph = chain((1, 2, 7), conv, random_neurons(rng, "LIF", (3, 7)), flatten)
    clips = spikes((2, 7))
    expected = [simulate(graph, clip) for clip in clips]
    conv.padding = "same"
    np.testing.assert_array_equal(results(saved(graph), clips, dt=DT), expected)


def test_nested_graphs_and_branches(saved):
    inner = chain((1,), nir.Linear(array(2, (1, 1))), unit_if(3))
    branch = {"side": unit_if(2), "other": nir.Output(np.array([1]))}
    graph = chain((1,), inner, more_nodes=branch, more_edges=[("input", "side"), ("side", "other")])
    network = bnn.import_model(saved(graph)).network
    totals = reference.outputs(network.graph, np.ones((6, 1)))
    assert [(name, total.item()) for name, total in totals.items()] == [("n0.n1", 3), ("side", 2)]


@pytest.mark.parametrize(
    ("node", "options", "steps"),
    [
        (unit_if(10), {"reset": "soft"}, [2, 4]),  # 10 is not above 10
        (unit_if(10), {"reset": "n0=subtract", "framework": "spikingjelly"}, [2, 4, 5]),
        (unit_if(12), {}, [3]),
        (nir.IF(array(1e4), array(12)), {"framework": "SpikingJelly"}, [2, 4]),
        # From -4: 2, 5, 6.5, 7.25.
        (lif(2e-4, 2, -4, 7, -4), {"framework": "spikingjelly"}, [4]),
        # Norse's tau_mem_inv of 500 halves the way to 6: 3, 4.5, 5.25.
        (lif(1e-3 / 500, threshold=5), {"framework": "norse", "dt": 1e-3}, [3]),
        (snn_leaky(0.5, 9), {"reset": "zero"}, [3]),
        (snn_leaky(1, 9.5), {"reset": "subtract"}, [2, 4, 5]),
    ],
)
def test_each_frameworks_conventions(node, options, steps):
    assert spike_steps(node, 6, **options) == steps


def test_snntorch_subtracts_after_the_leak():
    """Empty frames at the start let the one difference, in the first potential, leak away."""
    clip = np.r_[np.zeros(60), np.random.default_rng(0).integers(0, 9, 60)]
    v, expected = 0.0, []
    for x in clip:
        v = 0.75 * v + x - 7.1 * (v > 7.1)
        expected.append(v > 7.1)
    graph, clip = chain((1,), snn_leaky(0.75, 7.1)), clip[:, None]
    assert results(graph, clip, reset="subtract").ravel().tolist() == expected
    assert results(graph, clip, reset="subtract", reset_delay=False).ravel().tolist() != expected
    assert bnn.import_model(graph, reset="subtract").network.graph.layers[-1].reset == "late"


def test_the_check_tells_a_coarse_format_from_a_fine_one():
    fine, coarse = (bnn.import_model(conv_graph(0), dt=DT, formats=q) for q in (WIDE, "Q3.3"))
    assert fine.check.same_labels == fine.check.count and fine.check.activations
    assert fine.check.rounded == 0 < coarse.check.rounded and not fine.losses
    counter = chain((1,), nir.Linear(array(100, (1, 1))), nir.I(array(1)))
    assert "n1: saturates" in bnn.import_model(counter).losses[0]


def test_a_real_input_is_scaled_and_rounded():
    graph = chain((2,), nir.Linear(np.array([[1.0, 2.0]])), nir.I(array(1)))
    scaling = {"input_scale": [0.1, 0.3], "input_offset": 1, "input_range": (-2, 1.5)}
    assert results(graph, [[-1.5, 0.253]], **scaling).item() == pytest.approx(3.0, abs=1e-5)
    with pytest.raises(BnnError, match="whole"):
        results(graph, [[0.5, 0.5]])


def test_an_imported_network_reads_recordings(saved, tmp_path, capsys):
    # Class 0 counts OFF events at the top left, and class 1 ON events in row 1, column 2.
    weights = np.zeros((2, 2, 34, 34))
    weights[0, 0, 0, 0] = weights[1, 1, 1, 2] = 1
    model = saved(chain((2312,), nir.Linear(weights.reshape(2, -1)), unit_if(0.5, (2,))))
    for name, (x, y, on) in {"a": (0, 0, 0), "b": (2, 1, 1)}.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        events = [[x, y, on << 7, time, 0] for time in (1, 50, 100)]
        (tmp_path / "data" / name / "0.bin").write_bytes(np.array(events, np.uint8).tobytes())
    line = f"import {model} -o {tmp_path}/net.bnn --data {tmp_path}/data --json"
    with pytest.raises(SystemExit) as stop:
        main(f"{line} --input-shape 2,34,34 --frames 3 --frame-ms 10 --format n0=Q2.2".split())
    output, errors = capsys.readouterr()
    assert stop.value.code == 0, errors
    assert json.loads(output)["accuracy"] == 1
    graph = bnn.load(tmp_path / "net.bnn").graph
    assert graph.class_names == ("a", "b") and graph.notes["activity"]["input"] > 0
    assert (graph.front_end["frames"], graph.layer("n0").values.bits) == (3, 4)
    with pytest.raises(BnnError, match="spiking, and QONNX"):
        bnn.export(tmp_path / "net.bnn", tmp_path / "net.onnx")


ONE = nir.Linear(array(1, (1, 1)))
SYNAPTIC = nir.CubaLIF(*map(array, (2e-4, 2e-4, 2, 0, 1)))


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (chain((1,), ONE, unit_if(), more_edges=[("n1", "n0")]), {}, "'n.' is recurrent"),
        (chain((1,), ONE, unit_if(), more_edges=[("input", "n1")]), {}, "'n1' merges"),
        (chain((1,), unit_if(), more_edges=[("lost", "n0")]), {}, "'lost'.*missing"),
        (chain((1,), nir.Delay(array(1)), unit_if()), {}, "'n0' is a delay"),
        (chain((1,), nir.Threshold(array(1))), {}, "'n0' is of the kind 'Threshold'"),
        (chain((1,), ONE), {}, "no neurons"),
        (chain((3,), ONE, unit_if()), {}, "'n0' has weights of shape"),
        (chain((1,), nir.Linear(array(np.nan, (1, 1))), unit_if()), {}, "'n0' has NaN"),
        (chain((1,), lif(0.02)), {}, "--dt"),
        (chain((1,), lif(2e-4)), {"framework": "spikingjelly"}, "--dt 0.0001"),
        (chain((1,), lif(1e-5)), {"dt": 1e-3}, "'n0'.*--from norse"),
        (chain((1,), snn_leaky(0.9)), {}, "--reset subtract"),
        (chain((1,), snn_leaky(0.9)), {"reset": "zero", "dt": 1e-3}, "Leave out --dt"),
        (chain((1,), SYNAPTIC), {"reset": "zero"}, "--from snntorch"),
        (chain((1,), SYNAPTIC), {"reset": "zero", "framework": "snntorch"}, "--no-reset-delay"),
        (chain((1,), unit_if(), ONE), {"reset": "none"}, "'n0' feeds another"),
        (chain((1,), unit_if(500)), {}, "'n0' has a threshold.*Q10.8"),
        (chain((1, 1, 2), nir.IF(array(1, 2), np.array([1.0, 2]))), {}, "within a channel"),
        (chain((2, 2**14, 2**14), unit_if()), {}, "limit"),
        (chain((1,), unit_if()), {"frames": 3}, "--frame-ms"),
        (chain((1,), unit_if()), {"quantise": 4}, "--format"),
    ],
)
def test_refusals_name_the_node_or_the_option(saved, graph, options, message):
    with pytest.raises(BnnError, match=message):
        bnn.import_model(saved(graph), **options)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (lambda group: h5py.ExternalLink("other.h5", "/x"), "damaged"),
        (lambda group: group, "limit"),
        (lambda group: group.create_dataset(None, (2**20, 2**20), "f4", chunks=True), "limit"),
        (lambda group: group.create_dataset(None, (1,), "f4", external="x.bin"), "file itself"),
        (lambda group: "text", "no numbers as its r"),
    ],
)
def test_unsound_files_are_refused(saved, entry, message):
    path = saved(chain((1,), unit_if()))
    with h5py.File(path, "r+") as file:
        del file["node/nodes/n0/r"]
        file["node/nodes/n0/r"] = entry(file["node/nodes/n0"])
    with pytest.raises(BnnError, match=message):
        bnn.import_model(path)


def test_a_file_is_known_by_its_contents_unless_it_is_cut_off(saved):
    path = saved(chain((1,), unit_if()))
    path.with_suffix(".h5").write_bytes(path.read_bytes())
    assert bnn.import_model(path.with_suffix(".h5")).network.graph.spiking
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(BnnError, match="cut off, damaged or not a NIR graph"):
        bnn.import_model(path)
