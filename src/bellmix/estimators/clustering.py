"""`MixtureClustering`."""

import os
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils import check_random_state

from bellmix.analysis.describing import describe
from bellmix.analysis.traits import Description
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError
from bellmix.data.census import is_automatic
from bellmix.data.levels import Categorical
from bellmix.data.opening import open_other, open_source
from bellmix.data.rows import Rows
from bellmix.data.source import Source, width_of
from bellmix.data.stream import Stream
from bellmix.estimators.base import Estimator, ShowsSummary
from bellmix.grouping.columns import on_columns, part_of
from bellmix.grouping.driver import Request, cluster
from bellmix.grouping.result import describe_groups


class MixtureClustering(ClusterMixin, ShowsSummary, Estimator):
    """The groups in a table, each made of one or more components of a mixture.

    It types the columns, transforms skewed ones, fits a mixture, and joins the components that no
    valley in the rows sets apart. So a group may be skewed, curved or heavy-tailed, and one group
    is an answer. Missing cells need no option. See docs/clustering.md.

    Parameters
    ----------
    n_clusters : int or "auto"
        The number of groups.
    categorical : "auto", None, or list of names or indices
        Under "auto", text, flags and codes only describe the groups, unless the measurements show
        none. A list names columns to fit as categories. None fits every column as numbers.
    transforms : "auto", None, "log", "asinh", "sqrt" or dict
        As for `GaussianMixture`.
    random_state : int or RandomState, optional
        A number gives the same result on every run.
    n_jobs : int, optional
        Threads, as for `GaussianMixture`.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each fitted row's group. The largest group is 0.
    n_clusters_ : int
        The number of groups.
    mixture_ : Mixture
        The model of the fitted columns, with its `transforms` and `groups`. It can be saved, and
        its `predict` gives groups.
    columns_ : dict
        What was done to each column, in words.
    stability_ : ndarray of shape (n_clusters_,)
        Each group's mean Jaccard index with its best match when the rows are resampled.
    resampled_counts_ : dict
        How many resamples had each number of groups. Empty unless valleys set the count.
    findings_ : list
        Reasons for doubt, each with `kind` and `message`; `component` is the group's number.
    n_features_in_ : int
        The number of columns, fitted or not.
    feature_names_in_ : ndarray of shape (d,)
        The columns' names, if the rows had any.

    Examples
    --------
    >>> import numpy as np
    >>> from bellmix import MixtureClustering
    >>> rng = np.random.default_rng(0)
    >>> X = np.exp(np.vstack([rng.normal(0, 0.5, (300, 2)), rng.normal(3, 0.5, (100, 2))]))
    >>> model = MixtureClustering(random_state=0).fit(X)
    >>> np.bincount(model.labels_).tolist()
    [300, 100]
    >>> model.columns_["column 0"]
    'fitted on the log scale'
    >>> model.predict([[1, 2], [30, np.nan]]).tolist()
    [0, 1]
    """

    _takes_missing = True

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        categorical: Any = "auto",
        transforms: Any = "auto",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.categorical = categorical
        self.transforms = transforms
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the groups.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            The rows. A frame or a file may have text.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        self
            The estimator.
        """
        source = _in_reach(open_source(X, self._rules(), sample_weight, None, self.categorical))
        named = [] if is_automatic(self.categorical) else [c.place for c in source.categorical]
        request = Request(
            self.n_clusters,
            self.transforms,
            range(width_of(source)) if self.categorical is None else named,
            fits_text=not isinstance(X, str | os.PathLike),
        )
        found = cluster(source, request, check_random_state(self.random_state))
        self._found, self._levels = found, source.categorical
        self.mixture_, self.n_clusters_ = found.mixture, found.n_groups
        self.columns_, self.findings_ = found.treatments(), found.findings
        self.stability_, self.resampled_counts_ = found.stability.jaccard, found.stability.counts
        self.labels_ = source.map(found.labels, None, np.int64)
        self._remember_columns(source)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """Find the groups, and give each row's.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            The rows. A frame or a file may have text.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        ndarray of shape (n,)
            `labels_`.
        """
        return self.fit(X, y, sample_weight).labels_

    def predict(self, X: Any) -> Ints:
        """Each row's most probable group.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            Rows with the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to `n_clusters_` - 1.
        """
        return _in_reach(self._new_source(X)).map(self._found.labels, None, np.int64)

    def predict_proba(self, X: Any) -> Floats:
        """Each group's probability: the sum of its components' responsibilities.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            Rows with the columns that `fit` had.

        Returns
        -------
        ndarray of shape (n, n_clusters_)
            Each row sums to 1.
        """
        source = _in_reach(self._new_source(X))
        return source.map(self._found.probabilities, self.n_clusters_, float)

    def describe(self, X: Any, other: Any = None, *, sample_weight: Any = None) -> Description:
        """What sets each group apart, most telling first, in the data's units.

        Parameters
        ----------
        X : array-like of shape (n, d), path or function of chunks
            Rows with the columns that `fit` had. Those that it set aside are described too.
        other : frame, series or array of n rows, optional
            More columns, as for `GaussianMixture.describe`.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        Description
            As from `GaussianMixture.describe`, with groups in place of components.
        """
        source, found = _in_reach(self._new_source(X, sample_weight)), self._found
        described = describe_groups(found.mixture, source, found.places, found.aside)
        if other is None:
            return described
        more = describe(
            found.mixture, part_of(source, found.places), open_other(X, other, self._rules())
        )
        others = {name: column for name, column in more.columns.items() if not column.fitted}
        return replace(described, columns=described.columns | others)

    def summary(self) -> str:
        """The groups, how sure they are, and what was done to each column.

        Returns
        -------
        str
            The text that `bellmix cluster` prints, which a notebook also shows.
        """
        self._require_fitted()
        return self._found.summary()

    def _fitted_rows(self, X: Any, sample_weight: Any) -> Rows:
        """For plots, which draw only the columns that `mixture_` has."""
        return on_columns(self._new_source(X, sample_weight).sample(), self._found.places)

    def _categorical(self) -> Categorical:
        return self._levels

    def _n_columns(self) -> int:
        return self.n_features_in_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "labels_")


def _in_reach(source: Source) -> Source:
    if not isinstance(source, Rows | Stream):
        raise InputError("MixtureClustering needs rows in memory, a file, or a function of chunks")
    return source
