"""The E-step on a block of similar rows, for only the components that matter to some of them.

A distance is a sum of squares, so it can be dropped as soon as its first terms put the component
a gap behind the best for every row of a vector. A diagonal component is first measured against the
boxes around a few parts of the block, one part to a lane.
"""

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.kernels.compiling import helper, inlined
from bellmix.kernels.expectation import distance, log_term
from bellmix.kernels.vectors import (
    SHORT,
    filled,
    if_less,
    lanes_above,
    lanes_of,
    load,
    load_short,
    lowest,
    store,
)

# Where each row of `boxes` has the parts' least and greatest cells; the first also has their bars.
_LOWS, _HIGHS, _BARS = 0, SHORT, 2 * SHORT
# The rows of `per_row` that hold each row's best term so far, and the distance being summed.
_TOPS, _SQUARES = 1, 2


@inlined
def _least(values: Floats, j: int, start: int, stop: int, sign: float) -> float:
    """The least of sign * values[j, start:stop]."""
    least = filled(values, np.inf)
    for t in range(start, stop, lanes_of(values)):
        signed = load(values, j, t) * sign
        least = if_less(signed, least, signed, least)
    return lowest(least)


@inlined
def _parts_in_reach(boxes: Floats, means: Floats, factors: Floats, k: int, reach: float) -> int:
    """A bit for each part in whose box `reach`, less half the squared distance, passes its bar."""
    room = 2 * (reach - load_short(boxes, 0, _BARS))
    for j in range(means.shape[1]):
        low, high = load_short(boxes, j, _LOWS), load_short(boxes, j, _HIGHS)
        mean = means[k, j]
        nearest = if_less(low, mean, mean, low)
        y = (if_less(high, nearest, high, nearest) - mean) * factors[k, 0, j]
        room -= y * y
    return lanes_above(room, 0)


@helper
def live_terms(
    block: Floats,
    width: int,
    means: Floats,
    factors: Floats,
    constants: Floats,
    gap: float,
    queue: Ints,
    per_row: Floats,
    boxes: Floats,
    terms: Floats,
) -> int:
    """As `log_terms`, for the m components that it moves to the front of `queue`. Returns m.

    Components are tried in the queue's order, so the last block's come first and set a high bar.
    """
    lanes, n_live, never = lanes_of(block), 0, filled(block, -np.inf)
    for t in range(0, width, lanes):
        store(never, per_row, _TOPS, t)
    part_rows, boxed = -(-width // (SHORT * lanes)) * lanes, factors.shape[1] == 1
    for part in range(SHORT if boxed else 0):
        start, stop = part * part_rows, min((part + 1) * part_rows, width)
        for j in range(len(block)):
            boxes[j, _LOWS + part] = _least(block, j, start, stop, 1)
            boxes[j, _HIGHS + part] = -_least(block, j, start, stop, -1)
    for place in range(len(constants)):
        k, matters = queue[place], False
        reach = constants[k] + gap
        parts = _parts_in_reach(boxes, means, factors, k, reach) if boxed and place else -1
        for part in range(SHORT):
            stop = min((part + 1) * part_rows, width) if parts >> part & 1 else 0
            for t in range(part * part_rows, stop, lanes):
                top = load(per_row, _TOPS, t)
                limit = 2 * (reach - top)
                squares = distance(block, t, means, factors, k, limit)
                if place == 0 or lanes_above(limit, squares):
                    for other in range(0, 0 if matters else width, lanes):
                        store(never, terms, n_live, other)
                    term, matters = log_term(constants[k], squares, block), True
                    store(term, terms, n_live, t)
                    store(if_less(top, term, term, top), per_row, _TOPS, t)
        if not matters:
            continue
        for part in range(SHORT if boxed else 0):
            start, stop = part * part_rows, min((part + 1) * part_rows, width)
            boxes[0, _BARS + part] = _least(per_row, _TOPS, start, stop, 1)
        queue[place], queue[n_live] = queue[n_live], k
        n_live += 1
    return _without_outdone(width, n_live, gap, queue, per_row, terms)


@helper
def _without_outdone(
    width: int, n_live: int, gap: float, queue: Ints, per_row: Floats, terms: Floats
) -> int:
    """Drop the components that mattered only until a better one was tried."""
    lanes, kept = lanes_of(terms), 0
    for slot in range(n_live):
        best = filled(terms, -np.inf)
        for t in range(0, width, lanes):
            behind = load(terms, slot, t) - load(per_row, _TOPS, t)
            best = if_less(best, behind, behind, best)
        if lanes_above(best, -gap):
            for t in range(0, width if kept < slot else 0, lanes):
                store(load(terms, slot, t), terms, kept, t)
            queue[slot], queue[kept] = queue[kept], queue[slot]
            kept += 1
    return kept
