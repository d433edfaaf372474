"""Independent attempts at one candidate, repeated until two of them agree."""

from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.search.effort import Effort, step_work
from bellmix.search.improvement import improve, least_gains, own_parameters
from bellmix.search.leaderboard import Leaderboard, Starts, entries_of, entry_of
from bellmix.search.moves import merge_moves
from bellmix.search.problem import Problem
from bellmix.search.starts import varied_starts


class Attempt(NamedTuple):
    """A race of starts and the moves from its winner."""

    board: Leaderboard
    # Whether the starts agreed, and whether the winner's components overlap.
    agreed: bool
    overlapping: bool
    # Whether the sample is so small for the parameters that its optima are partly noise.
    noisy: bool


def attempt(problem: Problem, effort: Effort, starts: Starts) -> Attempt:
    em, board, k = problem.em, Leaderboard(problem), starts.moments.layout.largest
    # A budget that allows no moves does not allow a long race either.
    cycles = None if effort.breadth else tuning.SHORT_RACE
    entry = int(entries_of(board.race(starts, 2, cycles)[0])[0])
    leader = board.best([entry])
    # Starts that agree are a sign of an easy landscape. Where many components overlap, though,
    # a round can try only a few of the moves that might pay.
    agreed = tuning.STARTS_AN_AGREEMENT * board.times_found(entry) >= len(starts.moments)
    overlapping = leader.ambiguities[0] > tuning.OVERLAP * em.rows.total_weight
    patience = 1 if agreed else tuning.PATIENCE
    patience += k // 2 if overlapping and k > tuning.FEW_COMPONENTS else 0
    patience = (patience + 1) // 2 if em.sampled else patience
    noisy = em.sampled and own_parameters(em, leader)[0] > tuning.NOISY_PARAMETERS
    if effort.breadth > 1:
        before = board.scores[entry]
        budget = effort.steps // tuning.NOISY_SAVING if noisy and overlapping else effort.steps
        improve(board, [entry], effort.breadth, budget, 1 if noisy else patience)
        # Starts can also agree on a poor optimum, or on one that does not hold up.
        agreed &= abs(board.scores[entry] - before) < least_gains(em, leader)[0]
    return Attempt(board, agreed, overlapping, noisy)


def until_confirmed(
    problem: Problem, effort: Effort, first: Leaderboard, k: int, structure: int
) -> tuple[Leaderboard, bool]:
    """Further attempts, until two reach the best. Returns it, and whether only one did."""
    boards, entry, em = [first], entry_of(k, structure), problem.em
    work = k * step_work(em.rows, problem.plan)
    margin = least_gains(em, first.best([entry]))[0]
    allowed = tuning.SAMPLED_CONFIRMING_WORK if em.sampled else tuning.CONFIRMING_WORK
    while True:
        scores = np.array([board.scores[entry] for board in boards])
        once = (scores > scores.max() - margin).sum() < 2
        # Another attempt costs about what the first did.
        spent = work * min(first.steps, effort.steps) * (len(boards) + 1) > allowed
        if not once or spent or len(boards) == tuning.MOST_ATTEMPTS:
            return boards[scores.argmax()], bool(once)
        boards.append(attempt(problem, effort, _merged_down(problem, k, structure)).board)


def _merged_down(problem: Problem, k: int, structure: int) -> Starts:
    """Starts from fits with more components, merged a pair at a time.

    Spare components find the small, distinct groups that k-means at the right count passes over.
    """
    board, top = Leaderboard(problem), min(k + min(k, tuning.MOST_SPARES), problem.em.rows.n_rows)
    starts = Starts.under(structure, varied_starts(problem, [top], tuning.GRID_STARTS + 1))
    for count in range(top, k, -1):
        cycles = tuning.MEDIUM_RACE if count == top else tuning.SHORT_RACE
        runs, scores = board.race(starts, keep=2, cycles=cycles)
        parents = runs.take(np.argsort(-scores, kind="stable")[:2])
        merged = merge_moves(parents.moments, tuning.MERGES_TRIED, problem.profile, problem.random)
        starts = Starts.under(structure, merged[0])
    return starts
