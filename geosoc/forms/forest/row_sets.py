"""Sets of rows, with which the forest's kernels send a block of 512 rows down a tree at once.

A set is 512 bits. For each block, the set at or below every threshold is worked out once, so a
split divides the rows that reach it with two bitwise operations. Each row's leaf number comes out
in binary, as one set for each digit, and is then looked up.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geosoc.core.arrays import Float32
from geosoc.forms.compiling import inlined, routine
from geosoc.forms.form import Indices
from geosoc.forms.simd import (
    CAN_PERMUTE,
    REGISTER,
    bits,
    copy_rows,
    extremes,
    gather,
    load,
    packed,
    permute,
    repeat,
    scratch,
    store,
    where,
    widen,
)

LANES = 64
WORDS = 8
ROWS = LANES * WORDS
#: Up to this many leaves, permuting registers beats gathering from memory.
_FEW_DIGITS = 6
_FEW_LEAVES = 2**_FEW_DIGITS
_AT_ONCE = 4 * REGISTER
#: Comparing all rows with so many cuts in turn beats a search, whose steps gather from memory.
_FEW_CUTS = 64
#: For the same reason, a search starts by comparing all rows with this many evenly spread cuts.
_PIVOTS = 32

Unsigned = NDArray[np.uint32]
Sets = NDArray[np.uint64]


class Cuts(NamedTuple):
    """A forest's distinct thresholds."""

    #: The columns that are split on. A "position" counts these.
    used: Unsigned
    #: Each used column's thresholds, sorted between two infinities, and where they start.
    values: Float32
    starts: Unsigned


class Block(NamedTuple):
    """The working memory for one block of rows."""

    values: Float32
    bins: NDArray[np.int32]
    #: By position: the cut that none of the rows is below, and the one that all are below.
    none: Unsigned
    every: Unsigned
    #: By cut between those two: where in ``below`` the set of rows at or below it starts.
    slot: Unsigned
    below: Sets
    #: The digits of the rows' leaf numbers, lowest first, and the numbers.
    digits: Sets
    leaves: NDArray[np.uint8]


def number_cuts(column: Indices, threshold: Float32) -> tuple[Cuts, Indices, Indices]:
    """The distinct thresholds of some splits, and each split's position and cut."""
    used, position = np.unique(column, return_inverse=True)
    ends = np.arange(len(used))
    values = np.concatenate([threshold, np.repeat([-np.inf, np.inf], len(used))], dtype=np.float32)
    order = np.lexsort((values, np.concatenate([position, ends, ends])))
    distinct = np.ones(len(order), bool)
    distinct[1:] = values[order][1:] != values[order][:-1]
    cut = np.empty(len(order), np.uint32)
    cut[order] = np.cumsum(distinct) - 1
    starts = np.append(cut[len(column) + ends], distinct.sum()).astype(np.uint32)
    cuts = Cuts(used.astype(np.uint32), values[order][distinct], starts)
    return cuts, position, cut[: len(column)]


def new_block(cuts: Cuts) -> Block:
    """Working memory for one thread."""
    n_sets = 1 + int(np.minimum(np.diff(cuts.starts), ROWS).sum())
    return Block(
        values=scratch((ROWS,), np.float32),
        bins=scratch((ROWS,), np.int32),
        none=scratch((len(cuts.used),), np.uint32),
        every=scratch((len(cuts.used),), np.uint32),
        slot=scratch((len(cuts.values),), np.uint32),
        below=scratch((n_sets * WORDS,), np.uint64),
        digits=scratch((ROWS.bit_length() * WORDS,), np.uint64),
        leaves=scratch((ROWS,), np.uint8),
    )


@routine
def start_block(cuts: Cuts, columns: Float32, start: int, block: Block) -> None:
    """Work out the sets of the rows from ``start`` on."""
    last_set = np.int64(0)
    for position in range(len(cuts.used)):
        copy_rows(columns, cuts.used[position], start, block.values, np.int64(0), np.int64(ROWS))
        _find_range(cuts, position, block)
        if block.every[position] - block.none[position] <= _FEW_CUTS:
            last_set = _compare_sets(cuts, position, last_set, block)
        else:
            _bin_values(cuts, position, block)
            last_set = _collect_sets(position, last_set, block)


