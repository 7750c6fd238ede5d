"""Writing real numbers as integers times a unit."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bnn.network import BINARY, ValueSet

# Numbers that were rounded to float32 once or twice still count as lying on their grid.
_FLOAT32_SLACK = 2.0**-22
_MOST_STEPS = 255
# What a fixed-point multiplier may be off by, as a share of all that the terms can reach.
_FIXED_POINT_ERROR = 2.0**-27
_SCREENED_COLUMNS = 16


@dataclass(frozen=True, eq=False)
class Weights:
    """Real weights as `integers · unit`, with a neuron on the first axis of both."""

    integers: np.ndarray
    unit: np.ndarray

    @property
    def values(self) -> ValueSet:
        """The narrowest set. It is symmetric where that takes no more bits, so neurons can turn."""
        low, high = int(self.integers.min()), int(self.integers.max())
        step = 2 if (self.integers & 1).all() else 1
        reach = max(-low, high, 1)
        symmetric, plain = ValueSet(-reach, reach, step), ValueSet(low, high, step)
        return symmetric if reach == 1 or symmetric.bits == plain.bits else plain

    def reshaped(self, *shape: int) -> Weights:
        return replace(self, integers=self.integers.reshape(-1, *shape))


def on_grid(weights: np.ndarray) -> Weights | None:
    """Each neuron's weights as whole multiples, up to 255, of a unit; None if they are not."""
    rows = weights.reshape(len(weights), -1).astype(np.float64)
    largest = np.abs(rows).max(axis=1)
    shares = rows / np.where(largest > 0, largest, 1)[:, None]
    steps, unsettled = np.zeros(len(rows)), np.arange(len(rows))
    for count in range(1, _MOST_STEPS + 1):
        likely = unsettled[_are_whole(shares[unsettled, :_SCREENED_COLUMNS], count)]
        steps[likely[_are_whole(shares[likely], count)]] = count
        if not (unsettled := np.flatnonzero(steps == 0)).size:
            break
    else:
        return None
    integers = np.rint(shares * steps[:, None]).astype(np.int16).reshape(weights.shape)
    unit = np.where(largest > 0, largest / steps, largest.max() or 1)
    return _with_one_unit(Weights(integers, unit), largest > 0)


def whole_numbers(weights: np.ndarray) -> Weights | None:
    """Weights that are integers of up to 16 bits as they stand, as in our own exports."""
    if np.abs(weights).max() >= 2**15 or (weights != np.rint(weights)).any():
        return None
    return Weights(weights.astype(np.int16), np.ones(len(weights)))


def rounded(weights: np.ndarray, bits: int) -> Weights:
    """The nearest weights of `bits` bits, at the unit that loses least for each neuron."""
    rows = weights.reshape(len(weights), -1).astype(np.float64)
    if bits == 1:
        return Weights(np.where(weights >= 0, 1, -1), np.abs(rows).mean(axis=1))
    most, largest = 2 ** (bits - 1) - 1, np.abs(rows).max(axis=1, keepdims=True)
    units = [share * np.where(largest > 0, largest, 1) / most for share in np.linspace(1, 0.3, 15)]
    errors = [np.square(np.rint(rows / u).clip(-most, most) * u - rows).sum(axis=1) for u in units]
    unit = np.array(units)[np.argmin(errors, axis=0), np.arange(len(rows))]
    integers = np.rint(rows / unit).clip(-most, most).astype(np.int16)
    return Weights(integers.reshape(weights.shape), unit[:, 0])


