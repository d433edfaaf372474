"""Groups whose number and members are known by construction."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.neighbors import NearestNeighbors
from support import blobs, kinds, with_gaps

from bellmix import InputError, Mixture, MixtureClustering
from bellmix.data import file_columns
from bellmix.grouping.neighbours import _nearest
from bellmix.grouping.valleys import most_typical, valley_between

ONE_GROUP = {
    "lognormal": lambda rng, size: rng.lognormal(size=size),
    "left-skewed": lambda rng, size: -rng.exponential(size=size),
    "heavy tails": lambda rng, size: rng.standard_t(3, size),
    "box": lambda rng, size: rng.random(size),
    "counts": lambda rng, size: rng.poisson(6, size),
    "clipped": lambda rng, size: rng.normal(size=size).clip(-1, 1),
    "zero-inflated": lambda rng, size: rng.lognormal(size=size) * (rng.random(size) < 0.6),
    "copied rows": lambda rng, size: rng.normal(size=size)[::10].repeat(10, axis=0),
}


def clustered(X, k="auto", sample_weight=None, **options):
    return MixtureClustering(k, random_state=0, **options).fit(X, sample_weight=sample_weight)


@pytest.mark.parametrize("shape", ONE_GROUP)
def test_a_shape_is_one_group_and_two_of_them_are_two(shape):
    rng = np.random.default_rng(0)
    first, second = (ONE_GROUP[shape](rng, (800, 2)) for _ in range(2))
    assert clustered(first).n_clusters_ == 1
    both = clustered(np.vstack([first, second + 15 * first.std()]))
    assert both.n_clusters_ == 2 and ari(both.labels_, np.arange(1600) < 800) > 0.95


def test_a_valleys_height_is_that_of_the_smoothed_density():
    x = stats.norm.ppf(np.linspace(0, 1, 4002)[1:-1])
    points, second = np.append(x - 2, x + 2)[:, None], np.arange(8000) >= 4000
    valley = valley_between(points, 1.0 * ~second, 1.0 * second)
    # The windows are 0.4 or 0.5 deviations wide.
    low, high = (2 * np.exp(-2 / (1 + width**2)) for width in (0.4, 0.5))
    assert low - 0.01 < valley.height < high + 0.01 and valley.evidence > 10


def test_halves_of_one_wide_gaussian_have_no_valley():
    points = np.random.default_rng(0).normal(size=(80, 200))
    half = 1.0 * (np.arange(80) < 40)
    assert not valley_between(points, half, 1 - half).is_below(1)


def test_neighbours_are_scikit_learns():
    points = np.random.default_rng(0).normal(size=(200, 3))
    distances, numbers = NearestNeighbors(n_neighbors=6).fit(points).kneighbors(points)
    ours = _nearest(points, points, 6)
    assert_allclose(ours[0], distances, atol=1e-6)
    assert_array_equal(ours[1], numbers)


@pytest.mark.parametrize("k", [2, "auto"])
def test_rings_are_found_and_new_rows_predicted(k, tmp_path):
    X, truth = datasets.make_circles(1200, noise=0.04, factor=0.4, random_state=0)
    model = clustered(X[:800], k)
    assert ari(model.predict(X[800:]), truth[800:]) == 1
    model.mixture_.save(tmp_path / "m.json")
    assert_array_equal(Mixture.load(tmp_path / "m.json").predict(X[:800]), model.labels_)


def test_overlapping_gaussians_stay_one_component_each():
    X, truth = blobs([[0, 0], [3, 0], [0, 3]], 300)
    model = clustered(X, 3)
    assert model.mixture_.n_components == 3 and ari(model.labels_, truth) > 0.6


@pytest.mark.parametrize("k", [3, "auto"])
def test_flags_years_and_codes_only_describe_when_measurements_show_groups(k):
    (X, truth), rng = blobs(), np.random.default_rng(0)
    others = {
        "flag": rng.random(len(X)) < 0.5,
        "year": rng.choice([*range(1990, 1996), *range(2015, 2021)], len(X)),
        "site": np.array([*"xyz"])[truth],
    }
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(**others, constant=1.5)
    model = clustered(frame, k)
    assert model.mixture_.all_columns == ("a", "b") and ari(model.labels_, truth) > 0.95
    assert [words.split()[0] for words in model.columns_.values()] == [
        *["fitted"] * 2,
        *["described"] * 3,
        "left",
    ]
    described = model.describe(frame, pd.Series(truth + 0.5, name="score")).columns
    assert described["site"].explained > 0.9 > 0.1 > described["flag"].explained
    assert_allclose(np.sort(described["score"].values[:, 0]), [0.5, 1.5, 2.5], atol=0.05)
    named = clustered(frame.drop(columns="flag"), k, categorical=["site"])
    assert named.mixture_.all_columns == ("a", "b", "site")


BYSTANDERS = {
    "Year": lambda rng, X: rng.integers(1950, 2020, len(X)),
    "mostly empty": lambda rng, X: np.where(rng.random(len(X)) < 0.2, rng.random(len(X)), np.nan),
    "exp of a": lambda rng, X: np.exp(-X[:, 0]),
    "bands of a": lambda rng, X: np.digitize(X[:, 0], [-0.5, 0.5]),
}


@pytest.mark.parametrize("name", BYSTANDERS)
def test_date_parts_sparse_and_restated_columns_only_describe(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 2))
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(**{name: BYSTANDERS[name](rng, X)})
    model = clustered(frame)
    assert model.n_clusters_ == 1 and model.columns_[name] == "described but not fitted"
    assert name in clustered(frame, categorical=None).mixture_.all_columns


def test_a_column_that_only_nearly_follows_another_is_fitted():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    close = np.column_stack([x, x + 0.01 * rng.normal(size=400)])
    assert clustered(close).mixture_.n_features == 2


def test_resamples_do_not_doubt_a_clear_count():
    X, truth = datasets.load_wine(return_X_y=True)
    model = clustered(X)
    assert ari(model.labels_, truth) > 0.9 and model.resampled_counts_.get(3, 0) >= 15


def test_refits_outvote_the_fit_whatever_their_groups_are_called():
    ways = np.array([[0, 0, 0, 0], [0, 0, 1, 1], [1, 1, 0, 0], [0, 1, 2, 2]])
    assert_array_equal(most_typical(list(ways), np.full(4, 0.25)), [0, 0, 1, 1])


def test_flags_make_groups_together_but_not_alone():
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    noise, flags = rng.normal(size=400), (rng.random((400, 8)) < 0.1) ^ truth[:, None]
    assert ari(clustered(np.column_stack([noise, flags])).labels_, truth) > 0.9
    assert clustered(np.column_stack([noise, flags[:, 0]])).n_clusters_ == 1


def test_units_order_gaps_and_sources_do_not_change_the_groups():
    X, truth = blobs(sizes=[150, 100, 50])
    labels = clustered(X).labels_
    assert np.bincount(labels).tolist() == sorted(np.bincount(labels), reverse=True)
    assert_array_equal(clustered(X[::-1] * [1e-6, 1e6]).labels_[::-1], labels)
    assert_array_equal(clustered(lambda: np.array_split(X, 4)).labels_, labels)
    assert ari(clustered(with_gaps(X, 0.05)).labels_, truth) > 0.8
    heavy = np.random.default_rng(0).integers(100, 500, len(X))
    assert ari(clustered(X, sample_weight=heavy).labels_, labels) > 0.95


def test_clear_groups_hold_and_arbitrary_ones_are_doubted():
    clear = clustered(blobs()[0])
    assert clear.stability_.min() > 0.95 and clear.resampled_counts_ == {3: 20}
    assert not clear.findings_
    cloud = np.random.default_rng(0).normal(size=(200, 2))
    cuts = [MixtureClustering(5, random_state=seed).fit(cloud) for seed in range(8)]
    assert all("unstable" in kinds(cut) for cut in cuts)
    assert max(cut.mixture_.n_components for cut in cuts) > 5


def test_a_rare_group_in_many_rows_is_found_and_pointed_out():
    X, truth = blobs([[0, 0], [9, 9]], [40_000, 100])
    model = clustered(X)
    assert ari(model.labels_, truth) == 1 and "small_group" in kinds(model)


@pytest.mark.parametrize("k", [0, 2.5, "many", 400])
def test_an_impossible_count_is_refused_by_name(k):
    with pytest.raises(InputError, match="n_clusters"):
        clustered(blobs()[0], k)


def test_a_wide_file_is_parsed_a_few_times_and_not_once_for_each_column(tmp_path, monkeypatch):
    X, truth = blobs(8 * np.random.default_rng(0).normal(size=(3, 150)), 40)
    pd.DataFrame(X).add_prefix("x").round(3).to_csv(tmp_path / "wide.csv", index=False)
    parse, calls = file_columns.parse, []
    monkeypatch.setattr(file_columns, "parse", lambda *args: calls.append(1) or parse(*args))
    assert ari(clustered(tmp_path / "wide.csv").labels_, truth) == 1 and len(calls) == 1
