"""`GaussianMixture`."""

import math
import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state

from bellmix.analysis.bootstrap import Bootstrap, bootstrap
from bellmix.analysis.describing import describe
from bellmix.analysis.likelihood_ratio import NO_LABELS, LikelihoodRatioTest, likelihood_ratio_tests
from bellmix.analysis.traits import Description
from bellmix.core import criteria
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError, warn
from bellmix.data.labels import labelled_like
from bellmix.data.opening import open_other, open_source
from bellmix.data.rows import Rows
from bellmix.data.source import Source, width_of
from bellmix.data.stream import Stream
from bellmix.em.online import Memory, require_forgetting
from bellmix.engine.passes import per_row, score_models
from bellmix.estimators.attributes import ParameterStore
from bellmix.estimators.loading import attributes_of, options_of
from bellmix.estimators.mixture_base import MixtureEstimator
from bellmix.fit.driver import fit
from bellmix.fit.partial import for_rows, learn_batch, memory_after, new_memory, with_assigned
from bellmix.fit.result import Result
from bellmix.fit.settings import Settings, is_choice
from bellmix.mixture import Mixture
from bellmix.mixture.conditioning import ConditionalMoments
from bellmix.mixture.deconvolved import caution_without_errors


class GaussianMixture(MixtureEstimator):
    """A Gaussian mixture fitted by EM, with scikit-learn's parameters, methods and attributes.

    The density is p(x) = sum_k pi_k N(x | mu_k, Sigma_k). The defaults search for the best sound
    optimum, converge fully, and do not depend on the data's units. An explicit `tol`, `reg_covar`,
    `max_iter`, `init_params` or start means what it means in scikit-learn. Missing cells (NaN) need
    no option.

    Parameters
    ----------
    n_components : int, iterable of int or "auto"
        The number of components, K. Several numbers, or "auto", are chosen among by `criterion`.
    covariance_type : str, list of str or "auto"
        "full", "tied", "diag", "spherical", a code from "EII" to "VVV", or "factor" for a low rank
        plus a diagonal, which suits many columns. A list, or "auto" for all that the rows can
        support, is chosen among by `criterion`.
    tol : float or "auto"
        "auto" runs accelerated EM to full convergence. With a number, the final run takes plain
        steps until the mean log-likelihood changes by less, as in scikit-learn.
    reg_covar : float or "auto"
        "auto" keeps covariances above a floor that follows each column's resolution; see
        docs/formulas.md. A number is a ridge instead, added to each variance in the data's units.
    max_iter : int or "auto"
        The limit on the final run, 3,000 by default. It also shortens the search's runs.
    n_init : int or "auto"
        A number adds a second search with that many starts, or is how many starts of a named kind
        run (1 by default).
    init_params : str, Mixture or array-like
        "auto" is the search. Otherwise "kmeans", "k-means++", "random", "random_from_data", a
        `Mixture`, labels (n,) or responsibilities (n, K).
    weights_init, means_init, precisions_init : array-like, optional
        Parts of the one start, in the shapes of `weights_`, `means_` and `precisions_`. The rest
        comes from a named `init_params`, or else from the rows nearest each mean.
    random_state : int or RandomState, optional
        Seeds the starts, `sample` and any resampling. A number gives the same result every time.
    warm_start : bool
        Whether `fit` starts from the present parameters, and keeps any choice that was made.
    verbose : int
        Above 0, progress goes to standard error. A terminal also gets a bar after 1.5 s.
    verbose_interval : int
        The number of iterations between lines of progress.
    criterion : "bic", "icl", "aic" or "cv"
        What chooses among candidates. "cv" is the cross-validated log-likelihood.
    fixed : str, list of str or dict, optional
        The parts to hold at their start, among "weights", "means" and "covariances". A dict such as
        `{"means": [0]}` holds chosen components. "weights" with no start holds them equal.
    noise : bool
        Whether to add a uniform component on the rows' bounding box. Its rows get the label -1.
    prior : float, None or "auto"
        Shrinks the covariances towards their pooled value, and that towards its diagonal, where the
        rows are too few to support them. "auto" lets the rows choose the strength, which is 0 where
        they are plentiful; a numeric `tol` or `reg_covar` turns it off. A number is the strength,
        in rows. None gives the exact maximum of the likelihood. The shares of levels are likewise
        drawn towards those of all rows, under "auto" by half a row.
    categorical : list of names or indices, or "auto", optional
        Columns of levels, each independent of all others within a component. "auto" takes text,
        flags, categories, and whole numbers with at most ten values. `means_` and `covariances_`
        then cover the other columns, of which there may be none. See docs/latent-classes.md.
    transforms : None, "auto", "log", "asinh", "sqrt" or dict
        Makes the components Gaussian on a transformed scale, for skewed columns. "auto" chooses for
        each column by likelihood, and a dict gives one of these for some columns. `means_`, the
        covariances and starting values are on that scale; all else is in the data's units.
    n_factors : int or "auto"
        The rank q of "factor" covariances. "auto" chooses it by BIC, up to 32.
    n_jobs : int, optional
        Threads. None uses the CPUs that the process may, within any limit that threadpoolctl sets
        on BLAS; -1 ignores that limit.

    Attributes
    ----------
    weights_ : ndarray of shape (K,)
        The pi_k. Assigning to this or to the next four, or editing them in place, changes the model
        for every method.
    means_ : ndarray of shape (K, d)
        The mu_k.
    covariances_ : ndarray
        The Sigma_k: (K, d, d) for "full", "factor" or a code, (d, d) for "tied", (K, d) for "diag"
        and (K,) for "spherical".
    precisions_ : ndarray
        Their inverses, in the same shape.
    precisions_cholesky_ : ndarray
        Upper triangular U with U U' as each precision, in the same shape.
    shares_ : dict
        For categorical columns, `{column: {level: array of shape (K,)}}`: each level's probability
        in each component.
    mixture_ : Mixture
        The distribution, which can be saved, conditioned and used to impute.
    n_components_ : int
        The K that was fitted or chosen.
    covariance_type_ : str
        The structure that was fitted or chosen.
    n_factors_ : int
        The rank q of "factor" covariances, and otherwise 0. `mixture_.loadings` has the factors.
    n_parameters_ : int
        The number of free parameters, p. Shrunk covariances count only as far as they are free.
    prior_ : named tuple or None
        The strengths that were used, in rows: `pooled` and `diagonal`. None if nothing was shrunk.
    log_likelihood_ : float
        The total over the fitted rows, under the final parameters and without any prior.
    effective_sizes_ : ndarray of shape (K,)
        N_k = sum_i w_i r_ik, under the final parameters.
    findings_ : list
        Reasons not to trust the fit; see docs/findings.md. Each has `kind`, `component`, `column`,
        `others`, `message` and `serious`.
    selection_ : list or None
        If there was a choice, the candidates with the winner first. It also has `table()`,
        `runner_up` and `too_close`; `by_k` and `table_by_k()` for the winner's structure at each K;
        and the winner's `classification`.
    converged_ : bool
        Whether the final run converged.
    n_iter_ : int
        The iterations of the final run, which is short after a search.
    lower_bounds_ : list of float
        The mean objective that went into each of those iterations.
    lower_bound_ : float
        The last of them.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : ndarray of shape (d,)
        The columns' names, if the rows had any.

    Examples
    --------
    >>> import numpy as np
    >>> from bellmix import GaussianMixture
    >>> rng = np.random.default_rng(0)
    >>> X = np.vstack([rng.normal(0, 1, (300, 2)), rng.normal(8, 1, (100, 2))])
    >>> model = GaussianMixture("auto", random_state=0).fit(X)
    >>> model.weights_.round(2).tolist()
    [0.75, 0.25]
    >>> model.predict([[0, 1], [7, np.nan]]).tolist()
    [0, 1]
    """

    _takes_missing = True
    _memory: Memory | None = None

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
        prior: float | str | None = "auto",
        categorical: Any = None,
        transforms: Any = None,
        n_factors: int | str = "auto",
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
        self.prior = prior
        self.categorical = categorical
        self.transforms = transforms
        self.n_factors = n_factors
        self.n_jobs = n_jobs

    @property
    def shares_(self) -> dict[str | int, dict[str, Floats]]:
        return self.mixture_.shares

    @property
    def n_factors_(self) -> int:
        return self.mixture_.n_factors

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        labels: Any = None,
        errors: Any = None,
    ) -> Self:
        """Find the mixture that describes the rows.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            An array, a frame, a path, a function that yields chunks, a Dask collection or a device
            array; see docs/large-data.md.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.
        labels : array-like of shape (n,), optional
            Known components, as numbers with -1 for unknown, or as names with nulls.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        self
            The estimator.
        """
        self._fit_all(X, sample_weight, labels, errors)
        return self

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A fitted estimator, from a model file.

        It has the parameters, the columns' names, and `log_likelihood_`, `converged_` and
        `effective_sizes_` if the file records them. Its options describe the same kind of model.

        Parameters
        ----------
        path : str or path
            A file from `Mixture.save` or `bellmix fit --model`; see docs/model-file.md.

        Returns
        -------
        GaussianMixture
            Its labels are components, even if the file has groups; `mixture_.predict` gives those.
        """
        mixture = Mixture.load(path)
        model = cls(**options_of(mixture))
        model._store = ParameterStore(mixture)
        for name, value in attributes_of(mixture).items():
            setattr(model, name, value)
        return model

    def fit_predict(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        labels: Any = None,
        errors: Any = None,
    ) -> Ints:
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
        labels : array-like of shape (n,), optional
            Known components, as numbers with -1 for unknown, or as names with nulls.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to K - 1, or -1 for noise.
        """
        return per_row(self._fit_all(X, sample_weight, labels, errors), self._e_step(), "labels")

    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        labels: Any = None,
        forgetting: float = 0,
    ) -> Self:
        """Learn from one more batch, by online EM.

        The batches may come in any order. The estimator keeps a bounded sample of their rows; see
        docs/large-data.md.

        Parameters
        ----------
        X : array-like of shape (n, d)
            The batch, in memory.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.
        labels : array-like of shape (n,), optional
            Known components, as numbers with -1 for unknown, or as names with nulls.
        forgetting : float
            The least share of the statistics that the batch replaces, from 0 to 1. Above 0, the
            model follows drift.

        Returns
        -------
        self
            The estimator.
        """
        had_errors = self.__sklearn_is_fitted__() and self.mixture_.typical_errors is not None
        if had_errors or (batch := self._batch(X, sample_weight, labels)).errors is not None:
            raise InputError("partial_fit takes no errors; give fit a function of chunks")
        require_forgetting(forgetting)
        if self.transforms or (self.__sklearn_is_fitted__() and self.mixture_.transforms):
            raise InputError("partial_fit takes no transforms; transform the batches, or use fit")
        if batch.n_weighted == 0:
            return self
        before, memory = self._stream_so_far(batch)
        result, fresh = learn_batch(before, memory, batch, forgetting, self._settings(), self._fit)
        self._memory = memory
        if result and fresh:
            self._adopt_fit(result, batch)
        elif result:
            self._adopt(result, batch)
        return self

    def true_values(self, X: Any, errors: Any) -> ConditionalMoments:
        """Estimate each row's true value, without its measurement error.

        The mean is sum_k r_ik (mu_k + Sigma_k (Sigma_k + S_i)^-1 (x_i - mu_k)).

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            The measured rows. Missing cells are estimated too.
        errors : array-like of shape (n, d) or (n, d, d)
            Their errors, as for `fit`. None for a function, whose chunks bring their own.

        Returns
        -------
        means, variances : ndarray of shape (n, d)
            A named tuple, for the columns that are not categorical.
        """
        mixture, source = self.mixture_, self._new_source(X, errors=errors)
        if not isinstance(source, Rows | Stream):
            raise InputError("true_values needs rows in memory, a file, or a function of chunks")
        both = source.map(lambda rows: np.hstack(mixture.true_values(rows)), None, float)
        return ConditionalMoments(*np.hsplit(both, 2))

    def aic(self, X: Any, sample_weight: Any = None, errors: Any = None) -> float:
        """Akaike's information criterion, -2 log L + 2 p.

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
            Lower is better.
        """
        return criteria.aic(self.log_likelihood(X, sample_weight, errors), self.n_parameters_)

    def bic(self, X: Any, sample_weight: Any = None, errors: Any = None) -> float:
        """The Bayesian information criterion, -2 log L + p log N.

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
            Lower is better. N is the weight of the rows that have an observed cell.
        """
        log_likelihood, _, total = self._totals(X, sample_weight, errors)
        return criteria.bic(log_likelihood, self.n_parameters_, total)

    def icl(self, X: Any, sample_weight: Any = None, errors: Any = None) -> float:
        """The integrated completed likelihood, BIC - 2 sum_i log max_k r_ik.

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
            Lower is better. It favours components that do not overlap.
        """
        log_likelihood, ambiguity, total = self._totals(X, sample_weight, errors)
        return criteria.icl(log_likelihood, self.n_parameters_, total, ambiguity)

    def bootstrap(
        self,
        X: Any,
        n_resamples: int = 200,
        *,
        confidence: float = 0.95,
        sample_weight: Any = None,
        labels: Any = None,
        errors: Any = None,
    ) -> Bootstrap:
        """Standard errors and intervals, from refits to resampled rows.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            The rows of the fit.
        n_resamples : int
            The number of refits.
        confidence : float
            The share of the refits that each interval covers.
        sample_weight, labels : array-like of shape (n,), optional
            Those of the fit.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        Bootstrap
            It prints as a table. `weights`, `means`, `covariances` and, for one column,
            `thresholds` each have `estimate`, `standard_error`, `low` and `high`.
        """
        source = self._new_source(X, sample_weight, labels, errors)
        random, result = check_random_state(self.random_state), self._result_for(source)
        if bool(result.typical_errors) != (source.sample().errors is not None):
            raise InputError("the bootstrap needs errors if the fit had them, and only then")
        return bootstrap(result, source, n_resamples, confidence, random)

    def likelihood_ratio_test(
        self, X: Any, n_resamples: int = 999, *, sample_weight: Any = None, errors: Any = None
    ) -> LikelihoodRatioTest:
        """Test the fitted K components against K - 1, by parametric bootstrap.

        Tables with the rows' pattern of gaps are drawn from the best fit with K - 1 components, and
        each is searched with K - 1 and with K.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows of the fit, which must fit in memory.
        n_resamples : int
            The number of tables. The least p-value is 1 / (n_resamples + 1).
        sample_weight : array-like of shape (n,), optional
            Those of the fit.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        LikelihoodRatioTest
            It prints as a table, and has `statistic`, which is 2 (log L_K - log L_{K-1}),
            `p_value` and each table's statistic in `replicates`.
        """
        source = self._new_source(X, sample_weight, errors=errors)
        random = check_random_state(self.random_state)
        result, counts = self._result_for(source), [self.n_components_]
        if result.labelled_rows:
            raise InputError(NO_LABELS)
        log_likelihood = float(score_models(source, result.mixture.row_pass)[0, 0])
        if not math.isclose(log_likelihood, result.log_likelihood, rel_tol=1e-5, abs_tol=1e-3):
            raise InputError(
                "the test needs the rows, sample_weight and errors of the last call of fit"
            )
        return next(
            likelihood_ratio_tests(result, source, self._settings(), counts, n_resamples, random)
        )

    def describe(
        self,
        X: Any,
        other: Any = None,
        *,
        sample_weight: Any = None,
        labels: Any = None,
        errors: Any = None,
    ) -> Description:
        """What sets each component apart, most telling first, in the data's units.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        other : frame, series or array of n rows, optional
            Columns that were not fitted; if X is a path, their names. Text, flags, categories and
            whole numbers with at most ten values get shares, and the rest means. Both allow for
            uncertain membership by the BCH method, and have standard errors.
        sample_weight, labels : array-like of shape (n,), optional
            Those of the fit.
        errors : array-like of shape (n, d) or (n, d, d), optional
            The rows' measurement errors, as standard deviations or covariances; see
            docs/errors.md. If X is a path, `{column: the column of its standard errors}`.

        Returns
        -------
        Description
            It prints as text. `traits()` lists every figure, for a frame. `columns[name]` has
            `values`, `standard_errors`, `levels`, `explained` and `p_value`. `classification` has
            `entropy` and `mean_responsibilities`. See docs/latent-classes.md.
        """
        mixture, source = self.mixture_, self._new_source(X, sample_weight, labels, errors)
        source = labelled_like(source, mixture.component_names, mixture.n_components)
        return describe(mixture, source, open_other(X, other, self._rules()))

    def _source(
        self, X: Any, sample_weight: Any = None, labels: Any = None, errors: Any = None
    ) -> Source:
        """A start has settled the levels already."""
        start, rules = self.init_params, self._rules()
        if isinstance(start, Mixture) and start.categorical:
            rules = self._rules(start.all_columns, start.categorical)
        return open_source(X, rules, sample_weight, labels, self.categorical, errors)

    def _new_source(
        self, X: Any, sample_weight: Any = None, labels: Any = None, errors: Any = None
    ) -> Source:
        if (
            errors is None
            and not callable(X)
            and (caution := caution_without_errors(self.mixture_, "errors="))
        ):
            warn(caution, UserWarning)
        return super()._new_source(X, sample_weight, labels, errors)

    def _fit_all(self, X: Any, sample_weight: Any, labels: Any, errors: Any) -> Source:
        warm = self._continues()
        source = (self._new_source if warm else self._source)(X, sample_weight, labels, errors)
        result = self._fit(source, self._warm_settings() if warm else self._settings())
        self._memory = None
        self._adopt_fit(result, source)
        return source

    def _fit(self, source: Source, settings: Settings) -> Result:
        return fit(source, settings, check_random_state(self.random_state), self._progress())

    def _stream_so_far(self, batch: Rows) -> tuple[Result | None, Memory]:
        """What `partial_fit` goes on from. Assigned parameters take over the weight seen so far."""
        if not self.__sklearn_is_fitted__():
            return None, self._memory or new_memory(self._settings(), width_of(batch))
        if result := self._current_result():
            return result, self._memory or memory_after(result, assigned=False)
        mixture, result = self.mixture_, getattr(self, "_result", None)
        if result is None:
            result = self._result_for(batch)
        elif result.mixture.means.shape != mixture.means.shape:
            result = for_rows(self._result_for(batch), result.n_rows, result.total_weight)
        result = with_assigned(result, mixture, batch)
        return result, memory_after(result, assigned=True)

    def _adopt(self, result: Result, rows: Source) -> None:
        super()._adopt(result, rows)
        self.prior_ = result.prior

    def _adopt_fit(self, result: Result, source: Source) -> None:
        self.selection_ = result.selection
        self._adopt(result, source)
        self._warn()

    def _warm_settings(self) -> Settings:
        """Start from the present parameters, and keep any choice that was made."""
        counts, names = self.n_components, self.covariance_type
        return replace(
            self._settings().without_start(),
            n_components=self.n_components_ if is_choice(counts) else counts,
            covariance_type=self._covariance_name() if is_choice(names) else names,
            init_params=self.mixture_,
            previous_objective=getattr(self, "lower_bound_", -math.inf),
        )

    def _result_for(self, source: Source) -> Result:
        """The last fit. Parameters that were assigned by hand are measured on these rows."""
        if result := self._current_result():
            return result
        settings = replace(self._warm_settings(), n_components=self.n_components_, max_iter=0)
        return fit(source, settings, check_random_state(self.random_state))
