"""Running an export's C files, and comparing every score with the reference."""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bnn.errors import BnnError
from bnn.mcu.chips import AVR, CHIPS
from bnn.mcu.folder import Export
from bnn.mcu.needs import check_room
from bnn.mcu.program import Program
from bnn.mcu.raw import RawInput
from bnn.network import reference
from bnn.plan.packets import has_label
from bnn.sim.cores import Replies, Runner, Subject

_REFUSED = -1
_ONLY_AVR = "No larger AVR is simulated. Use host, cortex-m0 or cortex-m4."


@dataclass(frozen=True)
class Checked:
    """`rounded` counts the samples whose input levels change when they are rounded to float32."""

    replies: Replies
    mismatches: int
    first_mismatch: str | None
    rounded: int


def check_export(export: Export, program: Program, x: np.ndarray, runner: Runner) -> Checked:
    """Samples that are whole numbers take the integer path. Others are rounded to float32."""
    graph, name = program.graph, export.name
    raw = RawInput.usual(graph.input, x)
    samples = raw.converted(x)
    if runner.name == AVR.name:
        check_room(program, CHIPS["atmega328p"], raw, _ONLY_AVR)
    subject = Subject(
        [f"{name}.c"],
        f"{name}.h",
        f"{name}_predict{'_float' * raw.floats}_in",
        f"{name}_arena",
        raw.type,
        f"{name}_score",
        sum(program.output_sizes),
        np.dtype(f"<i{program.score_bits // 8}"),
    )
    with tempfile.TemporaryDirectory(prefix="bnn-") as work:
        for source in export.sources:
            if not source.is_file():
                raise BnnError(f"{source} is missing. Export the network again.")
            shutil.copyfile(source, Path(work) / source.name)
        replies = runner.run(Path(work), subject, samples)
    outputs = reference.outputs(graph, samples)
    scores = np.hstack([outputs[name].reshape(len(x), -1) for name in graph.outputs])
    labels = outputs[graph.outputs[0]].argmax(axis=1) if has_label(graph) else np.zeros(len(x), int)
    wrong = np.flatnonzero((replies.scores != scores).any(axis=1) | (replies.labels != labels))
    first = next((_describe(n, replies, scores[n], labels[n]) for n in wrong), None)
    moved = np.flatnonzero((samples != x).reshape(len(x), -1).any(axis=1))
    # Taken as they are: a part of a checked batch may look scaled.
    levels = (
        [reference.apply(graph.input, batch[moved]) for batch in (samples, x)] if moved.size else []
    )
    rounded = sum(not np.array_equal(*pair) for pair in zip(*levels, strict=True))
    return Checked(replies, len(wrong), first, rounded)


def _describe(sample: int, replies: Replies, scores: np.ndarray, label: int) -> str:
    if replies.labels[sample] == _REFUSED:
        return f"sample {sample}, which it refused"
    for place in np.flatnonzero(replies.scores[sample] != scores):
        found = replies.scores[sample, place]
        return f"sample {sample}: score {place} is {found}, and the reference's is {scores[place]}"
    return f"sample {sample}: the class is {replies.labels[sample]}, and the reference's is {label}"
