"""The nodes of a NIR graph as a tree in running order, with nested graphs spelled out."""

from __future__ import annotations

import graphlib
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from bnn.convert.spiking.description import INPUT
from bnn.convert.spiking.nir.files import Record
from bnn.errors import MALFORMED, BnnError

FIRING = ("IF", "LIF", "CubaLIF")
NEURONS = (*FIRING, "I", "LI", "CubaLI")
WINDOWED = {"Conv1d": 1, "Conv2d": 2, "SumPool2d": 2, "AvgPool2d": 2}
"""With their spatial axes."""
DENSE = ("Affine", "Linear")
_KNOWN = (*DENSE, *WINDOWED, "Flatten", "Scale", *NEURONS)
_Edge = tuple[str, str]


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    record: Record
    source: str = ""

    def refuse(self, cause: str) -> NoReturn:
        raise BnnError(f"Node {self.name!r} {cause}.")

    def numbers(self, key: str, usual: float | None = None) -> np.ndarray:
        given = np.asarray(self.record.get(key, usual))
        if given.dtype.kind not in "fiub" or not given.size:
            self.refuse(f"has no numbers as its {key}")
        return given.astype(np.float64)

    def sizes(self, key: str, count: int | None = None) -> tuple[int, ...]:
        """With a `count`, one number stands for as many."""
        given = self.numbers(key).ravel()
        whole = (given >= 0) & (given < 2**31) & (given == given.round())
        if not whole.all() or given.size > 8 or (count and given.size not in (1, count)):
            self.refuse(f"cannot have the {key} {given[:8].tolist()}")
        return tuple(int(size) for size in np.resize(given, count or given.size))


@dataclass(frozen=True)
class Tree:
    """`nodes` are those between the input, which is called `input`, and the `outputs`."""

    input: Node
    nodes: list[Node]
    outputs: list[str]


def tree_of(graph: Record) -> Tree:
    nodes: dict[str, Node] = {}
    try:
        edges, inputs, outputs = _spelled_out(graph, "", nodes)
    except MALFORMED as error:
        raise BnnError("It is damaged, or not a NIR graph. Export it again.") from error
    if len(inputs) != 1 or not outputs:
        raise BnnError(
            f"It has {len(inputs)} Input and {len(outputs)} Output nodes. A network needs one "
            "input, and at least one output."
        )
    sources: dict[str, list[str]] = {name: [] for name in nodes}
    for source, target in dict.fromkeys(edges):
        if source not in nodes or target not in nodes:
            raise BnnError(f"Its edge from {source!r} to {target!r} names a node that is missing.")
        sources[target].append(source)
    order = _running_order(nodes, sources)
    wanted = set(outputs)
    for name in reversed(order):
        wanted.update(sources[name] * (name in wanted))
    givers, kept = {inputs[0]: INPUT}, []
    for node in (nodes[name] for name in order if name in wanted and name != inputs[0]):
        _check(node, sources[node.name])
        givers[node.name] = source = givers[sources[node.name][0]]
        if node.kind in _KNOWN:
            givers[node.name] = f"{INPUT}.node" if node.name == INPUT else node.name
            kept.append(replace(node, name=givers[node.name], source=source))
    return Tree(nodes[inputs[0]], kept, list(dict.fromkeys(givers[name] for name in outputs)))


def _spelled_out(
    graph: Any, prefix: str, nodes: dict[str, Node]
) -> tuple[list[_Edge], list[str], list[str]]:
    """Adds to `nodes`, and gives the edges, inputs and outputs. Outputs are in the edges' order."""
    edges: list[_Edge] = []
    ports: dict[str, tuple[list[str], list[str]]] = {}
    own = [Node(prefix + name, str(node["type"]), node) for name, node in graph["nodes"].items()]
    for node in own:
        if node.kind == "NIRGraph":
            inner, entries, exits = _spelled_out(node.record, f"{node.name}.", nodes)
            edges, ports[node.name] = edges + inner, (entries, exits)
        elif nodes.setdefault(node.name, node) is not node:
            node.refuse("shares its name with a nested node. Rename one")

    def port(name: str, side: int) -> str:
        found = ports[name][side] if name in ports else [name]
        if len(found) != 1:
            raise BnnError(f"The nested graph {name!r} needs one input and one output.")
        return found[0]

    edges += [(port(prefix + a, 1), port(prefix + b, 0)) for a, b in graph["edges"]]
    places = {target: place for place, (_, target) in enumerate(edges)}
    inputs, outputs = ([n.name for n in own if n.kind == kind] for kind in ("Input", "Output"))
    return edges, inputs, sorted(outputs, key=lambda name: places.get(name, 0))


def _running_order(nodes: dict[str, Node], sources: dict[str, list[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError as error:
        loop = error.args[1]
        nodes[loop[0]].refuse(
            f"is recurrent ({' -> '.join(map(repr, loop[:6]))}). Only feed-forward graphs run"
        )


def _check(node: Node, sources: list[str]) -> None:
    if node.kind == "Delay":
        node.refuse("is a delay. Here every layer takes the same frame's spikes")
    if node.kind not in (*_KNOWN, "Input", "Output"):
        node.refuse(f"is of the kind {node.kind[:40]!r}. These are read: {', '.join(_KNOWN)}")
    if len(sources) > 1:
        node.refuse(
            f"merges {sources[0]!r} and {sources[1]!r}. A spiking layer has one source, so skip "
            "connections are not read"
        )
    if not sources:
        node.refuse("has no source")
