"""What NIR leaves unsaid: the time step, the kind of reset, and each framework's habits."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from bnn.convert.spiking.nir.nodes import FIRING, NEURONS, Node, Tree
from bnn.errors import BnnError

SNNTORCH, NORSE, SPIKINGJELLY, PLAIN = "snnTorch", "Norse", "SpikingJelly", "NIR"
_FRAMEWORKS = {name.lower(): name for name in (SNNTORCH, NORSE, SPIKINGJELLY, PLAIN)}
_RESETS = {"hard": "hard", "zero": "hard", "soft": "soft", "subtract": "soft", "none": "none"}
_SNNTORCH_DT = 1e-4


@dataclass(frozen=True)
class Conventions:
    """`resets` is by firing node. `late` is snnTorch's `reset_delay`."""

    framework: str
    dt: float
    resets: dict[str, str]
    late: bool

    @property
    def caveats(self) -> list[str]:
        """Where the framework does something that not even our float model does."""
        if self.framework != SNNTORCH or self.late or "soft" not in self.resets.values():
            return []
        return [
            "reset: without reset_delay, snnTorch subtracts early from a potential that is still "
            "above its threshold; neither the network nor its check does"
        ]

    def __str__(self) -> str:
        parts = [f"{self.framework}'s equations", f"a time step of {self.dt:g}"]
        if self.resets:
            resets = " and ".join(sorted(set(self.resets.values())))
            parts.append(f"{resets} reset" + ", a step late" * (self.late and "soft" in resets))
        if self.framework == PLAIN:
            parts.append("potentials that start at 0")
        return ", ".join(parts)


def conventions_of(
    tree: Tree, framework: str | None, dt: float | None, reset: str | Iterable[str], delay: bool
) -> Conventions:
    """The user's, or those that the graph settles. Anything doubtful is asked for."""
    neurons = [node for node in tree.nodes if node.kind in NEURONS]
    if not neurons:
        raise BnnError("It has no neurons, so it is not a spiking network.")
    if framework is not None and (framework := _FRAMEWORKS.get(framework.lower())) is None:
        raise BnnError(f"--from takes {', '.join(_FRAMEWORKS)}. The last is for any other tool.")
    if dt is not None and not (isinstance(dt, int | float) and 0 < dt < math.inf):
        raise BnnError(f"The time step cannot be {dt!r}. Give --dt like 0.001.")
    given = _given_resets(reset)
    firing = [node.name for node in neurons if node.kind in FIRING]
    if unknown := sorted(given.keys() - {"", *firing}):
        raise BnnError(
            f"A reset is given for {unknown[0]!r}, but the nodes that fire are {firing}."
        )
    resets = {name: given.get(name, given.get("", "")) for name in firing}
    if framework is None and all(map(_like_snntorch, neurons)):
        framework = _snntorch_or_spikingjelly(neurons, resets)
    framework = framework or PLAIN
    if framework == SNNTORCH and not all(resets.values()):
        raise BnnError(
            "snnTorch does not export how its neurons reset. Give --reset subtract, which is "
            "snnTorch's default, or --reset zero."
        )
    resets = {name: kind or "hard" for name, kind in resets.items()}
    read = {node.source for node in tree.nodes}
    if hidden := [name for name in firing if resets[name] == "none" and name in read]:
        raise BnnError(f"Node {hidden[0]!r} feeds another, so its reset cannot be none.")
    late = framework == SNNTORCH and delay
    return Conventions(framework, _time_step(neurons, framework, dt), resets, late)


def _given_resets(given: str | Iterable[str]) -> dict[str, str]:
    entries = [
        str(entry).rpartition("=") for entry in ([given] if isinstance(given, str) else given)
    ]
    if wrong := [kind for _, _, kind in entries if kind.lower() not in _RESETS]:
        raise BnnError(f"There is no reset {wrong[0]!r}. Give {', '.join(_RESETS)}.")
    return {name: _RESETS[kind.lower()] for name, _, kind in entries}


def _like_snntorch(node: Node) -> bool:
    """It writes `r = tau ÷ dt`, so that an input is added as it is. Both may be infinite."""
    if node.kind not in ("LIF", "CubaLIF"):
        return False
    tau, r = _membrane_tau(node), node.numbers("r")
    if tau.shape != r.shape or (r == 1).all():
        return False
    return np.allclose(tau, r * _SNNTORCH_DT, rtol=1e-5, atol=0)


def _snntorch_or_spikingjelly(neurons: Sequence[Node], resets: dict[str, str]) -> str:
    """SpikingJelly writes the same without `decay_input`, but exports no soft reset."""
    kinds = set(resets.values())
    if "" not in kinds and ("soft" in kinds or all(node.kind == "LIF" for node in neurons)):
        return SNNTORCH
    raise BnnError(
        "It looks like snnTorch's export, which leaves out how neurons reset. Give --from snntorch "
        "with --reset subtract (snnTorch's default) or --reset zero. If it is not, give --from."
    )


def _time_step(neurons: Sequence[Node], framework: str, given: float | None) -> float:
    shown = _SNNTORCH_DT if framework == SNNTORCH else None
    if framework == SPIKINGJELLY:
        shown = next(filter(None, map(_spikingjelly_step, neurons)), None)
    if shown and given and not math.isclose(shown, given, rel_tol=1e-5):
        raise BnnError(f"{framework} exported it with a time step of {shown:g}. Leave out --dt.")
    if step := given or shown:
        return step
    # An IF whose `r` is 1 comes from a framework that adds each input as it is.
    if all(node.kind in ("I", "IF") and (node.numbers("r") == 1).all() for node in neurons):
        return 1.0
    remedies = {
        NORSE: "Give --dt 0.001, or the dt that you gave Norse",
        SPIKINGJELLY: "Give --dt 0.0001, or the dt that you gave export_to_nir",
        PLAIN: "Give --dt in the unit of the time constants, and --from if it is from Norse or "
        "SpikingJelly",
    }
    raise BnnError(f"NIR does not store the time step. {remedies[framework]}.")


def _spikingjelly_step(node: Node) -> float | None:
    """It writes `r = 1 ÷ dt` for an IF, and `r = tau ÷ dt` unless the input decays."""
    tau = 1.0 if node.kind in ("I", "IF") else float(_membrane_tau(node).flat[0])
    r = float(node.numbers("r").flat[0])
    return tau / r if r > 0 and 0 < tau < math.inf and (r != 1 or node.kind != "LIF") else None


def _membrane_tau(node: Node) -> np.ndarray:
    return node.numbers("tau_mem" if node.kind.startswith("Cuba") else "tau")
