"""Python's operators on LLVM values, for kernels whose vector widths vary.

Integers are signed and wrap. An address is a plain 64-bit integer, and is never checked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

# By the number of bytes.
_BYTE_PRODUCTS = {32: "llvm.x86.avx2.pmadd.ub.sw", 64: "llvm.x86.avx512.pmaddubs.w.512"}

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
    __lshift__, __rshift__, signed_shift = _operator("shl"), _operator("lshr"), _operator("ashr")
    __gt__, __lt__ = _operator("icmp_signed", ">"), _operator("icmp_signed", "<")
    above_unsigned = _operator("icmp_unsigned", ">")

    def _new(self, raw: ir.Value) -> Value:
        return Value(self.builder, raw)

    def like(self, other: Value | int) -> Value:
        if isinstance(other, int):
            return self._new(self.raw.type([other] * self.lanes if self.lanes else other))
        return other if other.lanes == self.lanes else other.to(self.bits).repeated(self.lanes)

    def repeated(self, lanes: int) -> Value:
        empty = ir.VectorType(self.raw.type, lanes)(None)
        return self._new(self.builder.insert_element(empty, self.raw, _I32(0))).picked([0] * lanes)

    def picked(self, lanes: Sequence[int], more: Value | None = None) -> Value:
        """Lanes past the last are those of `more`."""
        places = ir.VectorType(_I32, len(lanes))(list(lanes))
        return self._new(self.builder.shuffle_vector(self.raw, (more or self).raw, places))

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
        name = f"llvm.ctpop.{f'v{self.lanes}' if self.lanes else ''}i{self.bits}"
        ctpop = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self._new(self.builder.call(ctpop, [self.raw]))

    def paired_products(self, other: Value) -> Value:
        """Lane `k`, of 32 bits, is the sum of the products in the 16-bit lanes `2k` and `2k + 1`.

        LLVM knows this form, and gives it one instruction where the processor has one.
        """
        return (self.to(32, True) * other.to(32, True)).paired_sums()

    def paired_sums(self) -> Value:
        wide = self.to(32, True)
        return wide.picked(range(0, self.lanes, 2)) + wide.picked(range(1, self.lanes, 2))

    def paired_byte_products(self, signed: Value) -> Value:
        """The same for unsigned bytes. LLVM knows only the form that saturates at 16 bits."""
        if self.lanes >= min(_BYTE_PRODUCTS) and self.lanes.bit_count() == 1 and _has_avx512():
            return self._avx512_byte_products(signed)
        even, odd = (
            self.picked(lanes).to(32) * signed.picked(lanes).to(32, True)
            for lanes in (range(0, self.lanes, 2), range(1, self.lanes, 2))
        )
        return (even + odd).at_least(-(2**15)).at_most(2**15 - 1).to(16)

    def _avx512_byte_products(self, signed: Value) -> Value:
        """With AVX-512, LLVM misses that form, and the kernel is seven times slower."""
        if (lanes := self.lanes) > max(_BYTE_PRODUCTS):
            cuts = (range(lanes // 2), range(lanes // 2, lanes))
            low, high = (self.picked(c).paired_byte_products(signed.picked(c)) for c in cuts)
            return low.picked(range(lanes // 2), high)
        kind = ir.FunctionType(ir.VectorType(ir.IntType(16), lanes // 2), [self.raw.type] * 2)
        products = cgutils.get_or_insert_function(self.builder.module, kind, _BYTE_PRODUCTS[lanes])
        return self._new(self.builder.call(products, [self.raw, signed.raw]))

    def times_float(self, factor: Value, least: Value, most: Value) -> Value:
        """The float32 product, held between bounds and cut to 32 bits. Those three hold floats."""
        builder, real = self.builder, ir.VectorType(ir.FloatType(), self.lanes)
        product = builder.fmul(builder.sitofp(self.raw, real), builder.bitcast(factor.raw, real))
        for order, bits in ((">", least), ("<", most)):
            bound = builder.bitcast(bits.raw, real)
            product = builder.select(builder.fcmp_ordered(order, product, bound), product, bound)
        return self._new(builder.fptosi(product, factor.raw.type))

    def load(self, bits: int = 64, lanes: int | None = None) -> Value:
        """What lies at this address."""
        if bits == 1 and lanes:
            return self.load(lanes).split(1)
        pointer = self.builder.inttoptr(self.raw, _kind(ir.IntType(bits), lanes).as_pointer())
        return self._new(self.builder.load(pointer, align=1))

    def store(self, value: Value) -> None:
        raw = (value.joined() if value.bits == 1 else value).raw
        self.builder.store(raw, self.builder.inttoptr(self.raw, raw.type.as_pointer()), align=1)

    def gather(self, indices: Value, bits: int) -> Value:
        """Entries of the array at this address. The 32-bit indices leave the vector in pairs."""
        found, pairs = ir.VectorType(ir.IntType(bits), indices.lanes)(None), indices.split(64)
        for lane in range(indices.lanes):
            pair = self._new(self.builder.extract_element(pairs.raw, _I32(lane // 2)))
            index = pair >> 32 if lane % 2 else pair & 2**32 - 1
            entry = (self + index * (bits // 8)).load(bits)
            found = self.builder.insert_element(found, entry.raw, _I32(lane))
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
def repeat_while(
    builder: ir.IRBuilder, condition: Callable[[], Value], test_first: bool = True
) -> Iterator[None]:
    """A loop that stays as it is written: unrolling would only lengthen the compile."""
    body, after = builder.append_basic_block(), builder.append_basic_block()
    if test_first:
        builder.cbranch(condition().raw, body, after)
    else:
        builder.branch(body)
    builder.position_at_end(body)
    yield
    module = builder.module
    hint = module.add_metadata([ir.MetaDataString(module, "llvm.loop.disable_nonforced")])
    # A loop's metadata starts with itself, which llvmlite cannot say in one step.
    identity = module.add_metadata([ir.MetaDataString(module, body.name)])
    identity.operands = (identity, hint)
    builder.cbranch(condition().raw, body, after).set_metadata("llvm.loop", identity)
    builder.position_at_end(after)


@contextmanager
def loop(
    start: Value | int, stop: Value, step: Value | int = 1, *, may_be_empty: bool = False
) -> Iterator[Value]:
    index = Variable(stop.like(start))
    with repeat_while(stop.builder, lambda: index.value < stop, test_first=may_be_empty):
        yield index.value
        index.value += step


def _has_avx512() -> bool:
    """Of the processor that Numba compiles for, which also keys its cache."""
    return "+avx512bw" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
