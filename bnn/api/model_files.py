"""What the commands that read another tool's model share."""

from __future__ import annotations

import os
from pathlib import Path

from bnn.errors import BnnError
from bnn.files import StrPath


def model_path(model: object, output: StrPath | None, noun: str = "model") -> Path | None:
    """None for a live model. Refuses an output that would overwrite the file."""
    path = Path(model) if isinstance(model, str | os.PathLike) else None
    if path and output and path.resolve() == Path(output).resolve():
        raise BnnError(f"The output would replace the {noun} {path}. Name another file.")
    return path
