"""Each part of the search, on a small set that is not solved without it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from support import blobs, quiet_fit, random_mixture

from bellmix import Mixture, tuning
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.families.gaussian.groups import moments_of_groups
from bellmix.families.gaussian.profile import profile_columns
from bellmix.families.matrices import Dense
from bellmix.search import attempts, moves


def uneven(seed, k, d, apart):
    rng = np.random.default_rng(seed)
    centres, sizes = apart * rng.normal(size=(k, d)), rng.integers(12, 150, k)
    return blobs(centres, sizes, np.exp(rng.uniform(-1, 0.5, k)), seed)[0]


# The rows, K, options, the best known log-likelihood, and what switches the part off.
NEEDS = {
    "splits and merges": (
        uneven(1, 6, 2, 2.2),
        {"n_components": 6},
        -1370.45,
        (attempts, "improve", lambda *_: None),
    ),
    "annealing": (
        random_mixture(3, 6, 12, 0.7).sample(120, 12),
        {"n_components": 3, "prior": None},
        -1009.48,
        (tuning, "ANNEALED_ROWS_A_COLUMN", 0),
    ),
    "merging down from more components": (
        uneven(14, 8, 10, 1.5),
        {"n_components": 4, "covariance_type": "tied"},
        -7735.35,
        (tuning, "MOST_ATTEMPTS", 1),
    ),
}


@pytest.mark.parametrize("part", NEEDS)
def test_the_best_optimum_needs(part, monkeypatch):
    X, options, best, switch = NEEDS[part]
    options = dict(options)
    k = options.pop("n_components")

    def times_reached():
        fits = (quiet_fit(X, k, random_state=seed, **options) for seed in range(5))
        return sum(fit.log_likelihood_ > best - 0.5 for fit in fits)

    with_it = times_reached()
    monkeypatch.setattr(*switch)
    assert with_it >= 4 and times_reached() < with_it


def moments_of(X, labels):
    return moments_of_groups(Rows(X), Layout([labels.max() + 1]), labels[None], Dense)


def children_of(X, kind, monkeypatch):
    monkeypatch.setattr(moves, "_KINDS", np.array([kind]))
    parent, profile = moments_of(X, np.zeros(len(X), int)), profile_columns(Rows(X), Dense)
    farthest = X[[np.linalg.norm(X - X.mean(axis=0), axis=1).argmax()]]
    return moves.split_moves(parent, 6, Rows(farthest), profile, np.random.RandomState(0))[0]


CIGARS = blobs([[0, 0], [0, 9]], 150)
SPLITS = {
    "along the longest axis": (moves._PRINCIPAL, blobs([[0] * 9, [2.5] * 9], 150)),
    "along a column": (moves._COLUMN, (CIGARS[0] * [30, 1], CIGARS[1])),
    "in a random direction": (moves._RANDOM, (CIGARS[0] @ [[9, 9], [-1, 1]], CIGARS[1])),
    "into a core and a halo": (moves._CORE, blobs(np.zeros((2, 8)), 200, (1, 5))),
    "by a birth": (moves._BIRTH, blobs([[0, 0, 0], [5, 5, 5]], (400, 12))),
}


@pytest.mark.parametrize("name", SPLITS)
def test_a_split_finds_its_kind_of_group_in_a_few_steps(name, monkeypatch):
    kind, (X, labels) = SPLITS[name]
    assert kind in moves._KINDS
    children = children_of(X, kind, monkeypatch)
    agreements = []
    for child in (children.take([n]) for n in range(len(children))):
        start = Mixture(child.sizes / child.sizes.sum(), child.means, child.covariances.dense())
        model = quiet_fit(X, 2, init_params=start, tol=0, max_iter=25)
        agreements.append(adjusted_rand_score(labels, model.predict(X)))
    assert max(agreements) > 0.9


@pytest.mark.parametrize("kind", [moves._PRINCIPAL, moves._COLUMN, moves._RANDOM, moves._CORE])
def test_a_split_keeps_the_parents_moments(kind, monkeypatch):
    X = random_mixture(1, 4).sample(200, 0)
    children = children_of(X, kind, monkeypatch)
    together = children.merged(children.layout, Layout([1] * len(children)))
    assert_allclose(together.means - X.mean(axis=0), 0, atol=1e-12)
    assert_allclose(together.covariances.dense() - np.cov(X.T, bias=True), 0, atol=1e-12)


def test_merges_join_the_halves_of_a_group_or_drop_the_smallest():
    X, labels = blobs([[0, 0], [12, 0], [0, 12]], (200, 200, 5))
    parent = moments_of(X, np.where((labels == 0) & (X[:, 0] > 0), 3, labels))
    profile = profile_columns(Rows(X), Dense)
    children = moves.merge_moves(parent, 2, profile, np.random.RandomState(0))[0]
    assert_allclose(children.take([0]).packed(), moments_of(X, labels).packed(), atol=1e-12)
    assert children.take([1]).sizes.sum() == 400


def test_many_components_find_their_twins_without_comparing_all_pairs():
    rng, k = np.random.default_rng(0), 3 * tuning.SIBLINGS_COMPARED
    rows = Rows(np.repeat(rng.normal(size=(k, 3)), 20, axis=0) + rng.normal(size=(20 * k, 3)) / 500)
    labels = rng.permutation(2 * k).repeat(10)
    moments = moments_of_groups(rows, Layout([2 * k] * 2), np.array([labels, labels]), Dense)
    left, right = moves.cheapest_pairs(moments, profile_columns(rows, Dense))
    twins = {tuple(pair) for pair in np.sort(labels[::10].reshape(k, 2)).tolist()}
    assert twins <= set(zip(left.tolist(), right.tolist(), strict=True))
    assert (left // (2 * k) == right // (2 * k)).all()
