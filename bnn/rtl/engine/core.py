"""The whole engine: intake → sequencer → datapath → results → scorer, and the loader beside."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from myhdl import Signal, block

from bnn.pack.program import Program
from bnn.pack.shape import index_bits
from bnn.pack.spec import EngineSpec
from bnn.rtl.engine.activations import buffer_port
from bnn.rtl.engine.datapath import accumulators, datapath
from bnn.rtl.engine.intake import intake
from bnn.rtl.engine.links import Batch, Finish, Handover, Load, Step
from bnn.rtl.engine.loader import loader, write_ports
from bnn.rtl.engine.multi_bit import multi_bit_datapath
from bnn.rtl.engine.results import Token, results
from bnn.rtl.engine.scorer import scorer
from bnn.rtl.engine.sequencer import sequencer
from bnn.rtl.memory import Port, Storage, memory
from bnn.rtl.signals import (
    Clocking,
    Parts,
    Stream,
    bit,
    constant,
    field_signals,
    fields,
    register,
    vector,
)


@block
def engine(
    clocking: Clocking, source: Stream, sink: Stream, spec: EngineSpec, program: Program | None
) -> Parts:
    """Answer each packet of `source` with one on `sink`. docs/engine.md has the contract.

    The network is `program`, or for a loadable engine whichever was loaded since reset.
    """
    clock, load, parts = clocking.clock, Load(spec), []
    contents: Mapping[str, Sequence[int] | Port]
    if program is None:
        contents = ports = write_ports(spec)
        setting_row = vector(spec.setting_fields.width)
        parts.append(loader(clocking, spec, load, ports))
        parts.append(register(clock, ports["settings"].enable, ports["settings"].data, setting_row))
    else:
        contents = {name: rows.values() for name, rows in program.items()}
        setting_row = constant(program["settings"].values()[0], spec.setting_fields.width)

    settings = field_signals(spec.setting_fields)
    table = Port(
        vector(index_bits(spec.capacity.layers)), Signal(True), vector(spec.layer_fields.width)
    )
    thresholds = Port.of_size(*spec.memories["thresholds"])
    store, store_slot = (
        buffer_port(spec.input_words, spec.buffer_bits),
        vector(index_bits(spec.batch)),
    )
    handover, batch, step, finish = Handover(spec), Batch(spec), Step(spec), Finish()
    sums, token, matches = accumulators(spec), Token(spec), vector(spec.capacity.sum_bits)
    starved, claim, replying, advance = bit(), bit(), bit(), bit()
    return (
        parts,
        fields(setting_row, spec.setting_fields, settings),
        memory(clock, table, contents["layers"], Storage()),
        memory(
            clock, thresholds, contents["thresholds"], Storage(in_blocks=spec.thresholds_in_blocks)
        ),
        intake(
            clocking, spec, source, settings, starved, replying, handover, load, store, store_slot
        ),
        sequencer(clocking, spec, table, handover, replying, starved, claim, batch, step),
        (partial(multi_bit_datapath, table) if spec.multi_bit else datapath)(
            clocking, spec, step, contents["weights"], thresholds, store, store_slot, sums, finish
        ),
        results(
            clocking,
            spec,
            settings["classes"],
            claim,
            batch,
            sums,
            finish,
            advance,
            token,
            matches,
            settings.get("doubled"),
        ),
        scorer(clocking, spec, contents, claim, token, matches, advance, replying, sink),
    )
