"""The networks of a sweep: the one that was given, or a family of recipes to train."""

from __future__ import annotations

import io
import itertools
import json
import math
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.api.analysis import evaluate
from bnn.api.evaluation import Evaluation
from bnn.api.network import Network, NetworkLike, shipped_networks
from bnn.api.training import data_for
from bnn.build.architecture import hardware_part
from bnn.build.script import synthetic_samples
from bnn.data import DataLike, Dataset, Split, load_clips, provenance, simulation_samples
from bnn.data.dataset import UNLABELLED
from bnn.data.sources import load_for_network
from bnn.errors import BnnError
from bnn.files import StrPath, digest
from bnn.network import Graph
from bnn.plan.tiles import at_tile
from bnn.raster.dataset import SceneSet, holds_scenes
from bnn.sweep.stand_in import stand_in
from bnn.train.recipe import Recipe, built_in_recipes, load_recipe
from bnn.train.settings import is_number
from bnn.train.spiking.classes import usual_recipe

MAX_MEMBERS = 64
MAX_SAMPLES = 10_000
_USUAL_VALIDATION = 0.1
_USUAL_SAMPLES, _USUAL_CLIPS = 16, 4
_LABELS = {"layers": "{}", "bits": "{} bits", "formats": "{}"}


@dataclass(frozen=True)
class Member:
    """`stem` names its file. It follows from the recipe, and not from its place in the lists."""

    label: str
    stem: str
    recipe: Recipe
    stand_in: Graph


def is_recipe(source: NetworkLike | Recipe | None) -> bool:
    """A shipped network shares its name with its recipe, and is then taken as the network."""
    if source is None or isinstance(source, Recipe | Network):
        return not isinstance(source, Network)
    if Path(source).is_file() or Path(source).suffix:
        return Path(source).suffix.lower() == ".toml"
    return str(source) in built_in_recipes().keys() - shipped_networks().keys()


def family(
    source: Recipe | StrPath | None,
    name: str,
    data: DataLike | SceneSet,
    lists: Mapping[str, Sequence[Any]],
    shared: Mapping[str, Any],
) -> tuple[list[Member], Dataset | SceneSet]:
    """A member for each combination of the `lists`, and the data, which is read once for all."""
    lists = {key: values for key, values in lists.items() if values}
    if math.prod(map(len, lists.values())) > MAX_MEMBERS:
        raise BnnError(f"The lists make more than the limit of {MAX_MEMBERS} networks. Cut them.")
    by_pixel = holds_scenes(data)
    usual = "segment" if by_pixel else usual_recipe(data)
    base = load_recipe(source, usual).overridden(shared)
    base = replace(base, validation=base.validation or _USUAL_VALIDATION)
    if base.detection:
        raise BnnError("A detector has no accuracy to compare. Train it, and explore the network.")
    if (base.spiking and by_pixel) or (usual and not by_pixel and not base.spiking):
        raise BnnError(f"The recipe does not suit this data. Use the recipe {usual}.")
    recipes: dict[str, tuple[str, Recipe]] = {}
    for values in itertools.product(*lists.values()):
        changes = dict(zip(lists, values, strict=True))
        label = ", ".join(_LABELS[key].format(value) for key, value in changes.items())
        recipe = base.overridden(changes)
        stem = f"net_{digest(json.dumps(recipe.settings()))[:8]}"
        recipes.setdefault(stem, (label.replace("ternary bits", "ternary") or name, recipe))
    if base.spiking and not isinstance(data, SceneSet):
        loaded: Dataset | SceneSet = load_clips(data, base.clips)
    else:
        loaded = data_for(base, data, by_pixel)
    members: list[Member] = []
    for stem, (label, recipe) in recipes.items():
        # The notes are about the data, and would be the same each time.
        with redirect_stderr(io.StringIO() if members else sys.stderr):
            members.append(Member(label, stem, recipe, stand_in(recipe, loaded)))
    return members, loaded


def tested(network: Network, data: DataLike | None) -> tuple[Any, str | None, float | None]:
    """The data as read, its name, and the test accuracy: from `data`, or as training noted it."""
    graph = network.graph
    if data is None:
        noted: Any = graph.notes.get("accuracy")
        if not (is_number(noted) and 0 <= noted <= 1) or provenance.NOTES_KEY not in graph.notes:
            return None, None, None
        return None, provenance.source_name(graph), noted
    if graph.boxes:
        raise BnnError("A detector's backbone has no accuracy. Leave out --data.")
    loaded = data if holds_scenes(data) else load_for_network(data, graph)
    figures = evaluate(network, loaded)
    assert isinstance(figures, Evaluation)
    return (
        loaded,
        loaded.name if isinstance(loaded, Dataset) else Path(loaded).name,
        figures.accuracy,
    )


def verifying_samples(graph: Graph, data: object, count: int | None, tile: str | None) -> Split:
    """Of the data if that holds samples of the design's size, and otherwise synthetic."""
    count = count or (_USUAL_CLIPS if graph.spiking else _USUAL_SAMPLES)
    if isinstance(data, Dataset) and not tile:
        x = simulation_samples(data, graph)[0].x
        x = x[np.unique(np.arange(count) * len(x) // count)]
    else:
        x = synthetic_samples(at_tile(graph, tile) if tile else hardware_part(graph), count)
    return Split(x, np.full(len(x), UNLABELLED))
