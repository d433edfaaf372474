"""k-means, against scikit-learn's and on hard inputs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from support import blobs

from bellmix import KMeans, Mixture
from bellmix.data.rows import Rows
from bellmix.kmeans.seeding import plus_plus


@given(st.integers(1, 40), st.integers(1, 30), st.booleans(), st.sampled_from([0, 1e-4, 1e-2]))
def test_from_the_same_centres_it_is_sklearn(d, k, weighted, tol):
    rng = np.random.default_rng(d * k)
    X, weights = rng.normal(size=(700, d)), rng.random(700) + 0.1 if weighted else None
    ours, theirs = (
        cls(k, init=X[:k], tol=tol).fit(X, sample_weight=weights)
        for cls in (KMeans, cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_)
    assert ours.n_iter_ == theirs.n_iter_
    assert ours.inertia_ == pytest.approx(theirs.inertia_) == -ours.score(X, sample_weight=weights)
    assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert_allclose(ours.transform(X), cdist(X, ours.cluster_centers_), atol=1e-12)


@pytest.mark.parametrize(
    "init",
    ["k-means++", "random", lambda X, k, random_state: X[random_state.permutation(k * 9)[:k]]],
)
def test_named_starts_draw_the_same_numbers(init):
    X = np.random.default_rng(0).normal(size=(500, 3))
    ours, theirs = (
        cls(7, init=init, n_init=3, random_state=1).fit(X) for cls in (KMeans, cluster.KMeans)
    )
    assert_array_equal(ours.labels_, theirs.labels_)


def test_an_empty_cluster_takes_the_farthest_row():
    X, start = blobs()[0], np.array([[0, 0], [9, 5], [1e3, 1e3]])
    ours, theirs = (cls(3, init=start).fit(X) for cls in (KMeans, cluster.KMeans))
    assert_array_equal(ours.labels_, theirs.labels_)
    assert np.bincount(ours.labels_).min() == 100


@pytest.mark.parametrize(
    ("offset", "scale", "dtype"),
    [(1e12, 1, float), (3e4, 1, np.float32), (0, 1e-100, float), (0, 1e100, float)],
)
def test_offsets_and_scales_are_safe(offset, scale, dtype):
    X, labels = blobs()
    assert (
        adjusted_rand_score(labels, KMeans(3).fit_predict((X * scale + offset).astype(dtype))) == 1
    )


def test_near_ties_far_from_the_origin_are_settled_exactly():
    centres = np.array([[0, 0], [1e6, 0], [1e6 + 1e-3, 0], [-1e30, 0]])
    X = np.column_stack([1e6 + np.linspace(0, 1e-3, 500), np.zeros(500)])
    model = KMeans(4, init=centres).fit(centres)
    assert_array_equal(model.predict(X), cdist(X, centres).argmin(axis=1))


@pytest.mark.parametrize("seed", range(5))
def test_the_default_finds_every_one_of_many_groups(seed):
    X, labels = blobs([[7 * i, 7 * j] for i in range(7) for j in range(7)], 40, seed=seed)
    assert adjusted_rand_score(labels, KMeans(49, random_state=seed).fit_predict(X)) > 0.99


def test_a_small_far_group_survives_the_sample():
    X = blobs([[0, 0], [9, 0], [500, 500]], (100_000, 100_000, 20))[0]
    assert np.bincount(KMeans(3, random_state=0).fit_predict(X)).min() == 20


def test_too_few_distinct_rows_warn():
    with pytest.warns(ConvergenceWarning, match="distinct"):
        assert KMeans(5).fit(blobs(spread=0)[0]).inertia_ == 0


def test_responsibilities_become_the_assignment_as_a_shared_variance_shrinks():
    X = blobs(spread=3)[0]
    model = KMeans(3, random_state=0).fit(X)
    gaps = [
        np.abs(
            Mixture(
                [0.2, 0.3, 0.5], model.cluster_centers_, np.full((3, 2), variance)
            ).responsibilities(X)
            - np.eye(3)[model.labels_]
        ).mean()
        for variance in (100, 10, 1, 1e-4)
    ]
    assert gaps == sorted(gaps, reverse=True) and gaps[0] > 0.3 and gaps[-1] < 1e-12


@pytest.mark.parametrize("options", [{"n_init": 3}, {"init": "random"}])
def test_named_starts_take_float32(options):
    X, labels = blobs()
    found = KMeans(3, random_state=0, **options).fit_predict(X.astype(np.float32))
    assert adjusted_rand_score(labels, found) == 1


@pytest.mark.parametrize(("n", "k"), [(61, 3), (333, 30), (1001, 500)])
def test_seeds_are_scikit_learns_for_any_number_of_trials(n, k):
    X, weights = np.random.default_rng(n).normal(size=(n, 5)), np.arange(n) % 4 + 1.0
    ours = plus_plus(Rows(X, weights), [k], np.random.RandomState(0))
    theirs = cluster.kmeans_plusplus(X, k, sample_weight=weights, random_state=0)[1]
    # Late seeds tie, as two rows that are each other's nearest gain alike.
    assert_array_equal(ours[:30], theirs[:30])
    assert len(set(ours)) == k


def test_a_few_iterations_ask_for_a_quick_and_rough_fit():
    X = np.random.default_rng(0).normal(size=(3000, 2))
    rough, usual = (KMeans(40, max_iter=steps, random_state=0).fit(X) for steps in (1, 300))
    assert 1.02 < rough.inertia_ / usual.inertia_ < 1.3
