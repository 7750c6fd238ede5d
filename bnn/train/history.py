"""The loss and the validation figure by epoch, as a network's notes keep them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

NOTES_KEY = "history"

# These bound the notes' size, and the time that validation adds to a run.
_MOST_EPOCHS = 50
_VALIDATED_SAMPLES = 2000

History = list[dict[str, Any]]


def is_recorded(epoch: int, epochs: int) -> bool:
    """Epochs count from 1. A long run records the first, the last and evenly spaced ones."""
    return epoch in (1, epochs) or epoch % math.ceil(epochs / _MOST_EPOCHS) == 0


def entry(epoch: float, step: str, loss: float, validation: Mapping[str, float]) -> dict[str, Any]:
    """A step may end within an epoch. JSON has no NaN, so such a figure is left out."""
    figures = {"loss": loss} | {f"validation_{name}": value for name, value in validation.items()}
    rounded = {name: float(f"{n:.5g}") for name, n in figures.items() if math.isfinite(n)}
    return {"epoch": round(epoch, 3), "step": step, **rounded}


def validated_rows(count: int, most: int = _VALIDATED_SAMPLES) -> slice:
    return slice(None, None, math.ceil(count / min(most, _VALIDATED_SAMPLES)))
