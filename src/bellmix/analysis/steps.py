"""Plain EM, one iteration at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bellmix.analysis.fit import mixture_of
from bellmix.core.arrays import Floats
from bellmix.core.covariances import CovarianceRule
from bellmix.core.errors import InputError, require_count, require_number
from bellmix.core.floors import Floor
from bellmix.core.structures import STRUCTURES, structure_named
from bellmix.data.profile import profile_columns
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.fitting.em import EM
from bellmix.fitting.given import Given
from bellmix.fitting.kmeans import SEEDING_ROWS, plus_plus
from bellmix.fitting.settings import too_few_rows
from bellmix.mixture import Mixture
from bellmix.mixture.parameters import log_sides_of


@dataclass(frozen=True)
class Step:
    """One iteration. All but `mixture`, its result, are under `previous`, which went in."""

    previous: Mixture
    log_likelihood: float
    effective_sizes: Floats
    mixture: Mixture
    # The log-likelihood under `mixture`, less that under `previous`.
    gain: float
    # The components whose variance reached zero, and is kept just above it.
    collapsed: list[int]
    rows: Rows = field(repr=False)

    @cached_property
    def responsibilities(self) -> Floats:
        """(n, K)."""
        return self.previous.responsibilities(self.rows)


def em_steps(
    X: Any,
    start: Mixture,
    *,
    covariance_type: str = "full",
    sample_weight: Any = None,
    max_iter: int = 1000,
    tol: float = 1e-12,
) -> Iterator[Step]:
    """Yield each plain EM iteration from `start`, until one gains less than `tol` a row.

    There is no ridge and no allowance for rounding, so the numbers are those of the textbook.
    """
    if not isinstance(start, Mixture):
        raise InputError(f"start must be a Mixture, not {type(start).__name__}")
    rows = start.check(X, sample_weight)
    structure = structure_named(covariance_type, rows.n_columns)
    full = rows.n_columns > 1 and (structure.oriented or start.matrices.shape[1] > 1)
    profile = profile_columns(rows, full)
    floor = Floor(
        np.minimum(profile.floor.variances, (1e-6 * profile.scales) ** 2), profile.floor.order
    )
    em = EM(rows, CovarianceRule(floor), log_sides=log_sides_of(start.noise))
    given = Given(start.weights, start.means, start.matrices)
    least, count = (
        require_number("tol", tol) * rows.total_weight,
        require_count("max_iter", max_iter),
    )

    def steps() -> Iterator[Step]:
        previous, fit = (
            start,
            em.evaluate(given.parameters(np.array([STRUCTURES.index(structure)]), full)),
        )
        for _ in range(count):
            after = em.advance(fit)
            mixture = mixture_of(em, after.parameters, start.noise).replace(
                columns=start.columns or rows.names, component_names=start.component_names
            )
            before, gain = float(fit.objectives[0]), float(after.objectives[0] - fit.objectives[0])
            collapsed = np.flatnonzero(after.parameters.held.any(axis=1)).tolist()
            yield Step(previous, before, fit.moments.sizes, mixture, gain, collapsed, rows)
            if abs(gain) < least:
                return
            previous, fit = mixture, after

    return steps()


def simple_start(rows: Rows, n_components: int, random: np.random.RandomState) -> Mixture:
    """Equal weights, well spread rows as means, and a share of each column's variance."""
    if require_count("n_components", n_components) > rows.n_weighted:
        raise InputError(too_few_rows(rows, n_components, "n_components"))
    profile = profile_columns(rows, False)
    sample = uniform_sample(rows, SEEDING_ROWS, random).completed(profile.centres)
    scaled = replace(sample, values=(sample.values - profile.centres) / profile.scales)
    means = sample.values[plus_plus(scaled, [n_components], random)]
    variances = np.tile(profile.covariance[0] / n_components, (n_components, 1))
    return Mixture(
        np.full(n_components, 1 / n_components),
        means[np.lexsort(means.T[::-1])],
        variances,
        rows.names,
    )