@inlined
def add_leaves(
    values: Float32, n_leaves: int, n_digits: int, block: Block, totals: Float32, start: int
) -> None:
    """Add each row's leaf to its total. ``values`` must have room for a whole last register."""
    # Loops of constant length unroll, which short ones of varying length are slow without.
    if CAN_PERMUTE and n_leaves <= _FEW_LEAVES:
        for word in range(WORDS):
            number = _spell(block, word, _FEW_DIGITS, np.uint8(0))
            store(block.leaves, word * LANES, number & ((1 << n_digits) - 1))
        for row in range(0, ROWS, _AT_ONCE):
            leaves = widen(load(block.leaves, row, _AT_ONCE))
            found = permute(values, 0, leaves)
            for first in range(REGISTER, _FEW_LEAVES, REGISTER):
                if first < n_leaves:
                    found = where(leaves < first, found, permute(values, first, leaves))
            store(totals, start + row, load(totals, start + row, _AT_ONCE) + found)
    else:
        for word in range(WORDS):
            row = start + word * LANES
            gathered = gather(values, _spell(block, word, n_digits, np.int16(0)))
            store(totals, row, load(totals, row, LANES) + gathered)


@inlined
def _spell(block: Block, word: int, n_digits: int, zero: int) -> Indices:
    """The leaf numbers of one word's rows, in the type of ``zero``."""
    leaves = repeat(zero, LANES)
    for digit in range(n_digits):
        has_digit = bits(block.digits[np.uint32(digit * WORDS + word)])
        leaves = where(has_digit, leaves | (1 << digit), leaves)
    return leaves


@routine
def _first_not_below(cuts: Float32, first: int, stop: int, value: float) -> int:
    count = stop - first
    while count > 1:
        half = count >> 1
        first += half * (cuts[first + half - 1] < value)
        count -= half
    return first


@routine
def _find_range(cuts: Cuts, position: int, block: Block) -> None:
    """Find the cuts between which a column's values lie."""
    least, greatest = repeat(np.float32(np.inf), LANES), repeat(np.float32(-np.inf), LANES)
    for row in range(0, ROWS, LANES):
        values = load(block.values, row, LANES)
        least = where(values < least, values, least)
        greatest = where(values > greatest, values, greatest)
    stop = np.int64(cuts.starts[position + 1])
    low = _first_not_below(cuts.values, cuts.starts[position] + 1, stop, extremes(least)[0])
    high = _first_not_below(cuts.values, low, stop, extremes(greatest)[1])
    block.none[position], block.every[position] = low - 1, high


@routine
def _compare_sets(cuts: Cuts, position: int, last_set: int, block: Block) -> int:
    """Append the set of rows at or below each of a column's cuts."""
    block.slot[block.none[position]] = 0
    for cut in range(block.none[position] + 1, block.every[position] + 1):
        last_set += WORDS
        block.slot[cut], threshold = last_set, cuts.values[cut]
        for word in range(WORDS):
            is_above = load(block.values, word * LANES, LANES) > threshold
            block.below[np.uint64(last_set + word)] = ~packed(is_above)
    return last_set


@routine
def _bin_values(cuts: Cuts, position: int, block: Block) -> None:
    """Find each row's first cut at or above its value."""
    low, high = np.int64(block.none[position] + 1), np.int64(block.every[position])
    count = (high - low) // _PIVOTS + 1
    for row in range(0, ROWS, _AT_ONCE):
        values, first = load(block.values, row, _AT_ONCE), repeat(np.int32(low), _AT_ONCE)
        for pivot in range(1, _PIVOTS):
            start = min(low + pivot * count, high + 1 - count)
            first = where(values > cuts.values[np.uint64(start - 1)], start, first)
        store(block.bins, row, first)
    while count > 1:
        half = count >> 1
        for row in range(0, ROWS, LANES):
            bins = load(block.bins, row, LANES)
            beyond = gather(cuts.values, bins + (half - 1)) < load(block.values, row, LANES)
            store(block.bins, row, where(beyond, bins + half, bins))
        count -= half


@routine
def _collect_sets(position: int, last_set: int, block: Block) -> int:
    """Append the sets of rows at or below a column's cuts. Cuts with no row between share one."""
    none, every = block.none[position], block.every[position]
    for cut in range(none, every + 1):
        block.slot[cut] = 0
    for row in range(ROWS):
        block.slot[np.uint32(block.bins[row])] = WORDS
    first_set = last_set + WORDS
    for cut in range(none + 1, every + 1):
        last_set += block.slot[cut]
        block.slot[cut] = last_set
    rows = repeat(np.uint64(0), WORDS)
    for offset in range(first_set, last_set + 1, WORDS):
        store(block.below, offset, rows)
    # Neighbours often share a bin. Taking them from different words keeps the writes independent.
    for lane in range(LANES):
        for word in range(WORDS):
            own_cut = np.uint32(block.bins[word * LANES + lane])
            block.below[block.slot[own_cut] + word] |= np.uint64(1) << np.uint64(lane)
    for offset in range(first_set, last_set + 1, WORDS):
        rows |= load(block.below, offset, WORDS)
        store(block.below, offset, rows)
    return last_set
