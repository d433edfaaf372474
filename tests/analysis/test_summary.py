import re
from dataclasses import replace

import numpy as np
import pytest
from support import blobs, penguins, quiet_fit

from bellmix import Mixture
from bellmix.analysis import choice
from bellmix.analysis.extras import Extras
from bellmix.analysis.opening import NO_FINDINGS
from bellmix.analysis.summary import opening_of
from bellmix.mixture.cutoffs import Intervals, cutoff_sentences
from bellmix.search.candidates import Selection


@pytest.fixture(scope="module")
def model():
    return quiet_fit(penguins(), range(1, 5), covariance_type=["full", "diag"])


def rivalled(model, lead, criterion="bic", **changes):
    """A choice between the winner and one rival that is so far behind."""
    best = model.selection_[0]._replace(cv=0.0)
    rival = best._replace(bic=best.bic + lead, cv=lead, n_parameters=1, **changes)
    return Selection([best, rival], criterion)


def test_a_summary_opens_in_plain_words_and_explains_the_terms_that_follow(model):
    opening, _, rest = model.summary().partition("The model:")
    assert opening.startswith("3 components in 344 rows.")
    assert not re.search("Gaussian|covariance|N_k|likelihood", opening)
    sizes = re.findall(r"Component \d, \d+% of rows \((\d+) of 342\): (?:low|high) ", opening)
    assert list(map(int, sizes)) == model.effective_sizes_.round().tolist()
    explained = re.findall(r"^- ([^:]+):", rest.partition("Terms:")[2], re.MULTILINE)
    assert {"BIC", "ICL", "AIC", "SABIC", "N_k", "entropy"} <= set(explained)
    assert "nats" not in explained and "diag: axis-aligned" in " ".join(rest.split())


def test_the_share_that_is_put_right_is_not_overstated():
    X, labels = blobs([[0], [2]], 2000)
    model = quiet_fit(X, 2, covariance_type="tied")
    claimed = int(re.search(r"at least (\d+)% of the rows", model.summary())[1]) / 100
    assert 0.75 < claimed <= model.predict_proba(X).max(axis=1).mean()
    assert claimed <= np.mean(model.predict(X) == labels)


@pytest.mark.parametrize(
    ("lead", "words"),
    [(1.9, "too close to call"), (2.1, "a modest"), (8.6, "a strong"), (10.1, "a very strong")],
)
def test_a_lead_is_put_in_words(model, lead, words):
    selection = rivalled(model, lead, n_components=2)
    assert f"{lead} behind: {words}" in selection.verdict()
    assert f": {words}" in choice.about_the_count(selection)


def test_a_lead_is_not_called_strong_without_a_scale_or_a_finished_rival(model):
    assert "strong" not in choice.about_the_count(rivalled(model, 20, "cv", n_components=2))
    unfinished = rivalled(model, 20, n_components=2, converged=False)
    assert "the lead may be smaller" in choice.about_the_count(unfinished)


def test_all_is_not_clear_beside_a_close_call(model):
    def sureness(lead):
        selection = rivalled(model, lead, covariance_type="diag")
        return " ".join(opening_of(replace(model._result, selection=selection), Extras()).sureness)

    assert NO_FINDINGS in sureness(5) and "too close" not in sureness(5)
    assert NO_FINDINGS not in sureness(1) and "shape is too close to call" in sureness(1)


def test_the_real_cut_off_comes_first_with_its_own_interval():
    mixture = Mixture([0.16, 0.2, 0.64], [1.86, 2.18, 4.29], [0.0076, 0.07, 0.17])
    at = mixture.thresholds()
    valley, overlap, tails = cutoff_sentences(mixture, Intervals(at - 0.1, at + 0.2, 0.9))
    real = at[(at > 2.5) & (at < 4)].item()
    assert at[0] < 1.86 < real
    assert valley.startswith(
        f"Cut-off at {real:.3f} (90% interval {real - 0.1:.3f} to {real + 0.2:.3f}): component 1 "
    )
    assert "no dip" in overlap and "no dip" not in valley
    assert (
        "The label also changes at" in tails and "(component 1 below, component 0 above)" in tails
    )


def test_a_wide_table_of_components_is_cut_and_says_so():
    X = np.random.default_rng(0).normal(size=(40, 300))
    summary = quiet_fit(X, 2, covariance_type="diag").summary()
    assert len(summary.splitlines()) < 170 and "The model file has 203 more." in summary
