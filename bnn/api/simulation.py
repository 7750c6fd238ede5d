"""`simulate`: a build against the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.api.network import Network, NetworkLike
from bnn.api.network import load as load_network
from bnn.api.simulation_results import NetworkRun, ProgramResult, SimulationResult, single_run
from bnn.api.tiling import ImageLike, plan_for_image
from bnn.build.folder import IMAGE, Build, open_build
from bnn.build.script import SYNTHETIC_FRAMES, synthetic_rows, synthetic_samples
from bnn.data import DataLike, simulation_samples
from bnn.data.stretches import Stretch, first_windows, simulation_stretches
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.mcu.folder import Export, is_export, open_export
from bnn.mcu.program import plan_program
from bnn.mcu.raw import RawInput
from bnn.network import Graph, dense_chain
from bnn.network.raw import checked_batch
from bnn.pack.schedule import bits_read
from bnn.pack.shape import ceil_div
from bnn.pack.sizing import check_fits
from bnn.pack.spec import EngineSpec
from bnn.plan.packets import has_label
from bnn.plan.spiking.spec import SpikingSpec
from bnn.plan.tiles import own_size
from bnn.progress import note, working
from bnn.raster.dataset import holds_scenes, scenes_for
from bnn.raster.record import record_of
from bnn.raster.scenes import covering
from bnn.sim.check import (
    REASONABLE_SECONDS,
    check_build,
    choose_simulator,
    reasonable_count,
)
from bnn.sim.clips import check_clips
from bnn.sim.cores import Runner, choose_runner
from bnn.sim.driver import Options, Simulator
from bnn.sim.exported import check_export
from bnn.sim.sensed import check_sensed
from bnn.sim.tiled import check_tiled

MAX_SYNTHETIC_SAMPLES = 100_000
_USUAL_SYNTHETIC_SAMPLES = 1000
# In C, passing a value in or out takes as long as this many multiply-accumulates.
_MACS_A_VALUE = 20


def simulate(
    build: StrPath,
    data: DataLike | None = None,
    *,
    count: int | None = None,
    load: NetworkLike | Sequence[NetworkLike] = (),
    simulator: str | None = None,
    stall: float = 0.0,
    seed: int = 1,
    waveform: StrPath | None = None,
    vhdl_standard: str | None = None,
    image: ImageLike | None = None,
) -> SimulationResult | ProgramResult:
    """Run the files of a build or of a C export, and compare every score with the reference's.

    Without `data`, the samples are synthetic. The default is the fastest simulator present, and
    a `count` that it ends in reasonable time. On a loadable engine, each network to `load` runs
    in turn. `stall` is the chance that each stream pauses in a cycle.

    An `image` is a picture, a GeoTIFF, an `.npy` file or an array, of any size. It runs tile
    by tile, and the stitched outputs are compared with the reference's for the whole image.

    A build with a sensing block is sent the rows that `count` windows were cut from. Its `data`
    may also be one recording without labels.
    """
    if count is not None and count < 1:
        raise BnnError(f"A count of {count} is impossible. Simulate at least one sample.")
    if is_export(build):
        if load or stall or waveform or vhdl_standard or image is not None:
            raise BnnError("A C export takes only --data, --count and --simulator. Drop the rest.")
        return _simulate_export(open_export(build), data, count, choose_runner(simulator))
    design = open_build(build)
    options = Options(stall, seed, Path(waveform) if waveform else None, vhdl_standard or "93")
    edits = design.edited_files()
    chosen = choose_simulator(simulator or ("ghdl" if vhdl_standard else None), design, edits)
    if vhdl_standard and chosen.hdl != "vhdl":
        raise BnnError(f"{chosen.name} does not read the VHDL. Leave out the VHDL standard.")
    if waveform and Path(waveform).is_dir():
        raise BnnError(f"{waveform} is a folder. Name a file for the waveform, such as run.vcd.")
    if design.sensor:
        if load or image is not None:
            raise BnnError(f"{build} takes a sensor's samples. Leave out --load and --image.")
        return _simulate_sensed(design, data, count or (2 if waveform else None), chosen, options)
    if isinstance(design.spec, SpikingSpec):
        if load or image is not None:
            raise BnnError(f"{build} has a spiking network built in. Leave out --load and --image.")
        return _simulate_clips(design, data, count or (1 if waveform else None), chosen, options)
    if image is not None:
        if data is not None or count or load or waveform:
            raise BnnError(
                "With --image, the samples are its tiles. Leave out --data, --count, --load and "
                "--waveform."
            )
        return _simulate_image(design, image, chosen, options, edits)
    networks = _networks(
        design, [load] if isinstance(load, str) or not isinstance(load, Sequence) else load
    )
    # A waveform grows by megabytes a sample.
    count = count or (2 * design.spec.batch if waveform else None)
    samples = [
        _samples(network.graph, data, count, reasonable_count(design, network.graph, chosen))
        for network in networks
    ]
    own_image = design.read(IMAGE) if design.spec.loadable and not load else None
    unread = _edits_unread(design, edits, chosen, own_image is not None)
    with working(f"Simulating {sum(len(x) for x, _, _ in samples):,} samples in {chosen.name}"):
        pairs = [(network.graph, x) for network, (x, _, _) in zip(networks, samples, strict=True)]
        outcomes = check_build(design, pairs, chosen, options, own_image)
    spec = design.spec
    runs = [
        NetworkRun(
            network.name,
            len(x),
            outcome.mismatches,
            outcome.first_mismatch,
            None if y is None else float((outcome.labels == y).mean()),
            held_out,
            outcome.cycles_per_sample,
            outcome.latency_cycles,
            bits_read(dense_chain(network.graph), spec) if isinstance(spec, EngineSpec) else None,
            data is None,
        )
        for network, (x, y, held_out), outcome in zip(networks, samples, outcomes, strict=True)
    ]
    totals: dict[str, Any] = {
        "mismatches": sum(run.mismatches for run in runs),
        "first_mismatch": next((run.first_mismatch for run in runs if run.mismatches), None),
    }
    return SimulationResult(
        **vars(runs[-1]) | totals,
        simulator=chosen.name,
        hdl=chosen.hdl,
        runs=runs,
        unread_edits=unread,
    )


def _simulate_export(
    export: Export, data: DataLike | None, count: int | None, runner: Runner
) -> ProgramResult:
    program = plan_program(export.graph)
    work = program.graph.macs + _MACS_A_VALUE * (program.raw.size + sum(program.output_sizes))
    reasonable = max(2, int(REASONABLE_SECONDS * runner.macs_a_second / work))
    x, y, held_out = _samples(program.graph, data, count, reasonable)
    if data is None:
        x = RawInput.usual(program.graph.input).rounded(x)
    with working(f"Running {len(x):,} samples on {runner.name}"):
        checked = check_export(export, program, x, runner)
    replies, frames = checked.replies, x.shape[1] if program.graph.spiking else 1
    labels = replies.labels[frames - 1 :: frames]
    return ProgramResult(
        export.name,
        runner.name,
        len(x),
        checked.mismatches,
        checked.first_mismatch,
        None if y is None else float((labels == y).mean()),
        held_out,
        data is None,
        None if replies.instructions is None else float(replies.instructions.sum() / len(x)),
        replies.flash,
        replies.ram,
        replies.stack,
        checked.rounded,
        frames=frames if program.graph.spiking else None,
    )


def _simulate_image(
    design: Build, image: ImageLike, simulator: Simulator, options: Options, edits: list[str]
) -> SimulationResult:
    graph = design.graph
    tiling, pixels = plan_for_image(graph, image, own_size(graph))
    unread = _edits_unread(design, edits, simulator, loads_own=False)
    with working(f"Simulating {tiling.count:,} tiles in {simulator.name}"):
        tiled, outcome = check_tiled(design, tiling, pixels, simulator, options)
    return replace(single_run(design, simulator, outcome, tiling.count, unread), tiling=tiled)


def _simulate_sensed(
    design: Build, data: DataLike | None, count: int | None, simulator: Simulator, options: Options
) -> SimulationResult:
    graph, sensor = design.graph, design.sensor
    assert sensor
    reasonable = reasonable_count(design, graph, simulator)
    if data is None:
        stretches = [Stretch(synthetic_rows(graph, sensor, _synthetic_count(count, reasonable)))]
        held_out = False
    else:
        stretches, held_out = simulation_stretches(data, graph, sensor.cut)
        stretches = first_windows(stretches, sensor.cut, count or reasonable)
    labels = [each.label for each in stretches for _ in range(each.windows(sensor.cut))]
    unread = _edits_unread(design, design.edited_files(), simulator, loads_own=False)
    with working(f"Simulating {len(labels):,} windows in {simulator.name}"):
        outcome = check_sensed(design, [each.rows for each in stretches], simulator, options)
    labelled = has_label(graph) and None not in labels
    accuracy = float(np.mean(outcome.labels == labels)) if labelled else None
    return single_run(
        design, simulator, outcome, len(labels), unread, accuracy, held_out, data is None
    )


def _simulate_clips(
    design: Build, data: DataLike | None, count: int | None, simulator: Simulator, options: Options
) -> SimulationResult:
    graph = design.graph
    x, y, held_out = _samples(graph, data, count, reasonable_count(design, graph, simulator))
    unread = _edits_unread(design, design.edited_files(), simulator, loads_own=False)
    with working(f"Simulating {len(x) * x.shape[1]:,} frames in {simulator.name}"):
        outcome, clip = check_clips(design, x, simulator, options)
    accuracy = None if y is None else float((outcome.labels == y).mean())
    run = single_run(design, simulator, outcome, len(x), unread, accuracy, held_out, data is None)
    return replace(run, clip=clip)


def _synthetic_count(count: int | None, reasonable: int) -> int:
    count = count or min(reasonable, _USUAL_SYNTHETIC_SAMPLES)
    if count > MAX_SYNTHETIC_SAMPLES:
        raise BnnError(f"The limit is {MAX_SYNTHETIC_SAMPLES:,} synthetic samples. Ask for fewer.")
    return count


def _networks(design: Build, to_load: Sequence[NetworkLike]) -> list[Network]:
    if to_load and not design.spec.loadable:
        raise BnnError(f"{design.folder} has its network built in. Build it with --loadable.")
    networks = [load_network(source) for source in to_load] or [Network(design.graph, design.name)]
    if isinstance(design.spec, EngineSpec):
        for network in networks:
            check_fits(dense_chain(network.graph), design.spec)
    return networks


def _samples(
    graph: Graph, data: DataLike | None, count: int | None, reasonable: int
) -> tuple[np.ndarray, np.ndarray | None, bool]:
    """Raw samples, their labels if they have any, and whether they are held out.

    For a spiking network, `reasonable` counts frames.
    """
    if data is None:
        reasonable = ceil_div(reasonable, SYNTHETIC_FRAMES) if graph.spiking else reasonable
        return synthetic_samples(graph, _synthetic_count(count, reasonable)), None, False
    shape = graph.tensors[graph.outputs[0]].shape
    if len(shape) == 3 and not graph.spiking and holds_scenes(data):
        scenes, held_out = scenes_for(str(data), graph)
        squares = covering(scenes, own_size(graph), record_of(graph).fill)
        count = min(count or reasonable, len(squares))
        x = squares.take(np.arange(count) * len(squares) // count).x
        return checked_batch(graph.input, x), None, held_out
    split, held_out = simulation_samples(data, graph)
    reasonable = ceil_div(reasonable, split.x.shape[1]) if graph.spiking else reasonable
    # Data may be sorted by class, so a part of it is taken at even steps.
    count = min(count or reasonable, len(split))
    split = split.take(np.arange(count) * len(split) // count)
    return split.x, split.y if has_label(graph) and split.labelled else None, held_out


def _edits_unread(
    design: Build, edits: list[str], simulator: Simulator, loads_own: bool
) -> list[str]:
    read = {*simulator.reads(design), *([IMAGE] if loads_own else [])}
    unread = [name for name in edits if name not in read]
    for name in unread:
        note(f"{name} was changed after the build, but this simulation does not read it.")
    return unread
