"""A network as a whole C program: its steps, their constants, and the arena that they share."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnn.errors import BnnError
from bnn.mcu.code import Code, Table
from bnn.mcu.fusing import Step, Tuning, fused_steps
from bnn.mcu.memory import WORD, Buffer, Stored, lay_out
from bnn.mcu.neurons import Kept, PopulationWriter
from bnn.mcu.raw import RawInput
from bnn.mcu.steps import StepWriter
from bnn.mcu.synapses import weight_bytes
from bnn.network import Graph, Reshape, Weighted
from bnn.network.populations import populations
from bnn.pack.shape import ceil_div
from bnn.plan.packets import has_label

MAX_BYTES = 2**25
# Return addresses, saved registers and spilled variables of the three deepest calls.
_FRAME_BYTES = 240
# What a spiking step spills, by its working bits.
_SPILLED_BYTES = {32: 64, 64: 160}
_ALIGNMENT = 8


@dataclass(frozen=True)
class Function:
    code: Code
    about: str
    buffers: list[Buffer]


@dataclass(frozen=True)
class Program:
    """`encoders` are the first step, for integers and for floats. `reporter` hands scores out.

    Only a spiking network has a `state`. Its steps run one frame.
    """

    graph: Graph
    encoders: tuple[Function, Function]
    steps: list[Function]
    reporter: Function
    starts: dict[Buffer, int]
    arena_words: int
    score_bits: int
    stack_bytes: int
    state: list[Kept]

    @property
    def raw(self) -> RawInput:
        return RawInput(self.graph.input, floats=False)

    @property
    def functions(self) -> list[Function]:
        return [*self.encoders, *self.steps, self.reporter]

    @property
    def verb(self) -> str:
        return "step" if self.graph.spiking else "predict"

    def entry(self, name: str, raw: RawInput) -> str:
        """The function that a caller with such samples and its own arena calls."""
        return f"{name}_{self.verb}{'_float' * raw.floats}_in"

    def tables(self, raw: RawInput) -> list[Table]:
        """Those that a caller with such samples needs."""
        called = [self.encoders[raw.floats], *self.steps, self.reporter]
        return [table for function in called for table in function.code.tables]

    @property
    def weight_bytes(self) -> int:
        return sum(t.values.nbytes for t in self.tables(self.raw) if t.weights)

    @property
    def arena_bytes(self) -> int:
        kept = sum(array.size * array.dtype.itemsize for array in self.state)
        return ceil_div(kept, _ALIGNMENT) * _ALIGNMENT + self.arena_words * WORD // 8

    @property
    def most_frames(self) -> int:
        """Of a clip, so that its totals fit 63 bits."""
        return (2**63 - 1) // max(1, self.graph.tensors[self.graph.outputs[0]].values.magnitude)

    @property
    def output_sizes(self) -> list[int]:
        return [math.prod(self.graph.tensors[name].sizes) for name in self.graph.outputs]

    def caller_bytes(self, raw: RawInput) -> int:
        """One raw sample, and its scores."""
        return raw.size * raw.dtype.itemsize + sum(self.output_sizes) * self.score_bits // 8

    @property
    def kernels(self) -> dict[str, Any]:
        return {name: value for f in self.functions for name, value in f.code.kernels.items()}

    @property
    def largest_count(self) -> int:
        """No index passes this: of a bit in a buffer, a table's entry, or a padded cell."""
        pads = [max(getattr(layer, "padding", ()), default=0) for layer in self.graph.layers]
        sizes = [len(table.values) for function in self.functions for table in function.code.tables]
        sizes += [buffer.words * WORD for buffer in self.starts]
        sizes += [math.prod(tensor.sizes) for tensor in self.graph.tensors.values()]
        return max(*sizes, sum(self.output_sizes)) + 2 * max(pads) + 2 * WORD


