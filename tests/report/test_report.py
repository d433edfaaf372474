import re
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from pages import replay_data, report, words
from support import blobs, penguins, plain_steps, quiet_fit, random_mixture

from bellmix import Mixture
from bellmix.analysis.extras import Extras

HOSTILE = ["</script><script>alert(1)</script>", "$\\bad{$ & 体重"]


@pytest.mark.parametrize("d", [1, 2])
def test_the_slider_replays_em_in_a_browser(browser, tmp_path, d):
    X = penguins().iloc[:, [2, 0][:d]].set_axis(HOSTILE[:d], axis=1)
    model = quiet_fit(X, d + 1)
    report(tmp_path, model._result, X, title=HOSTILE[0])
    page, events = browser.new_page(viewport={"width": 375, "height": 700}, offline=True), []
    for event in "pageerror", "console", "dialog":
        page.on(event, lambda what: events.append(what))
    page.on("request", lambda sent: sent.url.startswith("data:") or events.append(sent.url))
    page.goto(address := (tmp_path / "report.html").as_uri())

    def shown():
        pictures = page.locator("canvas").evaluate_all("all => all.map(c => c.toDataURL())")
        figures = ("#iteration", "#sizes", "#log-likelihood")
        return [*pictures, *map(page.inner_text, figures)]

    first = shown()
    page.press("#slider", "End")
    last = shown()
    assert all(before != after for before, after in zip(first, last, strict=True))
    assert float(first[-1]) < float(last[-1]) == pytest.approx(model.log_likelihood_, abs=0.02)
    weights, sizes, shares = np.array(re.findall(r"\d+\.\d+", last[-2]), float).reshape(-1, 3).T
    assert weights == pytest.approx(model.weights_, abs=0.005)
    assert shares == pytest.approx(model.weights_, abs=0.005)
    assert sizes == pytest.approx(model.effective_sizes_, abs=0.5)
    page.click("#play")
    page.wait_for_selector("#iteration:text-is('1')")
    assert page.inner_text("h1") == HOSTILE[0]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert events == [address]


def test_the_readout_follows_the_slider_after_back(browser, tmp_path):
    X = blobs([[0], [3]])[0]
    report(tmp_path, quiet_fit(X, 2)._result, X)
    (tmp_path / "other.html").write_text("<p>Elsewhere")
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    page.press("#slider", "End")
    page.goto((tmp_path / "other.html").as_uri())
    page.go_back()
    # A browser restores a form a moment after the page has loaded.
    page.wait_for_timeout(200)
    frame = replay_data(page.content())["frames"][int(page.input_value("#slider"))]
    assert page.inner_text("#iteration") == str(frame["iteration"])


def test_one_column_gets_its_cut_off_with_an_interval_unasked(tmp_path):
    X = blobs([[0], [5]])[0]
    model = quiet_fit(X, 2, covariance_type="tied")
    page = report(tmp_path, model._result, X)
    said = re.search(r"Cut-off at (\S+) \((95% interval (\S+) to (\S+))\)", words(page))
    assert float(said[3]) < float(said[1]) < float(said[4])
    assert float(said[1]) == pytest.approx(model.mixture_.thresholds()[0], abs=1e-3)
    assert said[2] in unquote(re.search(r'svg\+xml,([^"]*)', page)[1])


