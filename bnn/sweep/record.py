"""`sweep.json`: every point of a sweep, with how each of its figures was obtained."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from bnn.errors import BnnError, briefly
from bnn.files import StrPath

RECORD = "sweep.json"
NETWORKS = "networks"
JOB = "explore"
MAX_RECORD_BYTES = 16 * 2**20

Status = Literal["done", "pruned", "failed", "error", "waiting"]
Basis = Literal["estimated", "recorded", "measured", "simulated", "synthesised", "routed"]
Options = dict[str, str | int | float]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e18)]
Count = Annotated[int, Field(ge=0, le=10**18)]
# A record may come from anywhere, and must not point out of its folder.
NetworkFile = Annotated[str, Field(pattern=rf"^{NETWORKS}/\w+\.bnn$")]

FIGURES = (
    *("validation_accuracy", "accuracy", "cycles_per_sample", "latency_cycles"),
    *("luts", "ffs", "brams", "dsps", "fmax_mhz", "samples_per_second"),
)


@dataclass(frozen=True)
class Point:
    """One design of one network. `basis` has an entry for each figure that is not None.

    A point has `failed` if its design does not fit, route or match the reference. An `error` says
    nothing of the design, and is tried again. `accuracy` is on the test split, and picks nothing.
    `build_design(folder / file, ..., **options)` makes the design again, as does `command`.
    """

    network: str
    design: str
    status: Status
    cause: str | None = None
    pareto: bool = False
    validation_accuracy: Share | None = None
    accuracy: Share | None = None
    cycles_per_sample: Amount | None = None
    latency_cycles: Count | None = None
    luts: Count | None = None
    ffs: Count | None = None
    brams: Amount | None = None
    dsps: Count | None = None
    fmax_mhz: Amount | None = None
    samples_per_second: Count | None = None
    basis: dict[str, Basis] = field(default_factory=dict)
    samples: Count | None = None
    mismatches: Count | None = None
    file: NetworkFile | None = None
    options: Options = field(default_factory=dict)
    command: str | None = None

    def __post_init__(self) -> None:
        given = {name for name in FIGURES if getattr(self, name) is not None}
        if given != self.basis.keys():
            raise ValueError("each figure needs a basis")
        if self.status == "done" and not (self.cycles_per_sample and "luts" in given):
            raise ValueError("a finished point needs its cycles and LUTs")
        if self.pareto and self.status != "done":
            raise ValueError("only a finished point can be on the front")

    def with_figures(self, basis: Basis, **figures: Any) -> Point:
        """Those that are None change nothing."""
        known = {name: value for name, value in figures.items() if value is not None}
        return replace(self, **known, basis=self.basis | dict.fromkeys(known, basis))


@dataclass(frozen=True)
class Sweep:
    """`throughput` names the figure by which the front was picked, beside LUTs and validation
    accuracy. A spiking network's cycles are those of a frame."""

    name: str
    device: str
    data: str | None
    throughput: Literal["cycles_per_sample", "samples_per_second"]
    spiking: bool
    tools: dict[str, str]
    points: list[Point]
    version: Literal[1] = 1

    @property
    def front(self) -> list[Point]:
        return [point for point in self.points if point.pareto]


def to_json(sweep: Sweep) -> str:
    """A line for each point."""
    head = json.dumps({key: value for key, value in vars(sweep).items() if key != "points"})
    points = ",\n".join(json.dumps(asdict(point)) for point in sweep.points)
    return f'{head[:-1]}, "points": [\n{points}\n]}}\n'


def is_sweep(folder: StrPath) -> bool:
    return (Path(folder) / RECORD).is_file()


def read_sweep(folder: StrPath) -> Sweep:
    """The checked record of a folder from `bnn explore`."""
    path = Path(folder) / RECORD
    if not is_sweep(folder):
        raise BnnError(f"{folder} holds no {RECORD}. Give a folder from `bnn explore`.")
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise BnnError(f"{path} is larger than the limit of {MAX_RECORD_BYTES >> 20} MB.")
    try:
        return TypeAdapter(Sweep).validate_json(path.read_bytes(), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        fault = briefly(ValueError(" ".join([*map(str, first["loc"]), first["msg"]])))
        raise BnnError(
            f"{path} is damaged or not a sweep's record ({fault}). Move it away, and run "
            "`bnn explore` again."
        ) from error
