import io
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import CODES, PENGUINS, ROOT, blobs, penguins, quiet_fit

from bellmix import InputError, Mixture, count_parameters, tuning
from bellmix.data import files
from bellmix.fit.progress import Progress

FIT = "fit penguins.csv -k 3 --covariance full --exclude year"


def test_the_whole_job(run):
    result = json.loads(run(f"{FIT} --json --model m.json --output rows.csv --report r.html"))
    assert "species (text)" in run.notes
    expected = quiet_fit(penguins(), 3)
    assert (result["n_rows"], result["n_parameters"], result["findings"]) == (344, 44, [])
    assert result["columns"] == list(penguins().columns)
    assert result["bic"] == pytest.approx(expected.bic(penguins()))
    for name in ("weights", "means", "covariances", "effective_sizes"):
        assert_allclose(result[name], getattr(expected, f"{name}_"), rtol=1e-5)
    assert Mixture.load("m.json").means.tolist() == result["means"]
    rows = pd.read_csv("rows.csv")
    pd.testing.assert_frame_equal(rows.iloc[:, :8], pd.read_csv(PENGUINS))
    assert_allclose(
        rows.filter(like="responsibility"), expected.predict_proba(penguins()), atol=1e-5
    )
    assert rows.log_density.sum() == pytest.approx(result["log_likelihood"])
    assert (rows.probability == rows.filter(like="responsibility").max(axis=1)).all()
    pd.testing.assert_frame_equal(
        pd.read_csv(io.StringIO(run("predict m.json penguins.csv"))), rows
    )


def test_it_chooses_what_is_not_given_and_repeats_itself(run):
    text = run("fit penguins.csv --exclude year")
    assert "Chosen by BIC from 126 candidates" in text and text == run(
        "fit penguins.csv --exclude year"
    )
    result = json.loads(run("fit penguins.csv -k 2-3 --covariance EEE,diag --criterion icl --json"))
    assert len(result["selection"]) == 4 and result["icl"] == pytest.approx(
        result["selection"][0]["icl"]
    )


def test_a_streamed_file_gives_the_same_rows(run, monkeypatch):
    run(f"{FIT} --output memory.csv")
    monkeypatch.setattr(files, "_MEMORY_CELLS", 0)
    run(f"{FIT} --output streamed.parquet")
    assert_allclose(
        pd.read_parquet("streamed.parquet").log_density,
        pd.read_csv("memory.csv").log_density,
        atol=1e-6,
    )


def test_weights_labels_noise_and_the_bootstrap(run):
    X, labels = blobs([[0], [6]], 150)
    names = np.where(np.arange(300) < 20, np.array(["low", "=high"])[labels], "")
    pd.DataFrame({"x": X[:, 0], "n": 2, "kind": names}).to_csv("d.csv", index=False)
    options = "--weights n --labels kind --noise --bootstrap 20"
    text = run(f"fit d.csv {options} --model m.json --output rows.csv")
    assert "Sizes are out of 600" in text and "threshold 1" in text and "20 rows was known" in text
    mixture, rows = Mixture.load("m.json"), pd.read_csv("rows.csv")
    assert mixture.component_names == ("=high", "low") and mixture.noise
    assert mixture.details["bootstrap"]["n_resamples"] == 20
    assert np.mean(rows.component_name == np.array(["low", "'=high"])[labels]) > 0.97


def test_a_start_and_fixed_parts(run):
    start = Mixture([0.5, 0.5], [3500, 5000], [1e5, 1e5], ["body_mass_g"])
    start.save("start.json")
    result = json.loads(
        run("fit penguins.csv --start start.json --fixed weights,means:1 --covariance V --json")
    )
    assert (result["weights"], result["means"][1], result["n_parameters"]) == (
        [0.5, 0.5],
        [5000],
        3,
    )


def test_an_interrupted_fit_resumes_from_its_checkpoint(run, monkeypatch):
    line, iteration = f"{FIT} --checkpoint c.json --json", Progress.iteration

    def interrupted(*arguments):
        iteration(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "iteration", interrupted)
        run(line, fails=True)
    resumed = json.loads(run(line))
    assert "Resuming" in run.notes
    assert_allclose(resumed["means"], json.loads(run(f"{FIT} --json"))["means"], rtol=1e-6)
    assert "not a checkpoint of this fit" in run(line.replace("-k 3", "-k 2"), fails=True)


