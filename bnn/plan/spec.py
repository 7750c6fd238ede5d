"""Everything that, with its network, fixes a pipeline's hardware."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar


@dataclass(frozen=True)
class Fold:
    """A layer works on `neurons` × `inputs` weights a clock.

    With `gathers`, a dense layer waits for whole pixels, or all of a flat source.
    """

    neurons: int
    inputs: int
    gathers: bool = False


@dataclass(frozen=True)
class PipelineSpec:
    """`lanes` holds, for some layers, the channels that each beat of their result has, and
    `recalled` those that each beat of their windows has, where a window does not come whole.

    A reply has one value a beat, or with `whole_pixels`, all of a pixel's. Each has `value_bits`.
    `depths` are the FIFOs', one for each link. Replies keep their pace after `settling` of them.
    """

    loadable: ClassVar[bool] = False
    batch: ClassVar[int] = 1

    stream_width: int
    whole_pixels: bool
    folds: Mapping[str, Fold] = field(default_factory=dict)
    lanes: Mapping[str, int] = field(default_factory=dict)
    recalled: Mapping[str, int] = field(default_factory=dict)
    value_bits: int = 0
    output_width: int = 0
    depths: tuple[int, ...] = ()
    settling: int = 0

    def to_json(self) -> dict[str, Any]:
        # Without `recalled`, a release that does not know it opens the build.
        return {key: value for key, value in asdict(self).items() if value or key != "recalled"}

    @classmethod
    def from_json(cls, given: Mapping[str, Any]) -> PipelineSpec:
        folds = {name: Fold(**fold) for name, fold in given["folds"].items()}
        spec = cls(**{**given, "folds": folds, "depths": tuple(given["depths"])})
        sizes = (spec.stream_width, spec.value_bits, spec.output_width, *spec.depths)
        counts = [*spec.lanes.values(), *(n for f in folds.values() for n in (f.neurons, f.inputs))]
        counts += spec.recalled.values()
        if not all(type(n) is int and 0 < n <= 2**27 for n in (*sizes, *counts, spec.settling + 1)):
            raise ValueError("a size is out of range")
        return spec
