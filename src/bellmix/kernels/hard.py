"""The pass with hard assignment: each row goes to its nearest centre.

Three tiers give the exact answer for little work. Hamerly's bounds skip rows that cannot have
changed sides. The others are compared with every centre in float32 lanes. Those whose two nearest
centres are within float32's rounding error are measured again in float64.

On wide rows a comparison goes by stages of columns, and stops once the columns that are left
cannot make a centre matter. That pays where the first columns hold most of the variance.
"""

import math

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.kernels.compiling import compiled, helper, inlined
from bellmix.kernels.expectation import load_block
from bellmix.kernels.strides import Strided, cell
from bellmix.kernels.vectors import (
    Vector,
    claim,
    filled,
    if_less,
    lanes_above,
    lanes_of,
    load,
    spread,
    store,
)

# The columns after which a stage ends, if at least as many are left.
STAGE_ENDS = (4, 16, 64)
# The rows of scratch space beside those of the block.
SPARE_ROWS = 3 + len(STAGE_ENDS)


@inlined
def _rank(
    score: Vector, k: int, best: Vector, second: Vector, label: Vector
) -> tuple[Vector, Vector, Vector]:
    loser = if_less(score, best, best, score)
    return (
        if_less(score, best, score, best),
        if_less(loser, second, loser, second),
        if_less(score, best, k, label),
    )


@helper
def _screen(block: Floats, width: int, lines: Floats, tails: Floats, out: Floats) -> None:
    """Fill `out` with the nearest centre, and bounds on the distances to it and the rest.

    `lines` holds -2 c and then |c|^2 for each centre, so that |x - c|^2 = |x|^2 + line . (x, 1).
    After those comes -2 |c| over the columns that each stage leaves. `tails` takes |x| over them,
    and by Cauchy and Schwarz those columns can add no less than the product.
    """
    n_centres, d = len(lines), len(block)
    n_stages = lines.shape[1] - d - 1
    # The sum's error is below (d + 4) eps (|x| + |c|)^2, and |c| <= |x| + |x - c|.
    error = 2 * (d + 4) * 2.0**-24
    for t in range(0, width, lanes_of(block)):
        norm = label = filled(block, 0)
        best = second = filled(block, 1e37)
        stop = d
        for stage in range(n_stages - 1, -2, -1):
            start = STAGE_ENDS[stage] if stage >= 0 else 0
            for j in range(start, stop):
                norm += load(block, j, t) * load(block, j, t)
            stop = start
            if stage >= 0:
                store(norm, tails, stage, 0)
                for lane in range(lanes_of(block)):
                    tails[stage, lane] = math.sqrt(tails[stage, lane])
        for k in range(0, n_centres - 3, 4):
            s0, s1 = spread(lines, k, d), spread(lines, k + 1, d)
            s2, s3 = spread(lines, k + 2, d), spread(lines, k + 3, d)
            stop = 0
            for stage in range(n_stages + 1):
                start, stop = stop, STAGE_ENDS[stage] if stage < n_stages else d
                for j in range(start, stop):
                    x = load(block, j, t)
                    s0 += spread(lines, k, j) * x
                    s1 += spread(lines, k + 1, j) * x
                    s2 += spread(lines, k + 2, j) * x
                    s3 += spread(lines, k + 3, j) * x
                if stop < d:
                    x, j = load(tails, stage, 0), d + 1 + stage
                    open_lanes = lanes_above(second, s0 + spread(lines, k, j) * x)
                    open_lanes |= lanes_above(second, s1 + spread(lines, k + 1, j) * x)
                    open_lanes |= lanes_above(second, s2 + spread(lines, k + 2, j) * x)
                    if not open_lanes | lanes_above(second, s3 + spread(lines, k + 3, j) * x):
                        break
            if stop < d:
                continue
            best, second, label = _rank(s0, k, best, second, label)
            best, second, label = _rank(s1, k + 1, best, second, label)
            best, second, label = _rank(s2, k + 2, best, second, label)
            best, second, label = _rank(s3, k + 3, best, second, label)
        for k in range(n_centres & -4, n_centres):
            s0 = spread(lines, k, d)
            for j in range(d):
                s0 += spread(lines, k, j) * load(block, j, t)
            best, second, label = _rank(s0, k, best, second, label)
        margin = norm * (4 * error) + 1e-30
        store(label, out, 0, t)
        store((best + norm + margin) * (1 + 2 * error), out, 1, t)
        store((second + norm - margin) * (1 - 2 * error), out, 2, t)
    for t in range(width):
        out[1, t], out[2, t] = math.sqrt(out[1, t]), math.sqrt(out[2, t])


@inlined
def _squared_distance(table: Strided, row: int, centres: Floats, k: int, limit: float) -> float:
    """It stops short once it is past the `limit`."""
    d, squares = centres.shape[1], 0.0
    for j in range(d & 3):
        squares += (cell(table, row, j) - centres[k, j]) ** 2
    for j in range(d & 3, d, 4):
        four = 0.0
        for step in range(4):
            four += (cell(table, row, j + step) - centres[k, j + step]) ** 2
        squares += four
        if squares > limit:
            break
    return squares


