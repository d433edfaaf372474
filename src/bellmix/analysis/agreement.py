"""How far two partitions of the same rows agree."""

import numpy as np

from bellmix.core.arrays import Floats, Ints


def cross_table(first: Ints, second: Ints, weights: Floats | None, k: int) -> Floats:
    """(k, k): the weight of the rows with each pair of labels."""
    return np.bincount(first * k + second, weights, k * k).reshape(k, k).astype(float)


def adjusted_rand(table: Floats) -> float:
    """Hubert and Arabie's index: 1 for the same partition, and about 0 for unrelated ones."""
    both, first, second, everything = (
        float((counts * (counts - 1)).sum() / 2)
        for counts in (table, table.sum(axis=1), table.sum(axis=0), table.sum(keepdims=True))
    )
    chance = first * second / everything if everything else 0.0
    ceiling = (first + second) / 2
    return 1.0 if ceiling == chance else (both - chance) / (ceiling - chance)
