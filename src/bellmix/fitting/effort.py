"""How hard to search, and on which rows. Counted in work, never in time, so that seeds repeat."""

from dataclasses import dataclass, replace

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.structures import structure_number
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.data.sampling import focused_sample, uniform_sample
from bellmix.engine.passes import pair_work, score_rows
from bellmix.fitting.em import EM
from bellmix.fitting.starts import varied_starts


@dataclass(frozen=True)
class Effort:
    # The EM steps, summed over models, that one number of components may take.
    steps: int
    starts: int
    # How many moves each parent tries.
    breadth: int


def effort_for(n_rows: int, sample: Rows, k: int, full: bool) -> Effort:
    """A small multiple of what a plain fit to all rows would cost, plus a few milliseconds."""
    d = sample.n_columns
    step_work = k * (
        sample.n_rows * pair_work(d, full) + (d * d * (d / 4 + 30) if full else 30 * d)
    )
    passes = 4 + 120 / (3 + d)
    rows_paid_for = max(n_rows, 200_000 if sample.n_rows < n_rows else min(120 * n_rows, 600_000))
    steps = int(np.clip(passes * rows_paid_for / sample.n_rows + 2e7 / step_work, 30, 5000))
    room = max(1, 30_000_000 // (k * d * (d if full else 1)))
    return Effort(
        steps, min(int(np.clip(steps // 40, 2, 18)), room), min(steps // 60, 12, room // 2)
    )


def search_rows(
    em: EM, profile: Profile, k: int, full: bool, least: int, random: np.random.RandomState
) -> Rows:
    """The rows to search on: all, or a sample that keeps small groups, each row counting once."""
    pool, d = em.rows.pool(), em.rows.n_columns
    size = max(least, k * max(150, 8 * d if full else d))
    if em.rows.n_weighted <= 3 * size and pool.n_weighted == em.rows.n_weighted:
        return pool if pool.n_weighted == pool.n_rows else uniform_sample(pool, pool.n_rows, random)
    rough_rows = uniform_sample(pool, size // 2, random)
    rough = EM(rough_rows, replace(em.rule, guard=profile.floor))
    start = varied_starts(rough_rows, profile, [k], 1, full, random).take([0])
    # One shared covariance cannot mould itself around a few strays, as their own would.
    shared = np.array([structure_number("EEE" if full else "EEI")])
    components = rough.terms(rough.maximise(start, shared))

    def judge(part: Rows) -> tuple[Floats, Ints]:
        results = score_rows(replace(part, known=None), components, "log_densities", "labels")
        return results.log_densities, results.labels

    return focused_sample(pool, size, random, judge).counted_once()
