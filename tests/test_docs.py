"""The manual's code runs, and what its pages show and conclude is what the product gives."""

import re
from decimal import Decimal
from pkgutil import resolve_name

import numpy as np
import pytest
from make_pages import BLOCK, PAGES, pictures_of, run_page
from support import ROOT
from typer.main import get_command

from bellmix import KMeans, Mixture, MixtureClustering
from bellmix.cli.app import app
from bellmix.fit.findings import Finding

EXAMPLES = [page for page in PAGES if page.parent.name == "examples"]
LINKED = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "examples" / "README.md"]
PACKAGES = "classifying|core|data|engine|em|estimators|families|fit|grouping|kernels|kmeans|search"
NUMBER = re.compile(r"-?\d+(?:\.\d*)?(?:e[+-]\d+)?")


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(text, *kinds):
    return [block["body"] for block in BLOCK.finditer(text) if block["kind"] in kinds]


def same_output(shown, printed):
    """Another processor may move the last digit of a decimal, and with it the columns' spacing."""
    words = ["".join(NUMBER.sub("#", text).split()) for text in (shown, printed)]
    return words[0] == words[1] and all(map(same_number, *map(NUMBER.findall, (shown, printed))))


def same_number(shown, printed):
    last_place = 10.0 ** Decimal(shown).as_tuple().exponent
    allowed = 0 if shown.isdigit() else 1.5 * last_place
    return abs(float(shown) - float(printed)) <= allowed


def checked_run(page, folder):
    run = run_page(page, folder)
    outputs = (blocks(text, "text output") for text in (text_of(page), run.text))
    for shown, printed in zip(*outputs, strict=True):
        assert printed.strip()
        assert same_output(shown, printed), f"run `make docs`:\n{shown}\nis now\n{printed}"
    return run


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("3 groups: mean  -9.99", True),
        ("3 groups: mean -10.01", True),
        ("3 groups: mean -10.02", False),
        ("3 groups: mean 10.00", False),
        ("4 groups: mean -10.00", False),
        ("3 components: mean -10.00", False),
        ("3 groups: mean -10.00 1", False),
    ],
)
def test_only_a_last_digit_may_differ(printed, same):
    assert same_output("3 groups: mean -10.00", printed) == same


@pytest.mark.filterwarnings("ignore:.*such as -999")  # the page on findings provokes this
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page not in EXAMPLES and blocks(text_of(page), "python", "sh")],
    ids=name_of,
)
def test_a_page_shows_what_its_code_prints(page, tmp_path):
    checked_run(page, tmp_path)


# Each of these checks the results of one worked example, and yields what its prose must then say.


def segments(names):
    means = names["rows"].groupby("group").mean()
    assert means.color_intensity.argmin() == means.alcohol.argmin() == 0
    assert means[["alcohol", "proline", "flavanoids"]].idxmax().eq(1).all()
    assert means.color_intensity.argmax() == means.flavanoids.argmin() == 2
    others = (MixtureClustering(random_state=seed).fit(names["wine"].data) for seed in range(1, 9))
    assert any(other.n_clusters_ == 4 for other in others)
    right = names["agreement"].max(axis=1).sum()
    yield f"match the cultivars for {right} of the {len(names['rows'])} wines"


def latent_profiles(names):
    best, second = names["tried"].selection_[:2]
    assert (best.n_components, second.n_components) == (4, 3)
    yield f"only {second.bic - best.bic:.1f} lower than at three"
    yield f"just {best.smallest_size:.0f} patients"
    yield f"At {names['test'].p_value:.2f} none of the others"
    assert names["tried"].likelihood_ratio_test(names["X"], 19).p_value <= 0.05
    model, outcome = names["model"], names["description"].columns["progression"]
    yield from (f"Profile {k}, with {weight:.0%}" for k, weight in enumerate(model.weights_))
    yield "average {:.0f}, {:.0f} and {:.0f}".format(*outcome.values.ravel())
    assert np.diff(outcome.values.ravel()).min() > 5 * outcome.standard_errors.max()
    steps = dict(zip(names["X"], np.diff(model.means_, axis=0).T, strict=True))
    assert all((steps[name] > 0).all() for name in ("bmi", "bp", "triglycerides", "glucose"))
    assert (steps["hdl"] < 0).all()
    assert MixtureClustering(random_state=0).fit(names["X"]).n_clusters_ == 1


