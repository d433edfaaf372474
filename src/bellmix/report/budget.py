"""How many rows the report's own fits may use, so that it stays quick."""

import math
from dataclasses import replace

import numpy as np

from bellmix.core.arrays import Ints
from bellmix.data.rows import Rows
from bellmix.data.sampling import draw_rows
from bellmix.families.gaussian.compiled import pair_work
from bellmix.families.matrices import form_for
from bellmix.families.structures import structure_named
from bellmix.fit.result import Result

_MOST_ROWS, _FEWEST_ROWS = 20_000, 2000
# Roughly the nanoseconds of one EM iteration on the sample.
_PASS_WORK = 3e5


def iteration_work(fit: Result, n_rows: int) -> float:
    """Roughly the nanoseconds of an EM iteration, counted rather than timed so that it repeats."""
    k, d = fit.mixture.means.shape
    structure = structure_named(fit.covariance_type)
    form = form_for(structure.oriented or structure.factored, d)
    return k * (n_rows * pair_work(d, form) + (d**3 if form.correlated else 0))


def affordable_sample(fit: Result, rows: Rows, seed: int) -> tuple[Rows, Ints]:
    """Rows that each count as the observations drawn from them, and their numbers.

    There are enough for every component's own parameters, even if that is over the budget.
    """
    k, d = fit.mixture.means.shape
    needed = max(_FEWEST_ROWS, k * max(40, 3 * structure_named(fit.covariance_type).rows_needed(d)))
    per_row = iteration_work(fit, 1) - iteration_work(fit, 0)
    size = int(max(needed, min(_PASS_WORK / per_row, _MOST_ROWS)))
    numbers, weights = draw_rows(rows, size, np.random.RandomState(seed))
    sample = replace(rows.take(numbers), labels=None, classes=None)
    if rows.n_weighted > size and rows.weights is not None and weights is not None:
        sample = replace(sample, weights=np.round(weights * size / rows.total_weight))
    return sample, numbers


def is_sampled(fit: Result, sample: Rows) -> bool:
    return not math.isclose(sample.observed().total_weight, fit.total_weight)
