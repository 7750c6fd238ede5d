"""The designs to try for a network, each with the cost model's figures."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from bnn.build.architecture import check_spiking_options, hardware_part, wants_engine
from bnn.build.balance import Balancer, NoPipelineError, PipelineWishes, check_pace
from bnn.build.choose import Chooser, NoFitError, Wishes
from bnn.build.cost import Resources
from bnn.build.devices import Device, find_device
from bnn.build.spiking_lanes import LaneChooser
from bnn.errors import BnnError
from bnn.network import Graph, dense_chain
from bnn.pack.shape import Shape, ceil_div, check_lanes
from bnn.pack.sizing import check_batch
from bnn.plan.tiles import at_tile
from bnn.sweep.record import Options, Point

MAX_DESIGNS = 500

# Yosys takes minutes for more products a cycle than this, so larger designs must be asked for.
_USUAL_PRODUCTS = 2048
_USUAL_LANES = (32, 64, 128, 256, 512, 1024, 2048)
_USUAL_BATCHES = (1, 2, 4)
_USUAL_PIPELINE_LANES = (64, 128, 256, 512, 1024, 2048)
_USUAL_SPIKING_PACES = (8, 4, 2, 1, 0.5, 0.25)

Estimate = tuple[Options, float, Resources]
"""What the chooser settled, the cycles, and the resources."""


@dataclass(frozen=True)
class Space:
    """The lists that the user gave. Every combination is a design."""

    device: str
    max_luts: int | None = None
    max_brams: float | None = None
    activity: float | None = None
    tile: str | None = None
    prune: bool = True
    arch: str | None = None
    shapes: tuple[str, ...] = ()
    lanes: tuple[int, ...] = ()
    batches: tuple[int, ...] = ()
    cycles: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        for shape in self.shapes:
            Shape.parse(shape)
        for lanes in self.lanes:
            check_lanes(lanes, "That engine")
        for batch in self.batches:
            check_batch(batch)
        for cycles in self.cycles:
            check_pace(cycles)
            if cycles > 1e15:
                raise BnnError(f"{cycles:g} cycles a sample is no budget. Allow fewer.")

    @property
    def budget(self) -> Device:
        return find_device(self.device).within(self.max_luts, self.max_brams)

    @property
    def engine_lists(self) -> dict[str, tuple[Any, ...]]:
        lists = {"--shape": self.shapes, "--lanes": self.lanes, "--batch": self.batches}
        return {option: values for option, values in lists.items() if values}

    @property
    def is_usual(self) -> bool:
        return not (self.engine_lists or self.cycles)


def designs(network: str, graph: Graph, space: Space) -> Iterator[Point]:
    """Each is waiting, or pruned if it is impossible or does not fit."""
    graph = hardware_part(graph)
    unsuited = {**space.engine_lists, "--tile": space.tile}
    check_spiking_options(graph, space.activity, space.arch, unsuited)
    graph = at_tile(graph, space.tile) if space.tile else graph
    engine = wants_engine(graph, space.arch, list(space.engine_lists), Wishes())
    if engine:
        chain = dense_chain(graph)
        for wishes in _engines(space):
            fixed = {key: value for key, value in vars(wishes).items() if value}
            choose = partial(_engine, Chooser(chain, wishes))
            point = _point(network, {"arch": "engine", **fixed}, choose, space)
            if fixed or _is_of_usual_size(point):
                yield point
    if not engine or not (space.arch or space.engine_lists):
        for cycles, choose in _pipelines(graph, space):
            yield _point(network, {"arch": "pipeline", "cycles": cycles}, choose, space)


def distinct(points: Iterable[Point]) -> list[Point]:
    """Entries of the lists can come to the same design. An impossible one hides no possible one."""
    found: dict[str, Point] = {}
    for point in points:
        if point.design not in found or point.status == "waiting":
            found[point.design] = point
    return list(found.values())


def _engines(space: Space) -> list[Wishes]:
    if space.is_usual:
        pairs = itertools.product(_USUAL_LANES, _USUAL_BATCHES)
        small = [Wishes(lanes=n, batch=batch) for n, batch in pairs if n * batch <= _USUAL_PRODUCTS]
        # The last is what `bnn build` would choose, so that the front reaches as far.
        return [*small, Wishes()]
    usual_lanes = () if space.shapes or space.cycles else _USUAL_LANES
    batches = space.batches or (() if space.cycles else (1,))
    lists = (space.shapes, space.lanes or usual_lanes, batches, space.cycles)
    return [
        Wishes(shape, lanes or (Shape.parse(shape).lanes if shape else None), batch, cycles=cycles)
        for shape, lanes, batch, cycles in _combinations(*lists)
    ]


def _is_of_usual_size(point: Point) -> bool:
    lanes, batch = (int(point.options.get(key, 0)) for key in ("lanes", "batch"))
    return 0 < lanes * batch <= _USUAL_PRODUCTS


def _combinations(*lists: tuple[Any, ...]) -> list[tuple[Any, ...]]:
    every = itertools.product(*(dict.fromkeys(values or [None]) for values in lists))
    if len(found := list(itertools.islice(every, MAX_DESIGNS + 1))) > MAX_DESIGNS:
        raise BnnError(f"The lists make more than the limit of {MAX_DESIGNS} designs. Cut them.")
    return found


def _pipelines(graph: Graph, space: Space) -> Iterator[tuple[float, partial[Estimate]]]:
    if graph.spiking:
        chooser = LaneChooser(graph, space.activity, None)
        middle = chooser.choose(find_device("xc7"), None).cycles
        usual = tuple(max(1, round(middle * pace)) for pace in _USUAL_SPIKING_PACES)
        for (cycles,) in _combinations(space.cycles or usual):
            yield cycles, partial(_spiking, chooser, cycles)
    else:
        usual = tuple(max(1, ceil_div(graph.macs, lanes)) for lanes in _USUAL_PIPELINE_LANES)
        for (cycles,) in _combinations(space.cycles or usual):
            yield cycles, partial(_pipeline, Balancer(graph, PipelineWishes(cycles)))


def _engine(chooser: Chooser, device: Device) -> Estimate:
    best = chooser.choose(device)
    shape = best.spec.shape
    settled: Options = {"shape": str(shape), "lanes": shape.lanes, "batch": best.spec.batch}
    return settled, best.cycles, best.resources


def _pipeline(balancer: Balancer, device: Device) -> Estimate:
    best = balancer.choose(device)
    return {}, best.timing.cycles, best.resources


def _spiking(chooser: LaneChooser, cycles: float, device: Device) -> Estimate:
    best = chooser.choose(device, cycles)
    return {}, best.cycles, best.resources


def _point(
    network: str, asked: Options, choose: Callable[[Device], Estimate], space: Space
) -> Point:
    place = {"device": space.device, "max_luts": space.max_luts, "max_brams": space.max_brams}
    try:
        settled, cycles, used = choose(space.budget)
    except (NoFitError, NoPipelineError) as error:
        nearest = error.nearest if isinstance(error, NoFitError) else error
        misfit = Point(network, _describe(asked), "pruned", f"It cannot be built: {error.cause}.")
        misfit = _estimated(misfit, nearest.cycles, nearest.resources)
        if space.prune:
            return misfit
        # Built for the bare family, so that synthesis has the last word on whether it fits.
        place = {"device": space.budget.family.name}
        try:
            settled, cycles, used = choose(find_device(space.budget.family.name))
        except BnnError:
            return misfit
    except BnnError as error:
        return Point(network, _describe(asked), "pruned", str(error))
    others = place | {"activity": space.activity, "tile": space.tile}
    options = asked | settled | {key: value for key, value in others.items() if value is not None}
    return _estimated(Point(network, _describe(options), "waiting", options=options), cycles, used)


def _estimated(point: Point, cycles: float, used: Resources) -> Point:
    counts = {"luts": used.luts, "ffs": used.ffs, "brams": used.brams}
    return point.with_figures("estimated", cycles_per_sample=cycles, **counts)


def _describe(options: Options) -> str:
    forms = {"shape": " {}", "lanes": " of {:,} lanes", "batch": ", batch {}"}
    forms |= {"cycles": " within {:,.15g} cycles"}
    if "shape" in options:
        del forms["lanes"]
    parts = (form.format(options[key]) for key, form in forms.items() if key in options)
    return f"{options['arch']}{''.join(parts)}"