def common_unit(
    terms: np.ndarray, magnitudes: np.ndarray, lean: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `terms`, multipliers and a positive unit whose products are the terms.

    Row `i` will multiply integers of up to `magnitudes[i]`. Small multipliers are preferred, then
    exact ones, then fixed-point ones that err by less than float32 would. `lean` ones may err by
    as much, which leaves bits for the layers that follow.
    """
    magnitudes = np.asarray(magnitudes, np.float64).clip(1)[:, None]
    reach = (np.abs(terms) * magnitudes).max(axis=0)
    # The widest row's multiplier is exact, so that its error is not scaled up.
    widest = np.where(terms != 0, magnitudes, -1).argmax(axis=0)
    anchor = np.abs(terms[widest, np.arange(terms.shape[1])])
    anchor = np.where(anchor > 0, anchor, 1)
    unit = np.zeros_like(anchor)

    def offer(candidate: np.ndarray, allowed: np.ndarray | float) -> bool:
        error = np.abs(np.rint(terms / candidate) * candidate - terms)
        np.copyto(unit, candidate, where=(unit == 0) & (error <= allowed).all(axis=0))
        return bool(unit.all())

    whole = (terms == np.rint(terms)).all(axis=0) & (reach < 2.0**62)
    offer(np.gcd.reduce(np.where(whole, terms, 1).astype(np.int64)).clip(1), np.where(whole, 0, -1))
    # Past a few bits, any number lies within float32's slack of some multiple.
    small = np.abs(terms) <= _MOST_STEPS * anchor
    for count in range(1, _MOST_STEPS + 1):
        if offer(anchor / count, np.abs(terms) * _FLOAT32_SLACK * small):
            break
    lowest_bit = np.where(terms != 0, _lowest_bits(terms), np.inf).min(axis=0).clip(max=anchor)
    offer(lowest_bit, np.where(reach / lowest_bit < 2.0 ** (34 if lean else 50), 0, -1))
    for bits in range(63):
        if offer(anchor / 2.0**bits, reach * _FIXED_POINT_ERROR * 16**lean / magnitudes):
            break
    return np.rint(terms / unit), unit


def natural_values(
    levels: int, unit: np.ndarray, bias: np.ndarray
) -> tuple[ValueSet, np.ndarray, np.ndarray]:
    """Integers for the levels `bias`, `bias + unit`, ..., with their own unit and bias.

    Two levels are ±1. More are counted from the real zero, where that is a level or midway.
    """
    halves = 2 * bias / np.where(unit != 0, unit, 1)
    first = round(float(halves[0]))
    if levels == 2:
        values = BINARY
    elif abs(first) > 4 * _MOST_STEPS or np.abs(halves - first).max() > 2**-10:
        values = ValueSet(0, levels - 1)
    elif first % 2:
        values = ValueSet(first, first + 2 * (levels - 1), 2)
    else:
        values = ValueSet(first // 2, first // 2 + levels - 1)
    unit = unit / values.step
    rest = bias - unit * values.low
    return values, unit, np.where(np.abs(rest) <= np.abs(bias) * 2**-50, 0, rest)


def _are_whole(shares: np.ndarray, count: int) -> np.ndarray:
    scaled = shares * count
    return (np.abs(scaled - np.rint(scaled)) <= count * _FLOAT32_SLACK).all(axis=1)


def _with_one_unit(weights: Weights, used: np.ndarray) -> Weights:
    """Neurons that happen to use every second level go back to the layer's unit."""
    least = weights.unit[used].min(initial=weights.unit.max())
    ratios = np.where(used, weights.unit / least, 1)
    if ratios.max() > _MOST_STEPS or (np.abs(ratios / np.rint(ratios) - 1) > _FLOAT32_SLACK).any():
        return weights
    factors = np.rint(ratios).astype(np.int32).reshape(-1, *[1] * (weights.integers.ndim - 1))
    shared = Weights(weights.integers * factors, np.full(len(ratios), least))
    return shared if shared.values.bits <= weights.values.bits else weights


def _lowest_bits(numbers: np.ndarray) -> np.ndarray:
    """The greatest power of two that divides each."""
    fractions, exponents = np.frexp(numbers)
    whole = (np.abs(fractions) * 2.0**53).astype(np.int64)
    return np.ldexp((whole & -whole).astype(np.float64), exponents - 53)