def cut_off(names):
    found = names["intervals"].thresholds
    (estimate,), (low,), (high,) = found.estimate, found.low, found.high
    yield f"high above {estimate:.2f}, with a 95% interval from {low:.2f} to {high:.2f}"
    (other,) = names["tied"].mixture_.thresholds()
    assert high < other < 0.15
    table = names["agreement"]
    right = table.malignant["high"] + table.benign["low"]
    yield f"puts {right / table.sum().sum():.0%} of the samples on the right side"


def embeddings(names):
    model, X, table = names["model"], names["X"], names["agreement"]
    yield f"It chose `{model.covariance_type_}`"
    assert list(table.idxmax(axis=1)) == ["food", "time", "body", "animal", "feeling"]
    right = table.max(axis=1).sum() / len(X)
    yield f"{right:.0%} of the texts landed"
    assert not model.findings_ and model.predict_proba(X).max(axis=1).min() > 0.9
    by_kmeans = names["pd"].crosstab(KMeans(5, random_state=0).fit_predict(X), names["texts"].topic)
    assert by_kmeans.max(axis=1).sum() / len(X) == pytest.approx(right, abs=0.03)
    assert MixtureClustering(random_state=0).fit(X).n_clusters_ == 1


def em_by_hand(names):
    steps = names["steps"]
    first, mixture = steps[0], steps[0].mixture
    terms = 0.5 * np.exp(-((4 - np.array([2, 8])) ** 2) / 8) / np.sqrt(8 * np.pi)
    yield f"{terms[0]:.4f} / {terms.sum():.4f} = {first.responsibilities[2, 0]:.3f}"
    yield f"accounts for {first.effective_sizes[0]:.3f} of the 5 points"
    for part in "weights", "means", "variances":
        yield "the {} are {:.3f} and {:.3f}".format(part, *getattr(mixture, part).ravel())
    assert names["end"].predict(names["points"]).tolist() == [0, 0, 0, 1, 1]
    assert len(steps) > 3 and (np.diff([step.log_likelihood for step in steps]) > 0).all()


CONCLUSIONS = {
    "segments": segments,
    "latent-profiles": latent_profiles,
    "cut-off": cut_off,
    "embeddings": embeddings,
    "em-by-hand": em_by_hand,
}


@pytest.mark.parametrize("page", EXAMPLES, ids=name_of)
def test_a_worked_example_reaches_its_conclusion(page, tmp_path):
    run = checked_run(page, tmp_path)
    (picture,) = pictures_of(page)
    assert (tmp_path / picture.name).exists()
    prose = " ".join(BLOCK.sub("", run.text).split())
    for phrase in CONCLUSIONS[page.stem](run.names):
        assert phrase in prose


def test_the_model_file_on_its_page_loads(tmp_path):
    (example,) = blocks(text_of("docs/model-file.md"), "json")
    (tmp_path / "model.json").write_text(example)
    assert Mixture.load(tmp_path / "model.json").n_components == 2


def test_the_demo_is_the_first_command_of_the_readme():
    command = re.search("^bellmix .*", blocks(text_of("README.md"), "sh")[0], re.MULTILINE)[0]
    assert command in " ".join(text_of("Makefile").replace("build/", "").replace("\\", "").split())


def test_every_finding_is_explained_under_the_right_heading():
    serious, _, others = text_of("docs/findings.md").partition("### Other findings")
    listed = [set(re.findall(r"^\| `([a-z_]+)` \|", part, re.M)) for part in (serious, others)]
    assert all(Finding(kind, None, "").serious for kind in listed[0])
    assert not any(Finding(kind, None, "").serious for kind in listed[1])
    source = "".join(map(text_of, ROOT.glob("src/bellmix/**/*.py")))
    assert set(re.findall(r'Finding\(\s*"(\w+)"', source)) <= listed[0] | listed[1]
    assert all(f'"{kind}"' in source for kind in listed[0] | listed[1])


def test_every_option_is_on_a_page():
    commands = get_command(app).commands.values()
    options = {max(p.opts, key=len) for c in commands for p in c.params if p.opts[0][0] == "-"}
    mentioned = re.findall(
        r"`(--[a-z][a-z-]+|-[a-z]\b)", text_of("docs/cli.md") + text_of("docs/files.md")
    )
    assert options == set(mentioned)


def anchors_of(page):
    headings = re.findall("^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", LINKED, ids=name_of)
def test_links_and_named_code_exist(page):
    text = text_of(page)
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    for name in re.findall(
        rf"(?<=[` ])(?:{PACKAGES})\.[\w.]*\w", re.sub("(?s)```py.*?```", "", text)
    ):
        assert resolve_name(f"bellmix.{name}")
