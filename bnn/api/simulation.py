"""`simulate`: a build against the reference."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.api.export_simulation import simulate_export
from bnn.api.network import Network, NetworkLike
from bnn.api.network import load as load_network
from bnn.api.simulation_inputs import chosen_samples, synthetic_count
from bnn.api.simulation_results import NetworkRun, ProgramResult, SimulationResult, single_run
from bnn.api.tiling import ImageLike, plan_for_image
from bnn.build.folder import IMAGE, Build, open_build
from bnn.build.script import synthetic_rows
from bnn.data import DataLike
from bnn.data.stretches import Stretch, first_windows, simulation_stretches
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.mcu.folder import is_export, open_export
from bnn.network import dense_chain
from bnn.pack.schedule import bits_read
from bnn.pack.sizing import check_fits
from bnn.pack.spec import EngineSpec
from bnn.plan.packets import has_label
from bnn.plan.spiking.spec import SpikingSpec
from bnn.plan.tiles import own_size
from bnn.progress import note, working
from bnn.sim.check import check_build, choose_simulator, reasonable_count
from bnn.sim.clips import check_clips
from bnn.sim.cores import choose_runner
from bnn.sim.driver import Options, Simulator
from bnn.sim.sensed import check_sensed
from bnn.sim.tiled import check_tiled
from bnn.words import plural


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
        return simulate_export(open_export(build), data, count, choose_runner(simulator))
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
        return _simulate_image(design, image, chosen, options)
    to_load = [load] if isinstance(load, str) or not isinstance(load, Sequence) else load
    # A waveform grows by megabytes a sample.
    count = count or (2 * design.spec.batch if waveform else None)
    return _simulate_networks(design, to_load, data, count, chosen, options)


def _simulate_networks(
    design: Build,
    to_load: Sequence[NetworkLike],
    data: DataLike | None,
    count: int | None,
    simulator: Simulator,
    options: Options,
) -> SimulationResult:
    networks = _networks(design, to_load)
    samples = [
        chosen_samples(
            network.graph, data, count, reasonable_count(design, network.graph, simulator)
        )
        for network in networks
    ]
    own_image = design.read(IMAGE) if design.spec.loadable and not to_load else None
    unread = _edits_unread(design, simulator, own_image is not None)
    total = sum(len(x) for x, _, _ in samples)
    with working(f"Simulating {plural(total, 'sample')} in {simulator.name}"):
        pairs = [(network.graph, x) for network, (x, _, _) in zip(networks, samples, strict=True)]
        outcomes = check_build(design, pairs, simulator, options, own_image)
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
        simulator=simulator.name,
        hdl=simulator.hdl,
        runs=runs,
        unread_edits=unread,
    )


def _simulate_image(
    design: Build, image: ImageLike, simulator: Simulator, options: Options
) -> SimulationResult:
    graph = design.graph
    tiling, pixels = plan_for_image(graph, image, own_size(graph))
    unread = _edits_unread(design, simulator, loads_own=False)
    with working(f"Simulating {plural(tiling.count, 'tile')} in {simulator.name}"):
        tiled, outcome = check_tiled(design, tiling, pixels, simulator, options)
    return replace(single_run(design, simulator, outcome, tiling.count, unread), tiling=tiled)


def _simulate_sensed(
    design: Build, data: DataLike | None, count: int | None, simulator: Simulator, options: Options
) -> SimulationResult:
    graph, sensor = design.graph, design.sensor
    assert sensor
    reasonable = reasonable_count(design, graph, simulator)
    if data is None:
        stretches = [Stretch(synthetic_rows(graph, sensor, synthetic_count(count, reasonable)))]
        held_out = False
    else:
        stretches, held_out = simulation_stretches(data, graph, sensor.cut)
        stretches = first_windows(stretches, sensor.cut, count or reasonable)
    labels = [each.label for each in stretches for _ in range(each.windows(sensor.cut))]
    unread = _edits_unread(design, simulator, loads_own=False)
    with working(f"Simulating {plural(len(labels), 'window')} in {simulator.name}"):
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
    x, y, held_out = chosen_samples(graph, data, count, reasonable_count(design, graph, simulator))
    unread = _edits_unread(design, simulator, loads_own=False)
    with working(f"Simulating {plural(len(x) * x.shape[1], 'frame')} in {simulator.name}"):
        outcome, clip = check_clips(design, x, simulator, options)
    accuracy = None if y is None else float((outcome.labels == y).mean())
    run = single_run(design, simulator, outcome, len(x), unread, accuracy, held_out, data is None)
    return replace(run, clip=clip)


def _networks(design: Build, to_load: Sequence[NetworkLike]) -> list[Network]:
    if to_load and not design.spec.loadable:
        raise BnnError(f"{design.folder} has its network built in. Build it with --loadable.")
    networks = [load_network(source) for source in to_load] or [Network(design.graph, design.name)]
    if isinstance(design.spec, EngineSpec):
        for network in networks:
            check_fits(dense_chain(network.graph), design.spec)
    return networks


def _edits_unread(design: Build, simulator: Simulator, loads_own: bool) -> list[str]:
    read = {*simulator.reads(design), *([IMAGE] if loads_own else [])}
    unread = [name for name in design.edited_files() if name not in read]
    for name in unread:
        note(f"{name} was changed after the build, but this simulation does not read it.")
    return unread