def test_the_report_has_every_part_in_order(tmp_path):
    X = penguins()
    model = quiet_fit(X, [2, 3, 6])
    page = report(tmp_path, model._result, X, extras=Extras(bootstrap=model.bootstrap(X, 5)))
    parts = [
        "3 components in 344 rows.",
        "Component 0",
        "raised no warning",
        "Fitted as measured: bill_length_mm",
        "3 Gaussian components",
        f"body_mass_g {model.means_[0, 3]:.0f} (",
        "Chosen by BIC from 3 candidates",
        "BIC: the misfit",
        "means 12 covariances 30 weights 2 in all 44",
        "Use the mixture",
        "nats: the unit",
        "This is plain EM from one simple start.",
        "Intervals from 5 bootstrap refits",
        "likely to be too narrow",
        "bellmix fit rows.csv",
    ]
    assert re.search(".*".join(map(re.escape, parts)), words(page))
    assert len(page) < 1_000_000
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_users_text_is_escaped_in_the_page_and_its_figures(tmp_path):
    X = pd.DataFrame(blobs()[0], columns=HOSTILE)
    fit = quiet_fit(X, 3)._result
    fit = replace(fit, mixture=fit.mixture.replace(component_names=["<u>", "_b", "c\0"]))
    page = report(tmp_path, fit, X, title="<u>\udcff.csv", command=HOSTILE[0])
    assert page.count("<script") == page.count("</script") == 3
    assert "<u>" not in page
    drawings = re.findall(r'svg\+xml,([^"]*)', page)
    figure, *_, profiles = (ElementTree.fromstring(unquote(drawing)) for drawing in drawings[:5])
    assert "0 <u> (33%)" in profiles.itertext()
    assert {*HOSTILE, "0 <u>", "1 _b", "2 c\\x00"} <= set(figure.itertext())


def test_the_same_input_gives_the_same_file_whatever_the_settings(tmp_path):
    X = blobs([[0], [4]], 15_000)[0]
    fit = quiet_fit(X, 2)._result
    first = report(tmp_path, fit, X)
    with matplotlib.rc_context({"font.size": 30}):
        second = report(tmp_path, fit, X)
        assert matplotlib.rcParams["font.size"] == 30
    assert len({re.sub(r"[\d.]+ s<", "", page) for page in (first, second)}) == 1
    assert "refitted from the one above to a sample of" in first
    assert "You gave K = 2" in first


def test_absences_findings_and_another_ending_are_stated(tmp_path):
    X = blobs()[0]
    X[::2, 0] = X[1::2, 1] = np.nan
    start = Mixture([0.5, 0.5], [[0, 0], [1, 1]], [[50, 50], [50, 50]])
    model = quiet_fit(X, 2, init_params=start, max_iter=1, tol=1e-9, covariance_type="diag")
    said = words(report(tmp_path, model._result, X))
    assert "There is no comparison: every row has a missing cell" in said
    assert "Warning: EM did not converge" in said
    assert "settles elsewhere than the reported fit" in said


def test_the_replay_respects_weights_noise_and_constant_columns(tmp_path):
    X = np.vstack([blobs([[0], [9]])[0], np.linspace(-30, 30, 20)[:, None]])
    X, weights = np.hstack([X, np.full_like(X, 5)]), np.where(X[:, 0] < 4, 3, 1)
    model = quiet_fit(X, 2, weights, noise=True)
    page = report(tmp_path, model._result, X, weights)
    assert "it reaches the reported fit" in page
    last = replay_data(page)["frames"][-1]
    assert float(last["logLikelihood"]) == pytest.approx(model.log_likelihood_, abs=0.05)


def test_the_report_needs_neither_pyplot_nor_scikit_learn():
    script = """if True:
        import sys, tempfile
        import numpy as np
        from bellmix.fit.driver import fit
        from bellmix.data.validation import InputRules
        from bellmix.fit.settings import Settings
        from bellmix.report import write_report

        random = np.random.RandomState(0)
        rows = InputRules().rows(random.randn(4, 1))
        fit = fit(rows, Settings(1, "full"), random)
        with tempfile.TemporaryDirectory() as folder:
            write_report(folder + "/report.html", fit, rows, title="", command="")
        assert not {"matplotlib.pyplot", "sklearn"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_large_model_is_cut_down_and_says_so(tmp_path):
    truth = random_mixture(5, 200)
    X = truth.sample(8000, 0)
    page = report(tmp_path, plain_steps(X, truth, 1)._result, X)
    for part in "40 of the 200 columns", "12 most telling of 200 columns", "slow to refit":
        assert part in page
    assert len(page) < 1_000_000
