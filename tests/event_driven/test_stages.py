"""Event-driven pipelines in each simulator, against the reference over whole clips."""

import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from myhdl._simulator import _signals

import bnn
from bnn.build.folder import open_build
from bnn.build.script import Script
from bnn.network import Conv, Dense, Graph, Input, Neurons, Pool, ValueSet, reference
from bnn.pack.packets import Packet, status_packet
from bnn.pack.spec import Request, Status
from bnn.plan.designs import reply_packets, sample_packets
from bnn.plan.spiking.memories import Banks
from tests.engines import check_script, needs_tools, simulator
from tests.link.test_commands import serving
from tests.spiking import clip_input, one_neuron, random_clips, random_spiking
from tests.spiking_cases import EDGES, chained, hard_clips, readout

# Together these take every path through a stage.
SEEDS = (16, 93, 84, 79, 37)
MORE = range(100, 100 + int(os.environ.get("BNN_TEST_EXAMPLES", 0)))
Q8_8 = ValueSet(-(2**15), 2**15 - 1)


def lif(name, source, channels, threshold=256, **settings):
    ones = np.ones(channels, int)
    return Neurons(name, (source,), 0 * ones, 230 * ones, threshold * ones, **settings)


def two_layers(weights=None):
    """Spikes of a padded convolution, and the potentials of a dense readout."""
    rng = np.random.default_rng(0)
    weights = rng.integers(-200, 260, (6, 3, 3, 2)) if weights is None else weights
    layers = (
        clip_input((4, 5, 2)),
        Conv("conv", ("input",), weights, Q8_8, padding=(1, 1, 1, 1)),
        lif("spikes", "conv", 6),
        Dense("dense", ("spikes",), rng.integers(-99, 99, (3, 120)), Q8_8),
        lif("readout", "dense", 3, reset="none"),
    )
    return Graph(layers, ("readout", "spikes"))


def build(folder, graph, **options):
    bnn.build_design(bnn.Network(graph), folder / "build", **options)
    return open_build(folder / "build")


def run(design, clips, name="ghdl", **options):
    simulator(name)
    np.savez(path := design.folder.parent / "clips.npz", x=clips)
    return bnn.simulate(design.folder, path, count=len(clips), simulator=name, **options)


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    return build(tmp_path_factory.mktemp("spiking"), two_layers(), cycles=450, uart=True)


@pytest.mark.parametrize("seed", [*SEEDS, *MORE])
def test_random_networks(seed, tmp_path):
    graph = random_spiking(seed, most_bits=[40, 16, 16][seed % 3])
    fastest = bnn.fit(bnn.Network(graph), "xc7", cycles=1)[0].cycles_per_sample
    options = {"cycles": fastest * [1, 2, 20, 1][seed % 4], "stream_width": [8, 32, 40][seed % 3]}
    built, clips = build(tmp_path, graph, **options), random_clips(graph)
    clips[0, 1], clips[1, 2] = graph.input.values.high, 0
    for name in ("ghdl", "verilator")[: 1 + (seed in MORE)]:
        assert run(built, clips, name, stall=0.6).first_mismatch is None


@pytest.mark.parametrize("edge", EDGES)
def test_networks_at_the_edges(edge, tmp_path):
    graph = EDGES[edge]()
    assert run(build(tmp_path, graph), hard_clips(graph)[1:, :2]).first_mismatch is None


@pytest.mark.parametrize(
    ("values", "narrow", "remedy"),
    [(ValueSet(-255, 255, 510), 8, 16), (ValueSet(0, 2**40, 2**40), 32, 48)],
)
def test_an_input_value_needs_a_beat_as_wide(values, narrow, remedy, tmp_path):
    first = Input("input", (), (4,), [[0.5]], None, values, clips=True)
    dense = Dense("dense", ("input",), [[1, -1, 1, 1], [1, 1, 1, 1]])
    graph = chained(first, dense, readout("dense", 2, 50))
    with pytest.raises(bnn.BnnError, match=f"'input' gives values of .* --stream-width {remedy} "):
        build(tmp_path, graph, stream_width=narrow)
    clip = np.array([[[1, 0, 0, 1], [1, 1, 1, 1]]])
    assert run(build(tmp_path, graph), clip).first_mismatch is None


