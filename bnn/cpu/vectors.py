"""Python's operators on LLVM values, for kernels whose vector widths vary.

Integers are signed and wrap. An address is a plain 64-bit integer, and is never checked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from numba.core import cgutils

_I32 = ir.IntType(32)


def _kind(element: ir.Type, lanes: int | None) -> ir.Type:
    return ir.VectorType(element, lanes) if lanes else element


def _operator(instruction: str, *options: str) -> Callable[[Value, Value | int], Value]:
    def apply(left: Value, right: Value | int) -> Value:
        emit = getattr(left.builder, instruction)
        return Value(left.builder, emit(*options, left.raw, left.like(right).raw))

    return apply


class Value:
    """An integer, or a vector of them. Beside a vector, one integer stands for every lane."""

    def __init__(self, builder: ir.IRBuilder, raw: ir.Value) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.bits: int = getattr(raw.type, "element", raw.type).width

    __add__, __sub__, __mul__ = _operator("add"), _operator("sub"), _operator("mul")
    __and__, __or__, __xor__ = _operator("and_"), _operator("or_"), _operator("xor")
    __rshift__ = _operator("lshr")
    __gt__, __lt__ = _operator("icmp_signed", ">"), _operator("icmp_signed", "<")

    def _new(self, raw: ir.Value) -> Value:
        return Value(self.builder, raw)

    def like(self, other: Value | int) -> Value:
        if isinstance(other, int):
            return self._new(self.raw.type([other] * self.lanes if self.lanes else other))
        return other if other.lanes == self.lanes else other.to(self.bits).repeated(self.lanes)

    def repeated(self, lanes: int) -> Value:
        empty = ir.VectorType(self.raw.type, lanes)(None)
        return self._new(self.builder.insert_element(empty, self.raw, _I32(0))).picked([0] * lanes)

    def picked(self, lanes: Sequence[int]) -> Value:
        places = ir.VectorType(_I32, len(lanes))(list(lanes))
        return self._new(self.builder.shuffle_vector(self.raw, self.raw, places))

    def to(self, bits: int, signed: bool = False) -> Value:
        """Each lane cut or extended."""
        builder = self.builder
        change = builder.trunc if bits < self.bits else builder.sext if signed else builder.zext
        return self._new(change(self.raw, _kind(ir.IntType(bits), self.lanes)))

    def split(self, bits: int) -> Value:
        """The same bits, as a vector with lanes of another width."""
        lanes = self.bits * (self.lanes or 1) // bits
        return self._new(self.builder.bitcast(self.raw, ir.VectorType(ir.IntType(bits), lanes)))

    def joined(self) -> Value:
        """A vector's bits as one integer."""
        return self._new(self.builder.bitcast(self.raw, ir.IntType(self.bits * self.lanes)))

    def any(self) -> Value:
        return self.joined().to(64) > 0

    def choose(self, if_set: Value, if_clear: Value | int) -> Value:
        return self._new(self.builder.select(self.raw, if_set.raw, if_set.like(if_clear).raw))

    def at_least(self, other: Value | int) -> Value:
        return (self > other).choose(self, other)

    def at_most(self, other: Value | int) -> Value:
        return (self < other).choose(self, other)

    def popcounts(self) -> Value:
        kind = ir.FunctionType(self.raw.type, [self.raw.type])
        name = f"llvm.ctpop.v{self.lanes}i{self.bits}"
        ctpop = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self._new(self.builder.call(ctpop, [self.raw]))

    def paired_products(self, other: Value) -> Value:
        """Lane `k`, at twice the width, is the sum of the products in lanes `2k` and `2k + 1`.

        LLVM knows this form, and gives it one instruction where the processor has one.
        """
        products = self.to(2 * self.bits, True) * other.to(2 * self.bits, True)
        return products.picked(range(0, self.lanes, 2)) + products.picked(range(1, self.lanes, 2))

    def times_float(self, factor: Value) -> Value:
        """The float32 product, cut to 32-bit integers. `factor` holds the bits of floats."""
        builder, real = self.builder, ir.VectorType(ir.FloatType(), self.lanes)
        product = builder.fmul(builder.sitofp(self.raw, real), builder.bitcast(factor.raw, real))
        return self._new(builder.fptosi(product, factor.raw.type))

    def load(self, bits: int = 64, lanes: int | None = None) -> Value:
        """What lies at this address."""
        pointer = self.builder.inttoptr(self.raw, _kind(ir.IntType(bits), lanes).as_pointer())
        return self._new(self.builder.load(pointer, align=1))

    def store(self, value: Value) -> None:
        pointer = self.builder.inttoptr(self.raw, value.raw.type.as_pointer())
        self.builder.store(value.raw, pointer, align=1)

    def gather(self, indices: Value, bits: int) -> Value:
        """Entries of the array at this address."""
        found = ir.VectorType(ir.IntType(bits), indices.lanes)(None)
        for lane in map(_I32, range(indices.lanes)):
            index = self._new(self.builder.extract_element(indices.raw, lane)).to(64)
            entry = (self + index * (bits // 8)).load(bits)
            found = self.builder.insert_element(found, entry.raw, lane)
        return self._new(found)


class Variable:
    """A value that a loop changes. LLVM keeps it in registers."""

    def __init__(self, first: Value) -> None:
        self._builder = first.builder
        self._slot = cgutils.alloca_once_value(first.builder, first.raw)

    @property
    def value(self) -> Value:
        return Value(self._builder, self._builder.load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        self._builder.store(new.raw, self._slot)


def zeros(beside: Value, bits: int, lanes: int) -> Value:
    return Value(beside.builder, ir.VectorType(ir.IntType(bits), lanes)(None))


@contextmanager
def repeat_while(builder: ir.IRBuilder, condition: Callable[[], Value]) -> Iterator[None]:
    """A loop that stays as it is written: unrolling would only lengthen the compile."""
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().raw, body, after)
    builder.position_at_end(body)
    yield
    module = builder.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.disable_nonforced")])
    # A loop's metadata starts with itself, which llvmlite cannot say in one step.
    identity = module.add_metadata([ir.MetaDataString(module, body.name)])
    identity.operands = (identity, hint)
    builder.branch(test).set_metadata("llvm.loop", identity)
    builder.position_at_end(after)


@contextmanager
def loop(start: Value | int, stop: Value, step: Value | int = 1) -> Iterator[Value]:
    index = Variable(stop.like(start))
    with repeat_while(stop.builder, lambda: index.value < stop):
        yield index.value
        index.value += step
