"""How a recording becomes a clip of frames, and what a network remembers of that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bnn.errors import BnnError, reading_record

EVENTS, AUDIO = "events", "audio"
MAX_FRAMES = 2**16
MAX_SIDE = 2**11
MAX_SAMPLE_RATE = 384_000

# None is taken from the recordings.
_USUAL: dict[str, dict[str, Any]] = {
    EVENTS: {"frames": 10, "frame_ms": 30.0, "binary": False, "size": None},
    AUDIO: {
        "frames": 2,
        "clip_ms": 1000.0,
        "rows": 48,
        "coefficients": 10,
        "bands": 40,
        "window_ms": 40.0,
        "sample_rate": None,
    },
}
_WHOLE = {
    "frames": (1, MAX_FRAMES),
    "rows": (1, 1024),
    "coefficients": (1, 256),
    "bands": (1, 256),
    "sample_rate": (1000, MAX_SAMPLE_RATE),
}
_MILLISECONDS = {"frame_ms": (0.001, 60_000), "clip_ms": (10, 60_000), "window_ms": (2, 250)}


@dataclass(frozen=True)
class ClipSettings:
    """A clip has `frames` frames. What is left out is usual, or follows from the recordings.

    Events: a frame lasts `frame_ms`, and has `size`, as (height, width). It counts each pixel's
    events, or with `binary` says whether there was one.

    Audio: `clip_ms` of sound at `sample_rate` give `rows` rows, which the frames share out. A row
    is the first `coefficients` MFCCs of `window_ms` of sound in `bands` mel bands.
    """

    frames: int | None = None
    frame_ms: float | None = None
    binary: bool | None = None
    size: tuple[int, int] | None = None
    clip_ms: float | None = None
    rows: int | None = None
    coefficients: int | None = None
    bands: int | None = None
    window_ms: float | None = None
    sample_rate: int | None = None

    def __post_init__(self) -> None:
        for key, (least, most) in (_WHOLE | _MILLISECONDS).items():
            value, whole = getattr(self, key), key in _WHOLE
            kinds = (int,) if whole else (int, float)
            if value is not None and not (type(value) in kinds and least <= value <= most):
                raise BnnError(
                    f"A clip's {key} must be a {'whole ' * whole}number from {least:,} to "
                    f"{most:,}, not {value!r}."
                )
        if self.frame_ms and abs(self.frame_ms * 1000 - self.frame_us) > 1e-6:
            raise BnnError(f"A frame lasts whole microseconds, not {self.frame_ms} ms.")
        if not isinstance(self.binary, bool | None):
            raise BnnError(f"A clip's binary must be true or false, not {self.binary!r}.")
        if self.size is not None:
            pair = isinstance(self.size, list | tuple) and len(self.size) == 2
            if not pair or not all(type(n) is int and 1 <= n <= MAX_SIDE for n in self.size):
                raise BnnError(
                    f"A frame's size must be a height and a width from 1 to {MAX_SIDE:,}, not "
                    f"{self.size!r}."
                )
            object.__setattr__(self, "size", tuple(self.size))
        if (events := self._given(EVENTS)) and (audio := self._given(AUDIO)):
            raise BnnError(f"{events[0]} is for events, and {audio[0]} for audio. Leave one out.")
        if self.rows and self.frames and self.rows % self.frames:
            raise BnnError(f"{self.frames} frames cannot share {self.rows} rows. Use a multiple.")
        if self.coefficients and self.bands and self.coefficients > self.bands:
            raise BnnError(
                f"{self.bands} bands give no {self.coefficients} coefficients. Add some."
            )
        if self.window_ms and self.clip_ms and self.window_ms > self.clip_ms:
            raise BnnError(f"A window of {self.window_ms} ms outlasts the clip. Shorten it.")

    @property
    def kind(self) -> str | None:
        """`events` or `audio`, once a setting says which."""
        return next((kind for kind in _USUAL if self._given(kind)), None)

    @property
    def frame_us(self) -> int:
        assert self.frame_ms
        return round(self.frame_ms * 1000)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one frame, once the settings are complete."""
        if self.size:
            return (*self.size, 2)
        assert self.rows and self.frames and self.coefficients
        return (self.rows // self.frames, self.coefficients)

    def completed(self, kind: str, **found: Any) -> ClipSettings:
        """With what was `found` in the recordings, or else is usual, for all that was left out."""
        if self.kind not in (None, kind):
            raise BnnError(
                f"It holds {kind}, and {self._given(str(self.kind))[0]} is a setting for "
                f"{self.kind}. Leave that out."
            )
        usual = _USUAL[kind] | found
        return replace(self, **{key: usual[key] for key in usual if getattr(self, key) is None})

    def record(self) -> dict[str, Any]:
        """JSON data for `Graph.front_end`."""
        kind = self.kind or EVENTS
        settings = self.completed(kind)
        record = {key: getattr(settings, key) for key in _USUAL[kind]}
        return {"kind": kind} | record | ({"size": list(self.size)} if self.size else {})

    def _given(self, kind: str) -> list[str]:
        return [key for key in _USUAL[kind] if key != "frames" and getattr(self, key) is not None]


def clip_settings_in(front_end: Mapping[str, Any]) -> ClipSettings | None:
    """None unless the network's clips came from recordings."""
    if front_end.get("kind") not in (EVENTS, AUDIO):
        return None
    with reading_record("clips"):
        record = {key: front_end[key] for key in _USUAL[front_end["kind"]]}
        if None in record.values():
            raise ValueError(record)
        return ClipSettings(**record)
