"""A recipe's `[spiking]` section. See docs/spiking-training.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from bnn.convert.spiking import Formats
from bnn.errors import BnnError
from bnn.train.settings import check_choices, check_keys, check_ranges, refuse_setting

_LAYER_CHOICES = {
    "neuron": ("if", "lif", "plif"),
    "reset": ("hard", "soft"),
    "norm": ("before", "after"),
}
# The frames of a chunk are unrolled, so the time to set training up grows with their number.
MAX_CHUNK = 256


@dataclass(frozen=True)
class LayerSettings:
    """A leaky potential keeps `1 − 1 ÷ tau` of itself each frame. PLIF neurons start from that.

    `threshold` scales weights and potentials, and so sets how much of their format they use.
    `norm` is the batch norm's place beside the weights. `format` is that of weights and
    potentials, or one for each, as in `Q2.6/Q8.8`.
    """

    neuron: str = "lif"
    tau: float = 2.0
    threshold: float = 1.0
    reset: str = "hard"
    norm: str = "after"
    format: str = "Q8.8"

    def __post_init__(self) -> None:
        check_choices(self, _LAYER_CHOICES)
        check_ranges(self, {"tau": (1.01 if self.neuron == "plif" else 1, 10**4)})
        check_ranges(self, {"threshold": (0.01, 100)})
        if not isinstance(self.format, str) or "=" in self.format:
            refuse_setting(self, "format", 'a text like "Q8.8" or "Q2.6/Q8.8"')
        Formats.parse(self.format)


@dataclass(frozen=True)
class SpikingSettings(LayerSettings):
    """Those of every layer, but for what `layers` changes by a layer's name.

    Gradients reach back within a `chunk` of frames. `activity_penalty` times the mean firing rate
    is added to the loss. The `readout` is a `sum` of weighted spikes, or a count of `spikes`.
    """

    chunk: int = 16
    activity_penalty: float = 0.0
    readout: str = "sum"
    layers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choices(self, {"readout": ("sum", "spikes")})
        check_ranges(self, {"chunk": (1, MAX_CHUNK)}, whole=True)
        check_ranges(self, {"activity_penalty": (0, 1000)})
        tables = self.layers.values() if isinstance(self.layers, Mapping) else [None]
        if not all(isinstance(table, Mapping) for table in tables):
            raise BnnError(
                "In [spiking], layers holds a section for each, like [spiking.layers.conv1]. Put "
                "the list of layers above [spiking]."
            )
        for name in self.layers:
            try:
                self.of_layer(name)
            except BnnError as error:
                raise BnnError(f"Layer {name!r} cannot be trained. {error}") from error

    def overridden(
        self, neuron: str | None = None, formats: str | Sequence[str] = ()
    ) -> SpikingSettings:
        """With a command's options. Each format may follow `LAYER=`."""
        shared, layers = self.format, dict(self.layers)
        for entry in [formats] if isinstance(formats, str) else formats:
            name, _, text = str(entry).rpartition("=")
            if name:
                layers[name] = {**layers.get(name, {}), "format": text}
            else:
                shared = text
        return replace(self, neuron=neuron or self.neuron, format=shared, layers=layers)

    def as_trained(self) -> SpikingSettings:
        """Without formats and thresholds, which matter only once training is over."""
        later: dict[str, Any] = {
            "format": LayerSettings.format,
            "threshold": LayerSettings.threshold,
        }
        tables = {
            name: {key: value for key, value in table.items() if key not in later}
            for name, table in self.layers.items()
        }
        return replace(self, **later, layers={name: own for name, own in tables.items() if own})

    def of_layer(self, name: str) -> LayerSettings:
        shared = {each.name: getattr(self, each.name) for each in fields(LayerSettings)}
        check_keys(own := self.layers.get(name, {}), shared)
        return LayerSettings(**{**shared, **own})
