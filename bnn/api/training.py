"""`train_network`: from a recipe and data to a `Network`. See docs/training.md."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bnn.api.network import Network
from bnn.data import DataLike, load_data
from bnn.errors import BnnError
from bnn.files import StrPath
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.run import run
from bnn.train.settings import Bits


@dataclass(frozen=True)
class TrainingResult:
    """The accuracies, from 0 to 1, after the bitwise and the real-valued step.

    Both are measured on `count` held-out samples. `larq_model` takes the encoded input in flat
    rows: ±1, or the levels of `bnn.network.reference.encode`.
    """

    network: Network
    accuracy: float
    real_accuracy: float
    validation_accuracy: float | None
    count: int
    larq_model: Any


def train_network(
    recipe: Recipe | StrPath | None = None,
    *,
    data: DataLike,
    layers: str | Sequence[int | Mapping[str, Any]] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    sparsity: float | None = None,
    bits: Bits | None = None,
    weight_bits: Bits | None = None,
    activation_bits: Bits | None = None,
    input_bits: int | None = None,
    thermometer: int | None = None,
    validation: float | None = None,
    label: str | None = None,
    columns: Sequence[str] | None = None,
    ignore: Sequence[str] | None = None,
    window: int | None = None,
    hop: int | None = None,
    split: str | None = None,
    group: str | None = None,
    time: str | None = None,
    output: StrPath | None = None,
    checkpoint: StrPath | None = None,
    resume: bool = False,
) -> TrainingResult:
    """Train in two steps, lower the Larq model to integers, and check that the two agree.

    `recipe` is a TOML file or a built-in name, and the keywords from `layers` to `time` override
    its settings of the same names; those from `label` on are in its `[table]`. `epochs` counts
    both steps, and a `sparsity` makes the weights ternary.

    The state is saved after each epoch in `checkpoint`, or else beside `output` until that is
    written. A run continues from a checkpoint of the same recipe and data. With `resume`, the
    lack of one is refused.
    """
    changes: dict[str, Any] = {"layers": layers, "epochs": epochs, "seed": seed}
    changes |= {"sparsity": sparsity, "validation": validation}
    changes |= {"bits": bits, "weight_bits": weight_bits, "activation_bits": activation_bits}
    changes |= {"input_bits": input_bits, "thermometer": thermometer}
    table: dict[str, Any] = {"label": label, "columns": columns, "ignore": ignore}
    table |= {"window": window, "hop": hop, "split": split, "group": group, "time": time}
    settings = load_recipe(recipe).overridden(changes, table)
    if output is not None and Path(output).is_dir():
        raise BnnError(f"{output} is a folder. Name a file for the network, such as net.bnn.")
    temporary = None if output is None or checkpoint else Path(f"{output}.checkpoint")
    state_path = Path(checkpoint) if checkpoint else temporary
    if resume and state_path is None:
        raise BnnError("There is nothing to resume from. Name the output or the checkpoint.")

    trained = run(settings, load_data(data, settings.table), state_path, resume)
    network = (
        Network(trained.graph) if output is None else Network(trained.graph, Path(output).stem)
    )
    if output is not None:
        network.save(output)
    if temporary:
        temporary.unlink(missing_ok=True)
    return TrainingResult(
        network,
        trained.accuracy,
        trained.real_accuracy,
        trained.validation_accuracy,
        trained.count,
        trained.model,
    )
