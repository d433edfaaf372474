"""Finding the mixture whose components make the best groups, with their number given or not."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.analysis.bootstrap import resampled_fits
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError
from bellmix.data.rows import Rows
from bellmix.data.source import width_of
from bellmix.fit.driver import fit
from bellmix.fit.result import Result
from bellmix.fit.settings import Settings
from bellmix.grouping.points import points_of
from bellmix.grouping.valleys import all_dip, groups_by_valleys, most_typical
from bellmix.mixture import Mixture
from bellmix.search.support import is_too_wide, supported_codes
from bellmix.search.wide import sharing_strength

if TYPE_CHECKING:
    from bellmix.grouping.neighbours import Neighbours


class Grouping(NamedTuple):
    fit: Result
    # Each component's group.
    groups: Ints
    # What set the count: "given", "valleys", or "overlap" for groups that no real valley parts.
    basis: str
    # Where valleys set the count: the fit carried on to resamples, each with its own groups.
    refits: Sequence[Mixture] = ()

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1


def chosen_groups(rows: Rows, random: np.random.RandomState) -> Grouping:
    """The mixture with the best BIC, with its components joined wherever no valley parts them."""
    supported = supported_codes([2, tuning.AUTO_COUNTS], rows) if rows.n_columns else []
    structures = [code for code in tuning.GROUPING_STRUCTURES if code in supported]
    settings = Settings("auto", structures or "auto", thorough=False)
    best = fit(rows, settings, random)
    points = points_of(rows, best.mixture, random)
    found = _typical_groups(best, rows, points, random)
    if found.n_groups > 1 or best.mixture.n_components == 1:
        return found
    # Groups can be real and still overlap. Then ICL must prefer them to a single Gaussian, BIC must
    # want no more than one for each, and the rows must at least dip between them.
    candidates = [c for c in best.selection or () if not c.set_aside]
    for structure in dict.fromkeys(c.covariance_type for c in candidates):
        own = [c for c in candidates if c.covariance_type == structure or c.n_components == 1]
        k = min(own, key=lambda c: c.icl).n_components
        if k == 1 or k < min(own, key=lambda c: c.bic).n_components:
            continue
        plain = best
        if (k, structure) != (best.mixture.n_components, best.covariance_type):
            plain = fit(rows, Settings(k, structure), random)
        if all_dip(points, plain.mixture.responsibilities(rows)):
            return Grouping(plain, np.arange(k), "overlap")
    return found


def refits_of(result: Result, rows: Rows, random: np.random.RandomState) -> list[Mixture]:
    """The fit carried on to resamples of the rows. One component has no groups to doubt."""
    count = tuning.STABILITY_RESAMPLES * (result.mixture.n_components > 1)
    return list(resampled_fits(result, rows, count, tuning.STABILITY_STEPS, random))


@np.errstate(all="ignore")
def _typical_groups(
    best: Result, rows: Rows, points: Floats, random: np.random.RandomState
) -> Grouping:
    """Of the ways in which the fit and its refits are joined, the one nearest to all the others.

    One valley may hang on where a border happened to fall. All are judged on the rows themselves,
    since a resample's repeats and holes would pass for valleys.
    """
    mixtures = [best.mixture, *refits_of(best, rows, random)]
    ways = [valley_groups(mixture, rows, points) for mixture in mixtures]
    refits = [m.replace(groups=groups) for m, groups in zip(mixtures[1:], ways[1:], strict=True)]
    return Grouping(best, most_typical(ways, best.mixture.weights), "valleys", refits)


def valley_groups(mixture: Mixture, rows: Rows, points: Floats) -> Ints:
    """Each component's group, judged on the rows and their `points_of`."""
    scored = mixture.score_rows(rows, "responsibilities", "log_densities")
    shares = scored.responsibilities[:, : mixture.n_components] * rows.frequencies()[:, None]
    return groups_by_valleys(points, shares, scored.log_densities)


def given_groups(rows: Rows, k: int, random: np.random.RandomState) -> Grouping:
    """One Gaussian for each group, unless a finer mixture parts the rows far more cleanly."""
    plain = fit(rows, _one_gaussian_each(rows, k), random)
    best = Grouping(plain, np.arange(k), "given")
    some = rows.take(np.sort(random.permutation(rows.n_rows)[: tuning.NEIGHBOUR_ROWS]))
    if k == 1 or not (counts := list(_finer_counts(k, some))):
        return best
    from bellmix.grouping.neighbours import Neighbours

    neighbours = Neighbours(points_of(some, plain.mixture, random))
    least = math.log(neighbours.normalised_cut(plain.mixture.predict(some), k) / tuning.CLEANER_CUT)
    for count in counts:
        if finer := _joined_patches(some, neighbours, count, k, random):
            shares = finer.fit.mixture.responsibilities(some) @ np.eye(k)[finer.groups]
            cut = neighbours.normalised_cut(shares.argmax(axis=1), k)
            gain = (plain.bic / rows.n_rows - finer.fit.bic / some.n_rows) / 2
            # With many columns any finer mixture gains a little in each, and that shows no shape.
            credit = min(gain, 2 * gain / width_of(rows), tuning.MOST_CREDIT)
            if (loss := math.log(cut) - credit) < least:
                least, best = loss, finer
    return best


def _joined_patches(
    rows: Rows, neighbours: "Neighbours", count: int, k: int, random: np.random.RandomState
) -> Grouping | None:
    """A mixture of about `count` small components, joined into k groups."""
    start = neighbours.patches(count, random)
    if (count := int(start.max()) + 1) > k:
        # Small patches may collapse, and then that mixture is out of the running.
        with suppress(InputError):
            quick = Settings(count, init_params=start, max_iter=tuning.QUICK_STEPS)
            finer = fit(rows, quick, random)
            labels = finer.mixture.responsibilities(rows).argmax(axis=1)
            return Grouping(finer, neighbours.join(labels, count, k), "given")
    return None


def rejoined(found: Grouping, rows: Rows, random: np.random.RandomState) -> list[Mixture]:
    """For resamples, finer mixtures that are cut and joined afresh, each with its own groups.

    Refits that kept the same joins would make any cut of one cloud look stable.
    """
    from bellmix.grouping.neighbours import Neighbours

    mixture, ways = found.fit.mixture, []
    for _ in range(tuning.REJOINED_RESAMPLES):
        # A repeated row would be its own nearest neighbour.
        drawn = np.unique(random.randint(rows.n_rows, size=min(rows.n_rows, tuning.NEIGHBOUR_ROWS)))
        some = rows.take(drawn)
        neighbours = Neighbours(points_of(some, mixture, random))
        if way := _joined_patches(some, neighbours, mixture.n_components, found.n_groups, random):
            ways.append(way.fit.mixture.replace(groups=way.groups))
    return ways


def _one_gaussian_each(rows: Rows, k: int) -> Settings:
    """On a wide table, full covariances that the rows cannot support cost much and add nothing."""
    if not is_too_wide(rows, k):
        return Settings(k, "full")
    structures = "diag" if rows.incomplete else ["EEI", "factor"]
    return Settings(k, structures, prior=sharing_strength(rows, k))


def _finer_counts(k: int, rows: Rows) -> Iterator[int]:
    """As far as each component has twice the rows that a full covariance needs."""
    most = min(rows.n_rows / (2 * width_of(rows) + 3), max(tuning.MOST_PATCHES, 2 * k))
    while (k := math.ceil(tuning.FINER_GROWTH * k)) <= most:
        yield k
