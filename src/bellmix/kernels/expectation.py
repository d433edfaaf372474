"""The compiled E-step on one block of rows, stored as (d, rows) so that lanes run over rows."""

from bellmix.core.arrays import Floats, Ints
from bellmix.kernels.compiling import helper, inlined
from bellmix.kernels.elementary import exp, log
from bellmix.kernels.strides import ROWS_AT_ONCE, Strided, transpose
from bellmix.kernels.vectors import (
    Vector,
    filled,
    if_less,
    lanes_above,
    lanes_of,
    load,
    spread,
    store,
    total,
)

# Caps squared distances, so that a row beyond the range of floats still gets valid shares.
_FARTHEST_SINGLE, _FARTHEST_DOUBLE = 1e37, 1e300
# Each factor is at most the number of components, so their product stays within float32.
_FACTORS_A_LOG = 8


@helper
def load_block(table: Strided, picks: Ints, count: int, frame: Floats, block: Floats) -> int:
    """Copy the picked rows into `block`, repeating the last to fill a vector. Returns the width."""
    width = (count + lanes_of(block) - 1) & -lanes_of(block)
    for t in range(count, width):
        picks[t] = picks[count - 1]
    for t in range(0, width, ROWS_AT_ONCE):
        transpose(table, picks, t, frame, block)
    return width


@inlined
def _scaled_square(block: Floats, t: int, means: Floats, factors: Floats, k: int, j: int) -> Vector:
    y = (load(block, j, t) - spread(means, k, j)) * spread(factors, k, 0, j)
    return y * y


@inlined
def diagonal_distance(
    block: Floats, t: int, means: Floats, factors: Floats, k: int, limit: Vector | None
) -> Vector:
    """It may stop short once every lane is past the `limit`."""
    d, squares = means.shape[1], filled(block, 0)
    for j in range(d & 3):
        squares += _scaled_square(block, t, means, factors, k, j)
    for first in range(d & 3, d, 4):
        for j in range(4):
            squares += _scaled_square(block, t, means, factors, k, first + j)
        if limit is not None:  # noqa: SIM102 - Numba only prunes a bare test for None
            if not lanes_above(limit, squares):
                break
    return squares


@inlined
def _full_distance(
    block: Floats, t: int, means: Floats, factors: Floats, k: int, limit: Vector | None
) -> Vector:
    """|L (x - mu)|^2 for lower triangular L, four rows of L at a time to share the loads."""
    d = means.shape[1]
    squares = zero = filled(block, 0)
    for i in range(d & 3):
        y = zero
        for j in range(i + 1):
            y += spread(factors, k, i, j) * (load(block, j, t) - spread(means, k, j))
        squares += y * y
    for i in range(d & 3, d, 4):
        y0 = y1 = y2 = y3 = zero
        for j in range(i + 1):
            centred = load(block, j, t) - spread(means, k, j)
            y0 += spread(factors, k, i, j) * centred
            y1 += spread(factors, k, i + 1, j) * centred
            y2 += spread(factors, k, i + 2, j) * centred
            y3 += spread(factors, k, i + 3, j) * centred
        centred = load(block, i + 1, t) - spread(means, k, i + 1)
        y1 += spread(factors, k, i + 1, i + 1) * centred
        y2 += spread(factors, k, i + 2, i + 1) * centred
        y3 += spread(factors, k, i + 3, i + 1) * centred
        centred = load(block, i + 2, t) - spread(means, k, i + 2)
        y2 += spread(factors, k, i + 2, i + 2) * centred
        y3 += spread(factors, k, i + 3, i + 2) * centred
        centred = load(block, i + 3, t) - spread(means, k, i + 3)
        y3 += spread(factors, k, i + 3, i + 3) * centred
        squares = squares + y0 * y0 + y1 * y1 + y2 * y2 + y3 * y3
        if limit is not None:  # noqa: SIM102
            if not lanes_above(limit, squares):
                break
    return squares


@inlined
def distance(
    block: Floats, t: int, means: Floats, factors: Floats, k: int, limit: Vector | None
) -> Vector:
    if factors.shape[1] == 1:
        return diagonal_distance(block, t, means, factors, k, limit)
    return _full_distance(block, t, means, factors, k, limit)


@inlined
def log_term(constant: float, squares: Vector, block: Floats) -> Vector:
    farthest = _FARTHEST_DOUBLE if block.itemsize == 8 else _FARTHEST_SINGLE
    return constant - if_less(squares, farthest, squares, farthest) * 0.5


@helper
def log_terms(
    block: Floats, width: int, means: Floats, factors: Floats, constants: Floats, terms: Floats
) -> None:
    """terms[k, t] = constants[k] - |L_k (x_t - mu_k)|^2 / 2, that is log pi_k N(x_t | k)."""
    for k in range(len(constants)):
        for t in range(0, width, lanes_of(block)):
            squares = distance(block, t, means, factors, k, None)
            store(log_term(constants[k], squares, block), terms, k, t)


@helper
def noise_terms(block: Floats, width: int, inside: float, box: Floats, terms: Floats) -> None:
    """The noise's log term: `inside` within its box, and less for each observed cell outside."""
    for t in range(0, width, lanes_of(block)):
        term = filled(block, inside)
        for j in range(len(block)):
            below, above = box[0, j] - load(block, j, t), load(block, j, t) - box[1, j]
            term -= if_less(0, below, below, if_less(0, above, above, 0)) * box[2, j]
        store(term, terms, t)


@helper
def normalise(
    terms: Floats,
    n_components: int,
    width: int,
    per_row: Floats,
    out: Floats,
    plain: bool = False,
    gap: float | None = None,
) -> None:
    """Turn log terms into weighted responsibilities, in place.

    `per_row` brings the weights in row 0, and takes the log-densities in row 1 and the most
    probable components in row 2. `out` gains the log-likelihood, and -sum_i w_i log max_k r_ik.
    `plain` says that all weights are 1 and those two rows are not wanted. One logarithm of a
    product then serves several vectors. A vector of terms that are all `gap` behind counts as 0.
    """
    log_likelihood = ambiguity = filled(terms, 0)
    product, lanes = filled(terms, 1), lanes_of(terms)
    for t in range(0, width, lanes):
        top = load(terms, 0, t)
        best = sums = filled(terms, 0)
        for k in range(1, n_components):
            term = load(terms, k, t)
            if not plain:
                best = if_less(top, term, k, best)
            top = if_less(top, term, term, top)
        for k in range(n_components):
            behind = load(terms, k, t) - top
            if gap is not None:  # noqa: SIM102 - Numba only prunes a bare test for None
                if not lanes_above(behind, -gap):
                    store(filled(terms, 0), terms, k, t)
                    continue
            share = exp(behind)
            store(share, terms, k, t)
            sums += share
        weight = load(per_row, 0, t)
        scale = weight / sums
        for k in range(n_components):
            store(load(terms, k, t) * scale, terms, k, t)
        log_likelihood += weight * top
        product = product * sums
        if not plain or t + lanes == width or (t + lanes) % (_FACTORS_A_LOG * lanes) == 0:
            excess, product = log(product), filled(terms, 1)
            ambiguity += weight * excess
            store(top + excess, per_row, 1, t)
            store(best, per_row, 2, t)
    out[0] += total(log_likelihood + ambiguity)
    out[1] += total(ambiguity)
