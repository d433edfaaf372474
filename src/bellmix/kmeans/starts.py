"""The starts that scikit-learn's k-means would make."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.data.validation import as_parameter
from bellmix.kmeans.seeding import plus_plus


def plain_starts(
    sample: Rows, k: int, init: Any, n_init: int | None, random: np.random.RandomState
) -> Iterator[Floats]:
    """Centres (k, d) for each start. `init` is a name, the centres, or a function."""
    shape = k, sample.n_columns
    if not isinstance(init, str) and not callable(init):
        if n_init not in (None, 1):
            message = f"init gives the centres, so there is one start and not n_init={n_init}"
            warnings.warn(message, RuntimeWarning, stacklevel=5)
        yield as_parameter("init", init, shape)
        return
    rows = sample
    if sample.n_rows > tuning.SEEDING_ROWS:
        rows = uniform_sample(sample, max(tuning.SEEDING_ROWS, 4 * k), random)
    for _ in range(n_init or 10):
        if callable(init):
            given = init(sample.values, k, random_state=random)
            yield as_parameter("the result of init", given, shape)
        elif init == "random":
            chances = rows.frequencies() / rows.total_weight
            yield rows.values[random.choice(rows.n_rows, k, replace=False, p=chances)]
        else:
            yield rows.values[plus_plus(rows, [k], random)]
