"""Low-rank covariances, against their dense equivalents and scikit-learn's factor analysis."""

import json
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.decomposition import FactorAnalysis
from sklearn.metrics import adjusted_rand_score
from support import quiet_fit
from threadpoolctl import threadpool_limits

from bellmix import GaussianMixture, InputError, Mixture, count_parameters
from bellmix.families.matrices import Dense


def flat_groups(n, d, k, q, seed=0):
    """n rows from each of k groups that spread along q directions of their own."""
    rng = np.random.default_rng(seed)
    groups = [
        rng.normal(size=(n, q)) @ rng.normal(size=(q, d))
        + rng.normal(size=(n, d)) * rng.uniform(0.5, 1.5, d)
        + rng.normal(size=d)
        for _ in range(k)
    ]
    return np.vstack(groups), np.arange(k).repeat(n)


def random_mixture(k, d, q, seed=0):
    rng = np.random.default_rng(seed)
    parts = {"diagonal": rng.uniform(0.5, 2, (k, d)), "loadings": rng.normal(size=(k, q, d))}
    return Mixture(rng.dirichlet([5] * k), rng.normal(size=(k, d)), parts)


def factor_fit(X, k, **options):
    return quiet_fit(X, k, covariance_type="factor", **options)


@given(st.integers(1, 3), st.integers(2, 14), st.integers(1, 9), st.integers(0, 99))
def test_densities_and_distances_are_those_of_the_dense_covariances(k, d, q, seed):
    mixture = random_mixture(k, d, min(q, d - 1), seed)
    X = np.random.default_rng(seed).normal(size=(37, d)) * 3
    parts = zip(mixture.weights, mixture.means, mixture.covariances, strict=True)
    terms = [np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts]
    assert_allclose(mixture.logpdf(X), logsumexp(terms, axis=0), rtol=1e-11)
    dense = mixture.replace(covariances=mixture.covariances)
    assert_allclose(mixture.mahalanobis(X), dense.mahalanobis(X), rtol=1e-10)


def test_a_factor_without_loadings_hides_no_other():
    parts = {"diagonal": np.ones((1, 3)), "loadings": [[[0, 0, 0], [1, 2, 3]]]}
    mixture, row = Mixture([1], [[0, 0, 0]], parts), [1.0, 2.0, 2.0]
    expected = multivariate_normal(cov=np.eye(3) + np.outer([1, 2, 3], [1, 2, 3])).logpdf(row)
    assert mixture.logpdf([row])[0] == pytest.approx(expected)


def test_one_component_is_factor_analysis():
    X = flat_groups(500, 21, 1, 5)[0]
    model, theirs = factor_fit(X, 1), FactorAnalysis(5, tol=1e-10, svd_method="lapack").fit(X)
    assert model.n_factors_ == 5
    assert_allclose(model.covariances_[0], theirs.get_covariance(), atol=1e-4)
    assert model.n_parameters_ == count_parameters(1, 21, "factor", 5) == 21 + 21 + 105 - 10


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_a_fit_is_a_stationary_point_of_the_likelihood(gaps):
    rng = np.random.default_rng(1)
    X, weights = random_mixture(2, 7, 2).sample(1500, 0), rng.integers(1, 4, 1500)
    X[rng.random(X.shape) < gaps] = np.nan
    model = GaussianMixture(2, covariance_type="factor", n_factors=2, random_state=0)
    mixture = model.fit(X, sample_weight=weights).mixture_
    parts, best = mixture.matrices.compact(), weights @ mixture.logpdf(X)
    assert model.converged_ and best == pytest.approx(model.log_likelihood_)
    for name in parts:
        change = 1e-3 * rng.normal(size=parts[name].shape) * parts[name]
        for sign in -1, 1:
            moved = mixture.replace(covariances=parts | {name: parts[name] + sign * change})
            assert weights @ moved.logpdf(X) < best


def test_plain_steps_never_lose():
    model = factor_fit(flat_groups(80, 9, 3, 2)[0], 2, init_params="random", tol=0, max_iter=40)
    assert (np.diff(model.lower_bounds_) > -1e-12).all()
    assert model.lower_bounds_[-1] > model.lower_bounds_[0] + 1


def test_a_selection_on_a_wide_table_finds_the_count_and_the_rank():
    X, classes = flat_groups(100, 120, 3, 2)
    model = quiet_fit(X, range(1, 6), covariance_type="auto")
    assert (model.covariance_type_, model.n_components_, model.n_factors_) == ("factor", 3, 2)
    assert adjusted_rand_score(classes, model.predict(X)) == 1


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_a_dense_fit_to_a_wide_table_takes_few_dense_steps(kind, monkeypatch):
    (X, classes), whiten, wide = flat_groups(60, 150, 4, 2), Dense.whiten, []

    def counting(matrices):
        wide.extend([1] * len(matrices) * (matrices.n_columns == 150))
        return whiten(matrices)

    monkeypatch.setattr(Dense, "whiten", counting)
    model = quiet_fit(X, 4, covariance_type=kind)
    assert adjusted_rand_score(classes, model.predict(X)) == 1
    assert 0 < len(wide) < 4 * 15