def test_a_resumed_choice_is_not_passed_off_as_given(run, monkeypatch, tmp_path):
    line = "fit penguins.csv --columns body_mass_g -k 1-2 --checkpoint c.json"
    first = run(line).partition("Columns:")[0]
    assert "the most that was tried" in first and run(line).startswith(first)
    assert len(json.loads(run(f"{line} --json"))["selection"]) == 4
    (tmp_path / "c.json").unlink()
    iteration = Progress.iteration

    def interrupted(*arguments):
        iteration(*arguments)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Progress, "iteration", interrupted)
        run(line, fails=True)
    said = run(f"{line} --report r.html") + (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "Resuming" in run.notes and "chosen in an earlier run" in said
    assert "You gave" not in said and "was given" not in said


def test_the_summary_says_groups_only_if_valleys_part_them_and_names_what_was_left_out(run):
    said = " ".join(run(f"{FIT} --describe sex").split())
    assert said.startswith("3 groups in 344 rows.")
    assert "Described but not fitted: sex. - Left out: species (text), island (text), year" in said
    said = run(FIT.replace("-k 3", "-k 4"))
    assert said.startswith("4 components in 344 rows, but only 3 clearly separate groups.")


def test_cluster_gives_one_column_its_cut_off_and_an_interval(run):
    X, _ = blobs([[0], [7]], [200, 100], 1)
    pd.DataFrame({"x": np.exp(X[:, 0]), "note": 1}).to_csv("d.csv", index=False)
    said = run("cluster d.csv --transforms log --exclude note")
    found = re.search(r"Cut-off at (\S+) \(90% interval (\S+) to (\S+)\)", said)
    at, low, high = map(float, found.groups())
    assert np.exp(3) < low < at < high < np.exp(4.2)
    assert "Fitted on the log scale: x." in said and "Left out: note (by request)." in said


@pytest.mark.parametrize("column", ["a", "weight", "group"])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_checkpoint_of_other_cells_weights_or_labels_is_refused(
    run, column, streamed, monkeypatch
):
    if streamed:
        monkeypatch.setattr(files, "_MEMORY_CELLS", 0)
    X, labels = blobs()
    frame = pd.DataFrame(X, columns=["a", "b"]).assign(weight=1 + np.arange(300) % 2, group=labels)
    line = "fit x.csv -k 3 --covariance full --weights weight --labels group --checkpoint c.json"
    frame.to_csv("x.csv", index=False)
    run(line)
    run(line)
    assert "Resuming" in run.notes
    # Counts, ranges and sums all stay as they were.
    frame.assign(**{column: np.roll(frame[column], 1)}).to_csv("x.csv", index=False)
    assert "not a checkpoint of this fit" in run(line, fails=True)


def test_a_streamed_file_gets_its_bootstrap(run, monkeypatch):
    monkeypatch.setattr(files, "_MEMORY_CELLS", 0)
    monkeypatch.setattr(tuning, "STANDARD_ROWS", 200)
    line = "fit penguins.csv -k 1 --columns body_mass_g --bootstrap 200 --json"
    ((error,),) = json.loads(run(line))["bootstrap"]["means"]["standard_error"]
    assert error == pytest.approx(penguins().body_mass_g.sem(), rel=0.15)


def test_a_fit_is_saved_even_if_its_bootstrap_fails(run, monkeypatch):
    def refuse(*_):
        raise InputError("most refits collapsed")

    monkeypatch.setattr("bellmix.analysis.bootstrap.bootstrap", refuse)
    assert "most refits collapsed" in run(f"{FIT} --bootstrap 5 --model m.json", fails=True)
    assert Mixture.load("m.json").n_components == 3


def test_predict_matches_names_and_imputes_an_absent_column(run):
    run(f"{FIT} --model m.json")
    mixture, frame = Mixture.load("m.json"), penguins().dropna()
    frame.iloc[:, 2::-1].to_csv("three.csv", index=False)
    assert "lacks the model's columns 'body_mass_g'" in run("predict m.json three.csv", fails=True)
    rows = pd.read_csv(io.StringIO(run("predict m.json three.csv --impute --distances")))
    assert_allclose(
        rows.body_mass_g_imputed,
        mixture.conditional_moments([0, 1, 2], frame.iloc[:, :3]).means[:, 0],
    )
    assert_allclose(
        rows.distance_1, mixture.marginal([0, 1, 2]).mahalanobis(frame.iloc[:, :3])[:, 1]
    )


def test_sample_and_show_a_conditional(run):
    run(f"{FIT} --model m.json")
    narrow = "m.json --given flipper_length_mm=200 --columns body_mass_g"
    expected = Mixture.load("m.json").condition({"flipper_length_mm": 200}).marginal("body_mass_g")
    draws = pd.read_csv(io.StringIO(run(f"sample {narrow} -n 5000")))
    assert list(draws) == ["body_mass_g", "component"] and len(draws) == 5000
    assert draws.body_mass_g.mean() == pytest.approx(expected.mean()[0], rel=0.01)
    assert json.loads(run(f"show {narrow} --ppf 0.5 --json"))["ppf"] == [[0.5, expected.ppf(0.5)]]
    assert "Cut-off at" in run(f"show {narrow}")


def test_compare(run):
    assert "Use the mixture" in run("compare penguins.csv -k 3 --exclude year")
    assert (
        json.loads(run("compare penguins.csv -k 3 --exclude year --scale none --json"))["scaling"]
        == "none"
    )


def test_explain_in_each_format(run):
    shutil.copy(ROOT / "examples" / "five_points.csv", ".")
    line = "explain five_points.csv --means 2,8 --variances 4 --iterations 2"
    first = json.loads(run(f"{line} --format json"))["iterations"][0]
    shares = 1 / (1 + np.exp(1.5 * (np.array([1, 2, 4, 7, 9]) - 5)))
    assert_allclose(np.array(first["responsibilities"])[:, 0], shares)
    assert f"pi_0 = N_0 / N = {shares.sum():.6g} / 5 = {shares.mean():.6g}" in run(line)
    assert rf"$\pi_{{0}} = N_{{0}} / N = {shares.sum():.6g} / 5" in run(f"{line} --format markdown")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("-d 1", "14\n"),
        ("-d 1", "15 stored"),
        ("", "5d + 5d(d+1)/2 + 4"),
        ("--covariance diag", "10d + 4"),
    ],
)
def test_params(run, options, words):
    assert words in run(f"params -k 5 {options}")


