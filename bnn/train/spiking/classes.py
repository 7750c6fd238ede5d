"""Teaching a spiking network to name each clip's class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bnn.data import Dataset, built_in
from bnn.data.clips.events import holds_events
from bnn.data.clips.gen1 import holds_boxes
from bnn.data.clips.settings import AUDIO, EVENTS
from bnn.data.folders import files_below, naming
from bnn.network import Input, Tensor
from bnn.network.raw import checked_batch
from bnn.progress import note
from bnn.train.history import validated_rows
from bnn.train.layer_spec import GLOBAL, INPUT, LayerSpec
from bnn.train.prepare import Parts, report_clipping
from bnn.train.recipe import Recipe
from bnn.train.spiking.augment import varied
from bnn.train.spiking.encoding import clip_input
from bnn.train.spiking.objective import Outputs, Targets
from bnn.train.spiking.plan import SpikingPlan, backbone_plan
from bnn.words import plural

SCORES = "scores"
OUTPUT = "output"

# A firing rate runs only from 0 to 1, which is too little for a logit.
_LOGIT_OF_FULL_RATE = 20.0


@dataclass(frozen=True)
class Classification:
    """The logits of a chunk are the mean of its frames' scores."""

    recipe: Recipe
    parts: Parts
    classes: int
    sound: bool = False

    def __len__(self) -> int:
        return len(self.parts.train)

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.parts.train.x, self.parts.train.y

    def batch(
        self, rows: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Targets]:
        clips, labels = self.parts.train.x[rows], self.parts.train.y[rows]
        if rng is not None and self.recipe.augments:
            clips = varied(self.recipe, clips, self.sound, rng)
        return clips, (np.broadcast_to(labels[:, None], clips.shape[:2]),)

    def loss(self, outputs: Mapping[str, Any], targets: tuple[Any, ...]) -> Any:
        from bnn.backend import tf
        from bnn.train.loss import Loss

        assert self.recipe.spiking
        factor = _LOGIT_OF_FULL_RATE if self.recipe.spiking.readout == "spikes" else 1.0
        loss = Loss(self.recipe, np.bincount(self.parts.train.y, minlength=self.classes))
        return loss(factor * tf.reduce_mean(outputs[SCORES], axis=1), targets[0][:, 0], None)

    def validate(self, outputs_of: Outputs) -> dict[str, float]:
        if not (split := self.parts.validation):
            return {}
        split = split.take(validated_rows(len(split)))
        return {"accuracy": float(np.mean(real_labels(outputs_of, split.x) == split.y))}


def real_labels(outputs_of: Outputs, clips: np.ndarray) -> np.ndarray:
    scores = outputs_of(clips)[SCORES].sum(axis=1, dtype=np.float64)
    # Equal spike counts must stay equal as float32 means, for the lowest class to win the tie.
    return scores.round(5).argmax(axis=-1)


def usual_recipe(data: object) -> str | None:
    """For data that only a spiking network takes. Sound files are also a sensor's recordings."""
    if isinstance(data, Dataset):
        return {EVENTS: "spiking", AUDIO: "keyword"}.get(str(data.front_end.get("kind")))
    if not isinstance(data, str | Path) or data in built_in.NAMES or not Path(data).is_dir():
        return None
    if holds_boxes(data):
        return "detector"
    # Other data may have a stray .bin or .dat file beside it, so the majority wins.
    with naming(Path(data)):
        votes = sum(1 if holds_events(path) else -1 for path in files_below(Path(data), bool))
    return "spiking" if votes > 0 else None


def classifier_plan(recipe: Recipe, input_layer: Input, classes: int) -> SpikingPlan:
    """The recipe's layers, and a readout that gives `scores`."""
    plan = backbone_plan(recipe, input_layer)
    last = (plan.blocks[-1].name if plan.blocks else INPUT,)
    if plan.settings.readout == "sum":
        return plan.with_head(LayerSpec("dense", SCORES, last, neurons=classes))
    if len(plan.shapes[last[0]]) == 1:
        plan = plan.with_layer(LayerSpec("dense", SCORES, last, neurons=classes))
        return replace(plan, outputs=(SCORES,))
    plan = plan.with_layer(LayerSpec("conv", OUTPUT, last, channels=classes, size=1))
    *hidden, count = plan.with_layer(
        LayerSpec("average_pool", SCORES, (OUTPUT,), size=GLOBAL)
    ).blocks
    count = replace(count, result=Tensor((classes,), count.result.values))
    return replace(plan, blocks=(*hidden, count), outputs=(SCORES,))


def prepare_clips(recipe: Recipe, data: Dataset, parts: Parts) -> SpikingPlan:
    input_layer = clip_input(recipe, parts.train.x)
    plan = classifier_plan(recipe, input_layer, data.classes)
    frames, *shape = parts.train.x.shape[1:]
    note(
        f"A clip is {plural(frames, 'frame')} of {' x '.join(map(str, shape))}. Each value "
        f"becomes one of {input_layer.values.levels} levels."
    )
    for split, what in ((parts.train, "training"), (parts.test, "held-out")):
        checked_batch(input_layer, split.x)
        report_clipping(input_layer, split, what, data)
    return plan
