"""What `GaussianMixture` and `BayesianGaussianMixture` share."""

import html
import warnings
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from bellmix.analysis.findings import FitWarning
from bellmix.analysis.result import MixtureFit
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError, require_count
from bellmix.core.gaussian import Components, precisions_of, whiten
from bellmix.data.source import Source
from bellmix.engine.mapping import per_row
from bellmix.engine.passes import score_models
from bellmix.estimators.base import Estimator
from bellmix.fitting.progress import Progress
from bellmix.fitting.settings import Settings
from bellmix.mixture import Mixture
from bellmix.mixture.shapes import from_stored, stored_axes, to_stored

_PARAMETERS = ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_")


class MixtureEstimator(DensityMixin, Estimator):
    random_state: Any
    warm_start: bool
    verbose: int
    verbose_interval: int
    covariance_type: Any
    weights_: Floats
    means_: Floats
    covariances_: Floats
    fit: Any

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        return self.fit(X, y, sample_weight).predict(X)

    def predict(self, X: Any) -> Ints:
        """(n,): each row's most probable component, or -1 for noise."""
        return self._per_row(X, "labels")

    def predict_proba(self, X: Any) -> Floats:
        """(n, K): the responsibilities r_ik. Noise adds a last column."""
        return self._per_row(X, "responsibilities")

    def score_samples(self, X: Any) -> Floats:
        """(n,): log sum_k pi_k N(x_i | mu_k, Sigma_k)."""
        return self._per_row(X, "log_densities")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean of `score_samples`."""
        log_likelihood, _, total_weight = self._totals(X, sample_weight)
        return log_likelihood / total_weight

    def log_likelihood(self, X: Any, sample_weight: Any = None) -> float:
        """The total, sum_i w_i log sum_k pi_k N(x_i | mu_k, Sigma_k)."""
        source = self._new_source(X, sample_weight)
        return float(score_models(source, self.mixture_.components)[0, 0])

    def sample(self, n_samples: int = 1) -> tuple[Floats, Ints]:
        """Draws (n, d) in random order, and the component of each."""
        self._require_fitted()
        random = check_random_state(self.random_state)
        return self.mixture_.sample(n_samples, random, return_components=True)

    def summary(self) -> str:
        self._require_fitted()
        return self._fit.summary()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        bundle = super()._repr_mimebundle_(**options)
        if self.__sklearn_is_fitted__():
            bundle["text/html"] = self._repr_html_()
        return bundle

    def _repr_html_(self) -> str:
        shown = self.summary() if self.__sklearn_is_fitted__() else repr(self)
        return f"<pre>{html.escape(shown)}</pre>"

    def _terms(self) -> Components:
        return self.mixture_.components

    def _per_row(self, X: Any, field: str) -> Any:
        return per_row(self._new_source(X), self._terms(), field)

    def _totals(self, X: Any, sample_weight: Any) -> list[float]:
        """The log-likelihood, the ambiguity that ICL adds, and N."""
        return score_models(self._new_source(X, sample_weight), self._terms())[0].tolist()

    def _settings(self) -> Settings:
        return Settings(**{f.name: getattr(self, f.name, f.default) for f in fields(Settings)})

    def _progress(self) -> Progress:
        verbose = require_count(
            "verbose", int(self.verbose) if isinstance(self.verbose, bool) else self.verbose, 0
        )
        return Progress(verbose, require_count("verbose_interval", self.verbose_interval))

    def _continues(self) -> bool:
        if self.warm_start not in (True, False):
            raise InputError(f"warm_start must be True or False, not {self.warm_start!r}")
        return self.warm_start and self.__sklearn_is_fitted__()

    def _adopt(self, fit: MixtureFit, rows: Source) -> None:
        """Publish a result as attributes."""
        self._fit = fit
        self.n_components_, self.covariance_type_ = fit.mixture.n_components, fit.covariance_type
        self.log_likelihood_, self.n_parameters_ = fit.log_likelihood, fit.n_parameters
        self.effective_sizes_, self.findings_ = fit.effective_sizes, fit.findings
        self.converged_, self.n_iter_ = fit.converged, len(fit.history)
        self.lower_bounds_ = fit.history
        self.lower_bound_ = fit.history[-1] if fit.history else -np.inf
        self._remember_columns(rows)
        self._publish(fit.mixture)

    def _warn(self) -> None:
        for finding in self.findings_:
            if finding.serious:
                kind = ConvergenceWarning if finding.kind == "not_converged" else FitWarning
                warnings.warn(finding.message, kind, stacklevel=3)

    @property
    def mixture_(self) -> Mixture:
        """The fitted distribution. As in scikit-learn, parameters assigned by hand take effect."""
        self._require_fitted()
        published = self.__dict__.get("_published", {})
        edited = [
            name
            for name in _PARAMETERS
            if name in self.__dict__
            and not np.array_equal(self.__dict__[name], published.get(name))
        ]
        if edited:
            self._publish(self._edited_mixture(edited), keep=edited)
        return self._mixture

    def _axes(self) -> str:
        return stored_axes(getattr(self, "covariance_type_", self.covariance_type))

    def _edited_mixture(self, edited: list[str]) -> Mixture:
        (k, d), axes = np.shape(self.means_), self._axes()
        if "covariances_" in edited or edited[-1] in ("weights_", "means_"):
            matrices = from_stored("covariances_", self.covariances_, axes, k, d)
        else:
            precisions = from_stored(edited[-1], getattr(self, edited[-1]), axes, k, d)
            if edited[-1] == "precisions_cholesky_":
                precisions = (
                    precisions @ _transposed(precisions)
                    if precisions.shape[1] > 1
                    else precisions**2
                )
            matrices = precisions_of(whiten(precisions)[0])
        noise = self._mixture.noise if hasattr(self, "_mixture") else None
        covariances = matrices if matrices.shape[1] > 1 else matrices[:, 0]
        return Mixture(self.weights_, self.means_, covariances, self._names(), noise=noise)

    def _publish(self, mixture: Mixture, keep: Sequence[str] = ()) -> None:
        factors, axes = mixture.components.factors, self._axes()
        matrices = (mixture.matrices, precisions_of(factors), _transposed(factors))
        values = [
            mixture.weights.copy(),
            mixture.means.copy(),
            *(to_stored(m, axes) for m in matrices),
        ]
        self.__dict__ |= {n: v for n, v in zip(_PARAMETERS, values, strict=True) if n not in keep}
        self._mixture = mixture
        self._published = {name: np.array(self.__dict__[name]) for name in _PARAMETERS}


def _transposed(factors: Floats) -> Floats:
    return factors.swapaxes(1, 2) if factors.shape[1] > 1 else factors