def test_wide_matrices_are_whitened_as_narrow_ones_are():
    root = np.random.default_rng(0).normal(size=(2, 131, 200))
    matrices = root @ root.mT
    matrices[1, -1, -1] = -1
    factors, log_dets = Dense(matrices).whiten()
    assert_allclose(factors.values[0], np.linalg.inv(np.linalg.cholesky(matrices[0])), atol=1e-12)
    assert log_dets[0] == pytest.approx(-np.linalg.slogdet(matrices[0])[1] / 2)
    assert np.isnan(log_dets[1]) and not factors.values[1].any()


@threadpool_limits.wrap(limits=1)
def test_memory_and_the_file_are_linear_in_the_columns(tmp_path):
    X = flat_groups(40, 3000, 2, 2)[0]
    # Compiling takes memory too, and each thread has its own scratch space.
    factor_fit(X[:, :50], 2, n_factors=2).mixture_.sample()
    tracemalloc.start()
    mixture = factor_fit(X, 2, n_factors=2).mixture_
    mixture.sample(5), mixture.save(path := tmp_path / "model.json"), Mixture.load(path).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 * 8 and path.stat().st_size < 2 * 4 * 3000 * 40


def test_it_saves_and_pickles_whole(tmp_path):
    mixture = random_mixture(2, 6, 2)
    mixture.save(path := tmp_path / "model.json")
    assert json.loads(path.read_text())["version"] == 2
    for copy in Mixture.load(path), pickle.loads(pickle.dumps(mixture)):
        assert copy == mixture and copy.n_factors == 2


def test_draws_conditioning_and_gaps_follow_the_dense_covariances():
    mixture = random_mixture(2, 6, 2)
    dense, X = mixture.replace(covariances=mixture.covariances), mixture.sample(100_000, 0)
    assert_allclose(np.cov(X.T), dense.covariance(), atol=0.1)
    assert_allclose(mixture.covariance(), dense.covariance())
    X = np.where(np.eye(6, dtype=bool), np.nan, X[:6])
    assert_allclose(mixture.impute(X), dense.impute(X))
    assert_allclose(mixture.mahalanobis(X), dense.mahalanobis(X))
    for use in (lambda m: m.condition({0: 1.0})), (lambda m: m.marginal([4, 1, 2])):
        assert_allclose(use(mixture).covariances, use(dense).covariances)


def test_units_chunks_and_other_options_leave_the_groups_alone():
    X, classes = flat_groups(150, 10, 2, 1)
    X += 3 * classes[:, None]
    plain, units = factor_fit(X, 2), 10.0 ** np.arange(-5, 5)
    assert factor_fit(X * units, 2).score(X * units) == pytest.approx(
        plain.score(X) - np.log(units).sum()
    )
    streamed = factor_fit(lambda: np.array_split(X, 3), 2)
    assert streamed.log_likelihood_ == pytest.approx(plain.log_likelihood_)
    wider = np.column_stack([X, classes, np.ones(300)])
    for model in (
        factor_fit(wider, 2, categorical=[10]),
        factor_fit(wider, 2, categorical=[10], noise=True),
    ):
        assert adjusted_rand_score(classes, model.predict(wider)) > 0.98
    assert plain.bootstrap(X, 5).covariances.standard_error.min() > 0
    assert plain.likelihood_ratio_test(X, 9).p_value == 0.1
    plain.means_ = plain.means_ + 0.1
    assert plain.partial_fit(X).n_factors_ == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"covariance_type": "factor", "n_factors": 4}, "less than the number of columns"),
        ({"covariance_type": ["factor", "full"]}, "only with structures that have no corr"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, words):
    with pytest.raises(InputError, match=words):
        GaussianMixture(2, **options).fit(flat_groups(20, 4, 2, 1)[0])


@pytest.mark.parametrize("kind", ["full", "tied"])
def test_a_wide_fit_that_stops_at_once_is_where_further_steps_end(kind, monkeypatch):
    X = flat_groups(60, 150, 4, 2)[0]
    with monkeypatch.context() as patch:
        patch.setattr("bellmix.fit.runs.finish", None)
        at_once = quiet_fit(X, 4, covariance_type=kind)
    monkeypatch.setattr("bellmix.fit.runs._UNMOVED", -1)
    stepped = quiet_fit(X, 4, covariance_type=kind)
    assert at_once.converged_ and at_once.log_likelihood_ == pytest.approx(stepped.log_likelihood_)
    assert_allclose(at_once.covariances_, stepped.covariances_, atol=1e-9)


def test_a_dense_fit_to_real_embeddings_takes_no_factor_that_joins_two_topics():
    examples = Path(__file__).parents[2] / "examples"
    X, texts = np.load(examples / "definitions.npy"), pd.read_csv(examples / "definitions.csv")
    assert adjusted_rand_score(texts.topic, quiet_fit(X.astype(float), 5).predict(X)) > 0.85


def test_components_with_hardly_more_rows_than_factors_cannot_win():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 7)) @ rng.normal(size=(7, 300)) + rng.normal(size=(60, 300))
    model = quiet_fit(X, range(1, 9), covariance_type="factor", n_factors=7)
    assert model.mixture_.n_components == 1
    barred = {c.n_components for c in model.selection_ if "its factors" in (c.set_aside or "")}
    assert barred == {4, 5, 6, 7, 8}
