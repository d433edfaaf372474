"""What `GaussianMixture` and `BayesianGaussianMixture` share."""

import warnings
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from bellmix.analysis.summary import summary_of
from bellmix.core import text
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError, require_count
from bellmix.data.levels import Categorical
from bellmix.data.opening import restore_empty_rows
from bellmix.data.rows import NOTHING_OBSERVED
from bellmix.data.source import Source
from bellmix.engine.passes import Pass, per_row, score_models
from bellmix.estimators.attributes import ParameterStore
from bellmix.estimators.base import Estimator, ShowsSummary
from bellmix.families.mixing import Mixing
from bellmix.families.structures import structure_named
from bellmix.fit.findings import FitWarning
from bellmix.fit.progress import Progress
from bellmix.fit.result import Result
from bellmix.fit.settings import Settings, is_choice
from bellmix.mixture import Mixture, description
from bellmix.mixture.shapes import stored_axes


class _ParameterAttribute:
    """An attribute that reads and writes the estimator's `ParameterStore`."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, estimator: Any, owner: type | None = None) -> Any:
        if estimator is None:
            return self
        if "_store" not in vars(estimator):
            raise AttributeError(
                f"{type(estimator).__name__} has no {self.name} until it is fitted"
            )
        return estimator._store.read(self.name, estimator._axes())

    def __set__(self, estimator: Any, value: Any) -> None:
        vars(estimator).setdefault("_store", ParameterStore()).assign(self.name, value)


def _same_form(first: Mixture, second: Mixture) -> bool:
    same_constants = first.constant_columns == second.constant_columns
    return first.means.shape == second.means.shape and same_constants


class MixtureEstimator(DensityMixin, ShowsSummary, Estimator):
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    covariance_type: Any
    fit: Any
    _store: ParameterStore
    weights_, means_ = _ParameterAttribute(), _ParameterAttribute()
    covariances_ = _ParameterAttribute()
    precisions_, precisions_cholesky_ = _ParameterAttribute(), _ParameterAttribute()

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """Fit, and give each row's most probable component.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            An array, a frame, a path, a function that yields chunks, a Dask collection or a device
            array; see docs/large-data.md.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to K - 1.
        """
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any, errors: Any = None) -> Ints:
        """Each row's most probable component.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to K - 1, or -1 for noise.
        """
        return self._per_row(X, "labels", errors)

    def predict_proba(self, X: Any, errors: Any = None) -> Floats:
        """The responsibilities, r_ik = pi_k N(x_i | mu_k, Sigma_k) / p(x_i).

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        ndarray of shape (n, K)
            Each row sums to 1. Noise adds a last column.
        """
        return self._per_row(X, "responsibilities", errors)

    def score_samples(self, X: Any, errors: Any = None) -> Floats:
        """Each row's log-density, log sum_k pi_k N(x_i | mu_k, Sigma_k).

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        ndarray of shape (n,)
            Natural logarithms, over each row's observed cells.
        """
        return self._per_row(X, "log_densities", errors)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, errors: Any = None) -> float:
        """The mean of `score_samples`, over the rows that have an observed cell.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        float
            Higher is better.
        """
        log_likelihood, _, total_weight = self._totals(X, sample_weight, errors)
        return log_likelihood / total_weight

    def log_likelihood(self, X: Any, sample_weight: Any = None, errors: Any = None) -> float:
        """The total log-density, sum_i w_i log sum_k pi_k N(x_i | mu_k, Sigma_k).

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        float
            Higher is better.
        """
        source = self._new_source(X, sample_weight, errors=errors)
        return float(score_models(source, self.mixture_.row_pass)[0, 0])

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Draw rows from the mixture, in random order.

        Parameters
        ----------
        n_samples : int
            How many.

        Returns
        -------
        X : ndarray of shape (n_samples, d)
            The draws.
        components : ndarray of shape (n_samples,)
            The component of each, or -1 for noise.
        """
        self._require_fitted()
        random = check_random_state(self.random_state)
        return self.mixture_.sample(n_samples, random, return_components=True)

    def summary(self) -> str:
        """The fit in plain words, and then its figures, as text that a notebook also shows.

        Returns
        -------
        str
            After parameters are assigned or loaded, only the table of components.
        """
        if result := self._current_result():
            return summary_of(result)
        table = description.component_table(self.mixture_)
        origin = "come from a model file" if self.mixture_.details else "were assigned by hand"
        notes = map(text.wrap, description.error_notes(self.mixture_))
        return "\n\n".join([f"The parameters {origin}.", table, *notes])

    def _e_step(self) -> Pass:
        return self.mixture_.row_pass

    def _per_row(self, X: Any, field: str, errors: Any) -> Any:
        source = self._new_source(X, errors=errors)
        return restore_empty_rows(source, per_row(source, self._e_step(), field))

    def _totals(self, X: Any, sample_weight: Any, errors: Any) -> list[float]:
        """The log-likelihood, the ambiguity that ICL adds, and N."""
        source = self._new_source(X, sample_weight, errors=errors)
        totals = score_models(source, self._e_step())[0].tolist()
        if totals[2] == 0:
            raise InputError(NOTHING_OBSERVED)
        return totals

    def _settings(self) -> Settings:
        names = [field.name for field in fields(Settings) if hasattr(self, field.name)]
        return Settings(**{name: getattr(self, name) for name in names})

    def _progress(self) -> Progress:
        verbose = require_count(
            "verbose", int(self.verbose) if isinstance(self.verbose, bool) else self.verbose, 0
        )
        return Progress(verbose, require_count("verbose_interval", self.verbose_interval))

    def _continues(self) -> bool:
        if self.warm_start not in (True, False):
            raise InputError(f"warm_start must be True or False, not {self.warm_start!r}")
        return self.warm_start and self.__sklearn_is_fitted__()

    def _adopt(self, result: Result, rows: Source) -> None:
        """Publish a result as attributes."""
        self._result, self._store = result, ParameterStore(result.mixture)
        self.covariance_type_, self.findings_ = result.covariance_type, result.findings
        self.log_likelihood_, self.effective_sizes_ = result.log_likelihood, result.effective_sizes
        self.converged_, self.n_iter_ = result.converged, len(result.history)
        self.lower_bounds_ = result.history
        self.lower_bound_ = result.history[-1] if result.history else -np.inf
        self._remember_columns(rows)

    def _current_result(self) -> Result | None:
        """The last fit, unless parameters have been assigned since."""
        mixture, result = self.mixture_, getattr(self, "_result", None)
        return result if result and result.mixture is mixture else None

    def _warn(self) -> None:
        for finding in self.findings_:
            if finding.serious:
                kind = ConvergenceWarning if finding.kind == "not_converged" else FitWarning
                warnings.warn(finding.message, kind, stacklevel=3)

    @property
    def mixture_(self) -> Mixture:
        """The fitted distribution. As in scikit-learn, parameters assigned by hand take effect."""
        self._require_fitted()
        return self._store.mixture(self._axes())

    @property
    def n_components_(self) -> int:
        return self.mixture_.n_components

    @property
    def n_parameters_(self) -> int:
        """The free parameters of the mixture as it now is."""
        mixture, result = self.mixture_, getattr(self, "_result", None)
        if result and _same_form(result.mixture, mixture):
            return result.n_parameters
        if type(saved := mixture.details.get("n_parameters")) is int:
            return saved
        name, (k, d) = self._covariance_name(), mixture.means.shape
        # As in a fit, constant columns count only where they share a variance with the others.
        n_varying = d if name == "spherical" else int(mixture.varying.sum()) or d
        count = structure_named(name, d).count(k, n_varying)
        return (
            count.means
            + count.covariances
            + k * sum(len(column.levels) - 1 for column in mixture.categorical)
            + Mixing(noise=mixture.noise).count(len(mixture.weights))
        )

    def _covariance_name(self) -> str:
        """What was fitted or chosen. For parameters assigned before any choice, "full"."""
        name = getattr(self, "covariance_type_", self.covariance_type)
        return "full" if is_choice(name) else name

    def _axes(self) -> str:
        return stored_axes(self._covariance_name())

    def _n_columns(self) -> int:
        return self.mixture_.width

    def _categorical(self) -> Categorical:
        return self.mixture_.categorical

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_store") and self._store.has("means_")
