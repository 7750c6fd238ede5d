"""`fit`: which devices hold a network, without synthesis."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, partial

from bnn.api.network import NetworkLike, load
from bnn.build.architecture import check_spiking_options, hardware_part, wants_engine
from bnn.build.balance import Balancer, NoPipelineError, PipelineWishes
from bnn.build.choose import Chooser, NoFitError, Wishes
from bnn.build.cost import Resources
from bnn.build.devices import DEVICES, SPRAM_DEPTH, SPRAM_WIDTH, Device, find_device
from bnn.build.spiking_lanes import LaneChooser
from bnn.network import dense_chain
from bnn.pack.shape import ceil_div
from bnn.plan.tiles import TileLike, at_tile
from bnn.progress import counted


@dataclass(frozen=True)
class DeviceFit:
    """The best design for a device, or the one that comes nearest to fitting it.

    The cycles are exact unless the network spikes. The rest is estimated. `reason` says by how
    much it misses, and `advice` what would fit.
    """

    name: str
    fits: bool
    shape: str
    lanes: int
    batch: int
    loadable: bool
    cycles_per_sample: float
    luts: int
    ffs: int
    brams: float
    sprams: int
    reason: str | None = None
    advice: str | None = None
    architecture: str = "engine"


def fit(
    network: NetworkLike,
    device: str | None = None,
    *,
    arch: str | None = None,
    cycles: float | None = None,
    loadable: bool = False,
    max_luts: int | None = None,
    max_brams: float | None = None,
    activity: float | None = None,
    tile: TileLike | None = None,
) -> list[DeviceFit]:
    """For one device or all: the fastest design that fits, or the smallest that meets `cycles`.

    `max_luts` and `max_brams` are what is left of a partly used chip. `arch`, `activity` and
    `tile` are as in `build_design`.
    """
    graph = hardware_part(load(network).graph)
    check_spiking_options(graph, activity, arch, {"--loadable": loadable, "--tile": tile})
    graph = graph if tile is None else at_tile(graph, tile)
    wishes = Wishes(loadable=loadable, cycles=cycles)
    if wants_engine(graph, arch, ["--loadable"] * loadable, wishes):
        fit_on = partial(_engine_fit, Chooser(dense_chain(graph), wishes))
    elif graph.spiking:
        fit_on = partial(_spiking_fit, LaneChooser(graph, activity, None), cycles)
    else:
        fit_on = partial(_pipeline_fit, Balancer(graph, PipelineWishes(cycles)), graph.macs)

    @cache
    def best_on(chip: Device) -> DeviceFit:
        return fit_on(chip.within(max_luts, max_brams))

    def advised(chip: Device) -> DeviceFit:
        if (result := best_on(chip)).fits:
            return result
        nearest = sorted(DEVICES, key=lambda other: (other.family != chip.family, other.luts))
        roomy = next((other for other in nearest if best_on(other).fits), None)
        return replace(result, advice=_advice(result, chip.within(max_luts, max_brams), roomy))

    asked = [find_device(device)] if device else DEVICES
    return [advised(each) for each in counted(asked, "Devices")]


def _pipeline_fit(balancer: Balancer, macs: int, device: Device) -> DeviceFit:
    try:
        best = balancer.choose(device)
        cycles, used, reason = best.timing.cycles, best.resources, None
    except NoPipelineError as error:
        cycles, used, reason = error.cycles, error.resources, error.cause
    return _staged_fit(device, "pipeline", ceil_div(macs, cycles), cycles, used, reason)


def _spiking_fit(chooser: LaneChooser, limit: float | None, device: Device) -> DeviceFit:
    try:
        best = chooser.choose(device, limit)
    except NoPipelineError as error:
        return _staged_fit(device, "spiking", 0, error.cycles, error.resources, error.cause)
    lanes = sum(best.layout.spec.lanes.values())
    return _staged_fit(device, "spiking", lanes, best.cycles, best.resources, None)


def _staged_fit(
    device: Device, architecture: str, lanes: int, cycles: int, used: Resources, reason: str | None
) -> DeviceFit:
    outline = ("pipeline", lanes, 1, False, cycles, used.luts, used.ffs, used.brams, 0)
    return DeviceFit(device.name, not reason, *outline, reason, architecture=architecture)


def _engine_fit(chooser: Chooser, device: Device) -> DeviceFit:
    try:
        best, reason = chooser.choose(device), None
    except NoFitError as error:
        best, reason = error.nearest, error.cause
    spec, used = best.spec, best.resources
    outline = (str(spec.shape), spec.shape.lanes, spec.batch, spec.loadable, best.cycles)
    return DeviceFit(
        device.name, not reason, *outline, used.luts, used.ffs, used.brams, used.sprams, reason
    )


def _advice(result: DeviceFit, device: Device, roomy: Device | None) -> str:
    options = [roomy.name] if roomy else []
    if 0 < device.brams < result.brams and result.luts <= device.luts * device.family.routable:
        options.append(f"a network with about {_room(result, device):.0%} of the weights")
    return " or ".join(options or ["a larger budget, more cycles or a smaller network"])


def _room(result: DeviceFit, device: Device) -> float:
    block = device.family.block_shapes[0]
    large = device.sprams * SPRAM_DEPTH * SPRAM_WIDTH / (block.depth * block.width)
    return min(0.99, max(device.brams, large) / result.brams)
