"""The search for the best sound optimum: races of starts, then split and merge moves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.statistics import Moments
from bellmix.core.structures import STRUCTURES
from bellmix.data.profile import Profile
from bellmix.engine.passes import RowResults, score_rows
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb
from bellmix.fitting.moves import grow, shrink
from bellmix.fitting.soundness import observation_unit, standing
from bellmix.fitting.squarem import leap
from bellmix.fitting.starts import SWEEPS, annealed

# In nats: a run this close to its end is as good as finished, and two this close are the same.
_SETTLED, _SAME = 0.02, 0.5
# A run may still gain this many times what it projects, since EM lingers near saddle points.
OPTIMISM = 10
# What one annealing chain costs, in EM steps.
_CHAIN_STEPS = 4 * SWEEPS

# Starting moments, and the structure to run each under.
Starts: TypeAlias = tuple[Moments, Ints]


def cell_of(n_components: Any, structure: Any) -> Any:
    """A number for each pair of structure and count of components. Races are run within each."""
    return n_components * len(STRUCTURES) + structure


def cells_of(fits: Fits) -> Ints:
    return cell_of(fits.layout.counts, fits.parameters.structures)


def ranks_within(groups: Ints, scores: Floats) -> Ints:
    """0 for the highest score in each group, 1 for the next, and so on."""
    order = np.lexsort((-scores, groups))
    ordered, ranks = groups[order], np.empty(len(groups), dtype=np.int64)
    ranks[order] = np.arange(len(groups)) - ordered.searchsorted(ordered)
    return ranks


@dataclass
class Search:
    """Keeps the best fit seen in each cell."""

    em: EM
    profile: Profile
    random: np.random.RandomState
    max_cycles: int
    # Whether these are all the rows. On a sample, moving single rows would only fit its noise.
    whole: bool = False
    # The EM steps made so far, summed over models.
    steps: int = 0
    standings: dict[int, float] = field(default_factory=dict)
    # Each cell's place in `_best`.
    _places: dict[int, int] = field(default_factory=dict)
    _best: list[Fits] = field(default_factory=list)
    # Where every run ended, to tell how often the best was seen.
    _endings: list[tuple[Ints, Floats]] = field(default_factory=list)

    def fresh(self) -> "Search":
        return Search(self.em, self.profile, self.random, self.max_cycles)

    def best(self, cells: Sequence[int]) -> Fits:
        self._best = [Fits.join(self._best)]
        return self._best[0].take([self._places[cell] for cell in cells])

    def champions(self) -> tuple[Fits, Floats]:
        """The best of every cell, and their standings."""
        cells = list(self.standings)
        self._best = [self.best(cells)]
        self._places = {cell: place for place, cell in enumerate(cells)}
        return self._best[0], np.array(list(self.standings.values()))

    def offer_all(
        self, starts: Sequence[Starts], keep: int = 1, cycles: int = 99
    ) -> tuple[Fits, Floats]:
        moments, structures = zip(*starts, strict=True)
        return self.offer(Moments.join(moments), np.concatenate(structures), keep, cycles)

    def offer(
        self, moments: Moments, structures: Ints, keep: int = 1, cycles: int = 99
    ) -> tuple[Fits, Floats]:
        """Race starts, record the winners, and return all the runs with their standings.

        After each cycle half of each cell's runs stop, down to `keep`, and so do hopeless ones.
        """
        fits = self.em.begin(self.em.prepare(moments), structures)
        cells, unit = cells_of(fits), observation_unit(self.em)
        quotas, scores = np.bincount(cells).astype(float), np.full(len(fits), -np.inf)
        leaders = np.array([self.standings.get(cell, -np.inf) for cell in range(len(quotas))])

        def finished(state: Fits, places: Ints) -> Flags:
            own = cells[places]
            scores[places] = current = standing(self.em, state, self.profile)
            np.maximum.at(leaders, own, current)
            np.maximum(quotas / 2, keep, out=quotas)
            outrun = ranks_within(own, current + state.remaining) >= quotas[own]
            hopeless = current + OPTIMISM * state.remaining < leaders[own]
            return outrun | hopeless | (state.remaining < _SETTLED * unit)

        cycles = min(cycles, self.max_cycles)
        fits = climb(fits, lambda f: leap(self.em, f, _SETTLED * unit / 100), finished, cycles)
        self._record(fits, cells, scores, unit)
        return fits, scores

    def _record(self, fits: Fits, cells: Ints, scores: Floats, unit: float) -> None:
        self.steps += int(fits.steps.sum()) + len(fits)
        self._endings.append((cells, scores + np.minimum(fits.remaining, unit)))
        winners = [
            place
            for place in np.flatnonzero(ranks_within(cells, scores) == 0).tolist()
            if cells[place] not in self.standings or scores[place] > self.standings[cells[place]]
        ]
        for number, place in enumerate(winners, sum(map(len, self._best))):
            self._places[int(cells[place])], self.standings[int(cells[place])] = (
                number,
                scores[place],
            )
        if winners:
            self._best.append(fits.take(winners))

    def neighbours(self, parents: Fits, up: Flags, down: Flags, breadth: int) -> Iterator[Starts]:
        """Starts with one more component for the parents marked `up`, and one fewer for `down`."""
        structures, profile = parents.parameters.structures, self.profile
        if len(places := np.flatnonzero(up)):
            sites = self._unexplained_rows(parents.take(places[:1]))
            children, origins = grow(
                parents.moments.take(places), breadth, sites, profile, self.random
            )
            yield children, structures[places][origins]
        if len(places := np.flatnonzero(down)):
            children, origins = shrink(
                parents.moments.take(places), (breadth + 1) // 2, profile, self.random
            )
            yield children, structures[places][origins]

    def improve(self, cells: list[int], breadth: int, budget: int, patience: int) -> None:
        """Split then merge, and merge then split, until `patience` rounds in a row gain nothing.

        No round starts once the search has made `budget` more EM steps for each cell.
        """
        unit, lives = observation_unit(self.em), dict.fromkeys(cells, patience)
        fewest, limit = max(2, self.em.rows.count_labels()[1]), self.steps + budget * len(cells)
        n_chains = min((breadth + 2) // 3, budget // (2 * _CHAIN_STEPS)) if patience > 1 else 0
        while self.steps < limit and (
            cells := [c for c in cells if lives[c] and c >= cell_of(2, 0)]
        ):
            before, parents, detour = self.standings.copy(), self.best(cells), self.fresh()
            counts = parents.layout.counts
            moves = list(self.neighbours(parents, counts > 0, counts > fewest, breadth))
            visits, scores = detour.offer_all(moves, keep=3, cycles=2 if patience == 1 else 4)
            visits = visits.take(np.flatnonzero(ranks_within(cells_of(visits), scores) < 2))
            self.steps += detour.steps
            up, down = (np.isin(cells_of(visits) + cell_of(step, 0), cells) for step in (1, -1))
            returns = self.neighbours(visits, up, down, (breadth + 1) // 2)
            self.offer_all(
                [
                    *returns,
                    *self._reshuffled(parents, n_chains),
                ],
                keep=2,
            )
            # On a sample, a gain counts only if it beats what a component can fit of its noise.
            luck = 0 if self.whole else float((self.em.count_parameters(parents) / counts).max())
            for cell in cells:
                gained = self.standings[cell] > before[cell] + (_SAME + luck) * unit
                lives[cell] = patience if gained else lives[cell] - 1

    def sightings(self, cell: int) -> int:
        """How many runs ended at the cell's best, or were about to."""
        least = self.standings[cell] - _SAME * observation_unit(self.em)
        return sum(int(((cells == cell) & (ends >= least)).sum()) for cells, ends in self._endings)

    def _reshuffled(self, parents: Fits, n_chains: int) -> Iterator[Starts]:
        """Annealed starts, for the parents whose own covariances rest on few rows each."""
        rows, d = self.em.rows.pool(), self.em.rows.n_columns
        for place, k in enumerate(
            parents.layout.counts.tolist() if self.whole and n_chains else ()
        ):
            structure = parents.parameters.structures[place]
            if (
                d > 2
                and STRUCTURES[structure].code[2] == "V"
                and 2 * d + 3 < rows.n_rows / k < 30 * d
            ):
                labels = np.maximum(self._score(parents.take([place]), "labels").labels, 0)
                starts = annealed(rows, labels, k, self.profile, n_chains, self.random)
                self.steps += _CHAIN_STEPS * n_chains
                yield starts, np.full(len(starts), structure)

    def _score(self, fit: Fits, field: str) -> RowResults:
        return score_rows(self.em.rows.pool(), self.em.terms(fit.parameters), field)

    def _unexplained_rows(self, fit: Fits) -> Floats:
        """Rows for new components to be born at: the least likely, then ever more ordinary ones."""
        order = self._score(fit, "log_densities").log_densities.argsort()
        ranks = len(order) ** ((np.arange(8) + self.random.random_sample(8)) / 8) - 1
        sites = self.em.rows.pool().take(order[ranks.astype(np.int64)])
        return sites.completed(self.profile.centres).values
