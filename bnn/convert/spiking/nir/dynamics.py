"""A NIR neuron's differential equations, as one forward Euler step a frame."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bnn.convert.spiking.description import RealLayer, RealNeurons, RealNorm
from bnn.convert.spiking.nir.conventions import NORSE, SNNTORCH, SPIKINGJELLY, Conventions
from bnn.convert.spiking.nir.nodes import Node

ByChannel = Callable[[np.ndarray, str], np.ndarray]
"""Takes a node's numbers and their key."""


def neuron_layers(
    node: Node, source: str, by_channel: ByChannel, rules: Conventions
) -> Iterator[RealLayer]:
    """Each feeds the next."""

    def numbers(key: str, usual: float | None = None) -> np.ndarray:
        return by_channel(node.numbers(key, usual), key)

    name, cuba = node.name, node.kind.startswith("Cuba")
    if cuba:
        leak, gain = _step(node, numbers("tau_syn"), numbers("w_in", 1), rules)
        # Norse adds a spike to the current as it is.
        gain = numbers("w_in", 1) if rules.framework == NORSE else gain
        yield RealNorm(f"{name}.w_in", source, gain)
        source = f"{name}.current"
        yield RealNeurons(source, f"{name}.w_in", 1 - leak, reset="none")
    if node.kind in ("I", "IF"):
        leak = v_leak = np.zeros(1)
        gain = _snapped(numbers("r") * (1 if rules.framework == NORSE else rules.dt))
    else:
        leak, gain = _step(node, numbers("tau_mem" if cuba else "tau"), numbers("r"), rules)
        v_leak = numbers("v_leak")
    yield RealNorm(f"{name}.r", source, gain)

    reset, v_reset = rules.resets.get(name, "none"), numbers("v_reset", 0)
    # Our potentials start at 0, so they are counted from where the framework's start.
    origin = {
        SPIKINGJELLY: v_reset,
        NORSE: v_reset if node.kind == "IF" else v_leak,
    }.get(rules.framework, np.zeros(1))
    neurons = RealNeurons(name, f"{name}.r", 1 - leak, reset=reset, bias=leak * (v_leak - origin))
    if reset == "none":
        yield neurons
        if origin.any():
            yield RealNorm(f"{name}.v", name, 1.0, origin)
        return
    rest = v_reset - origin if reset == "hard" else np.zeros(1)
    if np.ptp(rest):
        node.refuse("has a v_reset that differs between neurons. A layer has one")
    if reset == "soft" and origin.any():
        node.refuse("has a soft reset and starts at a potential other than 0")
    if rules.late and cuba and reset == "hard":
        node.refuse(
            "drops the step after each spike, as snnTorch's Synaptic does with reset_delay. Train "
            "it with reset_delay=False, and give --no-reset-delay"
        )
    threshold, strict = numbers("v_threshold") - origin, rules.framework != SPIKINGJELLY
    neurons = replace(neurons, threshold=threshold, rest=float(rest[0]), strict=strict)
    yield replace(neurons, reset="late") if rules.late and reset == "soft" else neurons


def _step(
    node: Node, tau: np.ndarray, r: np.ndarray, rules: Conventions
) -> tuple[np.ndarray, np.ndarray]:
    """The share that leaks away in a frame, and the input's gain."""
    dt = rules.dt
    # Norse 1.1 writes each time constant times its step.
    if rules.framework == NORSE and tau.min() < dt:
        dt *= dt
    with np.errstate(divide="ignore", invalid="ignore"):
        leak = _snapped(dt / tau)
        gain = _snapped(np.where(np.isinf(tau) & np.isinf(r), 1, dt * r / tau))
    if rules.framework == SNNTORCH:
        leak = leak.clip(0, 1)
    if not ((leak >= 0) & (leak <= 1)).all():
        node.refuse(
            f"has a time constant of {tau.min():.4g}, which is less than the time step. Give the "
            "--dt of the export, or --from norse if it came from there"
        )
    return leak, gain


def _snapped(numbers: np.ndarray) -> np.ndarray:
    """Undoes the float32 error in a simple fraction, which would otherwise decide ties."""
    simple = np.rint(numbers * 4096) / 4096
    return np.where(np.isclose(numbers, simple, rtol=5e-7, atol=0), simple, numbers)
