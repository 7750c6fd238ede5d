"""Recipes: the settings of a training run, read from small TOML files. See docs/training.md."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from bnn.data import ClipSettings, TableSettings
from bnn.detection.settings import DetectionSettings
from bnn.errors import BnnError
from bnn.files import StrPath, file_or_shipped, weights_folder
from bnn.raster.settings import RasterSettings
from bnn.train.layer_spec import LayerSpec, read_layer
from bnn.train.recipe_limits import check_kind, check_values
from bnn.train.settings import Bits, check_keys, refuse_setting, with_both_widths
from bnn.train.short_form import parse_layers
from bnn.train.spiking.settings import SpikingSettings

MAX_RECIPE_BYTES = 2**16
MAX_HIDDEN_LAYERS = 64

_ENCODINGS = ("input_threshold", "input_bits", "thermometer")
_SECTIONS = {"table": TableSettings, "raster": RasterSettings, "clips": ClipSettings}
# Each of these makes a recipe one of another kind.
_OPTIONAL_SECTIONS: dict[str, type] = {"spiking": SpikingSettings, "detection": DetectionSettings}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the default recipe, and fill in whatever a file leaves out.

    `layers` may be given as a file gives them: the short form, or a list of sizes and tables.
    """

    layers: tuple[int | LayerSpec, ...] = (256, 256, 256)
    weights: str = "binary"
    sparsity: float = 0.5
    batch_norm: bool = True
    input_threshold: float | None = None
    real_inputs: str = "bits"
    epochs: int = 40
    real_share: float = 0.25
    batch_size: int = 100
    real_learning_rate: float = 0.003
    learning_rate: float = 0.005
    label_smoothing: float = 0.1
    shift: float = 1.0
    rotation: float = 0.0
    zoom: float = 0.0
    scenes: int = 0
    validation: float = 0.0
    seed: int = 0
    weight_bits: Bits = 1
    activation_bits: Bits = 1
    input_bits: int | None = None
    thermometer: int | None = None
    input_shape: tuple[int, ...] | None = None
    table: TableSettings = field(default_factory=TableSettings)
    raster: RasterSettings = field(default_factory=RasterSettings)
    warp: float = 0.0
    mirror: bool = False
    balance: float = 0.0
    gradual: float = 0.8
    peaked_gradient: bool = True
    bop: bool = False
    recalibrate: bool = True
    teacher_weight: float = 0.9
    temperature: float = 2.0
    xla: bool | None = None
    bfloat16: bool | None = None
    clips: ClipSettings = field(default_factory=ClipSettings)
    spiking: SpikingSettings | None = None
    detection: DetectionSettings | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "layers", self._read_layers())
        for key, kind in (_SECTIONS | _OPTIONAL_SECTIONS).items():
            if (section := getattr(self, key)) is None and key in _OPTIONAL_SECTIONS:
                continue
            if isinstance(section, Mapping):
                check_keys(section, [each.name for each in fields(kind)])
                object.__setattr__(self, key, kind(**section))
            if not isinstance(getattr(self, key), kind):
                refuse_setting(self, key, f"a section, [{key}]")
        if (shape := self.input_shape) is not None:
            listed = isinstance(shape, list | tuple) and 1 <= len(shape) <= 3
            if not listed or not all(type(size) is int and size > 0 for size in shape):
                refuse_setting(
                    self, "input_shape", "1 to 3 sizes with the channels last, like [28, 28, 1]"
                )
            object.__setattr__(self, "input_shape", tuple(shape))
        check_values(self)
        check_kind(self)
        if self.weights == "ternary" and self.weight_bits not in (1, "ternary"):
            raise BnnError(f"Weights cannot be ternary and of {self.weight_bits} bits. Choose one.")
        if len(given := [key for key in _ENCODINGS if getattr(self, key) is not None]) > 1:
            raise BnnError(f"The settings {' and '.join(given)} each encode the input. Choose one.")

    @property
    def augments(self) -> bool:
        return bool(self.shift or self.rotation or self.zoom or self.warp or self.mirror)

    @property
    def specs(self) -> list[LayerSpec]:
        return [LayerSpec("dense", neurons=n) if isinstance(n, int) else n for n in self.layers]

    @property
    def weight_width(self) -> Bits:
        """That of the layers that set none."""
        return "ternary" if self.weights == "ternary" else self.weight_bits

    def settings(self) -> dict[str, Any]:
        """JSON data from which `Recipe` is made again.

        It identifies checkpoints, so the settings after `seed` appear only where they are used.
        """
        names, defaults = [each.name for each in fields(self)], Recipe()
        optional = names[names.index("seed") + 1 :]
        unused = {name for name in optional if getattr(self, name) == getattr(defaults, name)}
        plain = asdict(self)
        plain["layers"] = [n if isinstance(n, int) else n.table() for n in self.layers]
        return json.loads(json.dumps({name: plain[name] for name in names if name not in unused}))

    def overridden(self, options: Mapping[str, Any]) -> Recipe:
        """With a command's options, other than None. They displace what contradicts them.

        Those of a section go by their plain names.
        """
        changes = with_both_widths({k: v for k, v in options.items() if v is not None})
        sections = {
            key: {
                each.name: changes.pop(each.name) for each in fields(kind) if each.name in changes
            }
            for key, kind in _SECTIONS.items()
        }
        if spiking := {key: changes.pop(key) for key in ("neuron", "formats") if key in changes}:
            if not self.spiking:
                raise BnnError("Neurons and formats are for a spiking recipe, such as spiking.")
            changes["spiking"] = self.spiking.overridden(**spiking)
        if changes.keys() & _ENCODINGS:
            changes = dict.fromkeys(_ENCODINGS) | changes
        if "sparsity" in changes:
            changes = {"weights": "ternary", "weight_bits": 1} | changes
        elif "weight_bits" in changes:
            changes["weights"] = "binary"
        if "window" in sections["table"]:
            sections["table"].setdefault("hop", None)
        changes |= {key: replace(getattr(self, key), **own) for key, own in sections.items()}
        return replace(self, **changes)

    def _read_layers(self) -> tuple[int | LayerSpec, ...]:
        given: Any = self.layers
        entries = parse_layers(given) if isinstance(given, str) else given
        if not isinstance(entries, list | tuple) or len(entries) > MAX_HIDDEN_LAYERS:
            refuse_setting(self, "layers", f"a list of up to {MAX_HIDDEN_LAYERS} hidden layers")
        layers: list[int | LayerSpec] = []
        for number, entry in enumerate(entries, 1):
            if isinstance(entry, LayerSpec | Mapping):
                table = entry.table() if isinstance(entry, LayerSpec) else entry
                layers.append(read_layer(table, number))
            elif type(entry) is int and entry > 0:
                layers.append(entry)
            else:
                refuse_setting(
                    self, "layers", 'whole numbers above 0, tables, or one text like "c32,p,64"'
                )
        return tuple(layers)


