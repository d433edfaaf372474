"""Rows with measurement errors, against the formulas taken one row at a time."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import logsumexp
from support import (
    CODES,
    assert_same_mixture,
    kinds,
    plain_steps,
    quiet_fit,
    random_mixture,
    with_gaps,
)

from bellmix import BayesianGaussianMixture, GaussianMixture, InputError, Mixture, Noise
from bellmix.core.batch import Layout
from bellmix.families.gaussian.m_step import CovarianceRule
from bellmix.families.gaussian.roots import Roots
from bellmix.families.matrices import Dense, Diagonal
from bellmix.families.statistics import Moments
from bellmix.families.structures import structure_named


def measured(truth, n, seed=0, correlated=False, size=1.0):
    """Rows drawn from `truth` and blurred, their errors, and the true values."""
    rng, d = np.random.default_rng(seed), truth.n_features
    values = truth.sample(n, rng)
    roots = size * rng.uniform(0.3, 1.2, (n, d, 1)) * np.eye(d)
    if correlated:
        roots += size * np.tril(rng.normal(0, 0.4, (n, d, d)), -1)
    X = values + np.einsum("nij,nj->ni", roots, rng.normal(size=(n, d)))
    return X, roots @ roots.swapaxes(1, 2) if correlated else roots.diagonal(0, 1, 2), values


def row_by_row(X, errors, mixture):
    """Log terms (n, K), and the true values' means (n, K, d) and covariances (n, K, d, d)."""
    (k, d), n = mixture.means.shape, len(X)
    terms, means, spreads = np.empty((n, k)), np.empty((n, k, d)), np.empty((n, k, d, d))
    for i, c in np.ndindex(n, k):
        S = errors[i] if errors.ndim == 3 else np.diag(errors[i] ** 2)
        V, seen = mixture.covariances[c], ~np.isnan(X[i])
        T, offset = (V + S)[np.ix_(seen, seen)], (X[i] - mixture.means[c])[seen]
        gain = V[:, seen] @ np.linalg.inv(T)
        deviance = np.linalg.slogdet(2 * np.pi * T)[1] + offset @ np.linalg.solve(T, offset)
        terms[i, c] = np.log(mixture.weights[c]) - deviance / 2
        means[i, c], spreads[i, c] = mixture.means[c] + gain @ offset, V - gain @ V[seen]
    return terms, means, spreads


def slow_step(X, errors, mixture, weights, labels=None):
    terms, means, spreads = row_by_row(X, errors, mixture)
    if labels is not None:
        terms[(labels[:, None] >= 0) & (labels[:, None] != np.arange(terms.shape[1]))] = -np.inf
    shares = np.exp(terms - logsumexp(terms, axis=1, keepdims=True)) * weights[:, None]
    sizes = shares.sum(axis=0)
    centres = np.einsum("nk,nkd->kd", shares / sizes, means)
    spreads += (means - centres)[..., None] * (means - centres)[..., None, :]
    return Mixture(sizes / sizes.sum(), centres, np.einsum("nk,nkij->kij", shares / sizes, spreads))


def peaks(seed=1, n=60):
    """Two ages with no spread of their own, as a dating laboratory would report them."""
    X, errors, _ = measured(Mixture([0.4, 0.6], [260, 263], [1e-12, 1e-12]), n, seed)
    return X, 1.2 * errors