def plan_program(graph: Graph, tuning: Tuning | None = None) -> Program:
    tuning = tuning or Tuning()
    if None in graph.input.shape:
        graph.input.refuse("has a free size, and C needs a fixed one. Give one with --tile")
    weights = [layer for layer in graph.used_layers() if isinstance(layer, Weighted)]
    _limit("weights take", sum(w.weights.size * w.values.bits for w in weights) // 8)
    fused, steps = (graph, [Step(graph.input)]) if graph.spiking else fused_steps(graph, tuning)
    stored: dict[str, Stored] = {}
    functions, sums = _functions(fused, steps, stored, tuning)
    state, sums = _add_populations(graph, stored, functions) if graph.spiking else ([], sums)
    widest = max(stored[name].values.signed_bits for name in graph.outputs)
    score_bits = 32 if widest <= 32 else 64
    reporter = _reporter(fused, stored, score_bits)
    starts, words = lay_out([function.buffers for function in [*functions[1:], reporter]])
    if state:
        words += -words % (_ALIGNMENT * 8 // WORD)
    integers, floats_too, *rest = functions
    encoders, stack = (integers, floats_too), sums + _FRAME_BYTES
    program = Program(graph, encoders, rest, reporter, starts, words, score_bits, stack, state)
    _limit("arena takes", program.arena_bytes)
    return program


def _functions(
    graph: Graph, steps: list[Step], stored: dict[str, Stored], tuning: Tuning
) -> tuple[list[Function], int]:
    """Also the most stack that any takes for its sums. Each step's result is added to `stored`."""
    functions, sums = [], 0
    for number, step in enumerate(steps):
        if isinstance(step.result, Reshape):
            stored[step.result.name] = stored[step.result.sources[0]]
            continue
        for floats in (False, True) if number == 0 else (False,):
            name = f"step{number}" if number else ("encode_integers", "encode_floats")[floats]
            writer = StepWriter(Code(name), graph, stored, tuning, floats)
            if number == 0:
                writer.raw.check(writer.code)
            try:
                result = writer.write(step, f"tensor{number}")
            except OverflowError:
                step.result.refuse("needs more than 64 bits on the way to its result in C")
            functions.append(
                Function(writer.code, _about(step), list(dict.fromkeys(writer.buffers)))
            )
        if writer.summing:
            sums = max(sums, writer.summing.stack_bytes)
        stored[step.result.name] = result
    return functions, sums


def _add_populations(
    graph: Graph, stored: dict[str, Stored], functions: list[Function]
) -> tuple[list[Kept], int]:
    """Gives the state, with its widest numbers first so that C leaves no gaps, and the stack."""
    found, count = populations(graph), np.dtype(np.int64)
    _limit("weights take", sum(map(weight_bytes, found.members)))
    state = [Kept("frames", count, 1), *[Kept("totals", count, graph.classes)] * has_label(graph)]
    for number, member in enumerate(found.members, 1):
        code = Code(f"step{number}")
        writer = PopulationWriter(code, member, stored[member.source], number)
        functions.append(Function(code, comment_text(member.name), writer.buffers))
        stored[member.name] = writer.result
        state += [writer.kept] if writer.kept else []
    stored |= {name: stored[giver] for name, giver in found.outputs.items()}
    spilled = max(_SPILLED_BYTES[member.working_bits] for member in found.members)
    return sorted(state, key=lambda array: -array.dtype.itemsize), spilled


def _reporter(graph: Graph, stored: dict[str, Stored], score_bits: int) -> Function:
    code, first = Code("report"), 0
    code.line("int label = 0;")
    if graph.spiking and not has_label(graph):
        code.line("(void)state;")
    for name in graph.outputs:
        size = math.prod(graph.tensors[name].sizes)
        labelled = not first and has_label(graph)
        ranked = labelled and size > 1 and not graph.spiking
        if ranked:
            code.line(f"int{score_bits}_t best = 0;")
        with code.loop("i", size) as index:
            bits = 32 if stored[name].values.signed_bits <= 32 else 64
            term = stored[name].value(code, index, bits)
            score = code.declare(f"const int{score_bits}_t", "score", term)
            code.line(f"if (scores) scores[{first} + {index}] = {score};")
            if labelled and graph.spiking:
                code.line(f"state->totals[{index}] += {score};")
            if ranked:
                with code.block(f"if ({index} == 0 || {score} > best)"):
                    code.line(f"best = {score};")
                    code.line(f"label = (int){index};")
        first += size
    code.line("return label;")
    buffers = list(dict.fromkeys(stored[name].buffer for name in graph.outputs))
    about = "A frame's scores" if graph.spiking else "The scores, and the first of the best classes"
    return Function(code, about, buffers)


def _about(step: Step) -> str:
    names = dict.fromkeys(layer.name for layer in (step.weighted, step.pool, step.result) if layer)
    return ", ".join(comment_text(name) for name in names)


def comment_text(name: str) -> str:
    """Users' names cannot end a comment, or join it to the next line."""
    return re.sub(r"[^A-Za-z0-9_. -]", "_", name)[:60]


def _limit(what: str, size: int) -> None:
    if size > MAX_BYTES:
        raise BnnError(
            f"The network's {what} {size:,} bytes, and the limit for C is {MAX_BYTES >> 20} MB."
        )
