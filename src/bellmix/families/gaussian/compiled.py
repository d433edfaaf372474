"""Calling the compiled Gaussian kernels on rows in memory."""

from functools import cache
from typing import Any

import numpy as np

from bellmix import kernels
from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.row_results import RowResults
from bellmix.data.rows import Rows
from bellmix.engine.threads import run_tasks
from bellmix.families.categorical.lanes import LevelLanes
from bellmix.families.categorical.statistics import MixedTotals
from bellmix.families.gaussian.float32 import SinglePrecision
from bellmix.families.gaussian.terms import Terms
from bellmix.families.low_rank import Sketch, Woodbury
from bellmix.families.matrices import Dense, Diagonal, Form, Matrices
from bellmix.families.statistics import Totals

_NO_FLOATS: Floats = np.empty(0)
_NO_LABELS, _NO_RESULTS = np.empty((0, 0), dtype=np.int32), RowResults()
_SAME_ROWS: Ints = np.empty(0, dtype=np.int64)
_NO_BOX: Floats = np.empty((3, 0))
# How many times as long a row takes when cells may be missing.
_MISSING_WORK = 3


def pair_work(d: int, form: Form, rank: int = 0) -> float:
    """Roughly the nanoseconds that one row and one component cost a pass on one core."""
    return 0.6 + 0.12 * d + 0.02 * d * (d if form.is_dense else 2 * rank)


def totals(terms: Terms, rows: Rows, partitions: Ints | None = None) -> Totals:
    """The log-likelihood of each model, and the weighted moments about its means.

    `partitions` (models, n) assigns rows outright to a component, in place of their own labels.
    """
    d, factors = rows.n_columns, terms.factors
    each = kernels.moments.totals_shape(d, factors.is_dense)
    if isinstance(factors, Woodbury):
        each = kernels.low_rank.sketch_shape(factors.rank, d)
    shape = (len(terms.means), *each)
    if partitions is not None:
        terms = terms.but(constants=_NO_FLOATS)
    plain = partitions is None and terms.shares is None and rows.first_rows is None
    single = SinglePrecision.if_safe(rows, terms) if plain else None
    lanes, frame = (single.terms, single.frame) if single else (terms, None)
    scores, sums, *tallies = _run(rows, lanes, rows.weights, partitions, shape, frame=frame)
    if d == 0:
        sums = np.zeros(shape)
    firsts, seconds = sums[:, -2], _second_moments(terms, sums)
    if terms.shares is not None:
        sizes, counts = tallies
        return MixedTotals(scores[:, 0], scores[:, 1], sizes, firsts, seconds, counts)
    found = Totals(scores[:, 0], scores[:, 1], sums[:, -1, 0].copy(), firsts, seconds)
    return single.restore(found, rows.total_weight) if single else found


def _second_moments(terms: Terms, sums: Floats) -> Matrices:
    """sum r c c', from the kernel's layout."""
    factors, squares, d = terms.factors, sums[:, -3:-2], sums.shape[2]
    if isinstance(factors, Woodbury):
        # The kernel multiplied by x, not by c = x - mean.
        excess = factors.rows @ sums[:, -2, :, None] * terms.means[:, None]
        products = sums[:, : factors.rank] - excess
        return Sketch(np.concatenate([squares, products], axis=1), factors.rows)
    if not factors.is_dense:
        return Diagonal(squares)
    seconds = sums[:, :d] + sums[:, :d].swapaxes(1, 2)
    seconds.reshape(-1, d * d)[:, :: d + 1] = squares[:, 0]
    return Dense(seconds)


def _whitening(factors: Matrices) -> tuple[Floats, "kernels.low_rank.Projections | None"]:
    """The factors as the kernels read them, and any projections of a low rank."""
    if not isinstance(factors, Woodbury):
        return factors.values, None
    padding = -factors.rank % kernels.low_rank.AT_ONCE
    rows = np.pad(factors.rows, [(0, 0), (0, padding), (0, 0)])
    ranks = rows.any(axis=(1, 2)) * rows.shape[1]
    return factors.residuals().values, kernels.low_rank.Projections(rows, ranks)


def scores(terms: Terms, rows: Rows) -> Floats:
    return _run(rows, terms, rows.weights)[0]


