"""What `simulate` does with a C export."""

from __future__ import annotations

from bnn.api.simulation_inputs import chosen_samples
from bnn.api.simulation_results import ProgramResult
from bnn.data import DataLike
from bnn.mcu.folder import Export
from bnn.mcu.program import plan_program
from bnn.mcu.raw import RawInput
from bnn.progress import working
from bnn.sim.check import REASONABLE_SECONDS
from bnn.sim.cores import Runner
from bnn.sim.exported import check_export
from bnn.words import plural

# In C, passing a value in or out takes as long as this many multiply-accumulates.
_MACS_A_VALUE = 20


def simulate_export(
    export: Export, data: DataLike | None, count: int | None, runner: Runner
) -> ProgramResult:
    program = plan_program(export.graph)
    work = program.graph.macs + _MACS_A_VALUE * (program.raw.size + sum(program.output_sizes))
    reasonable = max(2, int(REASONABLE_SECONDS * runner.macs_a_second / work))
    x, y, held_out = chosen_samples(program.graph, data, count, reasonable)
    if data is None:
        x = RawInput.usual(program.graph.input).rounded(x)
    with working(f"Running {plural(len(x), 'sample')} on {runner.name}"):
        checked = check_export(export, program, x, runner)
    replies, frames = checked.replies, x.shape[1] if program.graph.spiking else 1
    labels = replies.labels[frames - 1 :: frames]
    return ProgramResult(
        export.name,
        runner.name,
        len(x),
        checked.mismatches,
        checked.first_mismatch,
        None if y is None else float((labels == y).mean()),
        held_out,
        data is None,
        None if replies.instructions is None else float(replies.instructions.sum() / len(x)),
        replies.flash,
        replies.ram,
        replies.stack,
        checked.rounded,
        frames=frames if program.graph.spiking else None,
    )
