"""What a network needs of an engine, and the engine that gives it."""

from __future__ import annotations

from dataclasses import asdict, replace

from bnn.errors import BnnError
from bnn.network import DenseChain, Ranks, ValueSet
from bnn.pack.capacity import Capacity, MultiBit
from bnn.pack.planes import wide_layer
from bnn.pack.schedule import layer_walks
from bnn.pack.scoring import Counting, countings, most_total, score_scales
from bnn.pack.shape import Shape, ceil_div, power_of_two
from bnn.pack.spec import EngineSpec

MAX_CLASSES = 1024
MAX_BATCH = 32
MAX_WEIGHT_ROWS = 2**20
MAX_STREAM_WIDTH = 1024
# Block RAMs are this deep at their widest, so a shallower memory saves nothing.
BLOCK_DEPTH = 512

_MAX_BUFFER_BITS = 16384
_MIN_SUM_BITS = 4
_MAX_SUM_BITS = 48
_MAX_THRESHOLDS = 2**22
_MAX_TABLE_ROWS = 2**22


def size_engine(
    chain: DenseChain,
    shape: Shape,
    *,
    batch: int = 1,
    stream_width: int = 32,
    loadable: bool = False,
    spare: bool = True,
    banks: int = 1,
) -> EngineSpec:
    """The least engine for a network, its weights in up to `banks` memories.

    A loadable engine gets `spare` room for other networks wherever that is cheap.
    """
    check_batch(batch)
    if stream_width % 8 or not 8 <= stream_width <= MAX_STREAM_WIDTH:
        raise BnnError(
            f"A stream of {stream_width} bits is impossible. Use a multiple of 8, up to "
            f"{MAX_STREAM_WIDTH}."
        )
    if chain.last.neurons > MAX_CLASSES:
        chain.last.refuse(f"has {chain.last.neurons} classes; the engine's limit is {MAX_CLASSES}")
    tabled = isinstance(chain.scores, Ranks)
    inputs = chain.dense_layers[0].fan_in
    wide = wide_layer(chain)
    if wide and shape.rotating:
        wide.refuse(
            f"needs a multi-bit engine, which the rotating shape {shape} cannot be. "
            "Leave the shape out, or use one such as 16x64"
        )
    layers = countings(chain, shape, wide is not None)
    capacity = _needs(chain, layers, shape.ring_for(inputs), tabled)
    if wide:
        _check_tables(chain, capacity)
    if capacity.weight_rows > MAX_WEIGHT_ROWS:
        raise BnnError(
            f"The weights take {capacity.weight_rows:,} rows of {shape.lanes} lanes, and the limit "
            f"is {MAX_WEIGHT_ROWS:,}. Use more lanes."
        )
    depths = bank_depths(capacity.weight_rows, banks)
    shift = 0 if tabled else _common_shift(chain, layers[-1])
    multi_bit = _multi_bit_needs(chain, shape) if wide else None
    spec = EngineSpec(shape, batch, stream_width, loadable, depths, shift, capacity, multi_bit)
    if spec.buffer_bits > _MAX_BUFFER_BITS:
        raise BnnError(
            f"A stream of {stream_width} bits does not suit the shape {shape}. Use a power of two."
        )
    return _with_spare_room(spec) if loadable and spare else spec


def check_batch(batch: int) -> None:
    if not 1 <= batch <= MAX_BATCH:
        raise BnnError(f"A batch of {batch} is impossible. Use 1 to {MAX_BATCH}.")


def check_fits(chain: DenseChain, spec: EngineSpec) -> None:
    """Refuse a network that this engine cannot run, with both counts."""
    remedy = "Build an engine for it with `bnn build --loadable`"
    if not spec.multi_bit and (wide := wide_layer(chain)):
        wide.refuse(f"needs a multi-bit engine, and this one is binary. {remedy}")
    tabled = isinstance(chain.scores, Ranks) or spec.capacity.table_rows > 0
    layers = countings(chain, spec.shape, bool(spec.multi_bit))
    needed = asdict(_needs(chain, layers, spec.input_ring, tabled))
    needed |= asdict(_multi_bit_needs(chain, spec.shape))
    for resource, available in spec.limits.items():
        if needed[resource] > available:
            raise BnnError(
                f"The network does not fit this engine: it needs {needed[resource]} "
                f"{resource.replace('_', ' ')}, and the engine has {available}. {remedy}."
            )
    if not tabled and spec.score_shift not in (None, _common_shift(chain, layers[-1])):
        chain.scores.refuse("has scales that this engine cannot apply. Build one for it")


def bank_depths(rows: int, most_banks: int) -> tuple[int, ...]:
    """The least memory in power-of-two banks, which every tool maps without waste."""
    single = (max(2, power_of_two(rows)),)
    if most_banks == 1 or rows <= BLOCK_DEPTH:
        return single
    options: list[tuple[int, ...]] = [single]
    first = single[0] // 2
    for count in range(1, most_banks):
        # Each of several banks gives up one row; see `EngineSpec.bank_rows`.
        rest = bank_depths(rows - (first - 1) + count, count)
        options.append((first, *(max(BLOCK_DEPTH, depth) for depth in rest)))
    return min(options, key=lambda depths: (sum(depths), len(depths)))


