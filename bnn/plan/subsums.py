"""Sums with constant multipliers as bits to count, with full adders that several sums share.

A multiplier is written in signed powers of two, so a sum is `constant + Σ 2^column · (bits of that
column)`, where a bit that is subtracted is counted inverted. Three bits that several sums count in
one column go through one full adder, and each of those sums then has a bit less to count.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

# An adder costs two LUTs, and saves one for each sum that uses it.
_LEAST_USERS = 3
# Adders join bits of one block, so the search grows with the layer and no faster.
_BLOCK = 96


@dataclass(frozen=True, eq=False)
class SharedSums:
    """Bits are numbered: the inputs, their inverses, the adders' sums, and then their carries.

    `counted[row][column]` lists bits, and `constants[row]` is what the row's count lacks.
    """

    adders: np.ndarray
    counted: list[list[np.ndarray]]
    constants: np.ndarray


def share(multipliers: np.ndarray, bits: int) -> SharedSums:
    """`multipliers` is by (row, value), and each value has `bits` bits, the lowest first."""
    rows, inputs = len(multipliers), multipliers.shape[1] * bits
    digits = _signed_digits(multipliers)
    columns = len(digits) + bits
    uses = np.zeros((2 * inputs, rows, columns), bool)
    for plane in range(bits):
        for column, digit in enumerate(digits, plane):
            uses[plane:inputs:bits, :, column] = digit.T > 0
            uses[inputs + plane :: bits, :, column] = digit.T < 0
    constants = -(uses[inputs:].sum(axis=0).astype(object) << np.arange(columns).astype(object))

    masks = _packed(uses.reshape(len(uses), -1))
    # The planes of a value are used alike, so each plane's bits are searched on their own.
    order = np.flatnonzero(masks.any(axis=1))
    order = order[np.argsort(order % bits * inputs + order % inputs, kind="stable")]
    found = [
        (block, *_greedy(masks[block])) for block in np.array_split(order, len(order) // _BLOCK + 1)
    ]
    for block, _, _, left in found:
        masks[block] = left
    adders = np.concatenate([block[triples] for block, triples, _, _ in found])
    users = _unpacked(np.concatenate([users for _, _, users, _ in found]), rows, columns)
    every = np.concatenate([_unpacked(masks, rows, columns), users, np.roll(users, 1, axis=2)])
    used = max(1, *np.flatnonzero(every.any(axis=(0, 1))) + 1, 1)
    by_row = np.ascontiguousarray(every.transpose(1, 2, 0))
    counted = [[np.flatnonzero(column) for column in row[:used]] for row in by_row]
    return SharedSums(adders, counted, constants.sum(axis=1))


def _signed_digits(numbers: np.ndarray) -> list[np.ndarray]:
    """Digits of −1, 0 and 1, the lowest first, of which no two neighbours are both set."""
    digits: list[np.ndarray] = []
    while numbers.any() or not digits:
        digits.append((numbers & 1) * (2 - (numbers & 3)))
        numbers = (numbers - digits[-1]) >> 1
    return digits


def _packed(flags: np.ndarray) -> np.ndarray:
    return np.packbits(np.pad(flags, ((0, 0), (0, -flags.shape[1] % 64))), axis=1).view(np.uint64)


def _unpacked(masks: np.ndarray, rows: int, columns: int) -> np.ndarray:
    flags = np.unpackbits(masks.view(np.uint8), axis=1, count=rows * columns)
    return flags.view(bool).reshape(len(masks), rows, columns)


@njit(cache=True)
def _ones(word: np.uint64) -> int:
    count = 0
    while word:  # LLVM turns this loop into one instruction
        word &= word - np.uint64(1)
        count += 1
    return count


@njit(cache=True)
def _greedy(masks: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Triples of bits, the most used first; their users; and the users that each bit has left."""
    size, words = masks.shape
    most = 1 + sum([_ones(word) for word in masks.ravel()]) // (3 * _LEAST_USERS)
    triples, users = np.empty((most, 3), np.int64), np.empty((most, words), np.uint64)
    pair, found, wanted = np.empty(words, np.uint64), 0, 64 * words + 1
    # Counts only fall, so one sweep finds all that have the greatest count.
    while wanted >= _LEAST_USERS:
        next_best = 0
        for a in range(size):
            for b in range(a):
                for c in range(b):
                    if c == 0:
                        together = 0
                        for n in range(words):
                            pair[n] = masks[a, n] & masks[b, n]
                            together += _ones(pair[n])
                        if together <= next_best:
                            break
                    count = 0
                    for n in range(words):
                        count += _ones(pair[n] & masks[c, n])
                    if count < wanted:
                        next_best = max(next_best, count)
                        continue
                    for n in range(words):
                        users[found, n] = taken = pair[n] & masks[c, n]
                        pair[n] ^= taken
                        masks[a, n] ^= taken
                        masks[b, n] ^= taken
                        masks[c, n] ^= taken
                    triples[found, 0], triples[found, 1], triples[found, 2] = a, b, c
                    found += 1
        wanted = min(next_best, wanted - 1 - wanted // 16)
    return triples[:found], users[:found], masks