@pytest.mark.parametrize("code", CODES)
def test_the_formula_in_d_gives_the_count(run, code):
    formula = json.loads(run(f"params -k 3 --covariance {code} --json"))["n_parameters"]
    terms = formula.replace("- ", "+ -").split(" + ")
    value = 0
    for term in terms:
        coefficient, d, triangle = term.partition("d")
        value += int(coefficient + "1" * (coefficient in ("", "-"))) * (
            28 if triangle else 7 if d else 1
        )
    assert value == count_parameters(3, 7, code)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv", "absent.csv"),
        ("fit penguins.csv -k 400", "more than the number of rows"),
        ("fit penguins.csv -k many", "-k takes"),
        ("fit penguins.csv --covariance round", "unknown --covariance"),
        ("fit penguins.csv --columns height", "height"),
        ("fit penguins.csv --weights body_mass_g", "line 5"),
        ("fit penguins.csv --output penguins.csv", "penguins.csv"),
        ("fit penguins.csv --model nowhere/m.json", "nowhere"),
        ("fit penguins.csv --model a --report a", "file of their own"),
        ("fit penguins.csv --json --output -", "both print"),
        ("predict penguins.csv penguins.csv", "not JSON"),
        ("sample absent.json", "absent.json"),
        ("explain penguins.csv --means 1,2,3,4,5,6", "--means needs 5 numbers"),
    ],
)
def test_errors_name_their_cause(run, line, message):
    assert message in run(line, fails=True)


@pytest.mark.parametrize(
    "command", ["fit", "predict", "sample", "show", "compare", "explain", "params"]
)
def test_each_help_has_an_example(run, command):
    assert f"  bellmix {command} " in run(f"{command} --help").partition("Example:")[2]


def imported_by(*arguments):
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import bellmix.__main__"
    )
    command = [sys.executable, "-c", code, *arguments]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


def test_commands_load_only_what_they_need():
    assert not imported_by("params", "-k", "5") & {"numpy", "numba", "duckdb"}
    assert not imported_by("fit", str(PENGUINS)) & {"sklearn", "matplotlib", "pandas", "dask"}


