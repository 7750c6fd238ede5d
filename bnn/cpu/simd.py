"""A vector type for Numba, and its operations, as LLVM IR that suits any processor.

A vector is `LANES` bits, or `WORDS` int64 words. LLVM splits it over the registers that the
processor has. Indices are never checked, and never wrap.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# One cache line, so that no read fetches weights that it does not use.
WORDS = 8
LANES = 64 * WORDS

# `add_block` takes this many vectors, into a counter of this many bits.
BLOCK_BITS = 5
BLOCK = 2**BLOCK_BITS

_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_VECTOR = ir.VectorType(_I64, WORDS)


class VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("bnn_vector")


vector = VectorType()


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: VectorType) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _define_operator(symbol: Callable, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: vector if a == b == vector else None)
    lower_builtin(symbol, vector, vector)(
        lambda _, builder, __, operands: getattr(builder, instruction)(*operands)
    )


for _symbol, _instruction in (
    (operator.add, "add"),
    (operator.and_, "and_"),
    (operator.or_, "or_"),
    (operator.xor, "xor"),
):
    _define_operator(_symbol, _instruction)


def operation(result: types.Type) -> Callable[[Callable], Any]:
    """Make a function that emits IR callable from Numba.

    It gets a builder, then each array as a pointer to its data and each integer as an int64.
    """

    def define(emit: Callable) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, values: tuple) -> Any:
            def plain(value: Any, kind: types.Type) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Integer):
                    return context.cast(builder, value, kind, types.int64)
                return value

            emitted = emit(builder, *map(plain, values, signature.args))
            return context.get_dummy_value() if result == types.void else emitted

        return intrinsic(wraps(emit)(lambda _, *arguments: (result(*arguments), lower)))

    return define


@operation(vector)
def load(builder: ir.IRBuilder, words: ir.Value, at: ir.Value) -> ir.Value:
    """`words[at : at + WORDS]`."""
    return _load(builder, words, at, _VECTOR)


@operation(types.void)
def store(builder: ir.IRBuilder, words: ir.Value, at: ir.Value, value: ir.Value) -> None:
    """`words[at : at + WORDS] = value`."""
    _store(builder, words, at, value)


@operation(vector)
def splat(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    """A vector with `word` in every place."""
    return _repeat(builder, word, WORDS)


@operation(types.int64)
def popcount(builder: ir.IRBuilder, word: ir.Value) -> ir.Value:
    return builder.ctpop(word)


@operation(vector)
def popcounts(builder: ir.IRBuilder, words: ir.Value) -> ir.Value:
    """The number of set bits in each word."""
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    ctpop = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{WORDS}i64")
    return builder.call(ctpop, [words])


@operation(types.int64)
def words_at_most(builder: ir.IRBuilder, words: ir.Value, limits: ir.Value) -> ir.Value:
    """Bit `k` is `words[k] <= limits[k]`."""
    passed = builder.icmp_signed("<=", words, limits)
    return builder.zext(builder.bitcast(passed, ir.IntType(WORDS)), _I64)


@operation(types.int64)
def bytes_above(
    builder: ir.IRBuilder, values: ir.Value, at: ir.Value, limits: ir.Value, limits_at: ir.Value
) -> ir.Value:
    """Bit `k` of 64 is `values[at + k] > limits[limits_at + k]`, for uint8 and int16 arrays."""
    narrow, wide = ir.VectorType(_I8, 64), ir.VectorType(_I16, 64)
    left = builder.zext(_load(builder, values, at, narrow), wide)
    right = _load(builder, limits, limits_at, wide)
    return builder.bitcast(builder.icmp_signed(">", left, right), _I64)


@operation(types.void)
def store_bytes_plus(
    builder: ir.IRBuilder, target: ir.Value, at: ir.Value, word: ir.Value, addend: ir.Value
) -> None:
    """`target[at + k] = byte k of word + addend`, for the 8 bytes and a uint32 array."""
    values = builder.zext(builder.bitcast(word, ir.VectorType(_I8, 8)), ir.VectorType(_I32, 8))
    addends = _repeat(builder, builder.trunc(addend, _I32), 8)
    _store(builder, target, at, builder.add(values, addends))


@operation(types.void)
def call(builder: ir.IRBuilder, function: ir.Value, numbers: ir.Value) -> None:
    """Call the C function at an address, with a tuple of int64."""
    arguments = cgutils.unpack_tuple(builder, numbers)
    kind = ir.FunctionType(ir.VoidType(), [_I64] * len(arguments))
    builder.call(builder.inttoptr(function, kind.as_pointer()), arguments)


@operation(types.void)
def clear(builder: ir.IRBuilder, target: ir.Value, count: ir.Value) -> None:
    """`target[:count] = 0`, for bytes."""
    cgutils.memset(builder, target, count, 0)


@operation(types.void)
def copy(
    builder: ir.IRBuilder,
    target: ir.Value,
    at: ir.Value,
    source: ir.Value,
    start: ir.Value,
    count: ir.Value,
) -> None:
    """`target[at : at + count] = source[start : start + count]`, for bytes."""
    cgutils.raw_memcpy(builder, builder.gep(target, [at]), builder.gep(source, [start]), count, 1)


@operation(vector)
def add_block(
    builder: ir.IRBuilder,
    counters: ir.Value,
    counters_at: ir.Value,
    words: ir.Value,
    rows_at: ir.Value,
    offsets: ir.Value,
    offsets_at: ir.Value,
) -> ir.Value:
    """Add `BLOCK` vectors into one counter for each lane, and give the carry out.

    Row `k` starts at `words[rows_at + offsets[offsets_at + k]]`. The counters are `BLOCK_BITS`
    vectors, lowest bit first. Two bits of equal weight travel as `(a, a ^ b)`: two full adders
    then take 8 operations in place of 10.
    """
    xor, and_, or_, not_ = builder.xor, builder.and_, builder.or_, builder.not_
    places = [builder.add(counters_at, _I64(bit * WORDS)) for bit in range(BLOCK_BITS)]
    held = [_load(builder, counters, place, _VECTOR) for place in places]
    rows, listed = builder.gep(words, [rows_at]), builder.gep(offsets, [offsets_at])

    def row(index: int) -> ir.Value:
        offset = builder.zext(builder.load(builder.gep(listed, [_I64(index)])), _I64)
        return _load(builder, rows, offset, _VECTOR)

    def carries(bit: int, first: int) -> tuple[ir.Value, ir.Value]:
        """The two carries into `bit`, from the `2 << bit` rows from `first` on."""
        if bit == 0:
            one = row(first)
            return one, xor(one, row(first + 1))
        # Each carry is kept as its difference from the sum between the two adders.
        one, differ = carries(bit - 1, first)
        between = xor(held[bit - 1], differ)
        early = or_(differ, xor(one, held[bit - 1]))
        one, differ = carries(bit - 1, first + 2**bit)
        late = and_(not_(differ), xor(one, between))
        held[bit - 1] = xor(between, differ)
        return xor(early, between), xor(early, late)

    one, differ = carries(BLOCK_BITS - 1, 0)
    carry = or_(and_(differ, held[-1]), and_(not_(differ), one))
    held[-1] = xor(held[-1], differ)
    for place, value in zip(places, held, strict=True):
        _store(builder, counters, place, value)
    return carry


def _load(builder: ir.IRBuilder, data: ir.Value, at: ir.Value, kind: ir.Type) -> ir.Value:
    return builder.load(builder.bitcast(builder.gep(data, [at]), kind.as_pointer()), align=1)


def _store(builder: ir.IRBuilder, data: ir.Value, at: ir.Value, value: ir.Value) -> None:
    builder.store(value, builder.bitcast(builder.gep(data, [at]), value.type.as_pointer()), align=1)


def _repeat(builder: ir.IRBuilder, value: ir.Value, times: int) -> ir.Value:
    first = builder.insert_element(ir.VectorType(value.type, times)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_I32, times)(None))
