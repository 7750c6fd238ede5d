"""`explore`: a sweep of designs, and its Pareto front. See docs/explore.md."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dask.system import CPU_COUNT
from distributed import Client

from bnn.api.exploring_jobs import Checks, Versions, training_tools
from bnn.api.exploring_members import MAX_SAMPLES, family, is_recipe, tested
from bnn.api.exploring_run import Run
from bnn.api.network import Network, NetworkLike, load
from bnn.build.devices import find_device
from bnn.build.names import identifier
from bnn.build.vendor import check_clock
from bnn.data import DataLike
from bnn.errors import BnnError
from bnn.files import StrPath, check_folder
from bnn.progress import note, working
from bnn.sweep.cluster import ask_workers, local_cluster, scheduler_at
from bnn.sweep.designs import Space
from bnn.sweep.queue import Queue
from bnn.sweep.record import JOB, RECORD, Sweep, is_sweep, read_sweep
from bnn.train.recipe import Recipe
from bnn.train.settings import Bits
from bnn.words import plural

MAX_WORKERS = 256
# Each worker may take a gigabyte or two.
_USUAL_WORKERS = min(CPU_COUNT, 8)
_USUAL_POINTS, _USUAL_POINTS_OF_A_MEMBER = 5, 3


@dataclass(frozen=True, kw_only=True)
class ExploreResult(Sweep):
    """Of the trainings and points, `computed` came from workers, and `reused` from the cache."""

    computed: int
    reused: int
    files: list[Path]


def explore(
    source: NetworkLike | Recipe | None,
    output: StrPath,
    *,
    device: str,
    data: DataLike | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    arch: str | None = None,
    shapes: Sequence[str] = (),
    lanes: Sequence[int] = (),
    batches: Sequence[int] = (),
    cycles: Sequence[float] = (),
    points: int | None = None,
    prune: bool = True,
    route: bool = False,
    clock_mhz: float | None = None,
    max_luts: int | None = None,
    max_brams: float | None = None,
    activity: float | None = None,
    tile: str | None = None,
    simulator: str | None = None,
    count: int | None = None,
    layers: Sequence[str | Sequence[int | Mapping[str, Any]]] = (),
    bits: Sequence[Bits] = (),
    formats: Sequence[str] = (),
    epochs: int | None = None,
    seed: int | None = None,
    validation: float | None = None,
) -> ExploreResult:
    """Estimate many designs, verify and synthesise the promising ones, and mark the best.

    `source` is a network, or a recipe of which each combination of `layers`, `bits` and `formats`
    is trained on `data`. Each combination of `shapes`, `lanes`, `batches` and `cycles` is a design,
    as in `build_design`; without them, we choose. At most `points` are tried for each network, or
    with `prune` off, all. Each is simulated on `count` samples.

    The work runs on the Dask `scheduler` at that address, or else on so many local `workers`.
    A point that fails raises nothing: see its `status` and `cause`.
    """
    lists: Any = map(_listed, (shapes, lanes, batches, cycles))
    device = find_device(device).name
    space = Space(device, max_luts, max_brams, activity, tile, prune, arch, *lists)
    checks = Checks(device, max_luts, max_brams, route, clock_mhz, simulator)
    _check(checks, scheduler, workers, points, prune, count)
    folder = _checked_folder(output)
    varied = {"layers": _listed(layers), "bits": _listed(bits), "formats": _listed(formats)}
    shared = {"epochs": epochs, "seed": seed, "validation": validation}
    trains = is_recipe(source) or any(varied.values()) or set(shared.values()) != {None}
    if trains and data is None:
        raise BnnError("A family of recipes has to be trained. Add --data.")
    if trains and (isinstance(source, Network) or str(source).lower().endswith(".bnn")):
        raise BnnError("A network is already trained. Give a recipe, or leave out its options.")
    with ExitStack() as stack:
        remote = stack.enter_context(scheduler_at(scheduler)) if scheduler is not None else None

        def ask(question: Callable[[], Versions]) -> Versions:
            return ask_workers(remote, question) if remote else question()

        def connect() -> Client:
            client = remote or stack.enter_context(local_cluster(workers or _USUAL_WORKERS))
            stack.callback(queue.withdraw)
            return client

        queue, tools = Queue(connect), ask(checks.tools)
        trainers = ask(training_tools) if trains else {}
        if not checks.synthesises:
            note(f"There is no open synthesis flow for {device}, so its logic is only estimated.")
        usual = _USUAL_POINTS_OF_A_MEMBER if trains else _USUAL_POINTS
        limit = points or (usual if space.is_usual else None)

        def begin(name: str, loaded: object, data_name: str | None, spiking: bool) -> Run:
            pace: Any = "samples_per_second" if route else "cycles_per_sample"
            outline = Sweep(name, device, data_name, pace, spiking, tools | trainers, [])
            return Run(folder, outline, space, limit, checks, tools, loaded, count, queue)

        if trains:
            assert data is not None and not isinstance(source, Network)
            name = Path(source).stem if isinstance(source, str | Path) else "recipe"
            members, loaded = family(source, name, data, varied, shared)
            run = begin(name, loaded, loaded.name, bool(members[0].recipe.spiking))
            with working(f"Estimating {plural(len(members), 'network')} before training"):
                run.add_family(members, trainers)
        else:
            assert source is not None and not isinstance(source, Recipe)
            network = load(source)
            loaded, data_name, accuracy = tested(network, data)
            run = begin(network.name, loaded, data_name, network.graph.spiking)
            filed = Network(network.graph, identifier(network.name).removeprefix("bnn_"))
            with working(f"Estimating designs for {device}"):
                left = run.add_network(network.name, filed, accuracy=accuracy)
            note(f"{network.name}: {left}")
        sweep = run.finish()
    names = dict.fromkeys([RECORD, *(point.file for point in sweep.points if point.file)])
    tally: dict[str, Any] = {key: run.tally[key] for key in ("computed", "reused")}
    return ExploreResult(**vars(sweep), **tally, files=[folder / name for name in names])


def _listed(values: Any) -> tuple[Any, ...]:
    return (values,) if isinstance(values, str | int | float) else tuple(values)


def _check(
    checks: Checks,
    scheduler: str | None,
    workers: int | None,
    points: int | None,
    prune: bool,
    count: int | None,
) -> None:
    check_clock(checks.clock_mhz)
    if checks.clock_mhz and not checks.route:
        raise BnnError("Only place and route can tell whether a clock is met. Add --route.")
    if scheduler is not None and workers is not None:
        raise BnnError("A scheduler has its own workers. Leave out --workers.")
    if points is not None and not prune:
        raise BnnError("With --no-prune, every design is tried. Leave out --points.")
    limits = {"--workers": (workers, MAX_WORKERS), "--count": (count, MAX_SAMPLES)}
    for option, (given, most) in (limits | {"--points": (points, 10**6)}).items():
        if given is not None and not 1 <= given <= most:
            raise BnnError(f"{option} {given} is impossible. Use 1 to {most:,}.")


def _checked_folder(output: StrPath) -> Path:
    """The record changes with each result, so it is known by its content and not by a ledger."""
    if is_sweep(output):
        read_sweep(output)
    else:
        check_folder(output, {RECORD: None}, JOB)
    return Path(output)
