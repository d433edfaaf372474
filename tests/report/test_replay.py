from functools import cache

import numpy as np
import pandas as pd
import pytest
from pages import replay_data, report, words
from support import CODES, TYPES, blobs, latent_classes, penguins, quiet_fit, with_gaps

from bellmix.data.opening import open_source
from bellmix.data.validation import InputRules
from bellmix.report import write_report
from bellmix.report.page import _on_its_own_scale
from bellmix.report.replay import _longest_run

STRUCTURES = [*CODES, *TYPES, "factor"]


@cache
def case(name):
    """Rows in very different units, their weights, and the options of the fit."""
    X, random = penguins().dropna().to_numpy()[::2], np.random.default_rng(0)
    weights, strays = random.integers(1, 4, len(X)), X[:8] * random.uniform(0.5, 1.5, (8, 4))
    everything = {"noise": True, "transforms": "log", "prior": 10}
    return {
        "plain": (X, None, {}),
        "weights": (X, weights, {}),
        "gaps": (with_gaps(X, 0.1), None, {}),
        "noise": (np.vstack([X, strays]), None, {"noise": True}),
        "transforms": (X, None, {"transforms": "log"}),
        "prior": (X, None, {"prior": 10}),
        "all": (with_gaps(np.vstack([X[8:], strays]), 0.1), weights, everything),
    }[name]


def run_of(X, k, weights=None, **options):
    """Only the model of the fit matters to a replay, so the fit is cut short."""
    fit = quiet_fit(X, k, weights, init_params="kmeans", max_iter=3, **options)._result
    rows = InputRules().rows(X, weights)
    fit, _, rows = _on_its_own_scale(fit, rows, rows)
    return _longest_run(fit, rows, np.random.RandomState(0)), rows


@pytest.mark.parametrize(
    "name", ["plain", "weights", "gaps", "noise", "transforms", "prior", "all"]
)
@pytest.mark.parametrize("structure", STRUCTURES)
def test_every_structure_climbs_to_its_end_without_a_fall(structure, name):
    X, weights, options = case(name)
    run, rows = run_of(X, 3, weights, covariance_type=structure, **options)
    assert (np.diff(run.climb) > 0).all()
    # A replay that hid a fall by stopping at it would not have settled.
    assert run.ending == "settled" and len(run.climb) > 3
    counted = rows.frequencies() * ~rows.empty()
    for iteration, (mixture, sizes) in run.framed.items():
        assert run.climb[iteration] == pytest.approx(counted @ mixture.logpdf(rows))
        assert sizes == pytest.approx(counted @ mixture.responsibilities(rows)[:, :3])


@pytest.mark.parametrize("structure", STRUCTURES)
def test_no_structure_falls_where_plain_em_collapses(structure):
    X, labels = blobs(np.random.default_rng(0).normal(0, 2, (3, 5)), 25)
    run, _ = run_of(np.column_stack([X, labels]), 4, covariance_type=structure)
    assert (np.diff(run.climb) > 0).all()
    # A round component is held open by the other columns.
    assert run.ending == ("settled" if structure in ("EII", "VII", "spherical") else "collapsed")


def test_the_page_has_each_n_k_and_the_noise_and_they_make_the_next_weights(tmp_path):
    X, weights, options = case("all")
    model = quiet_fit(X, 3, weights, covariance_type="spherical", **options)
    frames = replay_data(report(tmp_path, model._result, X, weights))["frames"]
    assert (np.diff([float(frame["logLikelihood"]) for frame in frames]) >= 0).all()
    shown = np.array([frame["sizes"] for frame in frames[:5]], dtype=float)
    assert shown.shape == (5, 4, 3)
    np.testing.assert_allclose(shown[:, :, 1].sum(axis=1), weights.sum(), atol=0.2)
    np.testing.assert_allclose(shown[:, :, 2], shown[:, :, 1] / weights.sum(), atol=1e-3)
    np.testing.assert_allclose(shown[1:, :, 0], shown[:-1, :, 2], atol=1e-3)


def test_a_replay_that_ends_before_a_collapse_says_so(tmp_path):
    X, labels = blobs([[0], [3]], 40)
    X = np.column_stack([X, labels])
    said = words(report(tmp_path, quiet_fit(X, 2)._result, X))
    assert "a component is about to shrink onto a few rows or one value" in said


@pytest.mark.parametrize("kind", ["categorical", "errors"])
def test_what_plain_em_cannot_fit_has_a_report_without_a_replay(tmp_path, kind):
    X, errors, categorical = latent_classes(150)[0][["x", "colour"]], None, "auto"
    if kind == "errors":
        X, errors, categorical = pd.DataFrame(X["x"]), np.full((150, 1), 0.3), None
    fit = quiet_fit(X, 2, errors=errors, categorical=categorical)._result
    rows = open_source(X, InputRules(), categorical=categorical, errors=errors)
    write_report(tmp_path / "report.html", fit, rows, title="", command="")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "2 components in 150 rows" in page and "Watch EM work" not in page