@given(
    k=st.integers(1, 4),
    d=st.integers(1, 6),
    n=st.integers(1, 40),
    flags=st.tuples(*[st.booleans()] * 4),
    seed=st.integers(0, 99),
)
def test_scores_and_true_values_are_the_formulas(k, d, n, flags, seed):
    diagonal, correlated, gaps, exact_column = flags
    mixture = random_mixture(k, d, seed, diagonal=diagonal)
    X, errors, _ = measured(mixture, n, seed, correlated)
    X, errors = with_gaps(X, 0.3 * gaps, seed), errors.copy()
    if exact_column:
        errors[:, 0] = errors[..., 0] = 0
    terms, means, spreads = row_by_row(X, errors, mixture)
    shares = np.exp(terms - logsumexp(terms, axis=1, keepdims=True))
    assert_allclose(mixture.logpdf(X, errors), logsumexp(terms, axis=1), rtol=1e-11, atol=1e-11)
    assert_allclose(mixture.responsibilities(X, errors), shares, atol=1e-11)
    assert_array_equal(mixture.predict(X, errors), terms.argmax(axis=1))
    found, mean = mixture.true_values(X, errors), np.einsum("nk,nkd->nd", shares, means)
    squares = spreads.diagonal(0, 2, 3) + (means - mean[:, None]) ** 2
    assert_allclose(found.means, mean, atol=1e-10)
    assert_allclose(found.variances, np.einsum("nk,nkd->nd", shares, squares), atol=1e-10)


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("kind", ["full", "diag"])
def test_plain_steps_are_the_slow_ones_with_weights_gaps_and_labels(kind, correlated):
    expected = random_mixture(3, 4, 1, diagonal=kind == "diag")
    X, errors, _ = measured(random_mixture(3, 4), 300, correlated=correlated)
    X[:, 1:], rng = with_gaps(X[:, 1:], 0.2), np.random.default_rng(0)
    weights, labels = rng.uniform(0, 3, 300), np.where(rng.random(300) < 0.1, 1, -1)
    options = {"sample_weight": weights, "labels": labels, "covariance_type": kind}
    model = plain_steps(X, expected, 2, errors=errors, **options)
    for _ in range(2):
        expected = slow_step(X, errors, expected, weights, labels)
        if kind == "diag":
            expected = expected.replace(covariances=expected.variances)
    assert_same_mixture(model.mixture_, expected)


def test_errors_of_zero_give_the_plain_fit_and_tiny_ones_nearly():
    X = with_gaps(random_mixture(2, 3, separation=3).sample(300, 0), 0.1)
    plain = quiet_fit(X, 2)
    assert quiet_fit(X, 2, errors=np.zeros_like(X)).mixture_ == plain.mixture_
    tiny = quiet_fit(X, 2, errors=np.full(X.shape, 1e-7))
    assert_same_mixture(tiny.mixture_, plain.mixture_, 1e-5)


def test_equal_errors_come_off_the_plain_covariances():
    X, error = random_mixture(2, 2, separation=4).sample(400, 0), np.array([[0.2, 0.1], [0.1, 0.1]])
    plain, fitted = quiet_fit(X, 2), quiet_fit(X, 2, errors=np.tile(error, (400, 1, 1)))
    assert_allclose(fitted.covariances_, plain.covariances_ - error, atol=1e-5)
    assert fitted.log_likelihood_ == pytest.approx(plain.log_likelihood_, abs=1e-7)


def test_peaks_without_spread_reach_the_maximum_and_are_no_collapse():
    X, errors = peaks()

    def loss(point):
        terms = np.log([point[0], 1 - point[0]]) - ((X - point[1:]) / errors) ** 2 / 2
        return -logsumexp(terms - np.log(2 * np.pi * errors**2) / 2, axis=1).sum()

    best = minimize(loss, [0.5, 260, 263], method="Nelder-Mead", tol=1e-10)
    model = quiet_fit(X, range(1, 4), errors=errors, covariance_type="auto")
    assert (model.n_components_, kinds(model)) == (2, set())
    assert_allclose([model.weights_[0], *model.means_[:, 0]], best.x, atol=1e-4)
    assert model.log_likelihood_ == pytest.approx(-best.fun, abs=1e-7)
    assert model.bic(X, errors=errors) == pytest.approx(model.selection_[0].bic)
    assert " (0)" in model.summary() and "Cut-off" not in model.summary()
    with pytest.warns(UserWarning, match="fitted with measurement errors"):
        model.predict(X)


@pytest.mark.parametrize("code", CODES)
def test_every_structure_ends_on_a_peak_when_the_true_values_lie_on_lines(code):
    line = np.array([[1, 0.7], [0.7, 0.49]]) + 1e-12 * np.eye(2)
    X, errors, _ = measured(Mixture([0.5, 0.5], [[0, 0], [9, 0]], [line, 0.01 * line]), 150)
    options = {"covariance_type": code, "prior": None, "init_params": "kmeans"}
    model = quiet_fit(X, 2, errors=errors * 1.2, **options)
    assert model.converged_
    # No shift of the means or scaling of the covariances may gain.
    for shift, factor in np.random.default_rng(0).normal(0, 1e-3, (8, 2, 2, 2)):
        moved = model.mixture_.replace(
            means=model.means_ + shift, covariances=model.covariances_ * (1 + factor[0, 0])
        )
        assert moved.logpdf(X, errors * 1.2).sum() < model.log_likelihood_


