"""The C of random and shipped networks, on each core, against the reference and arithmetic."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from bnn.api.network import shipped_networks
from bnn.data import load_data
from bnn.mcu.fusing import Tuning
from bnn.mcu.levels import fit_line
from bnn.mcu.memory import Buffer, lay_out
from bnn.mcu.program import plan_program
from bnn.mcu.sources import c_sources
from bnn.network import Conv, Dense, Input, Pool, Rescale, Scores, Threshold, ValueSet, chain_graph
from tests.branched import Grower, branched_graph, low_bit_chain
from tests.low_bit import byte_levels, signed, unsigned
from tests.mcu.programs import CORES, STRICT, assert_matches, checked, export, extremes, tool
from tests.networks import byte_input, random_graph

EXAMPLES = int(os.environ.get("BNN_TEST_EXAMPLES", 12))
ON_AN_UNO = ("mnist-tfc", "mnist-mcu-fast")


def any_graph(seed):
    if seed % 6 == 5:
        sizes = np.random.default_rng(seed).integers(1, 400, 4).tolist()
        return low_bit_chain(seed, sizes, (1, 3, 8)[seed // 6 % 3])
    return branched_graph(
        seed, most_bits=(8, 1, 2, 4)[seed % 4], most_channels=(12, 70, 32)[seed % 3]
    )


def plain_scores(*layers):
    classes = layers[-1].neurons
    return chain_graph([*layers, Scores("scores", (), [1] * classes, [0] * classes)])


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_random_graphs_on_the_host_and_on_arm(seed, tmp_path):
    graph = any_graph(seed)
    replies = assert_matches(graph, tmp_path, cores=("host", CORES[1 + seed // 2 % 2]))
    assert 0 < replies.stack <= plan_program(graph).stack_bytes


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_random_graphs_on_an_avr(seed, tmp_path):
    shape = ((5, 4, 2), (9, 3))[seed % 2]
    graph = branched_graph(seed, shape=shape, most_bits=(8, 1, 4)[seed % 3], most_channels=5)
    replies = assert_matches(graph, tmp_path, extremes(graph, 2), ["avr"])
    assert 0 < replies.stack <= plan_program(graph).stack_bytes


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_no_compiler_warns(seed, tmp_path):
    export(any_graph(100 + seed), tmp_path)
    for compiler in (["gcc", "-O2"], ["clang"]):
        tool(tmp_path, *compiler, "-std=c99", *STRICT, "-c", "bnn_net.c")
    for compiler in ("g++", "clang++"):
        tool(tmp_path, compiler, "-x", "c++", *STRICT, "-fsyntax-only", "bnn_net.c")


@pytest.mark.parametrize(
    "compiler",
    [
        "arm-none-eabi-gcc -mcpu=cortex-m0 -O0",
        "arm-none-eabi-gcc -mcpu=cortex-m0plus -Os",
        "arm-none-eabi-gcc -mcpu=cortex-m4 -Os",
        "avr-gcc -mmcu=atmega2560 -Os",
        "clang --target=thumbv6m-none-eabi -ffreestanding -O2",
    ],
)
def test_no_cross_compiler_warns(compiler, tmp_path):
    bnn.export("mnist-mcu", tmp_path, to="c")
    tool(tmp_path, *compiler.split(), "-std=c99", *STRICT, "-c", "bnn_mnist_mcu.c")


@pytest.mark.parametrize("name", shipped_networks())
def test_shipped_networks(name, tmp_path):
    graph = bnn.load(name).graph
    digits = load_data("mnist-5k").test.x[::400].reshape(-1, *graph.input.shape)
    cores = CORES if name in ON_AN_UNO else CORES[:3]
    assert_matches(graph, tmp_path, np.concatenate([extremes(graph, 1), digits]), cores)


@pytest.mark.parametrize("off", ["carry_save", "pairs", "lanes", "shared", "lines", "fused"])
def test_each_idea_can_be_turned_off(off, tmp_path):
    grower = Grower(3, (8, 8, 32), most_bits=1, most_channels=32, plain_input=True)
    bits = grower.add(Conv, "input", *grower.weights(8, 3, 3, 32))
    cuts = np.tile(np.arange(15) * 4 - 28, (8, 1))
    levels = grower.add(Pool, grower.add(Threshold, bits, cuts, unsigned(4)), "max", (2, 2))
    graph = grower.graph(grower.scores(grower.add(Conv, levels, *grower.weights(4, 1, 1, 8))))
    usual = (export(graph, tmp_path) / "bnn_net.c").read_text()
    changed = c_sources(plan_program(graph, Tuning(**{off: False})), "bnn_net")
    assert changed["bnn_net.c"] != usual
    for file, text in changed.items():
        (tmp_path / file).write_text(text)
    assert checked(tmp_path, extremes(graph)).mismatches == 0


@pytest.mark.parametrize("core", CORES)
def test_a_flipped_weight_bit_is_caught(core, tmp_path):
    graph = random_graph([70, 5])
    source = export(graph, tmp_path) / "bnn_net.c"
    flip = r"(weights\d+\[\d+\] IN_FLASH = \{\s+0x\w+)"
    source.write_text(re.sub(flip, r"\1 ^ 1", source.read_text(), count=1))
    result = checked(tmp_path, extremes(graph), core)
    assert result.mismatches and "score 0 is" in result.first_mismatch


def test_an_arena_one_word_short_is_caught(tmp_path):
    graph = random_graph([70, 5])
    header, size = export(graph, tmp_path) / "bnn_net.h", plan_program(graph).arena_bytes
    header.write_text(header.read_text().replace(f"BYTES {size}\n", f"BYTES {size - 4}\n"))
    with pytest.raises(bnn.CheckError, match="global-buffer-overflow"):
        checked(tmp_path, extremes(graph))


def test_words_and_sums_do_not_depend_on_the_size_of_int(tmp_path):
    ones = plain_scores(byte_input(64), Dense("dense", (), np.ones((1, 64))))
    assert assert_matches(ones, tmp_path / "a", cores=["avr"]).scores[:2].tolist() == [[-64], [64]]
    assert "{\n    0xFFFFFFFF, 0xFFFFFFFF,\n}" in (tmp_path / "a/bnn_net.c").read_text()
    large = Dense("dense", (), np.full((1, 64), 127), signed(8))
    replies = assert_matches(
        plain_scores(byte_levels((64,), unsigned(8)), large), tmp_path / "b", cores=["avr"]
    )
    assert replies.scores[1] == 64 * 127 * 255


@pytest.mark.parametrize("core", ["host", "cortex-m0", "avr"])
def test_values_past_32_bits(core, tmp_path):
    rng = np.random.default_rng(0)
    graph = chain_graph(
        [
            byte_levels((4, 4, 2), unsigned(8)),
            Rescale("wide", (), [2**22 + 1, -(2**21)], [5, 0]),
            Conv("conv", (), rng.integers(-(2**15), 2**15, (3, 1, 1, 2)), signed(16)),
            Pool("early", (), "max", (2, 2)),
            Pool("late", (), "average", (2, 2), (1, 1), padding=(1, 0, 0, 1)),
            Scores("scores", (), [3, 1, 7], [-(2**40), 0, 1]),
        ]
    )
    assert abs(assert_matches(graph, tmp_path, cores=[core]).scores).max() > 2**40


@pytest.mark.parametrize("inputs", [1, 33, 64, 96, 320, 384, 448, 1025, 1984, 2048])
def test_binary_sizes_that_divide_nothing(inputs, tmp_path):
    assert_matches(random_graph([inputs, 25, 3], ternary=[1]), tmp_path / "a")
    # Every counter at its greatest.
    same = plain_scores(byte_input(inputs), Dense("dense", (), [[1] * inputs, [-1] * inputs]))
    assert assert_matches(same, tmp_path / "b").scores[0].tolist() == [-inputs, inputs]


def test_ties_go_to_the_lowest_class(tmp_path):
    dense = Dense("dense", (), np.ones((3, 2)))
    graph = chain_graph([byte_input(2), dense, Scores("scores", (), [0] * 3, [-7, -5, -5])])
    assert set(assert_matches(graph, tmp_path).labels) == {1}


@pytest.mark.parametrize("core", ["host", "cortex-m0", "avr"])
def test_floats_on_either_side_of_each_threshold(core, tmp_path):
    cuts = np.array([[-1e39, -0.1, 0.0], [1e-46, 0.1, 0.5]])
    layer = Input("input", (), (2,), cuts, None, ValueSet(0, 3))
    graph = plain_scores(layer, Dense("dense", (), np.eye(2), ValueSet(0, 1)))
    near = np.array([-0.1, -0.0, 0.0, 0.1, 0.5], np.float32)
    values = np.concatenate([near, *(np.nextafter(near, np.float32(end)) for end in (-9, 9))])
    replies = assert_matches(graph, tmp_path, np.stack([values, values], axis=1), [core])
    assert (replies.scores == (values.astype(float)[:, None, None] > cuts).sum(axis=2)).all()


def test_the_integer_path_links_no_heap_and_no_floats(tmp_path):
    bnn.export("mnist-mcu", tmp_path, to="c")
    tool(
        tmp_path,
        "arm-none-eabi-gcc",
        "-mcpu=cortex-m0",
        "-O2",
        "-ffreestanding",
        "-c",
        "bnn_mnist_mcu.c",
    )
    assert tool(tmp_path, "arm-none-eabi-nm", "--undefined-only", "bnn_mnist_mcu.o") == b""
    assert "differences" not in (tmp_path / "bnn_mnist_mcu.c").read_text()


def test_the_count_of_instructions_is_qemus_own(tmp_path, monkeypatch):
    from bnn.sim import cores

    execute, traced = cores._execute, []

    def tracing(qemu, work):
        execute(
            replace(
                qemu, command=(*qemu.command, "-singlestep", "-d", "exec,nochain", "-D", "log")
            ),
            work,
        )
        names = [
            line.split()[-1] for line in (work / "log").read_text().splitlines() if "Trace" in line
        ]
        first = names.index("bnn_net_predict_in")
        traced.append(names.index("ticks", first) - first)

    monkeypatch.setattr(cores, "_execute", tracing)
    graph = random_graph([70, 5])
    for core in CORES[1:3]:
        (counted,) = assert_matches(graph, tmp_path, extremes(graph)[:1], [core]).instructions
        assert abs(counted - traced[-1]) <= 10 and counted > 1000


@given(st.floats(0.05, 500), st.floats(-3000, 3000), st.sampled_from([3, 15, 255]))
def test_a_line_counts_even_thresholds_exactly(spacing, first, count):
    sums = np.arange(-2000, 2001)
    thresholds = np.ceil(first + spacing * np.arange(count)).clip(-2000, 2001).astype(int)
    if line := fit_line(thresholds[None], sums[None, :1], sums[None, -1:]):
        slope, intercept, shift = line
        levels = ((slope * sums + intercept) >> shift).clip(0, count)
        assert (levels == (sums[:, None] >= thresholds).sum(axis=1)).all()
    assert line or spacing < 1


def test_uneven_thresholds_have_no_line():
    assert fit_line(np.array([[0, 10, 50]]), np.array([[-99]]), np.array([[99]])) is None


@given(st.lists(st.lists(st.integers(0, 7), min_size=1, max_size=4), min_size=1, max_size=9))
def test_live_buffers_never_overlap(steps):
    uses = [[Buffer(str(n), 1 + n * n % 11) for n in step] for step in steps]
    starts, size = lay_out(uses)
    for step in range(len(uses)):
        live = {b for used in uses[: step + 1] for b in used} & {
            b for used in uses[step:] for b in used
        }
        words = [word for b in live for word in range(starts[b], starts[b] + b.words)]
        assert len(set(words)) == len(words) and max(words) < size


def test_the_arena_does_not_grow_with_depth():
    sizes = [plan_program(random_graph([256] * depth)).arena_bytes for depth in (4, 40)]
    assert sizes[0] == sizes[1]
