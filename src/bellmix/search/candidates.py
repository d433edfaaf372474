"""The table of candidates that a selection leaves behind."""

from collections import Counter
from collections.abc import Iterable
from copy import copy
from typing import NamedTuple

from bellmix.core import text
from bellmix.core.arrays import Ints
from bellmix.mixture.classification import Classification

# Kass and Raftery (1995) call a smaller difference in BIC not worth more than a bare mention.
CLOSE_CALL = 2.0
# The rest of their scale: the least difference for each verdict.
_STRENGTHS = {10: "a very strong lead", 6: "a strong lead", CLOSE_CALL: "a modest lead"}
_SAME_VALUE = 0.1
_HEADINGS = {"bic": "BIC", "icl": "ICL", "aic": "AIC", "cv": "CV deviance"}


class Candidate(NamedTuple):
    """`cv` is -2 times the cross-validated log-likelihood; lower is better for every criterion."""

    covariance_type: str
    n_components: int
    log_likelihood: float
    n_parameters: int
    bic: float
    icl: float
    aic: float
    cv: float | None
    smallest_size: float
    # Why it could not win, or None.
    set_aside: str | None
    # Whether EM ran to its end. Hopeless candidates stop early.
    converged: bool
    sabic: float
    # The smallest component's share of the rows.
    smallest_share: float
    # Only in the table by K, and for more than one component.
    entropy: float | None = None

    @property
    def note(self) -> str:
        return self.set_aside or ("" if self.converged else "stopped early")


class Selection(list[Candidate]):
    """Every candidate, the winner first. `pandas.DataFrame(selection)` makes a frame of it."""

    def __init__(
        self,
        candidates: Iterable[Candidate] = (),
        criterion: str = "bic",
        at_limit: bool = False,
        untried: Iterable[str] = (),
    ) -> None:
        super().__init__(candidates)
        self.criterion = criterion
        # Whether the winner has the most components that were allowed.
        self.at_limit = at_limit
        # The structures that "auto" left out, for want of rows or memory.
        self.untried = list(untried)
        # How surely the winner assigns the rows.
        self.classification: Classification | None = None

    @property
    def by_k(self) -> list[Candidate]:
        """The candidates with the winner's structure, from the fewest components."""
        own = [other for other in self if other.covariance_type == self[0].covariance_type]
        return sorted(own, key=lambda candidate: candidate.n_components)

    def reordered(self, order: Ints) -> "Selection":
        """For the winner with its components in this order."""
        copied = copy(self)
        copied.classification = self.classification and self.classification.reordered(order)
        return copied

    def cells_by_k(self) -> list[list[str]]:
        header = ["K", "log-likelihood", "parameters", "AIC", "BIC", "SABIC", "ICL", "entropy"]
        return [[*header, "smallest class", "note"]] + [
            [
                str(c.n_components),
                f"{c.log_likelihood:.2f}",
                str(c.n_parameters),
                *(f"{value:.2f}" for value in (c.aic, c.bic, c.sabic, c.icl)),
                "" if c.entropy is None else f"{c.entropy:.3f}",
                f"{c.smallest_size:,.0f} ({c.smallest_share:.1%})",
                "chosen" if c is self[0] else c.note,
            ]
            for c in self.by_k
        ]

    def table_by_k(self) -> str:
        return text.table(self.cells_by_k(), ">" * 9 + "<")

    @property
    def heading(self) -> str:
        return _HEADINGS[self.criterion]

    def value(self, candidate: Candidate) -> float:
        value = getattr(candidate, self.criterion)
        return float("inf") if value is None else value

    @property
    def runner_up(self) -> Candidate | None:
        """The next best that is not the winner under another name."""
        return next((other for other in self._rivals() if not self._is_a_twin(other)), None)

    @property
    def too_close(self) -> bool:
        return self.runner_up is not None and self.lead_over(self.runner_up) < CLOSE_CALL

    @property
    def other_count(self) -> Candidate | None:
        """The best with another number of components."""
        k = self[0].n_components
        return next((other for other in self._rivals() if other.n_components != k), None)

    def lead_over(self, other: Candidate) -> float:
        return max(self.value(other) - self.value(self[0]), 0)

    def strength_over(self, other: Candidate) -> str:
        """Whether the lead is large. Cross-validation has no such scale, so it may be empty."""
        lead = self.lead_over(other)
        words = next((words for least, words in _STRENGTHS.items() if lead >= least), None)
        return "too close to call" if words is None else words * (self.criterion != "cv")

    def verdict(self) -> str:
        sentences = [f"Chosen by {self.heading} from {text.plural(len(self), 'candidate')}."]
        if other := self.runner_up:
            strength = self.strength_over(other)
            sentences.append(
                f"The runner-up, {self._name(other)}, is "
                f"{self.lead_over(other):.1f} behind{f': {strength}' * bool(strength)}."
            )
            sentences += ["It stopped early, so the lead may be smaller."] * (not other.converged)
        if aside := [other for other in self if other.set_aside]:
            counted = Counter(other.set_aside for other in aside).most_common()
            reasons = "; ".join(f"{count} for {why!r}" for why, count in counted)
            sentences.append(f"Set aside: {reasons}.")
            best = min(aside, key=self.value)
            gap = self.value(best) - self.value(self[0])
            if not other or gap < self.lead_over(other):
                sentences.append(
                    f"The best of those, {self._name(best)}, is "
                    f"{abs(gap):.1f} {'behind' if gap >= 0 else 'ahead'}."
                )
        if self.untried:
            sentences.append(f"Not tried on a table this wide: {', '.join(self.untried)}.")
        return " ".join(sentences)

    def _name(self, candidate: Candidate) -> str:
        """With its structure only where there was a choice of those."""
        count = f"K = {candidate.n_components}"
        return count if len(self.by_k) == len(self) else f"{candidate.covariance_type} with {count}"

    def _rivals(self) -> list[Candidate]:
        return [other for other in self[1:] if not other.set_aside]

    def _is_a_twin(self, other: Candidate) -> bool:
        """Structures coincide with one component, and when a prior shrinks them to the same."""
        best = self[0]
        alike = (other.n_components, other.n_parameters) == (best.n_components, best.n_parameters)
        return alike and (best.n_components == 1 or self.lead_over(other) < _SAME_VALUE)

    def cells(self, limit: int | None = None) -> list[list[str]]:
        criteria = ["bic", "icl", "aic"] + (["cv"] if self.criterion == "cv" else [])
        header = [
            "model",
            "K",
            "log-likelihood",
            "parameters",
            *map(_HEADINGS.__getitem__, criteria),
        ]
        # One component is the same model under several structures, and is listed once.
        distinct: dict[object, Candidate] = {}
        for c in self:
            alone = (c.n_parameters, round(c.log_likelihood, 1))
            distinct.setdefault(alone if c.n_components == 1 else c[:2], c)
        return [[*header, "least N_k", "note"]] + [
            [
                c.covariance_type,
                str(c.n_components),
                f"{c.log_likelihood:.2f}",
                str(c.n_parameters),
                *(
                    "" if getattr(c, name) is None else f"{getattr(c, name):.2f}"
                    for name in criteria
                ),
                f"{c.smallest_size:.1f}",
                c.note,
            ]
            for c in list(distinct.values())[:limit]
        ]

    def table(self, limit: int | None = None) -> str:
        cells = self.cells(limit)
        return (
            text.table(cells, "<" + ">" * (len(cells[0]) - 2) + "<")
            + "\n"
            + text.wrap(self.verdict())
        )

    def __repr__(self) -> str:
        return self.table()
