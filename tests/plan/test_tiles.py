import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import bnn
from bnn.network import Add, Conv, Graph, Input, Pool, Reshape, Upsample, reference
from bnn.network.window import Windowed
from bnn.plan.coverage import Axis, Coverage, GapError
from bnn.plan.tiles import plan_tiles
from tests.branched import Grower
from tests.convolutional import convolutional_graph, padded_conv, two_scales, with_size

seeds = st.integers(0, 2**32)
BITS = Input("input", (), (None, 1), [[127]], (0, 255))


def random_image(graph, size, seed=0):
    return np.random.default_rng(seed).integers(0, 256, with_size(graph, size).input.shape)


def check_exact(graph, tile, size):
    image, fitted = random_image(graph, size), with_size(graph, tile)
    got = bnn.tiled(bnn.Network(graph), image, tile, run=lambda x: reference.outputs(fitted, x))
    untiled = reference.outputs(with_size(graph, size), image[None])
    assert got.keys() == untiled.keys()
    for name, whole in got.items():
        np.testing.assert_array_equal(whole, untiled[name][0], strict=True)


def follow_advice(message, tile, size):
    """The first sizes that a refusal names."""
    advice = re.search(r"Use an? (tile|image) (length|height|width) of (\d+)", message)
    assert advice, message
    (tile if advice[1] == "tile" else size)[advice[2] == "width"] = int(advice[3])


@settings(max_examples=80)
@given(seeds)
def test_stitched_equals_untiled_once_any_advice_is_followed(seed):
    graph, rng = convolutional_graph(seed), np.random.default_rng(seed)
    tile = [n + int(rng.integers(0, 12)) for n in graph.tensors["input"].shape[:-1]]
    size = [n + int(rng.integers(-1, 50)) for n in tile]
    for _ in range(3 * len(tile)):
        try:
            plan_tiles(graph, tile, size)
        except bnn.BnnError as error:
            assume(not re.search("global pool|own size", str(error)))
            follow_advice(str(error), tile, size)
    assume(np.prod(size) < 20_000)
    check_exact(graph, tile, size)


def formulas(graph, pixels):
    """Each output cell of a 1-D graph as a hash of all that it is made from."""
    cells = {"input": list(pixels)}
    for layer in graph.layers[1:]:
        sources = [cells[name] for name in layer.sources]
        if isinstance(layer, Windowed):
            window = layer.window
            row = ["pad"] * layer.padding[0] + sources[0] + ["pad"] * layer.padding[1]
            starts = range(0, len(row) - window.span(0) + 1, layer.stride[0])
            parts = [row[n : n + window.span(0) : layer.dilation[0]] for n in starts]
        elif isinstance(layer, Upsample):
            parts = [[cell] for cell in sources[0] for _ in range(layer.factor[0])]
        else:
            parts = zip(*sources, strict=True)
        cells[layer.name] = [hash(tuple(part)) for part in parts]
    return {name: cells[name] for name in graph.outputs}


@settings(max_examples=80)
@given(seeds, st.integers(0, 12), st.integers(-3, 40))
@example(932, 9, 9)  # the last two tiles give an output's cells in turn
def test_no_fewer_tiles_would_do_and_no_refusal_is_needless(seed, longer, spare):
    graph = convolutional_graph(seed, (8, 1))
    axis, tile = Axis(graph, 0), 8 + longer
    try:
        coverage = Coverage(axis, tile, tile + spare)
    except bnn.BnnError:
        assume(False)
    whole = formulas(graph, range(tile + spare))
    starts_for = {(name, n): set() for name, cells in whole.items() for n in range(len(cells))}
    for start in range(0, tile + spare, axis.stride):
        for name, cells in formulas(graph, range(start, start + tile)).items():
            for n, cell in enumerate(cells, int(start * axis.scales[name])):
                if whole[name][n : n + 1] == [cell]:
                    starts_for[name, n].add(start)
    if not all(starts_for.values()):
        with pytest.raises(GapError):
            coverage.spans()
        return
    spans = coverage.spans()
    for span in spans:
        for name, pieces in span.pieces.items():
            cells = [n for _, place in pieces for n in range(place.start, place.stop)]
            assert all(span.start in starts_for[name, n] for n in cells)
    # Cells that share no tile need one each.
    taken, least = set(), 0
    for starts in sorted(starts_for.values(), key=max):
        if not starts & taken:
            taken, least = taken | starts, least + 1
    assert len(spans) == least


def test_the_overlap_of_a_known_network():
    # Its edges spoil 2 pooled cells on each side, so tiles of 16 advance by 8.
    tiling = plan_tiles(two_scales(), "16x24", (40, 24))
    assert [[span.start for span in spans] for spans in tiling.spans] == [[0, 8, 16, 24], [0]]
    assert (tiling.count, tiling.overhead) == (4, pytest.approx(0.6))


