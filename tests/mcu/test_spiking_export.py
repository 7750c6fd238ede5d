"""The C of spiking networks, on each core, against the reference and arithmetic."""

import os
import re
from dataclasses import replace

import numpy as np
import pytest

import bnn
from bnn.mcu.program import plan_program
from bnn.network import Dense, ValueSet
from tests.mcu.programs import (
    CORES,
    STRICT,
    assert_matches,
    checked,
    export,
    need,
    output_of,
    sketch_output,
    tool,
)
from tests.spiking import clip_input, one_neuron, random_spiking
from tests.spiking_cases import EDGES, chained, hard_clips, readout

EXAMPLES = int(os.environ.get("BNN_TEST_EXAMPLES", 6))
ON_AN_UNO = ("63 bits", "32-bit leak", "channels first")

MAIN = """#include <stdio.h>
#include "bnn_net.h"
int main() {
    bnn_net_model model;
    int64_t total;
    for (int frame = 0; frame < 7; frame++) {
        const int raw = frame == 2 ? 101 : 6;
        bnn_net_score spike = 9;
        if (frame == 6) model.clear();
        const int label = model.step(&raw, &spike);
        model.totals(&total);
        printf("%d:%d:%d ", label, (int)spike, (int)total);
    }
    return sizeof(bnn_net_arena) != BNN_NET_ARENA_BYTES;
}
"""


def bounded_neuron():
    first, neuron = one_neuron(reset="soft").layers
    return chained(replace(first, raw_range=(-100, 100), whole=True), neuron)


@pytest.mark.parametrize("seed", range(EXAMPLES))
def test_random_networks(seed, tmp_path):
    graph = random_spiking(seed, most_bits=(16, 40)[seed % 2])
    replies = assert_matches(graph, tmp_path, hard_clips(graph, seed), [CORES[seed // 2 % 3]])
    assert (replies.stack or 0) <= plan_program(graph).stack_bytes
    for compiler in (["gcc", "-std=c99"], ["clang++", "-x", "c++"]):
        tool(tmp_path, *compiler, *STRICT, "-fsyntax-only", "bnn_net.c")


@pytest.mark.parametrize("case", EDGES)
def test_edges(case, tmp_path):
    graph = EDGES[case]()
    assert_matches(graph, tmp_path, hard_clips(graph), ["host", "avr"][: 1 + (case in ON_AN_UNO)])


def test_a_flipped_weight_bit_is_caught(tmp_path):
    need("cortex-m4")
    source = export(EDGES["16-bit weights"](), tmp_path) / "bnn_net.c"
    result = bnn.simulate(tmp_path, count=4, simulator="cortex-m4")
    assert (result.mismatches, result.frames) == (0, 3)
    flip = r"(weights\d+\[\d+\] IN_FLASH = \{\s+0x\w+)"
    source.write_text(re.sub(flip, r"\1 ^ 1", source.read_text(), count=1))
    result = bnn.simulate(tmp_path, count=4, simulator="cortex-m4")
    assert re.match(r"clip \d, frame \d: score 0 is", result.first_mismatch)


def test_instructions_follow_the_spikes(tmp_path):
    graph = EDGES["16-bit weights"]()
    clip = np.arange(150) < np.array([0, 20, 40])[:, None]
    none, few, more = checked(
        export(graph, tmp_path), clip[None] * 1, "cortex-m4"
    ).replies.instructions
    assert few - none > 20 * 75 and more - few == pytest.approx(few - none, rel=0.2)


def test_the_state_lasts_until_it_is_cleared_and_a_refused_frame_leaves_it(tmp_path):
    export(bounded_neuron(), tmp_path)
    printed = output_of(tmp_path, MAIN, "bnn_net.c", compiler=["g++"], suffix="cpp")
    assert printed == b"0:0:0 0:1:1 -1:9:1 0:0:1 0:1:2 0:1:3 0:0:0 "


def test_the_sketch_runs_a_clip_on_a_simulated_uno(tmp_path):
    library = export(bounded_neuron(), tmp_path / "libraries/bnn_net", to="arduino", chip="uno")
    sketch = library / "examples/Classify/Classify.ino"
    (expected,) = re.findall(r"must be (\d)", sketch.read_text())
    assert f"Last scores: {expected}" in sketch_output(tmp_path, sketch, 2)[0]


def test_potentials_count_towards_a_chips_ram(tmp_path):
    dense = Dense("dense", ("input",), np.ones((300, 1)), ValueSet(0, 1))
    with pytest.raises(bnn.BnnError, match="bytes of RAM, and the atmega328p has"):
        export(chained(clip_input((1,)), dense, readout("dense", 300, 16)), tmp_path, chip="uno")
    assert not list(tmp_path.iterdir())
