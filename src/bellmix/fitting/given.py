"""Starts that the user gives or names, and the parameters held at them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.errors import InputError, require_choice
from bellmix.core.gaussian import precisions_of, whiten
from bellmix.core.statistics import Moments, in_form
from bellmix.data.profile import Profile
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.data.source import Source
from bellmix.data.validation import as_parameter, require_columns
from bellmix.engine.assignment import nearest_centres
from bellmix.engine.passes import moments_of_groups, overall_moments
from bellmix.fitting.constraints import Fixed, Held
from bellmix.fitting.em import Parameters
from bellmix.fitting.kmeans import SEEDING_ROWS, lloyd_from_seeds, plus_plus, shift_tolerance
from bellmix.fitting.settings import Plan, Settings
from bellmix.mixture import Mixture
from bellmix.mixture.parameters import checked_matrices, checked_weights
from bellmix.mixture.shapes import from_stored, stored_axes

_PARTS = ("weights", "means", "covariances")


@dataclass(frozen=True)
class Given:
    """Whichever starting parameters the user gave: (K,), (K, d) and (K, d or 1, d)."""

    weights: Floats | None = None
    means: Floats | None = None
    covariances: Floats | None = None

    @property
    def count(self) -> int:
        """How many of the three are there."""
        return sum(part is not None for part in vars(self).values())

    def over(self, start: Parameters) -> Parameters:
        """A start of one model, with the given parts in place of its own."""
        if self.weights is not None:
            start = start.but(weights=self.weights * (start.weights.sum() / self.weights.sum()))
        if self.means is not None:
            start = start.but(means=self.means.copy())
        if self.covariances is not None:
            start = start.but(covariances=in_form(self.covariances, start.covariances.shape[1] > 1))
        return start.but(given=self.count > 0)

    def parameters(self, structures: Ints, full: bool) -> Parameters:
        """A start from all three parts."""
        assert self.weights is not None and self.means is not None and self.covariances is not None
        layout, held = Layout([len(self.weights)]), np.zeros(self.means.shape, dtype=bool)
        covariances = in_form(self.covariances, full)
        return Parameters(
            layout, structures, self.weights, self.means.copy(), covariances, held, None, True
        )


def given_start(settings: Settings, plan: Plan, rows: Source) -> Given:
    k, d, given = plan.counts[0], rows.n_columns, Given()
    if isinstance(mixture := settings.init_params, Mixture):
        require_columns(rows, mixture.columns, mixture.n_features, "the start")
        given = Given(mixture.weights, mixture.means, mixture.matrices)
    if settings.weights_init is not None:
        weights = as_parameter("weights_init", settings.weights_init, (k,))
        given = replace(given, weights=checked_weights("weights_init", weights))
    if settings.means_init is not None:
        given = replace(given, means=as_parameter("means_init", settings.means_init, (k, d)))
    if settings.precisions_init is not None:
        name = next(iter(plan.structures.values())) if len(plan.structures) == 1 else "full"
        precisions = from_stored(
            "precisions_init", settings.precisions_init, stored_axes(name), k, d
        )
        precisions = checked_matrices("precisions_init", precisions)
        given = replace(given, covariances=precisions_of(whiten(precisions)[0]))
    if (given.count or not isinstance(settings.init_params, str)) and len(plan.counts) > 1:
        raise InputError("a given start fixes the number of components, so give one n_components")
    if given.means is not None and len(given.means) != k:
        raise InputError(f"the start has {len(given.means)} components, but n_components is {k}")
    if given.covariances is not None and given.covariances.shape[1] > 1 and not plan.full:
        raise InputError("the start has correlations, which this covariance_type cannot have")
    return given


def fixed_parts(fixed: Any, given: Given) -> Fixed | None:
    """From a part's name, several names, or {name: True or component numbers}."""
    if isinstance(fixed, str):
        fixed = [fixed]
    if fixed is not None and not isinstance(fixed, Iterable):
        raise InputError(f"fixed must name some of {', '.join(_PARTS)}, not {fixed!r}")
    wanted = fixed if isinstance(fixed, Mapping) else dict.fromkeys(fixed or (), True)
    parts: dict[str, Any] = {}
    for name, which in wanted.items():
        values = getattr(given, require_choice("each part of fixed", name, _PARTS))
        if which is False:
            continue
        if values is None and name == "weights" and which is True:
            parts["equal_weights"] = True
        elif values is None:
            source = "precisions" if name == "covariances" else name
            raise InputError(f"fixed {name} need starting values: give {source}_init or a start")
        else:
            values = values / values.sum() if name == "weights" else values
            parts[name] = Held(values, _chosen(name, which, len(values)))
    return Fixed(**parts) if parts else None


