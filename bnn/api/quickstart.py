"""`quickstart`: the whole path, from data to verified VHDL."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from bnn.api.hardware import build_design
from bnn.api.simulation import SimulationResult, simulate
from bnn.api.training import TrainingResult, train_network
from bnn.build.contents import usual_file_names
from bnn.build.names import identifier
from bnn.data import DataLike, load_data
from bnn.files import StrPath, check_folder, write_folder
from bnn.network import storage
from bnn.progress import working
from bnn.sim.check import choose_simulator
from bnn.sim.ghdl import GHDL

_VHDL_SAMPLES = 10


@dataclass(frozen=True)
class QuickstartResult:
    """The accuracies are on all `count` held-out samples; the `simulations` may have run fewer."""

    accuracy: float
    real_accuracy: float | None
    count: int
    mismatches: int
    cycles_per_sample: float
    latency_cycles: int
    simulations: list[SimulationResult]
    files: list[Path]


def quickstart(
    output: StrPath,
    *,
    data: DataLike = "mnist-5k",
    epochs: int | None = None,
    seed: int | None = None,
    simulator: str | None = None,
) -> QuickstartResult:
    """Train a small network, build its engine in `output`, and simulate that on held-out data."""
    name = "quickstart"
    # Training should not end in a refusal that could have come first.
    check_folder(output, dict.fromkeys(usual_file_names(identifier(name))), "build")
    check_folder(output, {f"{name}.bnn": None}, name)
    choose_simulator(simulator)
    dataset = load_data(data)
    trained = train_network(name, data=dataset, epochs=epochs, seed=seed)
    assert isinstance(trained, TrainingResult)
    # The build's own copy would go with the next build into this folder.
    saved = write_folder(output, {f"{name}.bnn": storage.to_bytes(trained.network.graph)}, name)
    with working("Packing the weights and writing VHDL"):
        built = build_design(trained.network, output, name=name)
    simulations = [_simulated(output, dataset, simulator)]
    if simulator is None and simulations[0].hdl != "vhdl" and not GHDL.missing():
        simulations.append(_simulated(output, dataset, GHDL.name, _VHDL_SAMPLES))
    return QuickstartResult(
        trained.accuracy,
        trained.real_accuracy,
        trained.count,
        sum(simulation.mismatches for simulation in simulations),
        simulations[0].cycles_per_sample,
        simulations[0].latency_cycles,
        simulations,
        [*built.files, *saved],
    )


def _simulated(
    build: StrPath, data: DataLike, simulator: str | None, count: int | None = None
) -> SimulationResult:
    result = simulate(build, data, simulator=simulator, count=count)
    assert isinstance(result, SimulationResult)
    return result
