"""What a fit says about itself."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from support import (
    TRIANGLE,
    blobs,
    kinds,
    quiet_fit,
)

from bellmix import FitWarning, GaussianMixture


def finding(model, kind):
    return next(found for found in model.findings_ if found.kind == kind)


def test_a_point_mass_is_reported_with_its_value_and_warns():
    X = np.vstack([blobs([[5, 5]], 200)[0], blobs([[5, 5]], 60, seed=1)[0] * [0, 1] - [3, 0]])
    with pytest.warns(FitWarning, match="collapsed on the value -3 of column 0"):
        model = GaussianMixture(2, random_state=0).fit(X)
    assert (finding(model, "collapsed").component, finding(model, "collapsed").column) == (0, 0)
    assert "collapsed on the value" in model.summary()


@pytest.mark.parametrize(
    ("kind", "words", "X", "k", "options"),
    [
        ("too_small", "needs about 6 rows", blobs(TRIANGLE * 5, (90, 90, 4))[0], 3, {}),
        ("redundant", "loses only 0.0", blobs(spread=0)[0], 5, {}),
        ("redundant", "with component", blobs(sizes=300)[0], 4, {}),
        ("floor", "linear combination", blobs()[0] @ [[1, 0, 2], [0, 1, -1]], 3, {}),
        ("floor", "reg_covar", blobs()[0] * 1e-3, 3, {"reg_covar": 1e-6}),
        ("discrete_column", "Column 2", np.column_stack([blobs()[0], np.arange(300) % 3]), 3, {}),
        ("constant_column", "Column 2", np.column_stack([blobs()[0], np.ones(300)]), 3, {}),
        (
            "not_converged",
            "2 iterations",
            blobs(spread=4)[0],
            3,
            {"max_iter": 2, "init_params": "random"},
        ),
        ("outliers", "column 0", np.vstack([blobs()[0], [9999, 0]]), 1, {}),
        ("small_weights", "sum to 1", blobs()[0], 3, {"sample_weight": np.full(300, 1 / 300)}),
    ],
)
def test_each_finding(kind, words, X, k, options):
    assert words in finding(quiet_fit(X, k, **options), kind).message


def test_rounded_shares_do_not_collapse_on_the_rows_whose_sum_is_exact():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.choice(300, 25, replace=False) + 1 for _ in range(3)]) / 10
    X = np.column_stack([X, 100 - X.sum(axis=1)]).round(1)
    X[0, 0] -= 0.1
    model = quiet_fit(X, "auto", covariance_type="auto")
    assert not any(found.serious for found in model.findings_)
    assert "each row sums to 100" in finding(model, "floor").message
    assert all(c.smallest_size >= 0.5 for c in model.selection_ if not c.set_aside)


def test_a_flag_is_told_why_its_deviation_is_a_half():
    model = quiet_fit(np.column_stack([blobs()[0], np.arange(300) < 90]), 3)
    assert "at least 0.5" in finding(model, "discrete_column").message


def test_classes_with_more_parameters_than_patterns_are_reported():
    answers = np.random.default_rng(0).integers(2, size=(300, 3))
    assert "unidentified" not in kinds(quiet_fit(answers, 2, categorical="auto"))
    found = finding(quiet_fit(answers, 3, categorical="auto"), "unidentified")
    assert "11 parameters" in found.message and "only 7" in found.message


def test_a_rugged_likelihood_is_reported():
    X = np.random.default_rng(0).normal(size=(400, 10))
    for seed in range(2):
        assert "seen_once" in kinds(quiet_fit(X, 6, random_state=seed, prior=None))


def test_verbose_reports_on_standard_error(capsys):
    quiet_fit(blobs(spread=3)[0], 3, verbose=1, verbose_interval=1)
    captured = capsys.readouterr()
    assert captured.out == "" and "Searching" in captured.err and "Iteration 1" in captured.err


@pytest.mark.parametrize(
    ("kind", "X", "k"),
    [
        ("close_call", load_iris().data, "auto"),
        ("at_limit", blobs()[0], [1, 2]),
        ("one_mode", np.random.default_rng(0).gamma(4, size=(2000, 2)), 2),
    ],
)
def test_a_doubtful_count_is_not_called_free_of_findings(kind, X, k):
    model = quiet_fit(X, k, covariance_type="auto")
    assert kind in kinds(model) and "raised no warning" not in model.summary()


@pytest.mark.parametrize("extra", ["flag", "amount", "skewed"])
def test_clean_columns_are_not_said_to_hold_outliers(extra):
    rng = np.random.default_rng(0)
    rare = rng.random(3000) < 0.004
    column = {
        "flag": rare,
        "amount": rare * rng.lognormal(3, 1, 3000),
        "skewed": rng.exponential(size=3000),
    }
    X = np.column_stack([blobs(sizes=1000)[0], column[extra]])
    assert "outliers" not in kinds(quiet_fit(X, 3))


@pytest.mark.parametrize("options", [{}, {"prior": None}, {"covariance_type": "diag"}])
def test_well_separated_wide_groups_are_not_redundant(options):
    X, labels = blobs(0.9 * np.random.default_rng(1).normal(size=(4, 40)), 100)
    assert "redundant" not in kinds(quiet_fit(X, 4, init_params=labels, **options))


def test_findings_that_repeat_become_one():
    X = np.column_stack([blobs()[0], np.random.default_rng(0).integers(3, size=(300, 9))])
    (found,) = (f for f in quiet_fit(X, 3).findings_ if f.kind == "discrete_column")
    assert (found.column, found.others) == (2, tuple(range(3, 11)))
    assert "columns 3, 4, 5, 6, 7 and 3 others" in found.message