@pytest.mark.parametrize("code", CODES)
def test_the_roots_stay_in_the_structure_and_have_the_right_gradient(code):
    structure, rng, sizes = structure_named(code), np.random.default_rng(0), np.array([9.0, 20, 14])
    rule, means = CovarianceRule(None), np.zeros((3, 3))

    def in_structure(matrices):
        moments = Moments(Layout([3]), sizes, means, matrices)
        return rule.fit(moments, np.array([structure.number]), None).covariances

    start = in_structure(random_mixture(3, 3).matrices)
    roots = Roots(structure, start, start + Diagonal.holding(np.ones((1, 3))), sizes)
    assert_allclose(roots.at(np.zeros(roots.size))[0].values, start.values, atol=1e-7)
    point, slopes = rng.normal(0, 0.5, roots.size), random_mixture(3, 3, 1).matrices
    moved, chain_rule = roots.at(point)
    assert_allclose(in_structure(moved).values, moved.values, atol=1e-4)
    differences = [
        Dense.of(roots.at(point + step)[0] - roots.at(point - step)[0]).values / 2e-6
        for step in 1e-6 * np.eye(roots.size)
    ]
    expected = np.tensordot(differences, slopes.values, 3) / 2
    assert_allclose(chain_rule(slopes), expected, atol=1e-7)
    rank = np.linalg.matrix_rank(np.reshape(differences, (roots.size, -1)), 1e-6)
    assert rank == structure.count(3, 3).covariances


def test_a_flat_component_is_turned_to_its_best_angle():
    line = np.array([[[1, 0.7], [0.7, 0.49 + 1e-12]]])
    X, errors, _ = measured(Mixture([1], [[0, 0]], line), 200)
    errors = 1.3 * errors

    def loss(point):
        T = np.outer(point[2:], point[2:]) + errors[:, :, None] ** 2 * np.eye(2)
        offsets = X - point[:2]
        squares = (offsets * np.linalg.solve(T, offsets[..., None])[..., 0]).sum()
        return (np.linalg.slogdet(2 * np.pi * T)[1].sum() + squares) / 2

    best = minimize(loss, [0, 0, 1, 0.7], tol=1e-9)
    assert quiet_fit(X, errors=errors).log_likelihood_ == pytest.approx(-best.fun, abs=1e-6)


def test_chunks_give_the_fit_of_the_whole_and_units_do_not_matter():
    X, errors, _ = measured(random_mixture(2, 2, separation=4), 300, correlated=True)
    whole = quiet_fit(X, 2, errors=errors)

    def chunks():
        return ((X[i : i + 70], None, None, errors[i : i + 70]) for i in range(0, 300, 70))

    assert_same_mixture(quiet_fit(chunks, 2).mixture_, whole.mixture_, 1e-5)
    assert_allclose(whole.true_values(chunks, None), whole.true_values(X, errors), atol=1e-12)
    units = np.array([1e-60, 1e45])
    rescaled = quiet_fit(X * units, 2, errors=errors * np.outer(units, units))
    assert_allclose(rescaled.means_ / units, whole.means_, atol=1e-5)


def test_noise_and_categories_go_with_errors():
    rng, noise = np.random.default_rng(0), Noise(0.1, (-9, -9), (9, 9))
    levels = {"place": 2, "levels": ["0", "1"], "shares": [[0.9, 0.1], [0.2, 0.8]]}
    plain = random_mixture(2, 2, noise=noise)
    X, errors, _ = measured(plain, 200)
    X, codes = with_gaps(np.clip(X, -9, 9), 0.2), rng.integers(2, size=200)
    terms = row_by_row(X, errors, plain)[0] + np.log(levels["shares"]).T[codes]
    background = np.log(0.1 * 0.5) - np.log(18) * (~np.isnan(X)).sum(axis=1)
    table, mixed = np.column_stack([X, codes]), plain.replace(categorical=[levels])
    assert_allclose(mixed.logpdf(table, errors), np.logaddexp(logsumexp(terms, 1), background))
    model = quiet_fit(table, 2, errors=errors, noise=True, categorical=[2], prior=None)
    shares = model.predict_proba(table, errors)[:, :2]
    assert_allclose(model.shares_[2]["1"], codes @ shares / shares.sum(axis=0), atol=1e-4)
    far = plain.true_values([[80.0, 80]], [[0.5, 2]])
    assert_allclose(far, [[[80, 80]], [[0.25, 4]]])


