"""What `train_network` does with a recipe that has `[detection]`. See docs/detection.md."""

from __future__ import annotations

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from bnn.api.detecting import TRAINED_ON, unseen
from bnn.api.network import Network
from bnn.data import ClipSettings
from bnn.data.clips.events import common_extent
from bnn.data.clips.gen1 import Scene, read_scenes
from bnn.data.clips.settings import EVENTS
from bnn.detection.decoding import decoder_of
from bnn.detection.excerpts import Excerpts
from bnn.detection.labels import fingerprint, labelled_frames, need_labels, score_scenes
from bnn.errors import BnnError
from bnn.progress import note, working
from bnn.train.recipe import Recipe
from bnn.train.spiking import ssd
from bnn.train.spiking.run import train
from bnn.words import plural

if TYPE_CHECKING:
    from bnn.api.training import Destination

_NOT_FOR_DETECTORS = ("rotation", "warp", "balance", "label_smoothing")


@dataclass(frozen=True)
class DetectorResult:
    """COCO's mAP and that at IoU 0.5, on `count` labelled frames of the folder's `split`.

    The `real_` figures are those before rounding to fixed point. `activity` has each layer's
    firing rate on training clips.
    """

    network: Network
    map: float
    map_50: float
    real_map: float
    real_map_50: float
    validation_map: float | None
    validation_map_50: float | None
    split: str
    count: int
    activity: dict[str, float]


def train_detector(recipe: Recipe, data: object, destination: Destination) -> DetectorResult:
    _check_recipe(recipe)
    assert recipe.detection
    splits = _splits(recipe, data)
    clips, split = _clip_settings(recipe, splits), "test" if "test" in splits else "val"
    assert clips.frames
    names = recipe.detection.classes or _numbered_classes(splits)
    real_decoder = ssd.float_decoder(recipe, clips, names)
    ssd.check_batch(recipe, clips, real_decoder)
    # A fault in the held-out labels would otherwise show only after the last epoch.
    labelled = (labelled_frames(scene, clips, real_decoder) for scene in splits[split])
    need_labels(sum(map(len, labelled)), splits[split])
    seen, validation = [fingerprint(scene) for scene in splits["train"]], splits.get("val", [])
    with tempfile.TemporaryFile() as spool:
        with working(f"Cutting the recordings into clips of {plural(clips.frames, 'frame')}"):
            lessons = Excerpts(splits["train"], clips, real_decoder, spool)
            watched = [validation[n] for n in ssd.spread(len(validation), ssd.VALIDATED_CLIPS)]
            checks = Excerpts(watched, clips, real_decoder, spool) if watched else None
        plan = ssd.detector_plan(recipe, ssd.input_for(recipe, lessons), len(names))
        objective = ssd.BoxFinding(recipe, real_decoder, lessons, checks, (np.array(seen),))
        trained = train(recipe, plan, objective, destination.state, destination.resume)
    from bnn.train.spiking.ssd_model import FloatStream

    boxes = recipe.detection.record()
    graph = replace(trained.graph, class_names=names, boxes=boxes, front_end=clips.record())
    with working("Measuring the mAP"):
        real = score_scenes(FloatStream(trained.model), real_decoder, splits[split], clips)
        stream, decoder = Network(graph).stream(), decoder_of(graph)
        held_out: list[str] = [name for name in ("val", "test") if name in splits]
        fixed = {name: score_scenes(stream, decoder, splits[name], clips) for name in held_out}
    test, chosen_on = fixed[split], fixed.get("val")
    figures = {"map": test.map, "map_50": test.map_50}
    figures |= {"real_map": real.map, "real_map_50": real.map_50}
    notes = {**graph.notes, **figures, TRAINED_ON: " ".join(seen)}
    return DetectorResult(
        destination.deliver(replace(graph, notes=notes)),
        **figures,
        validation_map=chosen_on.map if chosen_on else None,
        validation_map_50=chosen_on.map_50 if chosen_on else None,
        split=split,
        count=test.count,
        activity={n: notes["activity"][n] for n in plan.shapes if n not in plan.outputs},
    )


def _check_recipe(recipe: Recipe) -> None:
    if not recipe.spiking:
        raise BnnError("A detector is a spiking network. Add [spiking] to the recipe.")
    for key in _NOT_FOR_DETECTORS:
        if getattr(recipe, key) not in (0, getattr(Recipe(), key)):
            raise BnnError(f"The setting {key} is not for detectors. Leave it out.")
    if recipe.spiking.readout != "sum":
        raise BnnError("A detector's heads are sums. Leave the setting readout out.")


def _splits(recipe: Recipe, data: object) -> dict[str, list[Scene]]:
    """`train`, and at least one of `val` and `test`."""
    if not isinstance(data, str | Path):
        raise BnnError("A detector learns from a folder of recordings and their boxes. Give that.")
    splits = read_scenes(data)
    if "train" not in splits:
        raise BnnError(
            f"{data} has no recordings in train/. Sort them into train/, val/ and test/."
        )
    if loose := splits.pop("all", None):
        note(f"Left out, as in none of train/, val/ and test/: {plural(len(loose), 'recording')}.")
    scenes = splits["train"]
    if recipe.validation and "val" not in splits and len(scenes) > 1:
        order = np.random.default_rng(recipe.seed).permutation(len(scenes))
        parts = np.split(order, [max(1, round(recipe.validation * len(scenes)))])
        splits["val"], splits["train"] = ([scenes[n] for n in sorted(part)] for part in parts)
    if len(splits) < 2:
        raise BnnError(f"{data} has nothing held out. Add test/ or val/, or give --validation.")
    seen = {fingerprint(scene) for scene in splits["train"]}
    return {n: each if n == "train" else unseen(each, seen) for n, each in splits.items()}


def _clip_settings(recipe: Recipe, splits: dict[str, list[Scene]]) -> ClipSettings:
    paths = [scene.path for scenes in splits.values() for scene in scenes]
    return recipe.clips.completed(EVENTS, size=recipe.clips.size or common_extent(paths))


def _numbered_classes(splits: dict[str, list[Scene]]) -> tuple[str, ...]:
    labels = (scene.boxes["class_id"] for scenes in splits.values() for scene in scenes)
    return tuple(map(str, range(max(each.max(initial=0) for each in labels) + 1)))
