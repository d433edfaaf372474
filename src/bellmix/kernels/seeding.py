"""Greedy k-means++ (Arthur and Vassilvitskii 2007)."""

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.kernels.compiling import compiled
from bellmix.kernels.vectors import filled, if_less, lanes_of, load, spread, store, total

# The trials that share one reading of the rows.
AT_ONCE = 4


@compiled
def add_seeds(
    tiles: Floats,
    weights: Floats,
    draws: Floats,
    first: int,
    stop: int,
    nearest: Floats,
    work: Floats,
    picks: Ints,
    seeds: Ints,
) -> None:
    """Choose `seeds[first:stop]` among the rows of `tiles` (vectors, d, lanes).

    Each seed is the best of the rows that `draws[k]` (uniform numbers) pick with probability
    w D^2, where `nearest` keeps D^2, the squared distance to the nearest seed so far. `picks` has
    room for the trials, rounded up to AT_ONCE, and `work` has a row for each.
    """
    n, d, lanes, n_trials = len(weights), tiles.shape[1], lanes_of(tiles), draws.shape[1]
    for k in range(first, stop):
        mass, last = 0.0, 0
        for i in range(n):
            mass += weights[i] * nearest[i] if k else weights[i]
            work[0, i] = mass
            last = i if weights[i] > 0 else last
        for trial in range(len(picks)):
            row, above = 0, last
            while row < above:
                middle = (row + above) >> 1
                if work[0, middle] > draws[k, trial % n_trials] * mass:
                    above = middle
                else:
                    row = middle + 1
            picks[trial] = row
        for t in range(0, n, lanes):
            for a in range(0, len(picks), AT_ONCE):
                p0, p1, p2, p3 = picks[a], picks[a + 1], picks[a + 2], picks[a + 3]
                s0 = s1 = s2 = s3 = filled(tiles, 0)
                for j in range(d):
                    x = load(tiles, t // lanes, j, 0)
                    c0 = x - spread(tiles, p0 // lanes, j, p0 % lanes)
                    c1 = x - spread(tiles, p1 // lanes, j, p1 % lanes)
                    c2 = x - spread(tiles, p2 // lanes, j, p2 % lanes)
                    c3 = x - spread(tiles, p3 // lanes, j, p3 % lanes)
                    s0, s1, s2, s3 = s0 + c0 * c0, s1 + c1 * c1, s2 + c2 * c2, s3 + c3 * c3
                before = load(nearest, t)
                store(if_less(s0, before, s0, before), work, a, t)
                store(if_less(s1, before, s1, before), work, a + 1, t)
                store(if_less(s2, before, s2, before), work, a + 2, t)
                store(if_less(s3, before, s3, before), work, a + 3, t)
        least, best = np.inf, 0
        for trial in range(n_trials):
            potential = filled(tiles, 0)
            for t in range(0, n, lanes):
                potential += load(weights, t) * load(work, trial, t)
            if total(potential) < least:
                least, best = total(potential), trial
        seeds[k] = picks[best]
        for t in range(0, n, lanes):
            store(load(work, best, t), nearest, t)
