"""Choosing between the engine and the pipeline."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bnn.build.choose import NoFitError, Wishes, choose_engine
from bnn.detection.split import backbone
from bnn.errors import BnnError
from bnn.network import Graph, dense_chain

_INSTEAD = {
    "--axi-dma": "Use the design's own streams, or --uart",
    "--lanes": "Set its pace with --cycles",
    "--shape": "Set its pace with --cycles",
}


def hardware_part(graph: Graph) -> Graph:
    """A detector's heads run on the host."""
    return backbone(graph) if graph.boxes else graph


def check_spiking_options(
    graph: Graph, activity: float | None, arch: str | None, unsuited: Mapping[str, object]
) -> None:
    """`unsuited` holds the options that only other networks take."""
    if activity is not None and not graph.spiking:
        raise BnnError("--activity is for spiking networks. Leave it out.")
    for option, given in {"--arch engine": (arch or "").lower() == "engine", **unsuited}.items():
        if graph.spiking and given is not None and given is not False:
            graph.spiking_layer.refuse(
                f"is spiking, so the design is an event-driven pipeline, which takes no {option}. "
                + _INSTEAD.get(option, "Leave it out")
            )


def wants_engine(
    graph: Graph, arch: str | None, engine_options: Sequence[str], wishes: Wishes
) -> bool:
    """Unless the user chose, the engine is taken if it can run the network at the pace asked for.

    `engine_options` are those that were given, and that only the engine has.
    """
    if (arch := arch and arch.lower()) not in (None, "engine", "pipeline"):
        raise BnnError(f"There is no architecture {arch!r}. Use engine or pipeline.")
    if arch == "pipeline" and engine_options:
        raise BnnError(_only_for_engine(engine_options[0]))
    if graph.spiking:
        return False
    if arch:
        return arch == "engine"
    try:
        chain = dense_chain(graph)
    except BnnError as error:
        if engine_options:
            raise BnnError(f"{error} {_only_for_engine(engine_options[0])}") from error
        return False
    if engine_options:
        return True
    try:
        if wishes.cycles is not None:
            choose_engine(chain, replace(wishes, device=None))
    except NoFitError:
        return False
    return True


def _only_for_engine(option: str) -> str:
    if option == "--loadable":
        return "--loadable is for the engine; a pipeline has its weights built in."
    return f"{option} is for the engine; give a pipeline --cycles instead."
