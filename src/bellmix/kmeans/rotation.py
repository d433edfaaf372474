"""Wide rows on their principal axes. Distances stay the same, but most can then be cut short."""

from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.data.source import Source
from bellmix.kmeans.locality import neighbourly_order


class Rotation(NamedTuple):
    # The turned rows, with similar ones side by side, and where each came from.
    rows: Rows
    order: Ints
    origin: Floats
    axes: Floats

    def there(self, centres: Floats) -> Floats:
        return (centres - self.origin) @ self.axes

    def back(self, centres: Floats) -> Floats:
        return centres @ self.axes.T + self.origin

    def in_first_order(self, labels: Ints) -> Ints:
        restored = np.empty_like(labels)
        restored[self.order] = labels
        return restored


def rotation_for(source: Source, n_clusters: int) -> Rotation | None:
    """None unless there are many centres, and a few axes hold most of the variance."""
    n, d = source.n_rows, source.n_columns
    costly = n_clusters >= max(tuning.ROTATED_CLUSTERS, d / 2) and d >= 2 * tuning.LEADING_AXES
    if not (
        isinstance(source, Rows)
        and costly
        and tuning.SKIPPING_ROWS <= n <= tuning.SKIPPING_CELLS / d
    ):
        return None
    sample = uniform_sample(source, tuning.SKIPPING_ROWS, np.random.RandomState(0)).values
    origin = sample.mean(axis=0)
    variances, axes = np.linalg.eigh((sample - origin).T @ (sample - origin))
    if not variances[-tuning.LEADING_AXES :].sum() > tuning.LEADING_SHARE * variances.sum():
        return None
    axes = np.ascontiguousarray(axes[:, ::-1])
    leading = [
        (source.values[part] - origin) @ axes[:, : tuning.LEADING_AXES] for part in source.slices()
    ]
    order = neighbourly_order(Rows(np.vstack(leading), n_threads=source.n_threads))[0]
    weights = None if source.weights is None else source.weights[order]
    rows = Rows(np.empty((n, d)), weights, n_threads=source.n_threads, neighbours_together=True)
    for part in rows.slices():
        np.matmul(source.values[order[part]] - origin, axes, out=rows.values[part])
    return Rotation(rows, order, origin, axes)
