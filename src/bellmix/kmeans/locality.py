"""An order of the rows in which neighbours in space are mostly neighbours in memory."""

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Ints
from bellmix.data.rows import Rows
from bellmix.kmeans.assignment import nearest_centres


def neighbourly_order(rows: Rows) -> tuple[Ints, float]:
    """By the nearest of some rows, which are taken along one direction, and then by distance.

    Also the mean squared distance to that row, as a share of the one between any two.
    """
    count = min(max(rows.n_rows // tuning.ROWS_A_CELL, 2), tuning.MOST_CELLS)
    drawn = rows.values[np.random.default_rng(0).choice(rows.n_rows, count)]
    centres = np.unique(drawn.astype(float), axis=0)
    offsets = centres - centres.mean(axis=0)
    positions = offsets @ offsets[np.abs(offsets).sum(axis=1).argmax()]
    found = nearest_centres(rows, centres[positions.argsort()])
    distances = found.uppers[0] / (found.uppers[0].max() + TINY)
    looseness = (found.uppers[0] ** 2).mean() / (2 * centres.var(axis=0).sum() + TINY)
    return (2 * found.labels[0] + distances).argsort(), float(looseness)