def test_the_bootstrap_and_the_test_of_k_allow_for_errors():
    X, errors = peaks(n=100)
    model = quiet_fit(X, 2, errors=errors)
    found = model.bootstrap(X, 30, errors=errors)
    # Each peak is about a mean weighted by 1 / error^2, of rows whose errors are overstated.
    weighted = (model.predict_proba(X, errors) / errors**2).sum(axis=0) ** -0.5
    assert_allclose(found.means.standard_error[:, 0], weighted, rtol=0.4)
    assert found.thresholds is None
    assert model.likelihood_ratio_test(X, 19, errors=errors).p_value == 0.05
    # Unequal errors give one group heavy tails, which would pass for two without them.
    rng = np.random.default_rng(0)
    errors = rng.choice([0.1, 3], (200, 1))
    X = errors * rng.normal(size=(200, 1))
    assert quiet_fit(X, 2, errors=errors).likelihood_ratio_test(X, 19, errors=errors).p_value > 0.1
    assert quiet_fit(X, 2).likelihood_ratio_test(X, 19).p_value == 0.05


def _with(array, place, value):
    changed = np.array(array, dtype=float)
    changed[place] = value
    return changed


ONES, EYES = np.ones((20, 3)), np.tile(np.eye(3), (20, 1, 1))


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (_with(ONES, (4, 1), -0.5), r"error in row 4, column 'b' is -0\.5; it must not be neg"),
        (_with(ONES, (2, 0), np.nan), "row 2, column 'a' is missing, though the cell has a value"),
        (_with(ONES, (2, 2), np.inf), "row 2, column 'c' is inf"),
        (_with(EYES, (7, 1, 1), -1), "error variance in row 7, column 'b' is -1"),
        (_with(EYES, (7, 0, 2), 0.5), "row 7, column 'a' and column 'c' .* not symmetric"),
        (_with(EYES, (7, [0, 1], [1, 0]), 1.5), "row 7, column 'a' and column 'b' .* beyond 1"),
        (_with(EYES, 3, 1.9 * np.eye(3) - 0.9), "row 3 is not positive semidefinite"),
        (ONES[:, :2], r"shape \(20, 2\), but 20 rows and 3 columns need"),
        (ONES[:, 0], r"shape \(20,\)"),
        (pd.DataFrame(ONES, columns=list("bac")), "in the order of X"),
        ({"a": "b"}, "only if X is a path"),
        (np.full((20, 3), "x"), "real numbers"),
    ],
)
def test_bad_errors_are_refused_by_row_and_column(errors, message):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
    with pytest.raises(InputError, match=message):
        GaussianMixture().fit(X, errors=errors)


def test_what_cannot_take_errors_says_so():
    X, errors = peaks()
    with pytest.raises(InputError, match="cannot go with transforms"):
        GaussianMixture(transforms="log").fit(X, errors=errors)
    with pytest.raises(InputError, match="only GaussianMixture"):
        BayesianGaussianMixture(n_components=2).fit(X).predict(X, errors)
    with pytest.raises(InputError, match="another kind of errors"):
        GaussianMixture().fit(lambda: [(X, None, None, errors), X])
    model = quiet_fit(X, 2, errors=errors)
    with pytest.warns(UserWarning), pytest.raises(InputError, match="bootstrap needs errors"):
        model.bootstrap(X)
    with pytest.raises(InputError, match="partial_fit takes no errors"):
        model.partial_fit(X)


def test_exact_columns_may_depend_on_each_other():
    X, errors, values = measured(random_mixture(2, 3, separation=4), 300)
    parts = np.column_stack([X[:, 0], values[:, 1:], values[:, 1:].sum(axis=1)])
    with_total = quiet_fit(parts, 2, errors=np.pad(errors[:, :1], [(0, 0), (0, 3)]))
    without = quiet_fit(parts[:, :3], 2, errors=errors * [1, 0, 0])
    assert_same_mixture(with_total.mixture_.marginal([0, 1, 2]), without.mixture_, 1e-4)
