"""`Mixture`: an immutable Gaussian mixture distribution."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np

from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.batch import Layout
from bellmix.core.errors import InputError, require_count
from bellmix.core.gaussian import Components, components_of, whiten
from bellmix.core.statistics import Moments, as_full, diagonals
from bellmix.data.rows import Rows
from bellmix.data.validation import Reading, require_columns
from bellmix.engine.passes import RowResults, score_rows
from bellmix.engine.threads import count_threads
from bellmix.kernels.drawing import shape_draws
from bellmix.mixture import conditioning, storage, univariate
from bellmix.mixture.conditioning import Column, Columns, ConditionalMoments
from bellmix.mixture.parameters import Noise, checked_names, checked_parameters, log_sides_of


class Mixture:
    """p(x) = sum_k pi_k N(x | mu_k, Sigma_k), with an optional uniform noise component.

    `weights` is (K,), `means` (K, d) and `covariances` (K, d, d), or (K, d) for variances alone;
    in one dimension all three may be flat. With `noise`, its weight and `weights` sum to 1.
    `details` holds any JSON values that describe the fit, and is saved with the parameters.

    Methods take rows (n, d). Missing cells (NaN) are marginalised.
    """

    weights: Floats
    means: Floats
    # The covariances as (K, d, d), or (K, 1, d) if they are all diagonal.
    matrices: Floats
    columns: tuple[str, ...] | None
    component_names: tuple[str, ...] | None
    noise: Noise | None
    _details: str

    def __init__(
        self,
        weights: Any,
        means: Any,
        covariances: Any,
        columns: Sequence[str] | None = None,
        *,
        component_names: Sequence[str] | None = None,
        noise: Noise | None = None,
        details: Mapping[str, Any] | None = None,
    ) -> None:
        arrays = checked_parameters(weights, means, covariances, noise)
        k, d = arrays[1].shape
        self.__dict__.update(
            zip(("weights", "means", "matrices"), map(_frozen, arrays), strict=True),
            columns=checked_names("columns", columns, d),
            component_names=checked_names("component_names", component_names, k),
            noise=noise,
            _details=json.dumps(dict(details or {}), allow_nan=False),
        )

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Mixture is immutable; use replace() to get a changed copy")

    def __repr__(self) -> str:
        noise = ", with noise" if self.noise else ""
        return f"<Mixture of {self.n_components} Gaussians in {self.n_features} dimensions{noise}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mixture) and self._as_json() == other._as_json()

    def __hash__(self) -> int:
        return hash(self.means.shape + tuple(self.weights))

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._arguments(),)

    @property
    def n_components(self) -> int:
        return len(self.weights)

    @property
    def n_features(self) -> int:
        return self.means.shape[1]

    @cached_property
    def covariances(self) -> Floats:
        """(K, d, d)."""
        return _frozen(as_full(self.matrices))

    @property
    def variances(self) -> Floats:
        """(K, d): the diagonals of the covariances."""
        return diagonals(self.matrices)

    @property
    def details(self) -> dict[str, Any]:
        return json.loads(self._details)

    @cached_property
    def components(self) -> Components:
        """The form that passes take."""
        layout, sides = Layout([self.n_components]), log_sides_of(self.noise)
        return components_of(layout, self.weights, self.means.copy(), *whiten(self.matrices), sides)

    def replace(self, **changes: Any) -> "Mixture":
        """A copy with some of the constructor's arguments changed."""
        return Mixture(**(self._arguments() | changes))

    def logpdf(self, X: Any) -> Floats:
        """(n,): log sum_k pi_k N(x_i | mu_k, Sigma_k), computed in log space."""
        return self.score_rows(X, "log_densities").log_densities

    def pdf(self, X: Any) -> Floats:
        return np.exp(self.logpdf(X))

    def responsibilities(self, X: Any) -> Floats:
        """(n, K): r_ik = pi_k N(x_i | mu_k, Sigma_k) / p(x_i). Noise adds a last column."""
        return self.score_rows(X, "responsibilities").responsibilities

    def predict(self, X: Any) -> Ints:
        """(n,): the most probable component, or -1 for noise."""
        return self.score_rows(X, "labels").labels

    def score_rows(self, X: Any, *wanted: str) -> RowResults:
        """Several of "log_densities", "labels" and "responsibilities", from one pass."""
        return score_rows(self.check(X), self.components, *wanted)

    def mahalanobis(self, X: Any) -> Floats:
        """(n, K): sqrt((x - mu_k)' Sigma_k^-1 (x - mu_k)), over each row's observed cells."""
        return conditioning.mahalanobis(self, self.check(X))

    def sample(
        self, n_samples: int = 1, random_state: Any = None, *, return_components: bool = False
    ) -> Any:
        """(n, d) independent draws; with `return_components`, also each one's component."""
        n, matrices = require_count("n_samples", n_samples), self.matrices
        if isinstance(random_state, np.random.RandomState):
            random_state = random_state.randint(1 << 32, size=4, dtype=np.uint32)
        random = np.random.default_rng(random_state)
        draws, labels = random.standard_normal((n, self.n_features)), np.empty(n, dtype=np.int64)
        ends = self.weights.cumsum()
        ends = ends if self.noise else ends / ends[-1]
        roots = np.linalg.cholesky(matrices) if matrices.shape[1] > 1 else np.sqrt(matrices)
        shape_draws(draws, random.random(n), ends, self.components.means, for_kernel(roots), labels)
        if self.noise:
            strays = draws[labels < 0]
            draws[labels < 0] = random.uniform(self.noise.low, self.noise.high, strays.shape)
        return (draws, labels) if return_components else draws

    def mean(self) -> Floats:
        """(d,): sum_k pi_k mu_k."""
        return self._overall().means[0]

    def covariance(self) -> Floats:
        """(d, d): sum_k pi_k (Sigma_k + (mu_k - mean)(mu_k - mean)')."""
        return self._overall().covariances[0]

    def marginal(self, columns: Columns) -> "Mixture":
        """The distribution of some columns, given by name or index."""
        return conditioning.marginal(self, conditioning.places_of(self, columns))

    def condition(self, given: Mapping[Column, float] | Columns, values: Any = None) -> "Mixture":
        """The distribution of the other columns, given {column: value} or columns and values."""
        if isinstance(given, Mapping):
            values = list(given.values())
        return conditioning.condition(self, conditioning.places_of(self, given), values)

    def conditional_moments(self, columns: Columns, X: Any) -> ConditionalMoments:
        """Mixture regression: the other columns' means and variances, for each row of `columns`."""
        return conditioning.conditional_moments(self, conditioning.places_of(self, columns), X)

    def impute(self, X: Any) -> Floats:
        """(n, d): a copy with each missing cell set to its mean given the row's other cells."""
        return conditioning.impute(self, self.check(X))

    def cdf(self, x: Any) -> Floats:
        """sum_k pi_k Phi((x - mu_k) / sigma_k), in one dimension."""
        return univariate.cdf(univariate.line_of(self, "cdf"), x)

    def ppf(self, q: Any) -> Floats:
        """The inverse of `cdf`."""
        return univariate.ppf(univariate.line_of(self, "ppf"), q)

    def thresholds(self) -> Floats:
        """The ascending points where the most probable component changes, in one dimension."""
        line = univariate.line_of(self, "thresholds")
        return np.array([boundary.at for boundary in univariate.boundaries(line)])

    def save(self, path: str | os.PathLike[str]) -> None:
        storage.write_model(path, self._as_json())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Mixture":
        try:
            fields = storage.read_model(path)
            fields["noise"] = None if fields["noise"] is None else Noise(**fields["noise"])
            return cls(**fields)
        except (ValueError, TypeError) as error:
            raise InputError(f"cannot load {os.fspath(path)}: {error}") from None

    def check(self, X: Any, sample_weight: Any = None) -> Rows:
        """The rows of X, which must have this mixture's columns."""
        if not isinstance(X, Rows):
            flat = "column" if self.n_features == 1 else "row"
            X = Reading(count_threads(None), flat=flat, expected=self.columns).rows(
                X, sample_weight
            )
        require_columns(X, self.columns, self.n_features, "the mixture")
        return X

    def _overall(self) -> Moments:
        weights, means, covariances = self.weights, self.means, self.covariances
        if self.noise:
            weights, means = (
                np.append(weights, self.noise.weight),
                np.vstack([means, self.noise.centre]),
            )
            covariances = np.concatenate([covariances, np.diag(self.noise.sides**2 / 12)[None]])
        layout = Layout([len(weights)])
        return Moments(layout, weights, means, covariances).merged(layout, Layout([1]))

    def _arguments(self) -> dict[str, Any]:
        return {
            "columns": self.columns,
            "component_names": self.component_names,
            "weights": self.weights,
            "means": self.means,
            "covariances": self.matrices if self.matrices.shape[1] > 1 else self.variances,
            "noise": self.noise,
            "details": self.details,
        }

    def _as_json(self) -> dict[str, Any]:
        fields = self._arguments() | {"noise": self.noise and asdict(self.noise)}
        return {key: v.tolist() if isinstance(v, np.ndarray) else v for key, v in fields.items()}


def _frozen(array: Floats) -> Floats:
    array.flags.writeable = False
    return array


def _rebuild(arguments: dict[str, Any]) -> Mixture:
    return Mixture(**arguments)
