"""One Keras layer call that is being lowered."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnn.convert.grid import Weights
from bnn.convert.keras import functions
from bnn.convert.keras.calls import Call
from bnn.convert.lowering import Lowering
from bnn.convert.real import Real, Step
from bnn.network.window import Window


@dataclass(frozen=True, eq=False)
class Site:
    """`variables` gives the layer's weights in Keras's order."""

    lowering: Lowering
    call: Call
    variables: Iterator[np.ndarray]
    arithmetic: functions.Arithmetic

    def get(self, setting: str, default: Any = None) -> Any:
        value = self.call.config.get(setting)
        return default if value is None else value

    def variable(self, wanted: bool = True, otherwise: float = 0.0) -> np.ndarray:
        if not wanted:
            return np.array(otherwise, np.float32)
        if (found := next(self.variables, None)) is None:
            self.call.refuse("lacks some of its weights. Save the model again, as .keras")
        return found

    def then(self, real: Real, *steps: Step) -> Real:
        for step in steps:
            real = self.lowering.then(real, step)
        return real

    def activate(self, real: Real, function: Any, key: Any) -> Real:
        return functions.activate(self.lowering, real, function, key, self.arithmetic)

    def kernel(self, setting: str, arranged: Callable[[np.ndarray], np.ndarray]) -> Weights:
        return functions.quantised_kernel(
            self.lowering, self.variable(), self.get(setting), self.arithmetic, arranged
        )

    def spatially(self, real: Real, operation: Callable[[Real], Real]) -> Real:
        """Run an operation that wants the channels last."""
        if self.get("data_format") != "channels_first":
            return operation(real)
        return operation(real.moved(0, -1)).moved(-1, 0)

    def window(self, real: Real, size: Sequence[int], strides: Sequence[int]) -> Window:
        window = Window.plain(size, strides, self.get("dilation_rate", ()))
        match self.get("padding", "valid"):
            case "valid":
                return window
            case "same":
                return window.padded_same(real.shape[:-1])
            case "causal":
                return replace(window, padding=((window.span(0) - 1, 0),))
        self.call.refuse(f"has the padding {self.get('padding')!r}. Use valid, same or causal")
