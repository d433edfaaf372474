"""How well groups hold when the rows are resampled."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.grouping.search import Grouping, refits_of, rejoined
from bellmix.mixture import Mixture


class Stability(NamedTuple):
    # (G,): each group's mean Jaccard index with its best match in a resample (Hennig, 2007).
    jaccard: Floats
    # How many resamples had each number of groups. Empty unless valleys set the count.
    counts: dict[int, int]
    # For one column's cut-offs: the resamples' fits, with their components in the same groups.
    refits: Sequence[Mixture] = ()


@np.errstate(all="ignore")
def stability_of(found: Grouping, rows: Rows, random: np.random.RandomState) -> Stability:
    """Each resample goes on from the fit, and any valleys that set the count were judged anew."""
    mixture = found.fit.mixture
    if mixture.n_components == 1:
        return Stability(np.ones(1), {})
    labels = mixture.replace(groups=found.groups).predict(rows)
    is_finer = found.basis == "given" and mixture.n_components > found.n_groups
    has_cutoffs = mixture.n_features == mixture.width == 1
    rivals, refits = rejoined(found, rows, random) if is_finer else [], found.refits
    if not refits and (has_cutoffs or not rivals):
        refits = [m.replace(groups=found.groups) for m in refits_of(found.fit, rows, random)]
    matches = [_best_jaccard(labels, m.predict(rows), found.n_groups) for m in rivals or refits]
    counts = [refit.n_groups for refit in found.refits]
    jaccard = np.sum(matches, axis=0) / len(matches) if matches else np.zeros(found.n_groups)
    tally = {count: counts.count(count) for count in sorted(set(counts))}
    if not has_cutoffs:
        return Stability(jaccard, tally)
    return Stability(jaccard, tally, [refit.replace(groups=found.groups) for refit in refits])


def _best_jaccard(labels: Ints, others: Ints, n_groups: int) -> Floats:
    """(G,): for each group A, the largest |A and B| / |A or B| among the other groups B."""
    shared = np.zeros((n_groups, others.max() + 1))
    np.add.at(shared, (labels, others), 1)
    either = shared.sum(axis=1)[:, None] + shared.sum(axis=0) - shared
    return (shared / np.maximum(either, 1)).max(axis=1)
