"""What `bellmix fit` says first, when its components are not the answer to "which groups?"."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bellmix import tuning
from bellmix.data.source import Source
from bellmix.data.ties import unweighted_sample, with_ties_spread
from bellmix.data.transforms import transformed_rows
from bellmix.fit.driver import fit
from bellmix.fit.findings import Finding
from bellmix.fit.result import Result
from bellmix.fit.transforms import choose_transforms
from bellmix.grouping.points import points_of
from bellmix.grouping.search import valley_groups
from bellmix.mixture import Mixture, description

# The cells of the rows that are looked at, which keeps the advice quick beside the fit.
_MOST_CELLS, _MOST_COLUMNS = 200_000, 100


@np.errstate(all="ignore")
def with_advice(result: Result, source: Source) -> Result:
    """Known labels and fixed parts say what the components are, so such fits get none."""
    mixture, source = result.mixture, source.observed()
    if result.typical_errors:
        # Valleys and transforms are judged on rows that are exact.
        return result
    if result.labelled_rows or result.fixed or not 0 < mixture.n_features <= _MOST_COLUMNS:
        return result
    count = _count_groups(mixture, source)
    advice = [*_fewer_groups(mixture.n_components, count), *_skewed(mixture, source)]
    return replace(result, findings=[*advice, *result.findings], separate_groups=count)


def _count_groups(mixture: Mixture, source: Source) -> int | None:
    if not 1 < mixture.n_components <= tuning.AUTO_LIMIT:
        return None
    random = np.random.RandomState(0)
    size = min(tuning.GROUPING_ROWS, _MOST_CELLS // mixture.n_features)
    sample, plain = unweighted_sample(source.sample(), size, random), mixture.untransformed
    points = points_of(with_ties_spread(sample, mixture.transforms, random), plain, random)
    groups = valley_groups(plain, transformed_rows(mixture.transforms, sample), points)
    return int(groups.max()) + 1


def _fewer_groups(k: int, count: int | None) -> Iterator[Finding]:
    if count and count < k:
        valleys = "where the rows thin out"
        message = f"Clear valleys, {valleys}, part the {k} components into only {count} groups."
        if count == 1:
            message = (
                f"No clear valley, {valleys}, parts the {k} components into groups: any dip is "
                "too slight, or has too few rows around it, to be sure of."
            )
        yield Finding("fewer_groups", None, f"{message} For groups, use bellmix cluster.")


def _skewed(mixture: Mixture, source: Source) -> Iterator[Finding]:
    if mixture.transforms:
        return
    transforms, gain = choose_transforms(source, "auto", fit)
    if gain > tuning.FAR_BETTER:
        kinds = description.transformed_columns(mixture.replace(transforms=transforms), most=3)
        message = f"A transform fits far better ({kinds}). Try --transforms auto."
        yield Finding("skewed", None, message)
