"""The compiled sums that the M-step needs, on one block of rows.

Moments are taken about each component's current mean, so no digits cancel.
"""

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.kernels.compiling import helper
from bellmix.kernels.tiles import TILE, add_below_diagonal, add_square, add_strip
from bellmix.kernels.vectors import (
    count_bits,
    filled,
    lanes_above,
    lanes_of,
    load,
    lowest_bit,
    spread,
    store,
    total,
)


@helper
def pack_rows(
    block: Floats,
    width: int,
    shares: Floats,
    k: int,
    per_row: Floats,
    least: float,
    picks: Ints,
    packed: Floats,
) -> int:
    """Copy the rows with a responsibility above `least` to `packed`, and their shares to the front.

    Returns how many there are, or -1, with nothing changed, if they are too many to gain by it.
    """
    lanes = lanes_of(block)
    count = 0
    for t in range(0, width, lanes):
        count += count_bits(lanes_above(load(shares, k, t), load(per_row, 0, t) * least))
    d = len(packed)
    if count * (d + 48) > width * d // 2:
        return -1
    count = 0
    for t in range(0, width, lanes):
        bits = lanes_above(load(shares, k, t), load(per_row, 0, t) * least)
        while bits:
            row = t + lowest_bit(bits)
            picks[count] = row
            shares[k, count] = shares[k, row]
            count += 1
            bits &= bits - 1
    store(filled(shares, 0), shares, k, count)
    for j in range(d):
        for t in range(count):
            packed[j, t] = block[j, picks[t]]
        store(spread(block, j, 0), packed, j, count)
    return count


@helper
def add_moments(
    block: Floats,
    count: int,
    shares: Floats,
    means: Floats,
    k: int,
    centred: Floats,
    weighted: Floats,
    out: Floats,
    starts: Ints | None,
) -> None:
    """Add the moments of c = x - means[k], with r = shares[k], to `out` (see `totals_shape`).

    With room for a list of `starts`, vectors whose shares are all 0 are passed over.
    """
    d = means.shape[1]
    lanes = lanes_of(block)
    full = len(out) > 3
    size = zero = filled(block, 0)
    n_vectors = 0
    for t in range(0, count, lanes):
        size += load(shares, k, t)
        if starts is None:
            n_vectors += 1
        else:
            starts[np.uint64(n_vectors)] = t
            n_vectors += lanes_above(load(shares, k, t), 0) != 0
    out[-1, 0] += total(size)
    for j in range(d):
        first = second = zero
        mean = spread(means, k, j)
        for place in range(n_vectors):
            t = place * lanes if starts is None else starts[place]
            c = load(block, j, t) - mean
            rc = load(shares, k, t) * c
            first += rc
            second += rc * c
            if full:
                store(c, centred, j, place * lanes)
                store(rc, weighted, j, place * lanes)
        out[-2, j] += total(first)
        out[-3, j] += total(second)
    count = min(count, n_vectors * lanes)
    if full:
        # Columns that do not fill a tile go first; their strips may run into the spare rows.
        spare = d % TILE
        for j in range(spare):
            for i in range(j + 1, d, TILE):
                add_strip(out, weighted, centred, i, j, count)
        for i in range(spare, d, TILE):
            for j in range(spare, i, TILE):
                add_square(out, weighted, centred, i, j, count)
            add_below_diagonal(out, weighted, centred, i, i, count)


def totals_shape(d: int, full: bool) -> tuple[int, int]:
    """The shape of one component's totals.

    The last three rows hold sum r c_j^2, sum r c_j and, in its first place, sum r. For full
    covariances, the first d rows hold sum r c_i c_j below the diagonal, and spare rows follow.
    """
    return (d + TILE + 2 if full else 3), d
