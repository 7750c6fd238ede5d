"""Teaching a spiking network to find boxes: SSD's heads, and the batches that they learn from."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnn.data import ClipSettings
from bnn.data.dataset import check_size
from bnn.detection.anchors import BACKGROUND, OFFSETS, UNLABELLED, match, place_anchors
from bnn.detection.boxes import Boxes
from bnn.detection.decoding import Decoder, anchor_values
from bnn.detection.excerpts import Excerpts
from bnn.detection.labels import scored_boxes
from bnn.detection.scoring import mean_precision
from bnn.errors import BnnError
from bnn.network import SPIKES, Input
from bnn.train.layer_spec import INPUT, LayerSpec
from bnn.train.recipe import Recipe
from bnn.train.settings import nearest
from bnn.train.spiking.encoding import clip_input
from bnn.train.spiking.objective import Outputs, Targets
from bnn.train.spiking.plan import SpikingPlan, backbone_plan

# Nearly every anchor is background. Starting from that spares the first updates the lesson.
_BACKGROUND_ODDS = 99
# These keep a progress line, and the choice of the input's levels, quick on any data.
VALIDATED_CLIPS = 100
_SAMPLED_VALUES = 2**25


def detector_plan(recipe: Recipe, input_layer: Input, classes: int) -> SpikingPlan:
    """The recipe's layers, and a head `head1`, `head2`, … on each of its maps."""
    assert recipe.detection
    plan, anchors = backbone_plan(recipe, input_layer), len(recipe.detection.ratios)
    maps = [name for name, shape in plan.shapes.items() if len(shape) == 3 and name != INPUT]
    bias = np.zeros((anchors, anchor_values(classes)))
    bias[:, OFFSETS + BACKGROUND] = math.log(_BACKGROUND_ODDS * classes)
    for number, name in enumerate(recipe.detection.maps, 1):
        if name not in maps:
            raise BnnError(
                f"[detection] has {name!r} among its maps, and no layer of that name gives one. "
                f"Use {nearest(name, maps) or 'a convolution'}."
            )
        head = LayerSpec("conv", f"head{number}", (name,), channels=bias.size, size=3)
        plan = plan.with_head(head, bias.ravel())
    return plan


def float_decoder(recipe: Recipe, clips: ClipSettings, names: Sequence[str]) -> Decoder:
    """That of the network in training. Layers that do not join are refused before any is read."""
    assert recipe.detection
    any_levels = Input(INPUT, (), clips.shape, np.array([[0.5]]), values=SPIKES, clips=True)
    plan = detector_plan(recipe, any_levels, len(names))
    plan.check_complete()
    maps = [plan.shapes[name] for name in plan.outputs]
    anchors = place_anchors(clips.shape, maps, recipe.detection.anchors)
    units = dict.fromkeys(plan.outputs, 1.0)
    return Decoder(clips.shape, anchors, units, tuple(names), recipe.detection)


def check_batch(recipe: Recipe, clips: ClipSettings, decoder: Decoder) -> None:
    frame_bytes = math.prod(clips.shape) + len(decoder.anchors) * (1 + OFFSETS) * 4
    check_size("A batch of clips", (recipe.batch_size, clips.frames or 1), frame_bytes)


def input_for(recipe: Recipe, excerpts: Excerpts) -> Input:
    rows = spread(len(excerpts), _SAMPLED_VALUES // math.prod(excerpts.shape))
    return clip_input(recipe, np.stack([excerpts.read(row)[0] for row in rows]))


@dataclass(frozen=True)
class BoxFinding:
    """The targets are each anchor's class and offsets, as `match` gives them."""

    recipe: Recipe
    decoder: Decoder
    train: Excerpts
    validation: Excerpts | None
    arrays: tuple[np.ndarray, ...]

    def __len__(self) -> int:
        return len(self.train)

    def batch(
        self, rows: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Targets]:
        anchors, clips = self.decoder.anchors, np.empty((len(rows), *self.train.shape), np.uint8)
        classes = np.full((*clips.shape[:2], len(anchors)), UNLABELLED, np.int32)
        offsets = np.zeros((*classes.shape, OFFSETS), np.float32)
        for place, row in enumerate(rows):
            clip, truths = self.train.read(row)
            if rng is not None and self.recipe.augments:
                clip, truths = moved(self.recipe, clip, truths, rng)
            clips[place] = clip
            for frame, truth in truths.items():
                classes[place, frame], offsets[place, frame] = match(truth, anchors)
        return clips, (classes, offsets)

    def loss(self, outputs: Mapping[str, Any], targets: tuple[Any, ...]) -> Any:
        from bnn.train.spiking.ssd_model import multibox_loss

        heads = [outputs[name] for name in self.decoder.units]
        classes, offsets = targets
        return multibox_loss(heads, classes, offsets, anchor_values(len(self.decoder.names)))

    def validate(self, outputs_of: Outputs) -> dict[str, float]:
        if not self.validation:
            return {}
        truths, found = list[Boxes](), list[Boxes]()
        for row in spread(len(self.validation), VALIDATED_CLIPS):
            clip, labelled = self.validation.read(row)
            outputs = outputs_of(clip[None])
            for frame, truth in labelled.items():
                truths.append(truth)
                each = {name: values[0, frame] for name, values in outputs.items()}
                found.append(scored_boxes(self.decoder, each))
        result = mean_precision(truths, found, self.decoder.names)
        return {"map": result.map, "map_50": result.map_50}


def moved(
    recipe: Recipe, clip: np.ndarray, truths: dict[int, Boxes], rng: np.random.Generator
) -> tuple[np.ndarray, dict[int, Boxes]]:
    """Shifted, zoomed and mirrored at random, all frames alike. What comes in has no events."""
    lengths = np.array(clip.shape[2:0:-1])
    scale = np.full(2, 1 + rng.uniform(-recipe.zoom, recipe.zoom))
    scale[0] *= rng.choice((-1, 1)) if recipe.mirror else 1
    shift = lengths / 2 * (1 - scale) + rng.uniform(-recipe.shift, recipe.shift, 2).round()
    for axis, length, factor, start in zip((2, 1), lengths, scale, shift, strict=True):
        sources = np.floor((np.arange(length) + 0.5 - start) / factor).astype(np.intp)
        clip = clip.take(sources, axis, mode="clip")
        np.moveaxis(clip, axis, 0)[(sources < 0) | (sources >= length)] = 0

    def follow(boxes: Boxes) -> Boxes:
        corners = np.sort(boxes.corners.reshape(-1, 2, 2) * scale + shift, axis=1)
        return Boxes.true(corners, boxes.labels).within(clip.shape[1:])

    return clip, {frame: follow(boxes) for frame, boxes in truths.items()}


def spread(count: int, most: int) -> range:
    """At most so many of `count` places, evenly apart."""
    return range(0, count, math.ceil(count / max(1, most)) or 1)
