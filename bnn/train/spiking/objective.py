"""What a spiking network is trained to do, such as naming a clip's class or finding boxes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np

Outputs = Callable[[np.ndarray], dict[str, np.ndarray]]
"""From raw clips to each of the float network's outputs, by (clip, frame)."""

Targets = tuple[np.ndarray, ...]
"""Each array is by (clip, frame), so that it can be cut into chunks along with the clips."""


class Objective(Protocol):
    def __len__(self) -> int:
        """The clips of an epoch."""

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """They identify the data, so that no other run continues from this one's checkpoint."""

    def batch(
        self, rows: np.ndarray, rng: np.random.Generator | None
    ) -> tuple[np.ndarray, Targets]:
        """Raw clips and their targets. With `rng` they may be varied, and by nothing else."""

    def loss(self, outputs: Mapping[str, Any], targets: tuple[Any, ...]) -> Any:
        """That of one chunk of frames, from tensors by (clip, frame)."""

    def validate(self, outputs_of: Outputs) -> dict[str, float]:
        """By name, figures from 0 to 1 on the validation clips, if there are any."""
