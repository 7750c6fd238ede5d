"""What an engine will take of a device, without synthesis. See docs/fitting.md.

Block RAMs are counted from the memories' real shapes. Logic is a sum over the engine's parts,
with rates that `benchmarks/cost_model.py --calibrate` fits to Yosys's results.
"""

from __future__ import annotations

import json
from dataclasses import dataclass
from functools import cache
from importlib import resources

from bnn.build.devices import SPRAM_DEPTH, SPRAM_WIDTH, Device, Family
from bnn.pack.shape import ceil_div, index_bits
from bnn.pack.spec import LEAF_BITS, EngineSpec


@dataclass(frozen=True)
class Resources:
    """Xilinx `brams` are 36 kb blocks. `sprams` are the UP5K's large single-port RAMs."""

    luts: int
    ffs: int
    brams: float
    sprams: int = 0
    dsps: int = 0

    def overuse(self, device: Device) -> float:
        """The greater of the shares of the usable logic and of the block RAMs that are needed."""
        logic = self.luts / max(1, device.luts * device.family.routable)
        return max(logic, self.brams / max(0.5, device.brams))

    def shortfalls(self, device: Device, *, room_to_route: bool) -> list[str]:
        """What the device lacks, each with both counts."""
        share = device.family.routable if room_to_route and not device.unlimited else 1
        logic = [("LUTs", self.luts, device.luts), ("flip-flops", self.ffs, device.ffs)]
        if room_to_route and device.family.share_cells:
            logic[0] = ("logic cells", self.luts + self.ffs * 3 // 4, device.luts)
        usable = "usable with room to route" if share < 1 else "available"
        limits = [
            ("block RAMs", self.brams, device.brams, "available"),
            ("large RAMs", self.sprams, device.sprams, "available"),
            *((name, needed, int(there * share), usable) for name, needed, there in logic),
        ]
        return [
            f"{needed:,g} {name} are needed and {there:,g} are {how}"
            for name, needed, there, how in limits
            if needed > there
        ]


@dataclass(frozen=True)
class Memories:
    """How synthesis will build an engine's memories.

    `selected_bits` are picked from blocks that stand several deep. The RAMs that are built from
    logic hold `lut_ram_bits`, in `lut_ram_columns` of up to 32 rows.
    """

    brams: float
    sprams: int
    selected_bits: int
    lut_ram_columns: int
    lut_ram_bits: int


def estimate(spec: EngineSpec, device: Device) -> Resources:
    memories = map_memories(spec, device)
    sizes, rates = part_sizes(spec, memories), _rates()[device.family.logic_model]
    luts, ffs = (
        sum(rate * sizes[part] for part, rate in rates[n].items()) for n in ("luts", "ffs")
    )
    return Resources(round(luts), round(ffs), memories.brams, memories.sprams)


def map_memories(spec: EngineSpec, device: Device) -> Memories:
    family, shape, capacity = device.family, spec.shape, spec.capacity
    loadable, memories = spec.loadable, spec.memories
    arrays = [(*memories["table"], 1, loadable)] if capacity.table_rows else []
    small = [
        (2 << index_bits(n), spec.buffer_bits, spec.batch)
        for n in (spec.input_words, spec.hidden_words)
    ]
    if spec.thresholds_in_blocks:
        arrays.append((*memories["thresholds"], 1, loadable))
    if loadable:
        names = ["layers", *([] if spec.thresholds_in_blocks else ["thresholds"])]
        names += [] if spec.scores_in_logic else ["scores"]
        small += [(*memories[name], 1) for name in names]
    lut_ram_columns = 0
    lut_ram_bits = spec.scores_in_logic * capacity.classes * spec.score_fields.width
    for rows, width, copies in small:
        depth = 1 << index_bits(rows)
        if depth * width < family.lut_ram_bits * _map_memory(family, depth, width, True)[0]:
            lut_ram_columns += copies * width * ceil_div(depth, 32)
            lut_ram_bits += copies * width * depth
        else:
            arrays.append((depth, width, copies, True))
    brams, selected = _blocks(family, arrays)
    weight_brams, weights_selected = _blocks(
        family, [(n, shape.lanes, 1, loadable) for n in spec.banks]
    )
    # The large RAM starts empty, so it suits only weights that are loaded into one bank.
    sprams = ceil_div(shape.lanes, SPRAM_WIDTH) * ceil_div(spec.banks[0], SPRAM_DEPTH)
    suits = spec.loadable and len(spec.banks) == 1 and sprams <= device.sprams
    if not (suits and brams + weight_brams > device.brams):
        brams, selected, sprams = brams + weight_brams, selected + weights_selected, 0
    return Memories(
        brams if brams % 1 else int(brams), sprams, selected, lut_ram_columns, lut_ram_bits
    )


def part_sizes(spec: EngineSpec, memories: Memories) -> dict[str, float]:
    """How much there is of each part that takes logic."""
    shape, capacity, batch = spec.shape, spec.capacity, spec.batch
    paired, counters = not shape.rotating, shape.neurons * capacity.sum_bits
    leaves = ceil_div(shape.inputs // 2, LEAF_BITS)
    merged_banks = len(spec.banks) > 1 and spec.weights_registered
    return {
        "control": 1,
        "slots": batch,
        "leaves": paired * batch * (shape.neurons + 1) * leaves,
        "pair_registers": paired * (not spec.weights_registered) * shape.lanes,
        "weight_registers": spec.weights_registered * shape.lanes,
        "accumulators": paired * (not spec.multi_bit) * batch * counters,
        "counters": shape.rotating * batch * counters,
        "buffers": batch * spec.buffer_bits,
        "slices": batch * shape.slice_bits,
        "bank_merges": merged_banks * shape.lanes * ceil_div(len(spec.banks), 4),
        "stack_selects": memories.selected_bits,
        "lut_rams": memories.lut_ram_columns,
        "lut_ram_bits": memories.lut_ram_bits,
        "held_sums": batch * capacity.classes * capacity.sum_bits,
        "score_bits": capacity.score_bits,
        "multiplier": (spec.score_shift is None) * spec.value_bits,
        "loader": spec.loadable,
        "loader_stream": spec.loadable * spec.stream_width,
        "loader_row": spec.loadable * max(shape.lanes, counters),
    } | multi_bit_sizes(spec)


def multi_bit_sizes(spec: EngineSpec) -> dict[str, float]:
    """The parts that only a multi-bit engine has."""
    slots, neurons = spec.batch * bool(spec.multi_bit), spec.shape.neurons
    return {
        "plane_control": bool(spec.multi_bit) * spec.layer_fields.width,
        "plane_terms": slots * neurons * index_bits(4 * spec.shape.inputs),
        "plane_totals": slots * neurons * spec.capacity.sum_bits,
        "plane_words": slots * spec.buffer_bits * (spec.activation_bits - 1),
    }


def _blocks(family: Family, arrays: list[tuple[int, int, int, bool]]) -> tuple[float, int]:
    """For (rows, width, copies, writable): the blocks, and the 4-to-1 selectors behind them."""
    blocks, selected = 0.0, 0
    for rows, width, copies, writable in arrays:
        count, stack = _map_memory(family, 1 << index_bits(rows), width, writable)
        blocks += copies * count
        selected += copies * width * ceil_div(stack - 1, 3)
    return blocks, selected


_map_memory = cache(Family.map_memory)


@cache
def _rates() -> dict[str, dict[str, dict[str, float]]]:
    return json.loads(resources.files("bnn.build").joinpath("rates.json").read_bytes())
