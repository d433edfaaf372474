"""Rows as complete points on a common scale, among which valleys and neighbours are looked for."""

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.mixture import Mixture
from bellmix.search.wide_starts import leading_scores


def points_of(rows: Rows, mixture: Mixture, random: np.random.RandomState) -> Floats:
    """Standardised, with a coordinate for each level of a categorical column.

    A missing cell is drawn from one of the row's components. Filled with means, such rows would
    pile up into peaks.
    """
    points = rows.values
    if rows.incomplete:
        ends = mixture.responsibilities(rows).cumsum(axis=1)[:, : mixture.n_components - 1]
        own = (ends < random.random_sample((rows.n_rows, 1))).sum(axis=1)
        draws = random.normal(mixture.means[own], np.sqrt(mixture.variances[own]))
        points = np.where(np.isnan(points), draws, points)
    deviations = points.std(axis=0)
    points = (points - points.mean(axis=0)) / np.where(deviations > 0, deviations, 1)
    if rows.n_columns > tuning.COSTLY_COLUMNS:
        # Each valley costs d^3, and the leading axes hold the groups with far less of the noise.
        points = leading_scores(points, tuning.VALLEY_AXES, random)
    if rows.codes is None:
        return points
    columns = zip(rows.codes.T, rows.categorical, strict=True)
    return np.hstack([points, *(_corners(own, len(c.levels), random) for own, c in columns)])


def _corners(codes: Ints, n_levels: int, random: np.random.RandomState) -> Floats:
    """(n, levels): every two levels lie as far apart as a standardised flag's, and are blurred."""
    corners = (codes[:, None] == np.arange(n_levels)) * np.sqrt(2)
    corners[codes < 0] = corners[codes >= 0].mean(axis=0)
    return corners + 2 * tuning.TIE_NOISE * random.standard_normal(corners.shape)
