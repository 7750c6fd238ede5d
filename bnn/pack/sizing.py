"""What a network needs of an engine, and the engine that gives it."""

from __future__ import annotations

from dataclasses import asdict, replace

from bnn.errors import BnnError
from bnn.network import BINARY, TERNARY, DenseChain, Ranks, Scores, ValueSet
from bnn.pack.schedule import layer_walks
from bnn.pack.scoring import least_matches, reachable_sums, score_terms
from bnn.pack.shape import Shape, ceil_div, power_of_two
from bnn.pack.spec import Capacity, EngineSpec

MAX_CLASSES = 1024
MAX_BATCH = 32
MAX_WEIGHT_ROWS = 2**20
MAX_STREAM_WIDTH = 1024
# Block RAMs are this deep at their widest, so a shallower memory saves nothing.
BLOCK_DEPTH = 512

_MAX_BUFFER_BITS = 16384
_MIN_SUM_BITS = 4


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
    capacity = needs(chain, shape, shape.ring_for(inputs), tabled)
    if capacity.weight_rows > MAX_WEIGHT_ROWS:
        raise BnnError(
            f"The weights take {capacity.weight_rows:,} rows of {shape.lanes} lanes, and the limit "
            f"is {MAX_WEIGHT_ROWS:,}. Use more lanes."
        )
    depths = bank_depths(capacity.weight_rows, banks)
    shift = 0 if tabled else _common_shift(chain)
    spec = EngineSpec(shape, batch, stream_width, loadable, depths, shift, capacity)
    if spec.buffer_bits > _MAX_BUFFER_BITS:
        raise BnnError(
            f"A stream of {stream_width} bits does not suit the shape {shape}. Use a power of two."
        )
    return _with_spare_room(spec) if loadable and spare else spec


def check_batch(batch: int) -> None:
    if not 1 <= batch <= MAX_BATCH:
        raise BnnError(f"A batch of {batch} is impossible. Use 1 to {MAX_BATCH}.")


def needs(chain: DenseChain, shape: Shape, input_ring: int, tabled: bool) -> Capacity:
    for layer in (chain.input, *(threshold for _, threshold in chain.hidden)):
        if layer.values != BINARY:
            layer.refuse("is not binary, which the engine needs")
    if chain.input.thermometer or chain.input.channels_first:
        chain.input.refuse("has an encoding that the engine's streams do not carry")
    for dense in chain.dense_layers:
        if dense.values not in (BINARY, TERNARY):
            dense.refuse("has weights that are neither binary nor ternary, which the engine needs")
    walks = layer_walks(chain, shape, input_ring)
    levels = reachable_sums(chain.last).levels
    scores = chain.scores.gives(chain.last_sums).values
    return Capacity(
        inputs=chain.dense_layers[0].fan_in,
        hidden_neurons=max((dense.neurons for dense, _ in chain.hidden), default=1),
        classes=chain.last.neurons,
        layers=len(walks),
        planes=max(walk.planes for walk in walks),
        weight_rows=sum(walk.rows for walk in walks),
        neuron_groups=sum(walk.groups for walk in walks),
        sum_bits=max(_MIN_SUM_BITS, (levels - 1).bit_length(), *_margin_bits(chain, shape)),
        score_bits=max(2, scores.signed_bits),
        table_rows=chain.last.neurons * levels if tabled else 0,
    )


def check_fits(chain: DenseChain, spec: EngineSpec) -> None:
    """Refuse a network that this engine cannot run, with both counts."""
    tabled = isinstance(chain.scores, Ranks) or spec.capacity.table_rows > 0
    needed = asdict(needs(chain, spec.shape, spec.input_ring, tabled))
    for resource, available in asdict(spec.capacity).items():
        if needed[resource] > available:
            raise BnnError(
                f"The network does not fit this engine: it needs {needed[resource]} "
                f"{resource.replace('_', ' ')}, and the engine has {available}. "
                "Build an engine for it with `bnn build --loadable`."
            )
    if not tabled and spec.score_shift not in (None, _common_shift(chain)):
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


def _margin_bits(chain: DenseChain, shape: Shape) -> list[int]:
    """Bits that hold `matches − threshold` in each hidden layer. Partial sums may wrap."""
    bits = []
    for dense, threshold in chain.hidden:
        least, most_matches = least_matches(dense, threshold), reachable_sums(dense).levels - 1
        has_idle_neurons = dense.neurons % shape.neurons
        highest = most_matches + 1 if has_idle_neurons else int(least.max())
        bits.append(ValueSet(-highest, most_matches - int(least.min())).signed_bits)
    return bits


def _common_shift(chain: DenseChain) -> int | None:
    """The shift that stands in for multiplying, where every class has one power-of-two scale."""
    assert isinstance(chain.scores, Scores)
    scale, *others = {scale for scale, _ in score_terms(chain)}
    return None if others or scale.bit_count() != 1 else scale.bit_length() - 1


def _with_spare_room(spec: EngineSpec) -> EngineSpec:
    needed = spec.capacity
    if len(spec.banks) == 1:
        spec = replace(spec, banks=(max(BLOCK_DEPTH, spec.banks[0]),))
    width = max(1024, power_of_two(max(needed.inputs, needed.hidden_neurons)))
    groups = 4 * ceil_div(width, spec.shape.neurons)
    capacity = Capacity(
        # A longer input would lengthen the ring, and slow this network down.
        inputs=needed.inputs
        if spec.input_ring < spec.shape.neurons and spec.shape.rotating
        else width,
        hidden_neurons=width,
        classes=max(16, needed.classes),
        layers=max(8, power_of_two(needed.layers)),
        planes=2,
        weight_rows=sum(spec.bank_rows),
        neuron_groups=power_of_two(max(groups, needed.neuron_groups)),
        sum_bits=(2 * width).bit_length() + 1,
        score_bits=max(32, needed.score_bits),
        table_rows=needed.table_rows and power_of_two(needed.table_rows),
    )
    return replace(spec, capacity=capacity, score_shift=0 if needed.table_rows else None)
