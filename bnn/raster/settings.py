"""How images and masks become training samples."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bnn.errors import BnnError


@dataclass(frozen=True)
class RasterSettings:
    """What is left out follows from the files. See docs/segmentation.md.

    `bands` are names, wavelengths or numbers from 1. `classes` names each value of the masks, and
    `unlabelled` is the value of pixels without one. Training sees squares of `patch` pixels a side.
    """

    bands: Sequence[Any] = ()
    sensor: str | None = None
    classes: Mapping[str, str] = field(default_factory=dict)
    unlabelled: int | None = None
    patch: int = 32

    def __post_init__(self) -> None:
        words = self.bands.split(",") if isinstance(self.bands, str) else self.bands
        if not isinstance(words, list | tuple) or not {type(w) for w in words} <= {str, int}:
            raise BnnError(f"The bands must be a list of names or numbers, not {self.bands!r}.")
        object.__setattr__(self, "bands", tuple(filter(None, (str(w).strip() for w in words))))
        if not isinstance(self.sensor, str | None):
            raise BnnError(f"The sensor must be a name, not {self.sensor!r}.")
        if not isinstance(self.classes, Mapping) or not all(
            str(code).isdecimal() and len(str(code)) < 5 and isinstance(name, str)
            for code, name in self.classes.items()
        ):
            raise BnnError('The classes must name values of the masks, like {1 = "water"}.')
        classes = {str(int(code)): name for code, name in self.classes.items()}
        object.__setattr__(self, "classes", classes)
        if len(set(classes.values())) < len(classes):
            raise BnnError("Two of the classes have the same name. Rename one.")
        if self.unlabelled is not None and type(self.unlabelled) is not int:
            raise BnnError(f"The unlabelled value must be a whole number, not {self.unlabelled!r}.")
        if type(self.patch) is not int or not 4 <= self.patch <= 1024:
            raise BnnError(f"A patch must have 4 to 1,024 pixels a side, not {self.patch!r}.")
