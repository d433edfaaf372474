"""`BayesianGaussianMixture`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from bellmix.analysis.fit import Job
from bellmix.core.errors import InputError, require_choice, require_count, require_number
from bellmix.core.gaussian import Components, whiten
from bellmix.core.statistics import Moments, in_form
from bellmix.core.structures import STRUCTURES, structure_number
from bellmix.data.profile import Profile
from bellmix.data.validation import as_parameter
from bellmix.engine.passes import overall_moments, score_models
from bellmix.estimators.mixture_base import MixtureEstimator
from bellmix.fitting.em import EM, Parameters
from bellmix.fitting.variational import Prior, Variational
from bellmix.mixture.parameters import checked_matrices
from bellmix.mixture.shapes import from_stored, stored_axes, to_stored


class BayesianGaussianMixture(MixtureEstimator):
    """A variational Bayesian mixture, with scikit-learn's parameters, methods and attributes.

    `n_components` is an upper bound: the prior empties components that the rows do not need, and
    `n_components_in_use_` counts the others. Defaults are as in `GaussianMixture`.
    """

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int | str = "auto",
        n_init: int | str = "auto",
        init_params: Any = "auto",
        weight_concentration_prior_type: str = "dirichlet_process",
        weight_concentration_prior: float | None = None,
        mean_precision_prior: float | None = None,
        mean_prior: Any = None,
        degrees_of_freedom_prior: float | None = None,
        covariance_prior: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.covariance_type = n_components, covariance_type
        self.tol, self.reg_covar, self.max_iter = tol, reg_covar, max_iter
        self.n_init, self.init_params = n_init, init_params
        self.weight_concentration_prior_type = weight_concentration_prior_type
        self.weight_concentration_prior = weight_concentration_prior
        self.mean_precision_prior = mean_precision_prior
        self.mean_prior = mean_prior
        self.degrees_of_freedom_prior = degrees_of_freedom_prior
        self.covariance_prior = covariance_prior
        self.random_state, self.warm_start = random_state, warm_start
        self.verbose, self.verbose_interval, self.n_jobs = verbose, verbose_interval, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to X (n, d). `sample_weight` are frequencies."""
        require_count("n_components", self.n_components)
        require_choice(
            "covariance_type", self.covariance_type, [s.alias for s in STRUCTURES if s.alias]
        )
        warm = self._continues()
        source = (self._new_source if warm else self._source)(X, sample_weight)
        job = Job(
            source,
            self._settings(),
            check_random_state(self.random_state),
            self._progress(),
            self._method,
        )
        method = job.em
        assert isinstance(method, Variational)
        if warm and self.n_components != self.n_components_:
            raise InputError(
                f"a warm start has {self.n_components_} components, not {self.n_components}"
            )
        if warm:
            job.start, job.last_objective = self._posterior, self.lower_bound_ / source.total_weight
        fit, _ = job.run()
        self._posterior: Parameters = fit.parameters
        self._expectations = method.terms(fit.parameters)
        result = job.result(fit, None)
        in_use = int((fit.moments.sizes >= min(1, source.total_weight / source.n_weighted)).sum())
        result = replace(
            result,
            log_likelihood=float(score_models(source, result.mixture.components)[0, 0]),
            # scikit-learn's bound is a total, where its log-likelihood is a mean.
            history=[bound * source.total_weight for bound in result.history],
            components_in_use=in_use,
        )
        self._adopt(
            replace(result, mixture=result.mixture.replace(details=result.details())), source
        )
        self._adopt_posterior(method, fit.parameters)
        self.n_components_in_use_ = in_use
        self._warn()
        return self

    def _terms(self) -> Components:
        """As in scikit-learn, rows are scored by expected log terms under the posterior."""
        return self._expectations

    def _method(self, em: EM, profile: Profile) -> Variational:
        source, axes, d = em.rows, stored_axes(self.covariance_type), em.rows.n_columns
        overall: Moments = overall_moments(source, "j" in axes and d > 1)

        def number(name: str, default: float, above: float = 0) -> float:
            value = getattr(self, name)
            return default if value is None else require_number(name, value, above)

        if self.covariance_prior is None:
            count = max(source.total_weight, source.n_weighted, 2)
            covariance = overall.covariances * (count / (count - 1))
            covariance = covariance if "i" in axes else np.full_like(covariance, covariance.mean())
            if np.isnan(whiten(covariance)[1][0]) or profile.degenerate.any():
                covariance = em.rule.fit(
                    overall,
                    np.array([structure_number(self.covariance_type)]),
                    None,
                )[0]
        else:
            covariance = from_stored(
                "covariance_prior", self.covariance_prior, axes.replace("k", ""), 1, d
            )
            covariance = in_form(checked_matrices("covariance_prior", covariance), overall.full)
        kinds = ("dirichlet_process", "dirichlet_distribution")
        prior = Prior(
            require_choice(
                "weight_concentration_prior_type", self.weight_concentration_prior_type, kinds
            )
            == kinds[0],
            number("weight_concentration_prior", 1 / self.n_components),
            number("mean_precision_prior", 1.0),
            overall.means[0]
            if self.mean_prior is None
            else as_parameter("mean_prior", self.mean_prior, (d,)),
            number("degrees_of_freedom_prior", d, above=d - 1),
            covariance[0],
            tied="k" not in axes,
        )
        return Variational(source, em.rule, tick=em.tick, prior=prior)

    def _adopt_posterior(self, method: Variational, posterior: Parameters) -> None:
        prior, layout = method.prior, posterior.layout
        sizes = posterior.weights * method.rows.total_weight
        a, b = method.concentrations(layout, sizes)
        freedom = prior.degrees_of_freedom + method.evidence(layout, sizes)
        self.weight_concentration_prior_ = prior.concentration
        self.weight_concentration_ = (a, b) if prior.stick_breaking else a
        self.mean_precision_prior_, self.mean_precision_ = (
            prior.mean_precision,
            prior.mean_precision + sizes,
        )
        self.mean_prior_, self.degrees_of_freedom_prior_ = prior.mean, prior.degrees_of_freedom
        self.degrees_of_freedom_ = freedom[0] if prior.tied else freedom
        self.covariance_prior_ = to_stored(prior.covariance[None], self._axes().replace("k", ""))
