"""Missing cells, known labels, fixed parameters, noise and the bootstrap."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from scipy.special import logsumexp
from support import (
    TRIANGLE,
    assert_same_mixture,
    blobs,
    naive_step,
    naive_terms,
    penguins,
    plain_steps,
    quiet_fit,
    random_mixture,
    with_gaps,
)

from bellmix import GaussianMixture, InputError, KMeans, Mixture


def test_monotone_gaps_give_the_closed_form():
    X = random_mixture(1, 2, seed=3).sample(200, 0)
    seen = X[:, 0] < np.quantile(X[:, 0], 0.7)
    slope, intercept = np.polyfit(*X[seen].T, 1)
    residual, mean, variance = (
        np.var(X[seen, 1] - slope * X[seen, 0]),
        X[:, 0].mean(),
        X[:, 0].var(),
    )
    X[~seen, 1] = np.nan
    covariance = [[variance, slope * variance], [slope * variance, residual + slope**2 * variance]]
    expected = Mixture([1], [[mean, intercept + slope * mean]], [covariance])
    assert_same_mixture(GaussianMixture().fit(X).mixture_, expected, 1e-5)


@pytest.mark.parametrize("diagonal", [False, True])
def test_gaps_weights_and_labels_equal_em_a_row_at_a_time(diagonal):
    X, labels = random_mixture(3, 4).sample(120, 0, return_components=True)
    X, weights, labels = (
        with_gaps(X, 0.3),
        np.arange(120) % 4 / 2,
        np.where(np.arange(120) < 20, labels, -1),
    )
    expected = start = random_mixture(3, 4, seed=1, diagonal=diagonal)
    history = []
    for _ in range(5):
        log_likelihood, expected = naive_step(X, expected, weights, labels)
        expected = expected.replace(covariances=expected.variances) if diagonal else expected
        history.append(log_likelihood / weights.sum())
    model = plain_steps(
        X,
        start,
        5,
        sample_weight=weights,
        labels=labels,
        covariance_type="diag" if diagonal else "full",
    )
    assert_same_mixture(model.mixture_, expected)
    assert_allclose(model.lower_bounds_, history)
    assert np.diff(history).min() > 0


def test_penguins_fit_as_they_are():
    frame = penguins()
    model = GaussianMixture(3, random_state=0).fit(frame)
    assert "8 missing cells in 2 rows" in model.summary()
    assert model.effective_sizes_.sum() == pytest.approx(344)
    assert_allclose(model.predict_proba(frame)[3], model.weights_)
    assert model.score_samples(frame)[3] == pytest.approx(0, abs=1e-12)


def test_airquality_fits_as_it_is(reference):
    frame = pd.read_csv(reference / "data" / "airquality.csv")
    model = quiet_fit(frame, "auto", covariance_type="auto")
    assert "44 missing cells in 42 rows" in model.summary()
    assert model.log_likelihood_ == pytest.approx(
        logsumexp(naive_terms(frame.to_numpy(), model.mixture_), axis=1).sum()
    )


def test_a_mask_is_a_gap_and_an_empty_column_is_an_error():
    X = with_gaps(blobs()[0], 0.1)
    masked = np.ma.array(np.nan_to_num(X, nan=1e6), mask=np.isnan(X))
    assert quiet_fit(masked, 3).mixture_ == quiet_fit(X, 3).mixture_
    with pytest.raises(InputError, match="column 1 has no observed value"):
        GaussianMixture().fit(X * [1, np.nan])
    with pytest.raises(InputError, match="missing"):
        KMeans(2).fit(X)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_labels_decide_the_numbering(seed):
    X, labels = blobs(seed=seed)
    names = pd.Series(np.array(["b", "c", "a"])[labels]).where(np.arange(300) < 15)
    model = GaussianMixture(3, random_state=seed).fit(X, labels=names)
    assert model.mixture_.component_names == ("a", "b", "c")
    assert_allclose(model.means_, TRIANGLE[[2, 0, 1]], atol=0.4)


def test_all_labels_give_each_groups_own_moments():
    X, labels = blobs(spread=6)
    model = GaussianMixture(3)
    assert_array_equal(model.fit_predict(X, labels=labels), labels)
    assert_allclose(model.covariances_, [np.cov(X[labels == k].T, bias=True) for k in range(3)])
    with pytest.raises(InputError, match="labels need 3 components"):
        GaussianMixture(2).fit(X, labels=labels)


START = Mixture([0.2, 0.3, 0.5], [-0.5, 3, 7], [1.5, 1, 2])


@pytest.mark.parametrize(
    ("fixed", "free"),
    [
        ("weights", [2, 3, 4, 5, 6, 7]),
        (["means", "covariances"], [0, 1]),
        ({"weights": [0], "means": [1], "covariances": [0, 2]}, [1, 2, 4, 6]),
    ],
)
def test_free_parameters_get_the_constrained_maximum(fixed, free):
    x = blobs([[0], [3.5], [7]], (80, 120, 100))[0]
    model = GaussianMixture(3, init_params=START, fixed=fixed).fit(x)
    given = np.array([0.2, 0.375, *START.means[:, 0], *START.variances[:, 0]])

    def mixture(values):
        p = given.copy()
        p[free] = values
        return Mixture([p[0], (1 - p[0]) * p[1], (1 - p[0]) * (1 - p[1])], p[2:5], p[5:])

    bounds = np.array([(0.01, 0.99)] * 2 + [(-9, 9)] * 3 + [(0.1, 9)] * 3)[free]
    best = optimize.minimize(
        lambda v: -logsumexp(naive_terms(x, mixture(v)), axis=1).sum(),
        given[free],
        bounds=bounds,
        tol=1e-13,
    )
    assert_same_mixture(model.mixture_, mixture(best.x), 1e-4)
    assert model.n_parameters_ == len(free)


def test_noise_takes_the_outliers():
    X = blobs(sizes=200)[0]
    strays = np.random.default_rng(1).uniform(-40, 50, (60, 2))
    data = np.vstack([X, strays])
    model = GaussianMixture(3, noise=True, random_state=0).fit(data)
    assert_allclose(model.means_, TRIANGLE[[0, 2, 1]], atol=0.2)
    assert np.mean(model.predict(strays) == -1) > 0.9 and np.mean(model.predict(X) == -1) < 0.01
    assert model.predict([[1e4, 1e4]]) == [-1]
    noise, shares = model.mixture_.noise, model.predict_proba(data)
    assert noise.weight == pytest.approx(shares[:, 3].mean(), abs=1e-6) == 1 - model.weights_.sum()
    densities = (
        np.exp(naive_terms(data, model.mixture_)).sum(axis=1)
        + noise.weight / np.ptp(data, axis=0).prod()
    )
    assert model.log_likelihood_ == pytest.approx(np.log(densities).sum())


@pytest.mark.parametrize("binned", [False, True])
def test_bootstrap_errors_of_separate_groups_are_the_textbook_ones(binned):
    x, counts = np.round(blobs([[0], [30]], (600, 400), (1, 2))[0], 1), None
    if binned:
        x, counts = np.unique(x, axis=0, return_counts=True)
    model = GaussianMixture(2, random_state=0).fit(x, sample_weight=counts)
    result, variances = model.bootstrap(x, 400, sample_weight=counts), model.covariances_.ravel()
    assert_allclose(result.weights.standard_error, np.sqrt(0.24 / 1000), rtol=0.12)
    assert_allclose(result.means.standard_error[:, 0], np.sqrt(variances / [600, 400]), rtol=0.12)
    assert_allclose(
        result.covariances.standard_error.ravel(), variances * np.sqrt([2 / 600, 2 / 400]), rtol=0.2
    )
    assert_allclose(
        result.means.high - result.means.low, 3.92 * result.means.standard_error, rtol=0.15
    )
    assert (result.thresholds.low < model.mixture_.thresholds()).all() and (
        model.mixture_.thresholds() < result.thresholds.high
    ).all()


@pytest.mark.parametrize("streamed", [False, True])
def test_three_labels_among_many_rows_still_decide_the_numbering(streamed):
    X, labels = blobs(sizes=150_000)
    known = np.full(len(X), -1)
    known[np.unique(labels, return_index=True)[1]] = [2, 0, 1]
    data, given = (lambda: [(X, None, known)], None) if streamed else (X, known)
    assert_allclose(quiet_fit(data, 3, labels=given).means_, TRIANGLE[[1, 2, 0]], atol=0.02)


def test_names_keep_their_numbers_in_later_batches():
    X, labels = blobs()
    names, last = np.array(["a", "b", "c"])[labels], labels == 2
    model = GaussianMixture(3, random_state=0).fit(X, labels=names)
    assert_allclose(model.partial_fit(X[last], labels=names[last]).means_, TRIANGLE, atol=0.4)
    with pytest.raises(InputError, match="no component 'z'"):
        model.partial_fit(X[:1], labels=["z"])
    online = GaussianMixture(3, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        for row in np.argsort(-labels[:90]).tolist() + list(range(90, 300)):
            online.partial_fit(X[[row]], labels=names[[row]])
    assert_allclose(online.means_, TRIANGLE, atol=0.5)


def test_the_bootstrap_survives_refits_that_lose_a_rare_value():
    X = np.column_stack([blobs([[0], [6]])[0], np.arange(200) < 2])
    assert quiet_fit(X, 2).bootstrap(X, 30).covariances.low.shape == (2, 2, 2)