def test_a_file_on_standard_input_is_not_written_over(tmp_path):
    path = shutil.copy(PENGUINS, tmp_path)
    with open(path) as rows:
        command = [sys.executable, "-m", "bellmix", "fit", "-", "--output", path]
        done = subprocess.run(command, stdin=rows, capture_output=True, text=True)
    assert done.returncode == 1 and "it is an input" in done.stderr


def test_it_behaves_in_a_pipe(tmp_path):
    bellmix = f"{sys.executable} -m bellmix"
    fit = f"{bellmix} fit - -k 2 --model m.json < {PENGUINS} > /dev/null 2>&1"
    done = subprocess.run(
        f"{fit} && {bellmix} sample m.json -n 500000 | head -1",
        shell=True,
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.stdout.split(",")[0], done.stderr) == ("bill_length_mm", "")


def test_jobs_sets_the_threads_and_changes_no_result(run, monkeypatch):
    from bellmix.engine import threads

    pd.DataFrame(blobs(sizes=40_000)[0], columns=["a", "b"]).to_parquet("many.parquet")
    share, used, printed = threads._share, [], []
    monkeypatch.setattr(threads, "_share", lambda work, n: used.append(n) or share(work, n))
    for jobs in 1, 3:
        used.clear()
        printed.append(run(f"fit many.parquet -k 3 --covariance full --json --jobs {jobs}"))
        assert max(used) == jobs
    assert printed[0] == printed[1]


def test_advice_names_options_and_leaves_users_names_alone(run):
    X = np.vstack([blobs()[0], [9999, 0]])
    pd.DataFrame(X, columns=["n_components", "b"]).to_csv("coded.csv", index=False)
    said = " ".join(run("fit coded.csv -k 1 --covariance full --prior 5").split())
    assert "use --noise" in said and "--prior none" in said and "column 'n_components'" in said
    assert "=" not in said.replace("N_k =", "")
    assert "-k 999 is more than the number of rows" in run("fit coded.csv -k 999", fails=True)


def test_cluster_finds_the_species_and_its_model_labels_them_again(run, tmp_path):
    found = json.loads(
        run("cluster penguins.csv --json --model m.json --output a.csv --report r.html")
    )
    assert (found["n_rows"], found["n_groups"], found["columns"]) == (344, 3, list(penguins()))
    rows = pd.read_csv("a.csv")
    assert pd.crosstab(rows.group, rows.species).max(axis=1).sum() > 330
    run("predict m.json penguins.csv --output b.csv")
    pd.testing.assert_frame_equal(pd.read_csv("b.csv"), rows)
    assert "species = Gentoo" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "-k 400 is more" in run("cluster penguins.csv -k 400", fails=True)


def test_cluster_fits_text_only_if_named_or_alone(run):
    def fitted(options):
        return json.loads(run(f"cluster penguins.csv --json {options}"))["columns"]

    assert fitted("--describe body_mass_g") == list(penguins())[:3]
    assert fitted("--categorical sex") == [*penguins(), "sex"]
    assert fitted("--columns body_mass_g,island") == ["body_mass_g", "island"]
    assert fitted(f"--exclude year,{','.join(penguins())}") == ["species", "island", "sex"]


def test_fit_says_first_that_a_skewed_column_is_one_group(run):
    spending = np.random.default_rng(0).lognormal(8, 1, 600)
    pd.DataFrame({"spending": spending}).to_csv("s.csv", index=False)
    top = run("fit s.csv").partition("N_k")[0]
    assert "may not be separate groups" in top and "log of spending" in top
    listed = json.loads(run("fit s.csv --json --model m.json"))["thresholds"]
    every = Mixture.load("m.json").thresholds()
    assert every.min() < 0 and listed == every[(every > 0) & (every < spending.max())].tolist()
    logged = json.loads(run("fit s.csv --transforms spending=log --json --report r.html"))
    assert logged["n_components"] == 1 and not logged["findings"]


def test_a_sample_from_groups_names_each_rows_group(run):
    run("cluster penguins.csv --model m.json")
    draws, groups = (
        pd.read_csv(io.StringIO(run("sample m.json -n 99"))),
        Mixture.load("m.json").groups,
    )
    assert draws.group.tolist() == [groups[k] for k in draws.component] and len(groups) > 3


def test_a_row_of_noise_may_have_gaps(run):
    options = "-k 3 --covariance full --categorical island --exclude year --noise --json"
    assert len(json.loads(run(f"fit penguins.csv {options}"))["weights"]) == 3
