"""Passes with soft assignment: statistics for a batch of models, or per-row results for one."""

import operator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.batch import Layout
from bellmix.core.gaussian import Components
from bellmix.core.statistics import Moments, Totals
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.engine.single import SinglePrecision
from bellmix.engine.threads import run_tasks
from bellmix.kernels.distances import measure_distances
from bellmix.kernels.missing import conditionals_of, make_gaps
from bellmix.kernels.moments import totals_shape
from bellmix.kernels.soft import scratch_rows, soft_pass
from bellmix.kernels.tables import table_of

_NO_FLOATS, _NO_TABLE = np.empty(0), np.empty((0, 0))
_NO_LABELS, _NO_KNOWN = np.empty(0, dtype=np.int64), np.empty((0, 0), dtype=np.int32)


class RowResults(NamedTuple):
    """(n,), (n,), (n, K) and (n, d). What was not asked for is empty.

    Noise has the label -1 and one more column of responsibilities, and adds nothing to `imputed`.
    """

    log_densities: Floats = _NO_FLOATS
    labels: Ints = _NO_LABELS
    responsibilities: Floats = _NO_TABLE
    imputed: Floats = _NO_TABLE


_NO_RESULTS = RowResults()


def pair_work(d: int, full: bool) -> float:
    """Roughly the nanoseconds that one row and one component cost a pass on one core."""
    return 0.6 + 0.12 * d + (0.02 * d * d if full else 0)


def gather_totals(source: Source, components: Components) -> Totals:
    """The log-likelihood of each model, and the weighted moments about its means."""
    return source.reduce(partial(_totals, components=components), operator.add)


def score_models(source: Source, components: Components) -> Floats:
    """(models, 3): sum_i w_i log sum_k term_k(x_i), -sum_i w_i log max_k r_ik, and N."""
    return source.reduce(partial(_scores, components=components), operator.add)


def is_on_device(rows: Any) -> bool:
    return hasattr(rows, "values") and not isinstance(rows, Rows)


def _totals(rows: Any, components: Components, known: Ints | None = None) -> Totals:
    """`known` (models, n) assigns rows outright to a component, in place of their own labels."""
    if is_on_device(rows):
        from bellmix.engine import on_device

        return on_device.totals(rows, components)
    d, full = rows.n_columns, components.full
    shape = (len(components.means), *totals_shape(d, full))
    single = None if known is not None else SinglePrecision.if_safe(rows, components)
    lanes, frame = (single.components, single.frame) if single else (components, None)
    scores, sums = _run(rows, lanes, rows.weights, known, shape, frame=frame)
    seconds = sums[:, -3:-2]
    if full:
        seconds = sums[:, :d] + sums[:, :d].swapaxes(1, 2)
        seconds.reshape(-1, d * d)[:, :: d + 1] = sums[:, -3]
    totals = Totals(scores[:, 0], scores[:, 1], sums[:, -1, 0].copy(), sums[:, -2], seconds)
    return single.restore(totals, rows.total_weight) if single else totals


def _scores(rows: Any, components: Components) -> Floats:
    if is_on_device(rows):
        totals = _totals(rows, components)
        scores = np.column_stack([totals.log_likelihoods, totals.ambiguities])
    else:
        scores = _run(rows, components, rows.weights)[0]
    return np.column_stack([scores, np.full(len(scores), rows.total_weight)])


def score_rows(rows: Rows, components: Components, *wanted: str) -> RowResults:
    """The named fields of `RowResults`, under one model."""
    n, n_terms = rows.n_rows, len(components.means) + (components.backgrounds is not None)
    makers: dict[str, Any] = {
        "log_densities": lambda: np.empty(n),
        "labels": lambda: np.empty(n, dtype=np.int64),
        "responsibilities": lambda: np.empty((n, n_terms)),
        "imputed": lambda: np.array(rows.values, dtype=float, order="C"),
    }
    results = RowResults(**{name: makers[name]() for name in wanted})
    _run(rows, components, None, per_row=results)
    return results


def distance_table(rows: Rows, means: Floats, factors: Floats, dtype: Any = float) -> Floats:
    """(n, K): |factors_k (x_i - means_k)|, for complete rows."""
    out, (k, d) = np.empty((rows.n_rows, len(means)), dtype), means.shape
    inputs = (
        table_of(rows.values),
        _own_frame(d),
        for_kernel(means),
        factors,
        np.zeros(k),
    )
    run_tasks(
        lambda task, _: measure_distances(*task, *inputs, out),
        rows,
        row_work=k * pair_work(d, factors.shape[1] > 1),
        scratch_rows=d + k,
        lane_type=np.float64,
        sum_shapes=[],
    )
    return out


def moments_of_groups(rows: Rows, layout: Layout, labels: Ints, full: bool) -> Moments:
    """The moments of the groups that `labels` (models, n) give to complete rows."""
    # Each group's moments are taken about one of its own rows, so that few digits cancel.
    members = np.zeros(len(layout.owner), dtype=np.int64)
    for part in rows.slices():
        numbers = np.arange(*part.indices(rows.n_rows))
        if rows.weights is not None:
            numbers = numbers[rows.weights[part] > 0]
        members[labels[:, numbers] + layout.offsets[:-1, None]] = numbers
    flat = _flat_components(layout, rows.values[members], full)
    return _totals(rows, flat, for_kernel(labels, np.int32)).moments(layout, flat.means)


def overall_moments(source: Source, full: bool) -> Moments:
    """The moments of complete, unlabelled rows as one group."""
    pool, layout = source.pool(), Layout([1])
    heaviest = 0 if pool.weights is None else pool.weights.argmax()
    flat = _flat_components(layout, pool.values[heaviest][None], full)
    return gather_totals(source, flat).moments(layout, flat.means)


def _flat_components(layout: Layout, centres: Floats, full: bool) -> Components:
    """Components that are indifferent to distance, and only say where to take moments about."""
    k, d = centres.shape
    centres = np.array(centres, dtype=float, order="C")
    return Components(layout, centres, np.zeros((k, d if full else 1, d)), np.zeros(k))


@cache
def _own_frame(d: int) -> Floats:
    return np.array([np.zeros(d), np.ones(d)])


def _run(
    rows: Rows,
    components: Components,
    weights: Floats | None,
    known: Ints | None = None,
    totals: tuple[int, int, int] = (0, 0, 0),
    per_row: RowResults = _NO_RESULTS,
    frame: Floats | None = None,
) -> list[Floats]:
    """The lanes have the components' float type. `frame` moves and scales the rows on the way."""
    layout, d = components.layout, rows.n_columns
    if known is None:
        known = _NO_KNOWN if rows.known is None else rows.known[None]
    given = conditionals_of(components) if rows.incomplete else None
    inputs = (
        table_of(rows.values),
        _own_frame(d) if frame is None else frame,
        _NO_FLOATS if weights is None else weights,
        known,
        layout.offsets,
        components.means,
        components.factors,
        components.constants,
        _NO_FLOATS if components.backgrounds is None else components.backgrounds,
        given,
    )

    def kernel(task: tuple[Ints, Floats, Ints, Ints], sums: list[Floats]) -> None:
        gaps = given and make_gaps(len(task[2]), components.factors.shape[1:], layout.largest)
        soft_pass(*task, *inputs, gaps, *sums, *per_row)

    return run_tasks(
        kernel,
        rows,
        row_work=len(components.means) * pair_work(d, components.full) * (3 if given else 1),
        scratch_rows=scratch_rows(d, layout.largest),
        lane_type=components.means.dtype.type,
        sum_shapes=[(len(components), 2), totals],
    )
