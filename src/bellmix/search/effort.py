"""How hard to search, and on which rows. Counted in work, never in time, so that seeds repeat."""

from dataclasses import dataclass, replace

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.data.sampling import focused_sample, uniform_sample
from bellmix.data.source import Source, width_of
from bellmix.families.gaussian.compiled import pair_work, row_results
from bellmix.families.gaussian.family import GaussianFamily
from bellmix.families.gaussian.m_step import CovarianceRule
from bellmix.families.gaussian.terms import Terms
from bellmix.families.matrices import form_for
from bellmix.families.mixed import with_categorical
from bellmix.families.mixing import Mixing
from bellmix.families.structures import structure_named
from bellmix.search.locality import with_neighbours_together
from bellmix.search.problem import Plan, Problem
from bellmix.search.starts import varied_starts
from bellmix.search.support import is_too_wide


@dataclass(frozen=True)
class Effort:
    # The EM steps, summed over models, that one number of components may take.
    steps: int
    starts: int
    # How many moves each parent tries.
    breadth: int


def step_work(rows: Source, plan: Plan) -> float:
    """Roughly the nanoseconds that one component costs an EM step: its pass and its M-step."""
    d, rank = width_of(rows), plan.rank or 0
    m_step = d * d * (d / 4 + 30) if plan.form.is_dense else 30 * d * (1 + rank)
    return rows.n_rows * pair_work(d, plan.form, rank) + m_step


def effort_for(n_rows: int, sample: Rows, k: int, plan: Plan) -> Effort:
    """A small multiple of what a plain fit to all rows would cost."""
    if is_too_wide(sample, plan.counts[-1]):
        # With so few rows for each column, moves would only fit their noise.
        return Effort(tuning.STEP_RANGE[0], tuning.GRID_STARTS, 0)
    d = width_of(sample)
    passes = tuning.PASSES + tuning.NARROW_PASSES / (tuning.NARROW_COLUMNS + d)
    least_rows = min(tuning.SMALL_DATA_BOOST * n_rows, tuning.BOOSTED_ROWS)
    least_rows = tuning.SAMPLED_ROWS_PAID if sample.n_rows < n_rows else least_rows
    affordable = tuning.BOOSTED_WORK / (k * pair_work(d, plan.form, plan.rank or 0))
    rows_paid_for = max(n_rows, min(least_rows, affordable))
    steps = int(np.clip(passes * rows_paid_for / sample.n_rows, *tuning.STEP_RANGE))
    room = max(
        1, tuning.SEARCH_CELLS // (k * d * (d if plan.form.is_dense else 1 + (plan.rank or 0)))
    )
    starts = int(np.clip(steps // tuning.STEPS_A_START, 2, tuning.MOST_STARTS))
    breadth = min(steps // tuning.STEPS_A_MOVE, tuning.MOST_MOVES)
    return Effort(steps, min(starts, room), min(breadth, room // 2))


def on_search_rows(problem: Problem, k: int, least: int) -> Problem:
    """The problem on all rows, or on a sample that keeps small groups, with quick M-steps."""
    em, random, form = problem.em, problem.random, problem.plan.form
    rows, d = em.rows.sample(), em.rows.n_columns
    if em.sampled:
        return problem
    for_columns = tuning.ROWS_A_COLUMN * d if form.is_dense else d
    needed = k * max(tuning.ROWS_A_COMPONENT, for_columns)
    size = max(least, needed)
    # The standard sample is the same for every kind of source, and in the user's order.
    whole = rows.neighbours_together and problem.standard.n_rows == rows.n_rows
    if whole or needed < problem.standard.n_rows < rows.n_weighted:
        rows = problem.standard
    if em.rows.n_weighted <= tuning.SAMPLE_GAIN * size and rows.n_weighted == em.rows.n_weighted:
        if rows.n_weighted < rows.n_rows:
            rows = uniform_sample(rows, rows.n_rows, random)
        return problem.using(em.quick().on(with_neighbours_together(rows, problem.plan)))
    rough = _rough_model(problem, uniform_sample(rows, size // 2, random), k)

    def score(part: Rows) -> tuple[Floats, Ints]:
        results = row_results(rough, replace(part, labels=None), "log_densities", "labels")
        return results.log_densities, results.labels

    sample = focused_sample(rows, size, random, score).counted_once()
    return problem.using(
        em.quick().on(with_neighbours_together(sample, problem.plan), sampled=True)
    )


def _rough_model(problem: Problem, rows: Rows, k: int) -> Terms:
    """One shared covariance cannot mould itself around a few strays, as their own would."""
    profile, form = problem.profile, form_for(problem.plan.form.is_dense, rows.n_columns)
    start = varied_starts(problem.using(problem.em.on(rows)), [k], 1).take([0])
    start = start.but(covariances=form.of(start.covariances))
    shared = np.array([structure_named("EEE" if form.is_dense else "EEI").number])
    family = GaussianFamily(rows.n_columns, form, CovarianceRule(profile.floor))
    family = with_categorical(family, rows, None)
    weights = Mixing().maximise(start.layout, start.sizes, rows.total_weight)
    return family.e_step(family.maximise(start, weights, shared, None), None)[0]
