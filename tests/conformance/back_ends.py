"""Running one network on one back end, through the public API.

Each back end gets `graph`, and is held to the reference's scores for `truth`. A mismatch raises
`AssertionError`, and a refusal `BnnError`.
"""

from functools import partial

from numpy.testing import assert_array_equal

import bnn
from bnn.build.architecture import hardware_part
from bnn.build.folder import NETWORK
from bnn.network import reference, storage
from bnn.plan.tiles import at_tile
from tests.conformance.nets import SAMPLES, samples
from tests.convert.qonnx_models import executed


def cpu(graph, truth, tile, folder):
    raw, network = samples(fixed(truth, tile)), bnn.Network(graph)
    _compare((network.frames if graph.spiking else network.outputs)(raw), truth, raw)


def hardware(graph, truth, tile, folder, **options):
    bnn.build_design(bnn.Network(graph), folder, tile=tile, **options)
    _simulate(folder, hardware_part(fixed(truth, tile)), "ghdl")


def c(graph, truth, tile, folder):
    bnn.export(bnn.Network(graph), folder, to="c", tile=tile)
    _simulate(folder, fixed(truth, tile), "host")


def qonnx(graph, truth, tile, folder):
    (path,) = bnn.export(bnn.Network(graph), folder / "model.onnx", tile=tile).files
    raw = samples(fixed(truth, tile))
    _compare(dict(zip(graph.outputs, executed(path, raw, infer=False), strict=True)), truth, raw)
    try:
        again = bnn.import_model(path, check=False).network
    except bnn.BnnError as error:
        raise AssertionError(f"What was exported is not imported again: {error}") from error
    _compare(reference.outputs(again.graph, raw), truth, raw)


BACK_ENDS = {
    "CPU": cpu,
    "Engine": partial(hardware, arch="engine", lanes=16),
    "Pipeline": partial(hardware, arch="pipeline"),
    "C": c,
    "QONNX": qonnx,
}


def fixed(graph, tile):
    return at_tile(graph, tile) if tile else graph


def expected(graph, raw):
    return (reference.frames if graph.spiking else reference.outputs)(graph, raw)


def _compare(found, truth, raw):
    wanted = expected(truth, raw)
    assert list(found) == list(wanted)
    for name, scores in wanted.items():
        assert_array_equal(found[name], scores)


def _simulate(folder, truth, simulator):
    storage.save(truth, folder / NETWORK)
    try:
        result = bnn.simulate(folder, count=SAMPLES, simulator=simulator)
    except bnn.BnnError as error:
        raise AssertionError(f"What was written does not run: {error}") from error
    assert (result.count, result.mismatches) == (SAMPLES, 0), result.first_mismatch
