"""Searching the grid of structures and numbers of components.

All entries run as one batch. Those near the lead then start again from their neighbours'
solutions, and only the leaders get the full search.
"""

import math
from dataclasses import dataclass

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.data.source import width_of
from bellmix.em.step import EM, Fits
from bellmix.families.gaussian.profile import Profile
from bellmix.search.effort import effort_for, step_work
from bellmix.search.improvement import improve, least_gains, neighbours
from bellmix.search.leaderboard import Leaderboard, Starts, entries_of, ranks_within
from bellmix.search.optimum import find_optimum
from bellmix.search.problem import Problem
from bellmix.search.soundness import credited_likelihoods, have_too_many_factors
from bellmix.search.starts import varied_starts
from bellmix.search.support import is_too_wide

# In nats: it puts a candidate last, and still leaves such candidates in order.
_OUT_OF_THE_RUNNING = 1e12


@dataclass(frozen=True)
class Criterion:
    """A criterion as a loss in nats, for fits to all N rows or to a sample of them."""

    name: str
    total_weight: float

    def losses(self, em: EM, fits: Fits, profile: Profile) -> Floats:
        # Cross-validation is close to AIC, which stands in for it until the end.
        price = math.log(max(self.total_weight, 1)) / 2 if self.name in ("bic", "icl") else 1
        # On a sample a parameter pays its share of the price, and for the noise that it fits.
        share = min(em.rows.total_weight / self.total_weight, 1)
        price = price * share + tuning.NOISE_A_PARAMETER * (1 - share)
        losses = price * em.count_parameters(fits) - credited_likelihoods(em, fits, profile)
        losses += _OUT_OF_THE_RUNNING * have_too_many_factors(em, fits)
        return losses + fits.ambiguities if self.name == "icl" else losses


