"""Plain EM, one iteration at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats
from bellmix.core.errors import InputError, require_count, require_number
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.em.step import EM
from bellmix.families.gaussian.family import GaussianFamily
from bellmix.families.gaussian.floor import Floor
from bellmix.families.gaussian.m_step import CovarianceRule
from bellmix.families.gaussian.profile import profile_columns
from bellmix.families.matrices import Diagonal, form_for
from bellmix.families.mixing import Mixing
from bellmix.families.model import Model
from bellmix.families.parameters import Parameters
from bellmix.families.statistics import Moments
from bellmix.families.structures import structure_named
from bellmix.fit.models import parts_to_hold
from bellmix.fit.result import mixture_of
from bellmix.fit.settings import too_few_rows
from bellmix.fit.user_starts import GivenParameters
from bellmix.kmeans.seeding import plus_plus
from bellmix.mixture import Mixture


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
    # Of the rows under `previous`, and {part: component numbers} of what is held.
    moments: Moments = field(repr=False)
    fixed: dict[str, list[int]] = field(repr=False)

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
    fixed: Any = None,
    max_iter: int = 1000,
    tol: float = 1e-12,
) -> Iterator[Step]:
    """Run plain EM from a start, one iteration at a time.

    There is no ridge and no allowance for rounding, so the numbers are those of the textbook.

    Parameters
    ----------
    X : array-like of shape (n, d)
        The rows, with NaN for missing cells.
    start : Mixture
        The parameters that go into the first iteration.
    covariance_type : str
        One of scikit-learn's four names, or a code from "EII" to "VVV".
    sample_weight : array-like of shape (n,), optional
        Frequencies: a weight of 2 counts as the row twice.
    fixed : str, list of str or dict, optional
        The parts that are known, and keep the start's values, as for `GaussianMixture`.
    max_iter : int
        The most iterations.
    tol : float
        The last iteration is the first that gains less than this for each row.

    Yields
    ------
    Step
        It has `responsibilities`, `effective_sizes` and `log_likelihood` under `previous`, the
        mixture that went in. It also has the new `mixture`, its `gain` in log-likelihood, and any
        components that have `collapsed`.

    Examples
    --------
    >>> from bellmix import Mixture, em_steps
    >>> *_, last = em_steps([1, 2, 3, 11, 13], Mixture([0.5, 0.5], [0, 9], [4, 4]))
    >>> last.mixture.means.ravel().round(3).tolist()
    [2.0, 12.0]
    """
    if not isinstance(start, Mixture):
        raise InputError(f"start must be a Mixture, not {type(start).__name__}")
    if start.categorical:
        raise InputError("these steps are for Gaussians alone, but start has categorical columns")
    if start.transforms:
        raise InputError("plain EM cannot start from a mixture that has transforms")
    rows = start.check(X, sample_weight)
    structure = structure_named(covariance_type, rows.n_columns)
    if structure.factored:
        raise InputError('plain EM steps have no common factors; use "full" or "diag"')
    form = form_for(structure.oriented or start.matrices.correlated, rows.n_columns)
    observed = rows.observed()
    profile = profile_columns(observed, form)
    floor = Floor(
        np.minimum(profile.floor.numerical, (1e-6 * profile.scales) ** 2), profile.floor.order
    )
    held = parts_to_hold(fixed, GivenParameters(start.weights, start.means, start.matrices))[0]
    family = GaussianFamily(
        rows.n_columns, form, CovarianceRule(floor), held.get("means"), held.get("covariances")
    )
    em = EM(Model(family, Mixing(held.get("weights"), noise=start.noise)), observed)
    first = Parameters.given_as(
        structure.number, start.weights, start.means, form.of(start.matrices)
    )
    least, count = (
        require_number("tol", tol) * observed.total_weight,
        require_count("max_iter", max_iter),
    )

    def steps() -> Iterator[Step]:
        previous, fit = start, em.evaluate(first)
        for _ in range(count):
            after = em.step(fit)
            mixture = mixture_of(em, after.parameters).replace(
                columns=start.columns or rows.names, component_names=start.component_names
            )
            before, gain = (
                float(fit.log_likelihoods[0]),
                float(after.log_likelihoods[0] - fit.log_likelihoods[0]),
            )
            collapsed = np.flatnonzero(after.parameters.floored.any(axis=1)).tolist()
            inputs = rows, fit.moments, em.model.fixed_parts(start.n_components)
            yield Step(previous, before, fit.moments.sizes, mixture, gain, collapsed, *inputs)
            if abs(gain) < least:
                return
            previous, fit = mixture, after

    return steps()


def simple_start(
    rows: Rows, n_components: int, random: np.random.RandomState, covariance_type: str = "full"
) -> Mixture:
    """Equal weights, well spread rows as means, and a share of each column's variance.

    It has the covariances' structure. From outside that, the first step could lose.
    """
    if require_count("n_components", n_components) > rows.n_weighted:
        raise InputError(too_few_rows(rows, n_components, "n_components"))
    profile = profile_columns(rows, Diagonal)
    sample = uniform_sample(rows, tuning.SEEDING_ROWS, random).completed(profile.centres)
    scaled = replace(sample, values=(sample.values - profile.centres) / profile.scales)
    means = sample.values[plus_plus(scaled, [n_components], random)]
    variances = np.tile(profile.covariance.diagonals() / n_components, (n_components, 1))
    if structure_named(covariance_type).code[1] == "I":
        variances[:] = variances.mean()
    return Mixture(
        np.full(n_components, 1 / n_components),
        means[np.lexsort(means.T[::-1])],
        variances,
        rows.names,
    )
