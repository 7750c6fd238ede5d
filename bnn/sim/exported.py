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
from bnn.network import Graph, reference
from bnn.plan.packets import has_label
from bnn.sim.cores import Replies, Runner, Subject

_REFUSED = -1
_ONLY_AVR = "No larger AVR is simulated. Use host, cortex-m0 or cortex-m4."


@dataclass(frozen=True)
class Checked:
    """`rounded` counts the samples whose input levels change when they are rounded to float32.

    For clips, `replies` has a row for each frame, and `mismatches` counts clips.
    """

    replies: Replies
    mismatches: int
    first_mismatch: str | None
    rounded: int


def check_export(export: Export, program: Program, x: np.ndarray, runner: Runner) -> Checked:
    """Samples that are whole numbers take the integer path. Others are rounded to float32."""
    graph = program.graph
    raw = RawInput.usual(graph.input, x)
    samples = raw.converted(x)
    if runner.name == AVR.name:
        check_room(program, CHIPS["atmega328p"], raw, _ONLY_AVR)
    frames = x.shape[1] if graph.spiking else 1
    if graph.spiking and has_label(graph) and frames > program.most_frames:
        reference.check_totals(graph, frames)
    rows = samples.reshape(len(x) * frames, -1)
    with tempfile.TemporaryDirectory(prefix="bnn-") as work:
        for source in export.sources:
            if not source.is_file():
                raise BnnError(f"{source} is missing. Export the network again.")
            shutil.copyfile(source, Path(work) / source.name)
        replies = runner.run(Path(work), _subject(program, export.name, raw, frames), rows)
    labels, scores, totals = _expected(graph, samples)
    differs = (replies.scores != scores).any(axis=1) | (replies.totals != totals).any(axis=1)
    wrong, first = np.flatnonzero(differs | (replies.labels != labels)), None
    for row in wrong[:1]:
        place = f"clip {row // frames}, frame {row % frames}" if graph.spiking else f"sample {row}"
        first = place + _describe(row, replies, labels[row], scores[row], totals[row])
    moved = np.flatnonzero((samples != x).reshape(len(x), -1).any(axis=1))
    # Taken as they are: a part of a checked batch may look scaled.
    levels = (
        [reference.apply(graph.input, batch[moved]) for batch in (samples, x)] if moved.size else []
    )
    rounded = sum(not np.array_equal(*pair) for pair in zip(*levels, strict=True))
    return Checked(replies, len(np.unique(wrong // frames)), first, rounded)


def _subject(program: Program, name: str, raw: RawInput, frames: int) -> Subject:
    graph = program.graph
    totals = graph.classes if graph.spiking and has_label(graph) else 0
    macros: dict[str, str | int] = {}
    if graph.spiking:
        macros |= {"FRAMES": frames, "CLEAR": f"{name}_clear_in"}
    if totals:
        macros |= {"TOTALS": totals, "GET_TOTALS": f"{name}_totals_in"}
    return Subject(
        [f"{name}.c"],
        f"{name}.h",
        program.entry(name, raw),
        f"{name}_arena",
        raw.type,
        f"{name}_score",
        sum(program.output_sizes),
        np.dtype(f"<i{program.score_bits // 8}"),
        macros,
        totals,
    )


def _expected(graph: Graph, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The label, the scores and a clip's totals so far, with a row for each sample or frame."""
    outputs = (reference.frames if graph.spiking else reference.outputs)(graph, x)
    rows = len(x) * x.shape[1] if graph.spiking else len(x)
    scores = np.hstack([outputs[name].reshape(rows, -1) for name in graph.outputs])
    ranked, totals = outputs[graph.outputs[0]], scores[:, :0]
    if not has_label(graph):
        return np.zeros(rows, int), scores, totals
    if graph.spiking:
        ranked = totals = ranked.cumsum(axis=1).reshape(rows, -1)
    return ranked.argmax(axis=1), scores, totals


def _describe(
    row: int, replies: Replies, label: int, scores: np.ndarray, totals: np.ndarray
) -> str:
    if replies.labels[row] == _REFUSED:
        return ", which it refused"
    pairs = {"score": (replies.scores[row], scores), "total": (replies.totals[row], totals)}
    for what, (found, wanted) in pairs.items():
        for place in np.flatnonzero(found != wanted):
            return f": {what} {place} is {found[place]}, and the reference's is {wanted[place]}"
    return f": the class is {replies.labels[row]}, and the reference's is {label}"