def row_results(terms: Terms, rows: Rows, *wanted: str) -> RowResults:
    """The named fields of `RowResults`, under one model."""
    makers: dict[str, Any] = {
        "log_densities": lambda: np.empty(rows.n_rows),
        "labels": lambda: np.empty(rows.n_rows, dtype=np.int64),
        "responsibilities": lambda: np.empty((rows.n_rows, terms.n_terms)),
        "imputed": lambda: np.array(rows.values, dtype=float, order="C"),
    }
    results = RowResults(**{name: makers[name]() for name in wanted})
    _run(rows, terms, None, results=results)
    return results


def row_result(terms: Terms, rows: Rows, field: str, dtype: Any) -> Any:
    return getattr(row_results(terms, rows, field), field).astype(dtype, copy=False)


def distances(terms: Terms, rows: Rows, dtype: Any) -> Floats:
    (k, d), factors = terms.means.shape, terms.factors
    out = np.empty((rows.n_rows, k), dtype)
    inputs = (
        kernels.strides.strided(rows.values),
        _own_frame(d),
        for_kernel(terms.means),
        *_whitening(factors),
    )
    run_tasks(
        lambda workspace, _: kernels.distances.measure_distances(
            *workspace, *inputs, np.zeros(k), out
        ),
        rows,
        row_work=k * pair_work(d, factors.form),
        scratch_rows=d + k,
        lane_type=np.float64,
        sum_shapes=[],
    )
    return out


@cache
def _own_frame(d: int) -> Floats:
    return np.array([np.zeros(d), np.ones(d)])


def _run(
    rows: Rows,
    terms: Terms,
    weights: Floats | None,
    partitions: Ints | None = None,
    shape: tuple[int, int, int] = (0, 0, 0),
    results: RowResults = _NO_RESULTS,
    frame: Floats | None = None,
) -> list[Floats]:
    """The lanes have the terms' float type. `frame` moves and scales the rows on the way.

    Returns the scores and the moments; with categorical columns, also the sizes and level counts.
    """
    layout, factors, d = terms.layout, terms.factors, rows.n_columns
    if partitions is None:
        partitions = _NO_LABELS if rows.labels is None else rows.labels[None]
    row_inputs = kernels.soft.RowInputs(
        kernels.strides.strided(rows.values),
        _own_frame(d) if frame is None else frame,
        _NO_FLOATS if weights is None else weights,
        partitions,
        _SAME_ROWS if rows.first_rows is None else rows.first_rows,
    )
    backgrounds, box, log_sides = _NO_FLOATS, _NO_BOX, _NO_FLOATS
    if terms.backgrounds is not None and (noise := terms.noise):
        backgrounds, log_sides = terms.backgrounds, noise.log_sides
        box = np.array([noise.low, noise.high, noise.decay_rates])
    scales, projections = _whitening(factors)
    models = kernels.soft.ModelInputs(
        layout.offsets, terms.means, scales, terms.constants, backgrounds, box
    )
    rank = 0 if projections is None else projections.rows.shape[1]
    conditionals, row_work = None, len(terms.means) * pair_work(d, factors.form, rank)
    if rows.incomplete:
        conditionals = kernels.missing.conditionals_of(
            layout, terms.means, factors.gram().values, factors.values, log_sides
        )
        row_work *= _MISSING_WORK
    lanes, sum_shapes = None, [(len(terms), 2), shape]
    if terms.shares is not None:
        lanes = LevelLanes(layout, terms.shares, rows, noise=len(backgrounds) > 0)
        row_work += lanes.row_work
        sum_shapes.append(lanes.log_shares.shape if shape[0] else (0, 0, 0))

    plain = not (rows.incomplete or lanes or rank or len(partitions) or len(backgrounds))
    skips = rows.neighbours_together and plain and results is _NO_RESULTS

    def kernel(workspace: tuple[Ints, Floats, Ints, Ints], sums: list[Floats]) -> None:
        cells = conditionals and kernels.missing.room_for_missing(
            len(workspace[2]), factors.values.shape[1:], layout.largest
        )
        levels = lanes and lanes.inputs(len(workspace[2]), sums[2])
        queue = np.empty(layout.largest, dtype=np.int64) if skips else None
        kernels.soft.soft_pass(
            workspace,
            row_inputs,
            models,
            conditionals,
            cells,
            levels,
            projections,
            queue,
            rows.least_share,
            *sums[:2],
            results,
        )

    sums = run_tasks(
        kernel,
        rows,
        row_work=row_work,
        scratch_rows=kernels.soft.scratch_rows(d, layout.largest),
        lane_type=terms.means.dtype.type,
        sum_shapes=sum_shapes,
    )
    return [*sums[:2], *lanes.sizes_and_counts(sums[2])] if lanes and shape[0] else sums
