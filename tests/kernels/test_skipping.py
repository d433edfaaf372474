"""Skipping far components must change nothing but the time."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import mixture as theirs

from bellmix import GaussianMixture, Mixture, tuning
from bellmix.data.rows import Rows
from bellmix.kmeans.locality import neighbourly_order


def scattered(k, d, spread, dense, seed=0):
    rng = np.random.default_rng(seed)
    tilts = (np.eye(d) + 0.3 * rng.normal(size=(k, d, d))) * rng.lognormal(size=(k, 1, 1))
    covariances = tilts @ tilts.mT + 0.01 * np.eye(d)
    means = spread * rng.normal(size=(k, d))
    return Mixture(
        rng.dirichlet([3] * k), means, covariances if dense else covariances.diagonal(0, 1, 2)
    )


@given(
    st.integers(1, 30),
    st.integers(1, 11),
    st.sampled_from([1, 5, 40]),
    st.booleans(),
    st.integers(0, 99),
)
def test_totals_are_those_of_the_whole_pass(k, d, spread, dense, seed):
    mixture = scattered(k, d, spread, dense, seed)
    rows = Rows(mixture.sample(1500 + seed, seed), np.arange(1500.0 + seed) % 3)
    together = replace(rows.reordered(neighbourly_order(rows)[0]), neighbours_together=True)
    found, whole = mixture.e_step.totals(together), mixture.e_step.totals(rows)
    assert_allclose(found.log_likelihoods, whole.log_likelihoods, rtol=1e-13)
    assert_allclose(found.sizes, whole.sizes, atol=1e-10)
    assert_allclose(found.seconds.values, whole.seconds.values, rtol=1e-9, atol=1e-8)


def test_a_fit_with_many_components_equals_scikit_learns(monkeypatch):
    start = scattered(100, 15, 2, dense=False)
    start = start.replace(means=start.means + np.arange(100)[:, None])
    X, orders = start.sample(6000, 0), []
    monkeypatch.setattr(
        Rows, "reordered", lambda rows, order: orders.append(order) or rows.take(order)
    )
    options = {"covariance_type": "diag", "tol": 0, "reg_covar": 1e-6, "max_iter": 3}
    options |= {"weights_init": start.weights, "means_init": start.means}
    options |= {"precisions_init": 1 / start.variances, "init_params": "random"}
    with pytest.warns(Warning):
        ours, other = (
            GaussianMixture(100, **options).fit(X),
            theirs.GaussianMixture(100, **options).fit(X),
        )
    assert len(orders) == 1 and ours.log_likelihood_ == pytest.approx(6000 * other.score(X), 1e-10)
    assert_allclose(ours.weights_, other.weights_, atol=1e-10)


@pytest.mark.parametrize("dense", [False, True])
def test_a_coarser_least_share_moves_the_totals_by_no_more_than_that(dense):
    mixture = scattered(30, 9, 2, dense)
    rows = Rows(mixture.sample(5000, 0))
    together = replace(rows.reordered(neighbourly_order(rows)[0]), neighbours_together=True)
    found = mixture.e_step.totals(replace(together, least_share=1e-6))
    whole = mixture.e_step.totals(rows)
    assert 1e-9 < np.abs(found.sizes - whole.sizes).max() < 5000 * 1e-6


def test_the_reported_likelihood_is_exact_however_much_was_skipped(monkeypatch):
    monkeypatch.setattr(tuning, "SKIPPED_SHARE", 1e-3)
    start = scattered(100, 15, 2, dense=False)
    start = start.replace(means=start.means + np.arange(100)[:, None])
    X = start.sample(6000, 0)
    with pytest.warns(Warning):
        fit = GaussianMixture(100, covariance_type="diag", init_params=start, max_iter=2).fit(X)
    assert fit.log_likelihood_ == pytest.approx(fit.score_samples(X).sum(), rel=1e-13)
