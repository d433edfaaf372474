"""`GaussianMixture`."""

from dataclasses import replace
from numbers import Integral
from typing import Any, Self

from sklearn.utils import check_random_state

from bellmix.analysis.bootstrap import Bootstrap, bootstrap
from bellmix.analysis.fit import Job
from bellmix.analysis.resumption import Resumable
from bellmix.core import criteria
from bellmix.core.arrays import Ints
from bellmix.core.structures import count_parameters
from bellmix.data.source import Source
from bellmix.engine.mapping import per_row
from bellmix.estimators.mixture_base import MixtureEstimator
from bellmix.fitting.online import Warmup, require_forgetting
from bellmix.fitting.settings import Settings, is_choice


class GaussianMixture(MixtureEstimator):
    """A Gaussian mixture fitted by EM, with scikit-learn's parameters, methods and attributes.

    The defaults search for the best sound optimum, converge fully, and do not depend on the data's
    units. An explicit `tol`, `reg_covar`, `max_iter`, `init_params` or start means what it means in
    scikit-learn. docs/api.md describes every parameter and attribute.
    """

    _takes_gaps = True

    def __init__(
        self,
        n_components: Any = 1,
        *,
        covariance_type: Any = "full",
        tol: float | str = "auto",
        reg_covar: float | str = "auto",
        max_iter: int | str = "auto",
        n_init: int | str = "auto",
        init_params: Any = "auto",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
        criterion: str = "bic",
        fixed: Any = None,
        noise: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval
        self.criterion = criterion
        self.fixed = fixed
        self.noise = noise
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, labels: Any = None) -> Self:
        """Fit to X (n, d). `sample_weight` are frequencies; `labels` known components or -1."""
        self._fit_all(X, sample_weight, labels)
        return self

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, labels: Any = None
    ) -> Ints:
        return per_row(self._fit_all(X, sample_weight, labels), self._terms(), "labels")

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        labels: Any = None,
        forgetting: float = 0,
    ) -> Self:
        """One step of online EM on a batch. `forgetting` is the least share that it is given."""
        batch = self._batch(X, sample_weight, labels)
        require_forgetting(forgetting)
        if not hasattr(self, "_warmup"):
            least = self.n_components if isinstance(self.n_components, Integral) else 1
            self._warmup: Warmup | None = Warmup(int(least), batch.n_columns)
        if self._warmup and (rows := self._warmup.add(batch, forgetting)):
            self._run(rows, self._settings())
        elif hasattr(self, "_state"):
            self._state: Resumable = self._state.stepped(batch, forgetting)
            self._adopt(self._state.result, batch)
        return self

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """-2 log L + 2 p; lower is better."""
        return criteria.aic(self.log_likelihood(X, sample_weight), self._n_parameters())

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """-2 log L + p log N; lower is better."""
        log_likelihood, _, total = self._totals(X, sample_weight)
        return criteria.bic(log_likelihood, self._n_parameters(), total)

    def icl(self, X: Any, sample_weight: Any = None) -> float:
        """BIC - 2 sum_i log max_k r_ik; lower is better."""
        log_likelihood, ambiguity, total = self._totals(X, sample_weight)
        return criteria.icl(log_likelihood, self._n_parameters(), total, ambiguity)

    def bootstrap(
        self,
        X: Any,
        n_resamples: int = 200,
        *,
        confidence: float = 0.95,
        sample_weight: Any = None,
        labels: Any = None,
    ) -> Bootstrap:
        """Standard errors and intervals, from the same rows, weights and labels as the fit."""
        source = self._new_source(X, sample_weight, labels)
        return bootstrap(
            self._state, source, n_resamples, confidence, check_random_state(self.random_state)
        )

    def _n_parameters(self) -> int:
        if hasattr(self, "n_parameters_"):
            return self.n_parameters_
        return count_parameters(
            self.mixture_.n_components, self.mixture_.n_features, self.covariance_type
        )

    def _fit_all(self, X: Any, sample_weight: Any, labels: Any) -> Source:
        settings, warm = self._settings(), self._continues()
        source = (self._new_source if warm else self._source)(X, sample_weight, labels)
        if warm:
            settings = replace(
                settings,
                n_components=_chosen(self.n_components, self.mixture_.n_components),
                covariance_type=_chosen(
                    self.covariance_type, getattr(self, "covariance_type_", None)
                ),
                init_params=self.mixture_,
                weights_init=None,
                means_init=None,
                precisions_init=None,
            )
        self._run(source, settings, warm)
        self._warmup = None
        return source

    def _run(self, source: Source, settings: Settings, warm: bool = False) -> None:
        job = Job(source, settings, check_random_state(self.random_state), self._progress())
        if warm:
            job.last_objective = getattr(self, "lower_bound_", job.last_objective)
        self._state = Resumable.of(job)
        self.selection_ = self._state.result.selection
        self._adopt(self._state.result, source)
        self._warn()


def _chosen(asked: Any, fitted: Any) -> Any:
    """For a warm start: the earlier choice, where the parameter asks for one."""
    return fitted if is_choice(asked) else asked
