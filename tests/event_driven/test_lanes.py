"""Choosing lanes and memories, without any HDL."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bnn
from benchmarks import spiking_networks
from bnn.build.devices import find_device
from bnn.build.spiking_lanes import LaneChooser
from bnn.plan.designs import reply_packets, reply_values
from bnn.plan.spiking.layout import lay_out
from bnn.plan.spiking.memories import Banks
from bnn.plan.spiking.spec import SpikingSpec
from tests.spiking import one_neuron, random_clips, random_spiking, ref

XC7 = find_device("xc7")


@pytest.fixture(scope="module")
def keyword():
    return spiking_networks.keyword()


def test_lanes_follow_the_load(keyword):
    def lanes(cycles, activity):
        design = LaneChooser(keyword, activity, None).choose(XC7, cycles)
        assert design.cycles <= cycles and design.latency <= 2 * cycles
        return design.layout.spec.lanes

    usual = lanes(20_000, 0.32)
    assert usual["spikes3"] > usual["spikes2"] > usual["spikes4"]
    fast = lanes(5000, 0.32)["spikes3"]
    assert usual["spikes3"] < fast and lanes(5000, 0.05)["spikes3"] < fast


def test_the_busiest_plan_covers_a_signed_input_too(keyword):
    assert keyword.input.values.low < 0
    assert set(LaneChooser(keyword, 1, None).choose(XC7, None).activity.values()) == {1}


@pytest.mark.parametrize("width", ["stream_width", "output_width"])
def test_a_spec_with_part_of_a_byte_is_damaged(width):
    with pytest.raises(ValueError, match="part of a byte"):
        SpikingSpec.from_json(SpikingSpec(32, 32).to_json() | {width: 1})


def test_a_device_gets_the_fastest_design_that_fits(keyword):
    small, large = (bnn.fit(bnn.Network(keyword), "xc7a35t", max_luts=n)[0] for n in (6000, None))
    assert small.fits and large.cycles_per_sample < small.cycles_per_sample
    assert "block RAMs are needed" in bnn.fit(bnn.Network(keyword), "xc7", max_brams=1)[0].reason


@given(st.integers(33, 10**6), st.integers(2, 63))
def test_banks_hold_every_value(depth, width):
    table, line = Banks.of_table(depth, width), Banks.of_line(depth, width)
    assert 0 <= table.count * table.rows - depth < table.rows
    assert 0 <= depth - line.count * line.rows < line.count


def test_sixteen_bit_values_fill_the_parity_bits():
    line = Banks.of_line(76 * 60 * 32, 16)
    blocks, _ = XC7.family.map_memory(line.rows, 16 * line.count, writable=True)
    assert 76 * 60 * 32 * 16 / (36 * 1024) < blocks <= 64 < 76 * 60 * 32 * 16 / (32 * 1024)


@given(st.integers(0, 10**4))
def test_replies_unpack_to_the_outputs_and_a_spec_survives_json(seed):
    graph = random_spiking(seed, most_bits=40, depth=2)
    spec, clip = (
        LaneChooser(graph, None, None).choose(XC7, None).layout.spec,
        random_clips(graph, 1),
    )
    assert (
        lay_out(graph, SpikingSpec.from_json(json.loads(json.dumps(spec.to_json())))).spec == spec
    )
    found = reply_values(graph, reply_packets(graph, clip, spec)[-1], spec)
    for name, wanted in ref.frames(graph, clip).items():
        assert found[name].tolist() == wanted[0, -1].ravel().tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"arch": "engine"}, "takes no --arch engine"),
        ({"lanes": 64}, "takes no --lanes"),
        ({"axi_dma": 32}, "takes no --axi-dma"),
        ({"activity": 32}, "share from 0 to 1"),
        ({"cycles": 2}, "the fastest takes about"),
        ({"stream_width": 12}, "multiple of 8"),
    ],
)
def test_what_does_not_suit_is_refused(options, cause, tmp_path):
    with pytest.raises(bnn.BnnError, match=cause):
        bnn.build_design(bnn.Network(one_neuron()), tmp_path / "build", **options)
    assert not (tmp_path / "build").exists()


def test_other_hardware_refuses_a_spiking_network(tmp_path):
    network = bnn.Network(one_neuron())
    for use in (bnn.pack_weights, lambda net, out: bnn.build_demo(net, "ulx3s", out)):
        with pytest.raises(bnn.BnnError, match="spiking"):
            use(network, tmp_path / "out")