class Grid:
    def __init__(self, problem: Problem, criterion: Criterion, n_rows: int) -> None:
        """`problem` may be on a sample of the `n_rows` rows."""
        self.problem, self.criterion, self.n_rows = problem, criterion, n_rows
        self.board = Leaderboard(problem)
        self.structures = np.array(problem.plan.structure_numbers)
        self.counts: list[int] = []
        # The median score that each entry reached from fresh starts.
        self._fresh: dict[int, float] = {}
        # The score that each entry had when it last gave starts to its neighbours.
        self._seeded: dict[int, float] = {}

    def explore(self) -> Fits:
        """The best fit found for each entry, best first."""
        plan = self.problem.plan
        self.add(plan.counts, self.structures)
        fits = self._refine()
        if plan.n_init:
            # After the usual search, so that more starts can only gain.
            self.add(plan.counts, self.structures, plan.n_init)
            fits = self._refine()
        return fits

    def _refine(self) -> Fits:
        plan, rows = self.problem.plan, self.problem.em.rows.sample()
        improved: set[int] = set()
        confirmed: set[int] = set()
        while True:
            self._seed_neighbours()
            fits = self._ranked()
            k, top = int(fits.layout.counts[0]), self.counts[-1]
            if k == top < plan.count_limit:
                ranked = list(dict.fromkeys(fits.parameters.structures.tolist()))
                most = min(math.ceil(tuning.COUNT_GROWTH * top), plan.count_limit)
                self.add(list(range(top + 1, most + 1)), np.array(ranked[: tuning.LEADERS]))
                continue
            effort = effort_for(self.n_rows, rows, k, plan)
            # The leaders get the full search, and so does every rugged entry of a small grid.
            chosen = np.arange(len(fits)) < tuning.LEADERS
            chosen |= self._is_small(fits) & (self._ruggedness(fits) > 0)
            leaders = entries_of(fits)[chosen].tolist()
            spent = len(improved) > 2 * len(leaders) or effort.breadth < 2
            if spent or leaders[0] in improved:
                doubtful = [entry for entry in self._doubtful(fits) if entry not in confirmed]
                settled = not (plan.thorough and doubtful) or len(confirmed) >= len(leaders)
                if effort.breadth < 2 or settled:
                    return fits
                self._confirm(doubtful[0])
                confirmed.add(doubtful[0])
                continue
            leaders = [entry for entry in leaders if entry not in improved]
            budget = effort.steps // tuning.LEADER_SAVING
            improve(self.board, leaders, effort.breadth, budget, patience=1)
            improved.update(leaders)

    def _ruggedness(self, fits: Fits) -> Floats:
        """By how much more than usual each entry's fresh starts fell short of its best."""
        scores, entries = self.board.scores, entries_of(fits).tolist()
        gains = [scores[entry] - self._fresh.get(entry, -np.inf) for entry in entries]
        return gains - tuning.RUGGED * least_gains(self.problem.em, fits)

    def _doubtful(self, ranked: Fits) -> list[int]:
        """Every rugged entry of a small grid, or leaders that a harder search might put first."""
        if self._is_small(ranked):
            return entries_of(ranked)[self._ruggedness(ranked) > 0].tolist()
        leaders = ranked.take(np.arange(min(len(ranked), tuning.LEADERS)))
        losses = self.criterion.losses(self.problem.em, leaders, self.problem.profile)
        return entries_of(leaders)[self._ruggedness(leaders) > losses - losses[0]].tolist()

    def _confirm(self, entry: int) -> None:
        """Search one entry as hard as if it had been asked for alone."""
        fit = self.board.best([entry])
        structure = int(fit.parameters.structures[0])
        found = find_optimum(self.problem, fit.layout.largest, structure).fit
        self.board.race(Starts.under(structure, found.moments))

    def add(self, counts: list[int], structures: Ints, n_starts: int | None = None) -> None:
        """Race fresh starts for each of these entries."""
        # With many structures, each gains from the others' partitions.
        repeats = tuning.GRID_STARTS * (1 if len(self.structures) > 2 else 2)
        starts = varied_starts(self.problem, counts, n_starts or repeats)
        at_once = max(1, tuning.GRID_CELLS // max(starts.covariances.values.size, 1))
        for group in np.split(structures, range(at_once, len(structures), at_once)):
            copies = Starts(starts.join([starts] * len(group)), group.repeat(len(starts)))
            runs, scores = self.board.race(copies, cycles=tuning.SHORT_RACE)
            entries = entries_of(runs)
            middling = ranks_within(entries, scores) == np.bincount(entries)[entries] // 2
            self._fresh = (
                dict(zip(entries[middling].tolist(), scores[middling], strict=True)) | self._fresh
            )
        self.counts = sorted({*self.counts, *counts})

    def _is_small(self, fits: Fits) -> bool:
        work = len(fits.moments.sizes) * step_work(self.problem.em.rows, self.problem.plan)
        small = len(fits) <= tuning.SMALL_GRID and work < tuning.SMALL_GRID_WORK
        return small and self.problem.plan.thorough

    def _ranked(self) -> Fits:
        fits = self.board.all_best()
        losses = self.criterion.losses(self.problem.em, fits, self.problem.profile)
        return fits.take(losses.argsort(kind="stable"))

    def _seed_neighbours(self) -> None:
        """Start other entries from those near the lead, until that stops helping them."""
        scores = self.board.scores
        # On a wide table a run keeps the partition that it is given, so lending teaches little.
        wide = is_too_wide(self.problem.em.rows, self.counts[-1])
        for _ in range(0 if wide else tuning.SEEDING_ROUNDS):
            fits = self._ranked()
            entries, counts = entries_of(fits).tolist(), fits.layout.counts
            ranks = np.arange(len(fits))
            # The best two for each number of components lend their partition to all structures.
            lends = ranks_within(counts, -1.0 * ranks) < 2
            near = (ranks < tuning.SEEDERS) | (lends & (np.abs(counts - counts[0]) <= 2))
            near |= self._is_small(fits)
            fresh = [
                scores[entry] > self._seeded.get(entry, -np.inf) + tuning.SAME_OPTIMUM
                for entry in entries
            ]
            if len(places := np.flatnonzero(near & fresh)) == 0:
                return
            self._seeded |= {entries[place]: scores[entries[place]] for place in places}
            parents, lenders = fits.take(places), np.flatnonzero(lends[places])
            lent = parents.moments.take(lenders.repeat(len(self.structures)))
            up, down = (np.isin(counts[places] + step, self.counts) for step in (1, -1))
            starts = [Starts(lent, np.tile(self.structures, len(lenders)))] if len(lenders) else []
            # A single column has only a few different moves.
            thorough = self._is_small(fits) and width_of(self.problem.em.rows) > 1
            breadth = tuning.MOST_MOVES if thorough else tuning.SEEDING_MOVES
            starts += neighbours(self.problem, parents, up, down, breadth)
            if starts:
                self.board.race(Starts.join(starts), cycles=tuning.MEDIUM_RACE)
