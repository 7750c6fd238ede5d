"""How a layer's dot products are taken on a core with no popcount, and its weights laid out.

Weights and inputs are codes, which count the members of their sets from 0. A kernel gives a number
for each neuron. The layer's sum is a linear function of that and of totals over the inputs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bnn.errors import HOW_TO_NARROW
from bnn.mcu.code import Code, Term, linear
from bnn.mcu.fusing import Tuning
from bnn.mcu.memory import WORD, Stored
from bnn.mcu.value import whole
from bnn.network import ValueSet, Weighted
from bnn.pack.shape import ceil_div

# With more planes than this, multiplying is quicker than counting.
_MOST_PLANES = 4
# The running sums that a Cortex-M0's registers hold.
_MOST_SUMS = 4
# Windows share their unpacked weights only while that takes no more scratch words than this.
_MOST_SHARED_WORDS = 512


@dataclass(frozen=True)
class Formula:
    """`Σ weight · input's code = Σ factor · term + constant[neuron]`, all doubled."""

    kernel: int
    inputs: int
    constant: np.ndarray
    pairs: int = 0


@dataclass(frozen=True)
class Counting:
    """For inputs of one bit: counts where they differ from each plane of the weights."""

    template = "counting"
    block = 1
    windows = 1
    lanes = WORD

    words: int
    planes: int
    paired: bool
    carry_save: bool

    @property
    def pairs(self) -> int:
        return self.words // 2 if self.paired else 0

    @property
    def rounds(self) -> int:
        """Each adds four words, or pairs of them, and counts one."""
        return (self.pairs or self.words) // 4 if self.carry_save else 0

    def pack(self, codes: np.ndarray) -> np.ndarray:
        """By neuron, plane from the highest, and word. A pair is its first word, then the XNOR."""
        words = self._planes(codes)
        firsts, seconds = (words[..., n : 2 * self.pairs : 2] for n in range(2))
        seconds ^= ~firsts
        return words

    def formula(self, codes: np.ndarray, values: ValueSet) -> Formula:
        """With `mismatches = Σw + Σx − 2·Σwx = kernel's + Σpw − Σpx` in each plane."""
        words, worths = self._planes(codes), 2 ** np.arange(self.planes)[::-1]
        unequal = words[..., 0 : 2 * self.pairs : 2] ^ words[..., 1 : 2 * self.pairs : 2]
        ones = np.unpackbits(np.ascontiguousarray(unequal).view(np.uint8), axis=-1)
        constant = codes.sum(axis=1, dtype=np.int64) - ones.sum(axis=-1, dtype=np.int64) @ worths
        step, full = values.step, 2**self.planes - 1
        pairs = step * full * bool(self.pairs)
        return Formula(-step, 2 * values.low + step * full, whole(constant) * step, pairs)

    def prepare(self, code: Code, packed: str, patch: Term, formula: Formula) -> tuple[Term, Term]:
        """Fill the patch. Gives the totals of the inputs and of their pairs."""
        inputs: Term = 0
        if formula.inputs:
            inputs = code.declare("uint32_t", "inputs", code.call("count_all", packed, self.words))
        if not self.pairs:
            return inputs, 0
        paired = code.call("pair_up", packed, self.words, patch)
        return inputs, code.declare("uint32_t", "pairs", paired)

    @property
    def patch_words(self) -> int:
        """0 where the kernel reads the packed inputs as they are."""
        return self.words if self.pairs else 0

    @property
    def block_words(self) -> int:
        return self.words * self.planes

    def call(self, code: Code, weights: Term, patch: str, sums: str, count: Term, bits: int) -> str:
        name = f"differences_{self.words}x{self.planes}_{bits}"
        return code.call(name, weights, patch, sums, count, settings=(self, bits))

    def _planes(self, codes: np.ndarray) -> np.ndarray:
        padded = np.pad(codes.astype(np.uint8), ((0, 0), (0, self.words * WORD - codes.shape[1])))
        planes = [padded >> plane & 1 for plane in reversed(range(self.planes))]
        return np.packbits(np.stack(planes, axis=1), axis=-1, bitorder="little").view("<u4")


@dataclass(frozen=True)
class Multiplying:
    """A word holds `lanes` inputs, and another as many weights in the opposite order. The top
    lane of their product is then their dot product.

    A word in flash holds several such words of weights, interleaved: for `block` neurons, and for
    `depth` words of inputs. Each is unpacked once for several `windows`, whose inputs
    are interleaved too. `largest` is the greatest dot product of two words.
    """

    template = "multiplying"

    fan_in: int
    input_bits: int
    weight_bits: int
    lanes: int
    block: int
    windows: int
    largest: int

    @property
    def width(self) -> int:
        return WORD // self.lanes

    @property
    def depth(self) -> int:
        return min(self.width // self.weight_bits // self.block, ceil_div(self.fan_in, self.lanes))

    @property
    def patch_words(self) -> int:
        return ceil_div(self.fan_in, self.lanes * self.depth) * self.depth

    @property
    def block_words(self) -> int:
        return self.patch_words // self.depth

    @property
    def unrolled(self) -> int:
        """Words of weights in each turn of the loop."""
        most = max(1, 16 // (self.block * self.depth * self.windows))
        return max(n for n in range(1, min(most, 4) + 1) if self.block_words % n == 0)

    @property
    def shifts_once(self) -> bool:
        """Whether a whole sum fits the top lane."""
        return self.largest * self.patch_words < 2**self.width

    def mask(self, bits: int) -> str:
        return f"0x{sum((2**bits - 1) << lane for lane in range(0, WORD, self.width)):08X}u"

    def pack(self, codes: np.ndarray) -> np.ndarray:
        size, in_word = self.patch_words * self.lanes, WORD // self.input_bits
        # The kernel `spread` deals a full word's inputs out in turn, and the rest in order.
        order, full = np.arange(size), self.fan_in // in_word * in_word
        order[:full] = (
            order[:full].reshape(-1, self.lanes, in_word // self.lanes).swapaxes(1, 2).ravel()
        )
        padded = np.pad(codes, ((0, -len(codes) % self.block), (0, size - self.fan_in)))
        fields = (
            padded[:, order]
            .astype(np.uint32)
            .reshape(-1, self.block, self.block_words, self.depth, self.lanes)
        )
        neuron, _, word, lane = np.indices((self.block, 1, self.depth, self.lanes), np.uint32)
        fields <<= (word * self.block + neuron) * self.weight_bits + (
            self.lanes - 1 - lane
        ) * self.width
        return fields.sum(axis=(1, 3, 4), dtype=np.uint32)

    def formula(self, codes: np.ndarray, values: ValueSet) -> Formula:
        return Formula(2 * values.step, 2 * values.low, whole(0))

    def prepare(self, code: Code, packed: str, patch: Term, formula: Formula) -> tuple[Term, Term]:
        bits = 32 if self.fan_in << self.input_bits <= 2**32 else 64
        name = f"spread_{self.input_bits}to{self.width}x{self.windows}_{bits}"
        full, rest = divmod(self.fan_in, WORD // self.input_bits)
        further = self.patch_words - full * self.width // self.input_bits
        arguments = (packed, full, f"{packed}[{full}]" if rest else 0, further, patch)
        call = code.call(name, *arguments, settings=(self, bits))
        if not formula.inputs:
            code.line(f"{call};")
        return code.declare(f"uint{bits}_t", "inputs", call) if formula.inputs else 0, 0

    def call(self, code: Code, weights: Term, patch: str, sums: str, count: Term, bits: int) -> str:
        shape = (self.lanes, self.block, self.depth, self.windows, self.unrolled)
        name = f"products_{self.weight_bits}_{'x'.join(map(str, shape))}_{bits}"
        size = self.patch_words * self.windows
        arguments = (weights, patch, size, sums, linear((count, self.windows)))
        return code.call(name + "_short" * self.shifts_once, *arguments, settings=(self, bits))


Method = Counting | Multiplying


def choose_method(layer: Weighted, share: int, source: Stored, run: int, tuning: Tuning) -> Method:
    """For groups of `share` neurons, and windows that can be taken in runs of `run`."""
    weights, inputs = layer.values, source.values
    if source.bits > WORD:
        layer.refuse(
            f"takes values of {inputs.bits} bits, and C takes at most {WORD}. {HOW_TO_NARROW}"
        )
    # The formula halves a product of the two steps.
    if source.bits == 1 and weights.bits <= _MOST_PLANES and weights.step * inputs.step % 2 == 0:
        words = ceil_div(layer.fan_in, WORD)
        return Counting(words, weights.bits, tuning.pairs, tuning.carry_save)
    product = max(1, weights.levels - 1) * max(1, inputs.levels - 1)
    fitting = [n for n in (4, 2) if tuning.lanes and n * product < 2 ** (WORD // n)]
    lanes = max(fitting, default=1)
    most = _MOST_SHARED_WORDS // (ceil_div(layer.fan_in, lanes) + share) if tuning.shared else 1
    windows = max(n for n in range(1, _MOST_SUMS + 1) if n == 1 or (run % n == 0 and n <= most))
    block = min(WORD // lanes // weights.bits, _MOST_SUMS // windows, share)
    return Multiplying(
        layer.fan_in, source.bits, weights.bits, lanes, block, windows, lanes * product
    )
