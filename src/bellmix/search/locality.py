"""Putting similar rows side by side, so that a pass can skip the components far from them all."""

from dataclasses import replace

from bellmix import tuning
from bellmix.data.rows import LOST_IN_ROUNDING, Rows
from bellmix.data.source import Source
from bellmix.em.step import EM, Fits
from bellmix.families.gaussian.compiled import pair_work
from bellmix.kmeans.locality import neighbourly_order
from bellmix.search.problem import Plan


def with_neighbours_together(source: Source, plan: Plan) -> Source:
    """A reordered copy, if the rows are in memory and the job is large enough to gain by it."""
    k, d = plan.counts[-1], source.n_columns
    if not isinstance(source, Rows) or source.incomplete or source.categorical or plan.rank != 0:
        return source
    costly = k >= tuning.SKIPPING_COUNT and k * pair_work(d, plan.form) > tuning.SKIPPING_ROW_WORK
    if not costly or not tuning.SKIPPING_ROWS <= source.n_rows <= tuning.SKIPPING_CELLS / d:
        return source
    order, looseness = neighbourly_order(source)
    if looseness > tuning.LOOSEST_CELLS:
        return source
    rows = source.reordered(order)
    return replace(rows, neighbours_together=True, least_share=tuning.SKIPPED_SHARE)


def with_nothing_skipped(em: EM, fit: Fits) -> Fits:
    """The same parameters, with a likelihood that is exact to rounding."""
    if not (isinstance(em.rows, Rows) and em.rows.neighbours_together):
        return fit
    exact = em.on(replace(em.rows, least_share=LOST_IN_ROUNDING))
    return exact.evaluate(fit.parameters, fit).but(steps=fit.steps)