def test_deep_memories_in_banks(tmp_path):
    rng = np.random.default_rng(1)
    layers = (
        clip_input((23, 18, 1)),
        Conv("conv", ("input",), rng.integers(-200, 300, (11, 1, 1, 1)), Q8_8),
        lif("spikes", "conv", 11, reset="soft"),
        Dense("dense", ("spikes",), rng.integers(-(2**15), 2**15, (2, 23 * 18 * 11)), Q8_8),
    )
    built = build(tmp_path, Graph(layers, ("dense",)), cycles=10**5)
    first, second = built.layout.stages
    line = Banks.of_line(first.steps - 2, 16)
    assert line.count > 1 and line.count * line.rows < first.steps - 2
    assert Banks.of_table(second.weight_depth, 16 * second.lanes).count > 1
    assert not run(built, random_clips(built.graph, 1, 3), "verilator").mismatches


def test_a_burst_loses_no_spike_and_an_empty_frame_still_leaks(tmp_path):
    graph = two_layers(np.full((6, 3, 3, 2), 300))
    clip = np.zeros((1, 3, 4, 5, 2))
    clip[0, 0] = 1
    wanted = reference.frames(graph, clip)
    assert wanted["spikes"][0, 0].all() and not wanted["spikes"][0, 1:].any()
    assert (np.diff(np.abs(wanted["readout"][0]), axis=0) < 0).all()
    assert not run(build(tmp_path, graph, activity=0.01), clip, "myhdl", stall=0.5).mismatches


def test_cycles_follow_the_spikes_and_are_near_the_estimate(tmp_path):
    rng = np.random.default_rng(0)
    conv = Conv("conv", ("input",), rng.integers(-9, 9, (4, 3, 3, 32)), Q8_8)
    graph = Graph((clip_input((5, 5, 32)), conv, lif("spikes", "conv", 4)), ("spikes",))
    built = build(tmp_path, graph, activity=0.32, cycles=2000)
    usual, quiet = (run(built, random_clips(graph, 1, 3, activity=n)) for n in (0.64, 0.1))
    assert usual.cycles_per_sample == pytest.approx(built.cycles_per_sample, rel=0.1)
    assert usual.latency_cycles == pytest.approx(built.latency_cycles, rel=0.15)
    assert quiet.cycles_per_sample < usual.cycles_per_sample / 2


def test_a_flipped_weight_bit_is_caught(design, tmp_path):
    weights = design.graph.layer("conv").weights.copy()
    weights[4, 1, 1, 0] ^= 256
    subprocess.run(["cp", "-r", design.folder, tmp_path / "build"], check=True)
    bnn.Network(two_layers(weights)).save(tmp_path / "build" / "network.bnn")
    result = run(open_build(tmp_path / "build"), random_clips(design.graph))
    assert result.mismatches == 2 and result.first_mismatch.startswith("frame ")


@pytest.mark.parametrize("stall", [0, 0.5])
def test_a_bad_packet_gets_an_error_and_spoils_no_other_clip(design, stall):
    script, clips = Script(design.spec), random_clips(design.graph, 1, 2)
    packets, replies = (
        f(design.graph, clips, design.spec) for f in (sample_packets, reply_packets)
    )
    for beats in (packets[1].beats[:1], packets[1].beats * 3):
        script.send(replace(packets[1], beats=beats), status_packet(Status.WRONG_LENGTH))
        script.send_samples(design.graph, clips)
    # Other requests leave the potentials as they are.
    for packet, reply in zip(packets, replies, strict=True):
        script.send(packet, reply)
        for kind in (Request.LOAD, 3):
            script.send(Packet(kind, (5, 6)), status_packet(Status.UNKNOWN_REQUEST))
    check_script(design, script, "ghdl", stall=stall)