def _needs(chain: DenseChain, layers: list[Counting], input_ring: int, tabled: bool) -> Capacity:
    for layer in layers:
        reach = layer.dense.fan_in * layer.dense.values.magnitude * layer.inputs.magnitude
        if reach.bit_length() > _MAX_SUM_BITS:
            layer.dense.refuse(f"has sums past the engine's limit of {_MAX_SUM_BITS} bits")
    last = layers[-1]
    walks = layer_walks(chain, last.shape, input_ring)
    scores = chain.scores.gives(chain.last_sums).values
    return Capacity(
        inputs=chain.dense_layers[0].fan_in,
        hidden_neurons=max((dense.neurons for dense, _ in chain.hidden), default=1),
        classes=chain.last.neurons,
        layers=len(walks),
        planes=max(walk.planes for walk in walks),
        weight_rows=sum(walk.rows for walk in walks),
        neuron_groups=sum(walk.groups for walk in walks),
        sum_bits=max(_MIN_SUM_BITS, last.most_total.bit_length(), *_hidden_bits(chain, layers)),
        score_bits=max(2, scores.signed_bits),
        table_rows=chain.last.neurons * last.table_columns if tabled else 0,
    )


def _multi_bit_needs(chain: DenseChain, shape: Shape) -> MultiBit:
    rows = (ceil_div(d.neurons, shape.neurons) * (t.values.levels - 1) for d, t in chain.hidden)
    return MultiBit(
        input_bits=chain.input.values.bits,
        activation_bits=max((threshold.values.bits for _, threshold in chain.hidden), default=1),
        threshold_rows=max(1, sum(rows)),
    )


def _check_tables(chain: DenseChain, capacity: Capacity) -> None:
    """Wide values make these grow far faster than the weights."""
    if capacity.table_rows > _MAX_TABLE_ROWS:
        chain.scores.refuse(
            f"needs a table of {capacity.table_rows:,} scores; the engine's limit is "
            f"{_MAX_TABLE_ROWS:,}"
        )
    count = 0
    for _, threshold in chain.hidden:
        count += threshold.thresholds.size
        if count > _MAX_THRESHOLDS:
            threshold.refuse(f"takes the engine past its limit of {_MAX_THRESHOLDS:,} thresholds")


def _hidden_bits(chain: DenseChain, layers: list[Counting]) -> list[int]:
    """Bits that hold each hidden layer's thresholds, and on a binary engine `matches − threshold`.

    A binary engine's partial sums may wrap.
    """
    bits = []
    for (dense, threshold), layer in zip(chain.hidden, layers, strict=False):
        never = layer.most_total + 1
        if layer.multi_bit:
            bits.append(never.bit_length())
            continue
        least, has_idle_neurons = layer.least_totals(threshold), dense.neurons % layer.shape.neurons
        highest = never if has_idle_neurons else int(least.max())
        bits.append(ValueSet(-highest, layer.most_total - int(least.min())).signed_bits)
    return bits


def _common_shift(chain: DenseChain, last: Counting) -> int | None:
    """The shift that stands in for multiplying, where every class has one power-of-two scale."""
    scale, *others = set(score_scales(chain, last))
    return None if others or scale.bit_count() != 1 else scale.bit_length() - 1


def _with_spare_room(spec: EngineSpec) -> EngineSpec:
    needed = spec.capacity
    if len(spec.banks) == 1:
        spec = replace(spec, banks=(max(BLOCK_DEPTH, spec.banks[0]),))
    width = max(1024, power_of_two(max(needed.inputs, needed.hidden_neurons)))
    groups = 4 * ceil_div(width, spec.shape.neurons)
    planes, sum_bits = max(2, needed.planes), (2 * width).bit_length() + 1
    if spec.multi_bit:
        widest = max(spec.input_bits, spec.activation_bits)
        sum_bits = (most_total(width, spec.shape, widest, planes) + 1).bit_length()
        rows = max(BLOCK_DEPTH, power_of_two(spec.threshold_rows))
        spec = replace(spec, multi_bit=replace(spec.multi_bit, threshold_rows=rows))
    capacity = Capacity(
        # A longer input would lengthen the ring, and slow this network down.
        inputs=needed.inputs
        if spec.input_ring < spec.shape.neurons and spec.shape.rotating
        else width,
        hidden_neurons=width,
        classes=max(16, needed.classes),
        layers=max(8, power_of_two(needed.layers)),
        planes=planes,
        weight_rows=sum(spec.bank_rows),
        neuron_groups=power_of_two(max(groups, needed.neuron_groups)),
        sum_bits=sum_bits,
        score_bits=max(32, needed.score_bits),
        table_rows=needed.table_rows and power_of_two(needed.table_rows),
    )
    return replace(spec, capacity=capacity, score_shift=0 if needed.table_rows else None)
