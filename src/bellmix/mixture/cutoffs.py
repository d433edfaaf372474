"""The cut-offs of one column: which of its thresholds matter, and how to say them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bellmix.core import text
from bellmix.core.arrays import TINY, Floats
from bellmix.mixture import Mixture, univariate
from bellmix.mixture.description import listed_boundaries
from bellmix.mixture.groups import membership
from bellmix.mixture.transformed import component_moments

_PLACES_BETWEEN, _MOST_LISTED = 65, 4
# Between two peaks, a density that stays above this share of the lower one hardly dips.
_SHALLOW = 0.75


class Intervals(NamedTuple):
    """From a bootstrap: the ends for each of `listed_boundaries`, or NaN."""

    lows: Floats
    highs: Floats
    confidence: float


class Cutoff(NamedTuple):
    boundary: univariate.Boundary
    # Whether the lower label is below it. Else a wider curve, or noise, wins a tail there.
    is_real: bool
    # Whether the density dips well between the two labels' centres.
    in_valley: bool
    # The spread of the narrower side, which says how many digits to show.
    precision: float
    interval: tuple[float, float] | None = None
    confidence: float = 0.95

    @property
    def value(self) -> str:
        return text.number(self.boundary.at, self.precision)

    @property
    def ends(self) -> str:
        return " to ".join(text.number(end, self.precision) for end in self.interval or ())

    @property
    def span(self) -> str:
        """Such as "95% interval 2.67 to 3.81", or nothing."""
        return f"{100 * self.confidence:g}% interval {self.ends}" if self.interval else ""


def cutoffs_of(mixture: Mixture, intervals: Intervals | None = None) -> list[Cutoff]:
    """The real ones first, and of those the ones in a valley. None unless there is one column."""
    if not _has_one_column(mixture) or mixture.n_components > univariate.MAX_THRESHOLD_COMPONENTS:
        return []
    members = membership(mixture)[: mixture.n_components, : mixture.n_groups].T * mixture.weights
    members /= np.maximum(members.sum(axis=1, keepdims=True), TINY)
    variances = component_moments(mixture.transforms, mixture.means, mixture.variances)[1]
    centres, spreads = members @ mixture.means[:, 0], members @ np.sqrt(variances[:, 0])
    cutoffs = []
    for n, boundary in enumerate(listed_boundaries(mixture)):
        low, high = centres[boundary.below], centres[boundary.above]
        is_real = bool(min(boundary.below, boundary.above) >= 0 and low < high)
        in_valley = is_real and _dips(mixture, low, high)
        precision = min(spreads[label] for label in boundary[1:3] if label >= 0)
        cutoff = Cutoff(boundary, is_real, in_valley, precision)
        if intervals and np.isfinite(ends := (intervals.lows[n], intervals.highs[n])).all():
            cutoff = cutoff._replace(interval=ends, confidence=intervals.confidence)
        cutoffs.append(cutoff)
    return sorted(cutoffs, key=lambda cutoff: (not cutoff.is_real, not cutoff.in_valley))


def cutoff_sentences(mixture: Mixture, intervals: Intervals | None = None) -> list[str]:
    """A sentence for each real cut-off, and then for the other changes of label."""
    most = univariate.MAX_THRESHOLD_COMPONENTS
    if _has_one_column(mixture) and mixture.n_components > most:
        return [f"Cut-offs are not given for more than {most:,} components."]

    def name(label: int) -> str:
        return "noise" if label < 0 else f"{'group' if mixture.groups else 'component'} {label}"

    def sides(cutoff: Cutoff) -> str:
        return f"{name(cutoff.boundary.below)} below, {name(cutoff.boundary.above)} above"

    cutoffs, sentences = cutoffs_of(mixture, intervals), []
    real = [cutoff for cutoff in cutoffs if cutoff.is_real]
    # Groups have no error rates, and a long list is easier to read with one for all.
    each_has_its_rate = not mixture.groups and len(real) <= _MOST_LISTED
    for cutoff in real:
        span = f" ({cutoff.span})" if cutoff.span else ""
        sentences.append(
            f"Cut-off at {cutoff.value}{span}: {sides(cutoff)}."
            + (f" {_errors([cutoff], 'the wrong side')}" if each_has_its_rate else "")
            + " The two overlap, with little or no dip between them." * (not cutoff.in_valley)
        )
    if not (mixture.groups or each_has_its_rate):
        sentences.append(_errors(real, "the wrong side of one of these"))
    others = {f"{c.value} ({sides(c)})": -1 in c.boundary[1:3] for c in cutoffs if not c.is_real}
    if tails := [words for words, is_noise in others.items() if not is_noise]:
        sentences.append(
            f"The label {'also ' * bool(real)}changes at {text.some(tails, _MOST_LISTED)}, "
            "but only because a wider bell curve takes over the edge of a narrower one."
        )
    if noise := [words for words, is_noise in others.items() if is_noise]:
        sentences.append(f"The noise begins or ends at {text.some(noise, _MOST_LISTED)}.")
    return sentences


def nearest_thresholds(original: Mixture, refits: Sequence[Mixture]) -> Floats:
    """(refits, thresholds): each refit's between the same two labels, or NaN if it has none."""

    def nearest(boundary: univariate.Boundary, others: list[univariate.Boundary]) -> float:
        alike = (other.at for other in others if other[1:3] == boundary[1:3])
        return min(alike, key=lambda at: abs(at - boundary.at), default=np.nan)

    own = listed_boundaries(original)
    return np.array(
        [[nearest(b, others) for b in own] for others in map(listed_boundaries, refits)]
    )


def range_in_refits(mixture: Mixture, refits: Sequence[Mixture]) -> Intervals | None:
    """For a few refits: the ends of n draws hold the next with a chance of (n - 1) / (n + 1)."""
    if (n := len(refits)) < 2:
        return None
    draws = nearest_thresholds(mixture, refits)
    return Intervals(draws.min(axis=0), draws.max(axis=0), 100 * (n - 1) // (n + 1) / 100)


def mode_notes(mixture: Mixture) -> list[str]:
    """For one column, where no finding says so already."""
    several = 1 < mixture.n_components <= univariate.MAX_THRESHOLD_COMPONENTS
    if not (several and _has_one_column(mixture)) or mixture.groups:
        return []
    note = "The density has only one mode: the components overlap too much to form separate peaks."
    return [note] * (univariate.count_modes(univariate.line_of(mixture, "modes")) == 1)


def _errors(cutoffs: Sequence[Cutoff], where: str) -> str:
    rate = sum(cutoff.boundary.error_rate for cutoff in cutoffs)
    share = f"{rate:.1%}" if rate >= 0.001 else "under 0.1%"
    return f"The model expects {share} of all rows to fall on {where}."


def _has_one_column(mixture: Mixture) -> bool:
    return mixture.n_features == mixture.width == 1


def _dips(mixture: Mixture, low: float, high: float) -> bool:
    """Between two points of the scale on which the components are Gaussian."""
    logs = mixture.untransformed.logpdf(np.linspace(low, high, _PLACES_BETWEEN))
    rims = np.minimum(np.maximum.accumulate(logs), np.maximum.accumulate(logs[::-1])[::-1])
    return bool(np.exp((logs - rims).min()) < _SHALLOW)