@helper
def _two_nearest(table: Strided, row: int, centres: Floats) -> tuple[int, float, float]:
    label, best, second = 0, np.inf, np.inf
    for k in range(len(centres)):
        squares = _squared_distance(table, row, centres, k, second)
        if squares < best:
            label, best, second = k, squares, best
        elif squares < second:
            second = squares
    return label, math.sqrt(best), math.sqrt(second)


@inlined
def _tally(
    table: Strided, row: int, weight: float, centres: Floats, k: int, changes: Floats
) -> None:
    d = centres.shape[1]
    for j in range(d):
        changes[k, j] += weight * (cell(table, row, j) - centres[k, j])
    changes[k, d] += weight
    changes[k, d + 1] += (weight > 0) - (weight < 0)


@compiled
def hard_pass(
    counter: Ints,
    scratch: Floats,
    picks: Ints,
    bounds: Ints,
    table: Strided,
    frame: Floats,
    weights: Floats,
    offsets: Ints,
    centres: Floats,
    lines: Floats,
    moves: Floats,
    labels: Ints,
    uppers: Floats,
    lowers: Floats,
    changes: Floats,
    distances: Floats,
) -> None:
    """Bring `labels` (models, n; -1 at first) and their distance bounds up to date.

    `lines` and `moves` come from `describe_centres`. Unless empty, `changes` (chunks, centres,
    d + 2) gets the sums of w (x - c), w and 1 over the rows that join, less those that leave, and
    `distances` (models, n) gets each row's exact squared distance.
    """
    n_models, unit = len(offsets) - 1, 1 / frame[1, 0]
    block_rows = len(picks) - lanes_of(scratch)
    screened, tails, block = scratch[:3], scratch[3:SPARE_ROWS], scratch[SPARE_ROWS:]
    while True:
        task = claim(counter)
        if task >= (len(bounds) - 1) * n_models:
            break
        chunk, model = task // n_models, task % n_models
        low, high = offsets[model], offsets[model + 1]
        own_centres, label, upper, lower = (
            centres[low:high],
            labels[model],
            uppers[model],
            lowers[model],
        )
        following, stop = bounds[chunk], bounds[chunk + 1]
        while following < stop:
            count = 0
            while following < stop and count < block_rows:
                row = np.uint64(following)
                k = np.uint64(low + max(label[row], 0))
                upper[row] += moves[k, 0]
                lower[row] -= moves[k, 1]
                picks[np.uint64(count)] = following
                count += not upper[row] < max(lower[row], moves[k, 2])
                following += 1
            if count == 0:
                break
            width = load_block(table, picks, count, frame, block)
            _screen(block, width, lines[low:high], tails, screened)
            for t in range(count):
                i = np.uint64(picks[t])
                if screened[1, t] < screened[2, t] < np.inf:
                    new = int(screened[0, t])
                    upper[i] = screened[1, t] * unit
                    lower[i] = screened[2, t] * unit
                else:
                    new, upper[i], lower[i] = _two_nearest(table, i, own_centres)
                if new != label[i] and len(changes):
                    weight = weights[i] if len(weights) else 1.0
                    _tally(table, i, weight, centres, low + new, changes[chunk])
                    if label[i] >= 0:
                        _tally(table, i, -weight, centres, low + label[i], changes[chunk])
                label[i] = new
        for t in range(bounds[chunk], stop if len(distances) else 0):
            distances[model, t] = _squared_distance(table, t, centres, low + label[t], np.inf)


@compiled
def describe_centres(
    offsets: Ints,
    centres: Floats,
    table: Strided,
    drifts: Floats,
    frame: Floats,
    lines: Floats,
    moves: Floats,
) -> None:
    """Fill `lines` (see `_screen`) and `moves`, for centres that have moved by `drifts`.

    A row of `moves` holds the centre's drift, the largest drift of any other, and half the
    distance to the nearest other. `table` is the centres again.
    """
    d = centres.shape[1]
    for model in range(len(offsets) - 1):
        for k in range(offsets[model], offsets[model + 1]):
            norm = 0.0
            for j in range(d):
                value = (centres[k, j] - frame[0, j]) * frame[1, j]
                lines[k, j] = -2 * value
                norm += value * value
            lines[k, d] = norm
            for stage in range(lines.shape[1] - d - 1):
                tail = 0.0
                for j in range(STAGE_ENDS[stage], d):
                    tail += lines[k, j] ** 2
                lines[k, d + 1 + stage] = -math.sqrt(tail)
            moves[k, 0], moves[k, 1], moves[k, 2] = drifts[k], 0.0, np.inf
            for other in range(offsets[model], k):
                limit = max(moves[k, 2], moves[other, 2])
                squares = _squared_distance(table, k, centres, other, limit)
                moves[k, 1] = max(moves[k, 1], drifts[other])
                moves[other, 1] = max(moves[other, 1], drifts[k])
                moves[k, 2] = min(moves[k, 2], squares)
                moves[other, 2] = min(moves[other, 2], squares)
    for k in range(len(centres)):
        moves[k, 2] = math.sqrt(moves[k, 2]) / 2