def load_recipe(source: Recipe | StrPath | None = None, usual: str | None = None) -> Recipe:
    """Read a TOML file, or a built-in recipe by name. None gives the `usual` or default recipe.

    A file that has no layers changes the `usual` recipe.
    """
    if (source := source or usual) is None or isinstance(source, Recipe):
        return source or Recipe()
    path = file_or_shipped(source, built_in_recipes(), "recipe", ".toml")
    try:
        if path.stat().st_size > MAX_RECIPE_BYTES:
            raise BnnError(f"It is larger than the limit of {MAX_RECIPE_BYTES >> 10} kB.")
        recipe = _from_settings(settings := tomllib.loads(path.read_text("utf-8-sig")))
        if "layers" in settings or usual is None:
            return recipe
        changes = {key: getattr(recipe, key) for key in with_both_widths(settings)}
        displaced: dict[str, Any] = {"weight_bits": 1} if "weights" in changes else {}
        displaced |= dict.fromkeys(_ENCODINGS) if changes.keys() & _ENCODINGS else {}
        return replace(load_recipe(usual), **displaced | changes)
    except BnnError as error:
        raise BnnError(f"Cannot use the recipe {path}. {error}") from error
    except (OSError, RecursionError, ValueError) as error:
        raise BnnError(f"Cannot read the recipe {path}: {error}. Save it as UTF-8 TOML.") from error


def built_in_recipes() -> dict[str, Path]:
    folders = (Path(__file__).with_name("recipes"), weights_folder())
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.toml"))}


def _from_settings(settings: dict[str, Any]) -> Recipe:
    if not settings:
        raise BnnError("It sets nothing. Leave it out to use the default recipe.")
    check_keys(settings, ["bits", *(each.name for each in fields(Recipe))])
    recipe = Recipe(**with_both_widths(settings))
    widths = {recipe.weight_width, *(spec.weight_bits for spec in recipe.specs)}
    if "sparsity" in settings and "ternary" not in widths:
        raise BnnError('Only ternary weights have a sparsity. Add weights = "ternary".')
    return recipe