def test_one_cycle_of_reset_clears_the_potentials_at_any_time(design):
    script, clips = Script(design.spec), random_clips(design.graph, 1, 2)
    packets, replies = (
        f(design.graph, clips, design.spec) for f in (sample_packets, reply_packets)
    )
    simulator("ghdl")
    for wait in (0, 3, 60, 231, 402, 555):
        script.send_samples(design.graph, clips)
        script.send_part(packets[1], 1)
        script.reset(wait)
        for packet, reply in zip(packets[1:], replies[1:], strict=True):
            script.send(packet, reply)
        script.await_replies()
    trace = check_script(design, script, "ghdl")
    assert all(earlier[:2] == replies[1:] for earlier in trace.earlier_replies[1:])


def test_the_builds_own_benches_pass_and_the_vhdl_is_synthesisable(design, tmp_path):
    needs_tools("ghdl", "iverilog", "make")
    subprocess.run(["cp", "-r", design.folder, tmp_path / "b"], check=True)
    name, sources = design.name, " ".join(design.vhdl_files)
    commands = f"make && iverilog -g2012 -o tb {name}.v {name}_tb.v && vvp tb"
    commands += f" && ghdl --synth --std=93 {sources} -e {name} > netlist.vhd"
    done = subprocess.run(commands, shell=True, cwd=tmp_path / "b", capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.count("PASS") == 2, done.stdout + done.stderr


def test_the_verilog_bench_passes_if_its_first_frame_is_empty(tmp_path):
    needs_tools("iverilog")
    graph = Graph((clip_input((4,)), Dense("dense", ("input",), [[1, -1, 1, 1]])), ("dense",))
    built = build(tmp_path, graph, hdl="verilog")
    assert (built.folder / "stimulus.txt").read_text().splitlines()[1] == "0 0 1 0"
    commands = f"iverilog -g2012 -o tb {built.name}.v {built.name}_tb.v && vvp tb +patience=500"
    done = subprocess.run(commands, shell=True, cwd=built.folder, capture_output=True, text=True)
    assert "PASS" in done.stdout, done.stdout + done.stderr


def test_clips_over_the_host_link(design, tmp_path):
    simulator("ghdl")
    clips = random_clips(design.graph, 1, 2)
    wanted = reference.frames(design.graph, clips)
    np.save(tmp_path / "clips.npy", clips)
    np.save(tmp_path / "short.npy", clips[:, :1])
    with bnn.listen(design.folder, simulator="ghdl") as server, serving(server) as url:
        with bnn.connect(url) as device:
            device.check_runs(design.graph)
            with pytest.raises(bnn.BnnError, match="another network"):
                device.check_runs(two_layers(np.ones((6, 3, 3, 2))))
            stream = device.stream()
            for n, frame in enumerate(clips[0]):
                assert all((v == wanted[k][0, n]).all() for k, v in stream.step(frame).items())
        found, short = bnn.run(url, [tmp_path / "clips.npy", tmp_path / "short.npy"]).predictions
    assert found.scores == wanted["readout"].sum(axis=1)[0].tolist()
    assert short.scores == wanted["readout"][0, 0].tolist()


def test_pools_count_and_join_spikes(tmp_path):
    layers = (
        clip_input((4, 3, 35)),
        Pool("any", ("input",), "max", (2, 2), (1, 2), padding=(0, 1, 1, 0)),
        Pool("count", ("any",), "average", (4, 2)),
    )
    graph = Graph(layers, ("count", "any"))
    assert not run(build(tmp_path, graph), random_clips(graph), stall=0.3).mismatches


def test_a_build_leaves_only_its_ports_among_myhdls_signals(tmp_path):
    before = len(_signals)
    build(tmp_path, one_neuron(), hdl="verilog")
    assert len(_signals) - before == 12