def _chosen(name: str, which: Any, k: int) -> Any:
    if which is True:
        return np.ones(k, dtype=bool)
    listed = np.atleast_1d(np.asarray(which, dtype=object)).tolist()
    if len(listed) == k and all(isinstance(flag, bool | np.bool_) for flag in listed):
        return np.array(listed)
    if not all(isinstance(c, Integral) and 0 <= int(c) < k for c in listed):
        raise InputError(f"fixed {name} must list components from 0 to {k - 1}, not {which!r}")
    return np.isin(np.arange(k), listed)


def named_start(
    kind: str, rows: Rows, k: int, profile: Profile, full: bool, random: np.random.RandomState
) -> Moments:
    """One start of a kind that scikit-learn has, drawing the same random numbers."""
    if rows.n_rows > SEEDING_ROWS or rows.n_weighted < rows.n_rows:
        rows = uniform_sample(rows, SEEDING_ROWS, random)
    rows = replace(rows.completed(profile.centres), known=None)
    if kind == "kmeans":
        found = lloyd_from_seeds(rows, [k], random, shift_tolerance(rows, 1e-4), 300)
        return moments_of_groups(rows, found.layout, found.labels, full)
    if kind == "random":
        shares = random.uniform(size=(rows.n_rows, k))
        return _from_shares(rows, shares / shares.sum(axis=1, keepdims=True), full)
    seeds = (
        plus_plus(rows, [k], random)
        if kind == "k-means++"
        else random.choice(rows.n_rows, k, replace=False)
    )
    # Single rows have no spread: the first E-step gives each row to the nearest.
    spreads = np.zeros((k, rows.n_columns if full else 1, rows.n_columns))
    return Moments(Layout([k]), np.ones(k), np.array(rows.values[seeds], dtype=float), spreads)


def start_from_table(table: Any, rows: Rows, k: int, profile: Profile, full: bool) -> Moments:
    """From a label (n,) or responsibilities (n, K) for each row."""
    values, rows = np.asarray(table), rows.completed(profile.centres)
    if values.shape not in [(rows.n_rows,), (rows.n_rows, k)]:
        raise InputError(
            f"init_params should be one of scikit-learn's names, a Mixture, labels of shape "
            f"{(rows.n_rows,)} or responsibilities of shape {(rows.n_rows, k)}, not {values.shape}"
        )
    if values.ndim == 2:
        shares = as_parameter("init_params", values)
        if shares.min() < 0 or not np.allclose(shares.sum(axis=1), 1, atol=1e-5):
            raise InputError("each row of init_params must be shares that sum to 1")
        if not (rows.frequencies() @ shares).all():
            raise InputError("init_params gives some component no share of any row")
        return _from_shares(rows, shares, full)
    classes, labels = np.unique(values, return_inverse=True)
    if len(classes) != k:
        raise InputError(
            f"init_params has {len(classes)} different labels, but n_components is {k}"
        )
    return moments_of_groups(rows, Layout([k]), labels[None], full)


def start_around(means: Floats, rows: Rows, profile: Profile, full: bool) -> Moments:
    """Weights and covariances for given means, from the rows nearest to each."""
    rows = uniform_sample(rows, SEEDING_ROWS, np.random.RandomState(0)).completed(profile.centres)
    scaled = replace(rows, values=(rows.values - profile.centres) / profile.scales)
    labels = nearest_centres(scaled, (means - profile.centres) / profile.scales).labels
    moments = moments_of_groups(rows, Layout([len(means)]), labels, full)
    # A mean that is near few rows still has to be able to reach some.
    few = moments.sizes <= (rows.n_columns + 1) * rows.total_weight / rows.n_rows
    return moments.but(
        sizes=np.maximum(moments.sizes, rows.total_weight / rows.n_rows),
        means=np.where(few[:, None], means, moments.means),
        covariances=np.where(few[:, None, None], profile.covariance, moments.covariances),
    )


def _from_shares(rows: Rows, shares: Floats, full: bool) -> Moments:
    parts = [
        overall_moments(replace(rows, weights=rows.frequencies() * s, known=None), full)
        for s in shares.T
    ]
    return Moments.join(parts).but(layout=Layout([len(parts)]))