@pytest.mark.parametrize("length", [3, 9, 32, 33, 34])
def test_without_padding_any_remainder_and_a_small_image_work(length):
    conv = Conv("conv", ("input",), [[[1], [-1], [1]]], stride=(2,))
    check_exact(Graph((BITS, conv), ("conv",)), [16], [length])


def test_an_unused_dense_layer_is_no_obstacle():
    grower = Grower(3, (6, 1))
    grower.dense("input")
    graph = grower.graph(padded_conv(grower, "input"))
    assert plan_tiles(graph, 10, [18]).count == 2


def test_the_cpu_kernels_take_an_image_with_a_nearly_black_part():
    graph = two_scales()
    image = random_image(graph, (16, 40)).reshape(16, 40)
    image[:, :20] %= 2
    untiled = reference.scores(with_size(graph, (16, 40)), image[None])[0]
    kernels = bnn.Network(with_size(graph, (16, 16)))

    def one_by_one(tiles):
        results = [reference.outputs(kernels.graph, tile[None]) for tile in tiles]
        return {name: np.concatenate([r[name] for r in results]) for name in graph.outputs}

    for run in (None, one_by_one):
        got = bnn.tiled(bnn.Network(graph), image, 16, run=run)
        np.testing.assert_array_equal(got[graph.outputs[0]], untiled)


def test_memory_beyond_the_outputs_is_bounded():
    pool = Pool("pool", ("input",), "max", (64, 64))
    network = bnn.Network(Graph((replace(BITS, shape=(None, None, 1)), pool), ("pool",)))
    image = np.broadcast_to(np.uint8(200), (12_800, 12_800, 1))  # past the limit for one tensor
    tracemalloc.start()
    got = bnn.tiled(network, image, 512, run=lambda x: x[:, ::64, ::64])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got["pool"].shape == (200, 200, 1) and (got["pool"] == 200).all()
    assert peak < 2**23


def ending_in(kind, *fields, **named):
    grower = Grower(1, (8, 1), most_bits=1)
    return grower.graph(grower.add(kind, padded_conv(grower, "input"), *fields, **named))


def unequal_strides():
    pools = [Pool(f"by{n}", ("input",), "max", (n,)) for n in (3, 4)]
    return Graph((replace(BITS, shape=(8, 1)), *pools, Add("add", ("by3", "by4"))), ("add",))


AVERAGE = ending_in(Pool, "average", (3,), padding=(0, 1))


@pytest.mark.parametrize(
    ("graph", "tile", "size", "message"),
    [
        (bnn.load("mnist-tfc").graph, 8, [28], "Layer '.*' is a dense layer"),
        (ending_in(Reshape, (16, 1)), 8, [16], "'reshape2' is a reshape layer"),
        (ending_in(Pool, "average", (8,)), 8, [16], "'pool2' is a global pool"),
        (unequal_strides(), 8, [8], "'add' joins branches of different strides"),
        (two_scales(), 8, [40, 40], "height of 8 is too small.* Use a tile height of 10"),
        (two_scales(), 16, [40, 12], "width of 12 .* less than the tile's 16.* image width of 16"),
        (two_scales(), 16, [41, 40], "image height of 40 or 42, or a tile height of 15 or 17"),
        (two_scales(), 1, [40, 40], "'pool3' would have a window larger.* height of 9 or 10"),
        (AVERAGE, 9, [20], "'pool2' leaves padding out.* tile length of 8 or 11"),
        (AVERAGE, 8, [21], "'pool2' leaves padding out.* image length of 20 or 23"),
        (two_scales(), "16x", [40, 40], "not HEIGHTxWIDTH"),
        (two_scales(), (16, 1.5), [40, 40], "not HEIGHTxWIDTH"),
        (two_scales(), 0, [40, 40], "Use sides from 1"),
        (AVERAGE, "8x8", [20], "not a length"),
    ],
)
def test_refusals(graph, tile, size, message):
    with pytest.raises(bnn.BnnError, match=message):
        plan_tiles(graph, tile, size)


@pytest.mark.parametrize(
    ("image", "run", "message"),
    [
        (np.zeros((2, 20, 20, 1)), None, "Pass one image"),
        (np.zeros((0, 20, 1)), None, "Pass one image"),
        (np.full((20, 20, 1), 0.5), None, "unscaled"),
        (np.zeros((20, 20, 1)), lambda x: {}, "gave no output"),
        (np.zeros((20, 20, 1)), lambda x: np.zeros((4, 8, 8, 2)), "Return integers"),
        (np.zeros((20, 20, 1)), lambda x: np.zeros((4, 2, 8, 8), int), r"shape \(4, 8, 8, 2\)"),
    ],
)
def test_bad_images_and_back_ends(image, run, message):
    with pytest.raises(bnn.BnnError, match=message):
        bnn.tiled(bnn.Network(two_scales()), image, 16, run=run)
