"""The state of an unfinished run, as one safetensors file."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from bnn.errors import BnnError
from bnn.files import digest, write_file
from bnn.progress import note
from bnn.train.history import History
from bnn.train.recipe import Recipe

_METADATA_KEY = "bnn-checkpoint"


@dataclass(frozen=True)
class State:
    """Every variable of the model and its optimizer, after `batches` batches of the whole run."""

    batches: int
    variables: list[np.ndarray]
    real_accuracy: float | None
    history: History = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    """`run` identifies the recipe and the data, so that no other run continues from the file."""

    path: Path
    run: str

    @classmethod
    def of_run(cls, path: Path, recipe: Recipe, *data: np.ndarray) -> Checkpoint:
        arrays = [(array.shape, array.dtype.str, digest(array.tobytes())) for array in data]
        return cls(path, digest(json.dumps([recipe.settings(), arrays]).encode()))

    def save(self, state: State) -> None:
        facts = {"run": self.run, "batches": state.batches, "real_accuracy": state.real_accuracy}
        facts["history"] = state.history
        tensors = {str(n): np.asarray(value) for n, value in enumerate(state.variables)}
        write_file(self.path, safetensors.numpy.save(tensors, {_METADATA_KEY: json.dumps(facts)}))

    def load(self, required: bool = False) -> State | None:
        """The saved state of this run. Without one, a `required` load is refused."""
        if not self.path.exists():
            problem = f"There is no checkpoint {self.path}."
        else:
            run, state = self._read()
            if run == self.run:
                return state
            problem = f"The checkpoint {self.path} is of another recipe or other data."
            if not required:
                note(f"{problem} Starting afresh.")
        if required:
            raise BnnError(f"{problem} Repeat the interrupted command, or train without resuming.")
        return None

    def _read(self) -> tuple[str, State]:
        try:
            with safetensors.safe_open(self.path, "numpy") as file:
                facts = json.loads(file.metadata()[_METADATA_KEY])
                variables = [file.get_tensor(str(n)) for n in range(len(file.keys()))]
            batches, history = int(facts["batches"]), list(map(dict, facts.get("history", ())))
            return facts["run"], State(batches, variables, facts["real_accuracy"], history)
        except (safetensors.SafetensorError, LookupError, OSError, TypeError, ValueError) as error:
            raise BnnError(
                f"{self.path} is damaged or not a checkpoint. Remove it, or choose another place."
            ) from error
