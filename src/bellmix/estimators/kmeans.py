"""`KMeans`."""

import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from bellmix import tuning
from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.errors import InputError, require_choice, require_count, require_number
from bellmix.data.opening import restore_empty_rows
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.data.stream import Stream
from bellmix.data.validation import as_parameter
from bellmix.em.online import Memory, require_forgetting
from bellmix.estimators.base import Estimator
from bellmix.fit.online_kmeans import Clusters, assigned_clusters, better_of
from bellmix.fit.settings import is_auto, too_few_rows
from bellmix.kmeans.assignment import distances_to, inertia_of, labels_of
from bellmix.kmeans.breathing import rough_centres, search_centres
from bellmix.kmeans.lloyd import run_lloyd, run_lloyd_afresh
from bellmix.kmeans.rotation import Rotation, rotation_for
from bellmix.kmeans.seeding import shift_tolerance
from bellmix.kmeans.starts import plain_starts


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """k-means, with scikit-learn's parameters, methods and attributes.

    It minimises the inertia, sum_i w_i min_k |x_i - c_k|^2. By default k-means++ and Lloyd's
    algorithm are followed by at most 20 rounds of breathing k-means, which relocates centres.
    Another `init`, or a number for `n_init`, gives plain Lloyd from each start.

    Parameters
    ----------
    n_clusters : int
        The number of centres, K.
    init : "k-means++", "random", array-like of shape (K, d) or callable
        Well spread rows, rows at random, the centres themselves, or a function `init(X, n_clusters,
        random_state)` that returns them.
    n_init : int or "auto"
        The number of starts, of which the best is kept. "auto" is the default search for
        "k-means++", 10 for "random" or a function, and 1 for given centres.
    max_iter : int
        The limit on the final run of Lloyd's algorithm from each start. Below 10 it also leaves out
        the breathing, for a quick and rough fit.
    tol : float
        A run stops when the centres' squared moves sum to less than this share of the columns' mean
        variance. After the default search, that is the variance within clusters.
    verbose : int
        Above 0, each run's inertia goes to standard error.
    random_state : int or RandomState, optional
        Seeds the starts.
    copy_x : bool
        Changes nothing, since the data is never modified.
    algorithm : "lloyd" or "elkan"
        Changes nothing, since distance bounds are always used.
    n_jobs : int, optional
        Threads, as in `GaussianMixture`.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (K, d)
        The centres. Assigning to it changes the model for every method.
    labels_ : ndarray of shape (n,)
        Each fitted row's cluster, or each row's in the last batch. A stream has none; use
        `predict`.
    inertia_ : float
        The inertia of the fitted rows, or of the last batch.
    n_iter_ : int
        The iterations of the best start's final run.
    n_features_in_ : int
        The number of columns, d.
    feature_names_in_ : ndarray of shape (d,)
        The columns' names, if the rows had any.

    Examples
    --------
    >>> from bellmix import KMeans
    >>> model = KMeans(2, random_state=0).fit([[0], [2], [10], [12]])
    >>> sorted(model.cluster_centers_.ravel().tolist()), model.inertia_
    ([1.0, 11.0], 4.0)
    """

    _takes_sparse = True
    cluster_centers_: Floats
    # What `partial_fit` goes on from.
    _clusters: Clusters | None = None
    _memory: Memory | None = None

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            An array, a frame, a path, a function that yields chunks, a Dask collection or a device
            array; see docs/large-data.md. A sparse matrix is made dense.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        self
            The estimator.
        """
        source = self._source(X, sample_weight)
        clusters, self.n_iter_, labels = self._best_run(source)
        self._adopt(clusters, source)
        self.inertia_, self._memory = clusters.inertia, None
        self.__dict__.pop("labels_", None)
        # A stream's labels would take memory in proportion to its rows; `predict` gives them.
        if not isinstance(source, Stream):
            labels = labels_of(source, clusters.centres) if labels is None else labels
            self.labels_ = restore_empty_rows(source, labels)
        return self

    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, forgetting: float = 0
    ) -> Self:
        """Move the centres towards one more batch.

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
        forgetting : float
            The least share of the statistics that the batch replaces, from 0 to 1. Above 0, the
            model follows drift.

        Returns
        -------
        self
            The estimator.
        """
        batch = self._batch(X, sample_weight)
        require_forgetting(forgetting)
        running, memory = self._stream_so_far(batch)
        running = running and running.stepped(batch, forgetting)
        memory.add(batch, forgetting)
        if rows := memory.rows_to_fit(running.standing if running else None):
            fresh, self.n_iter_, _ = self._best_run(replace(rows, n_threads=batch.n_threads))
            running = better_of(running, fresh, rows, memory)
            memory.fitted(running.standing)
        self._memory = memory
        if running:
            self._adopt(running, batch)
            self.labels_ = restore_empty_rows(batch, labels_of(batch, running.centres))
            self.inertia_ = inertia_of(batch, running.centres)
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """Fit, and give each row's nearest centre.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to K - 1.
        """
        self.fit(X, y, sample_weight)
        return self.labels_ if hasattr(self, "labels_") else self.predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """Fit, and give each row's distance to each centre.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        ndarray of shape (n, K)
            Euclidean distances, not squared.
        """
        return self.fit(X, y, sample_weight).transform(X)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.

        Returns
        -------
        ndarray of shape (n,)
            Numbers from 0 to K - 1.
        """
        source = self._new_source(X)
        return restore_empty_rows(source, labels_of(source, self._centres()))

    def transform(self, X: Any) -> Floats:
        """Each row's distance to each centre.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.

        Returns
        -------
        ndarray of shape (n, K)
            Euclidean distances, not squared.
        """
        source = self._new_source(X)
        return restore_empty_rows(source, distances_to(source, self._centres()))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of the rows.

        Parameters
        ----------
        X : array-like of shape (n, d), or another source
            The rows.
        y : None
            Ignored; pipelines pass it.
        sample_weight : array-like of shape (n,), optional
            Frequencies: a weight of 2 counts as the row twice.

        Returns
        -------
        float
            Higher is better.
        """
        return -inertia_of(self._new_source(X, sample_weight), self._centres())

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _n_columns(self) -> int:
        return self._centres().shape[1]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _centres(self) -> Floats:
        """`cluster_centers_`, checked, since the user may have assigned it."""
        centres = as_parameter("cluster_centers_", self.cluster_centers_)
        if centres.ndim != 2 or centres.size == 0:
            raise InputError(f"cluster_centers_ should have the shape (K, d), not {centres.shape}")
        return centres

    def _adopt(self, clusters: Clusters, rows: Source) -> None:
        self._clusters, self.cluster_centers_ = clusters, clusters.centres.copy()
        self._remember_columns(rows)

    def _stream_so_far(self, batch: Rows) -> tuple[Clusters | None, Memory]:
        """What `partial_fit` goes on from. Assigned centres take over the weight seen so far."""
        if not self.__sklearn_is_fitted__():
            k = require_count("n_clusters", self.n_clusters)
            return None, self._memory or Memory(k, batch.n_columns)
        clusters, centres = self._clusters, self._centres()
        if clusters and np.array_equal(clusters.centres, centres):
            return clusters, self._memory or clusters.memory(assigned=False)
        clusters = assigned_clusters(clusters, centres, batch)
        return clusters, clusters.memory(assigned=True)

    def _best_run(self, source: Source) -> tuple[Clusters, int, Any]:
        """Also its number of steps, and its labels if the rows are in memory."""
        k, max_steps = (
            require_count("n_clusters", self.n_clusters),
            require_count("max_iter", self.max_iter),
        )
        require_choice("algorithm", self.algorithm, ("lloyd", "elkan"))
        if k > source.n_weighted:
            raise InputError(too_few_rows(source, k, "n_clusters"))
        turn = rotation_for(source, k)
        runs = map(
            partial(self._run, turn.rows if turn else source, max_steps),
            self._starts(source, k, turn),
        )
        inertia, centres, steps, labels = min(runs, key=lambda run: run[0])
        if turn:
            centres, labels = turn.back(centres), turn.in_first_order(labels)
        sample, total = source.sample(), source.total_weight
        sizes = np.bincount(
            labels_of(sample, centres) if labels is None else labels, sample.weights, k
        )
        if labels is not None and not sizes.all():
            message = (
                f"Number of distinct clusters ({np.count_nonzero(sizes)}) found smaller than "
                f"n_clusters ({k}), because the data has too few distinct rows."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        found = Clusters(centres, sizes / sizes.sum(), inertia, source.n_weighted, total)
        return found, steps, labels

    def _run(
        self, source: Source, max_steps: int, start: tuple[Floats, float]
    ) -> tuple[float, Floats, int, Any]:
        if isinstance(source, Rows):
            run = run_lloyd(source, Layout([len(start[0])]), *start, max_steps)
            centres, inertia, steps, labels = (
                run.centres,
                run.inertias[0],
                run.steps[0],
                run.labels[0],
            )
        else:
            (centres, inertia, steps), labels = run_lloyd_afresh(source, *start, max_steps), None
        if self.verbose:
            print(f"Inertia {inertia} after {steps} iterations", file=sys.stderr)
        return float(inertia), centres, int(steps), labels

    def _starts(
        self, source: Source, k: int, turn: Rotation | None
    ) -> Iterator[tuple[Floats, float]]:
        """Starting centres, each with the total squared shift at which Lloyd stops."""
        init, random = self.init, check_random_state(self.random_state)
        tol = require_number("tol", self.tol)
        n_init = None if is_auto(self.n_init) else require_count("n_init", self.n_init)
        named = isinstance(init, str) and require_choice("init", init, ("k-means++", "random"))
        if named == "k-means++" and not n_init:
            search = rough_centres if self.max_iter < tuning.BREATH_STEPS else search_centres
            rows, n_axes = (turn.rows, tuning.SEEDING_AXES) if turn else (source.sample(), None)
            centres, variance = search(rows, k, random, n_axes)
            # Relative to the spread inside clusters, which far-apart groups do not inflate.
            yield centres, tol * variance
            return
        tolerance = shift_tolerance(source, tol)
        for centres in plain_starts(source.sample(), k, init, n_init, random):
            yield turn.there(centres) if turn else centres, tolerance
