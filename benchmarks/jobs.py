"""Whole jobs on real rows that nothing was tuned to, through Python and as a command."""

import numpy as np
import pandas as pd
from sklearn import datasets, mixture

import bellmix
from benchmarks.commands import bellmix as command
from benchmarks.peers import scratch
from benchmarks.timing import Row, seconds


def _patients():
    """442 patients with diabetes (Efron and others, 2004)."""
    table = datasets.load_diabetes(scaled=False, as_frame=True).data
    return table[["bmi", "bp", "s1", "s3", "s6"]], table["sex"].map({1: "a", 2: "b"})


def _pixels():
    """The colours of one photo, their changes to the next pixel, and which half each is in."""
    photo = datasets.load_sample_image("flower.jpg").astype(float)
    changes = [np.roll(photo, 1, axis).sum(axis=2) - photo.sum(axis=2) for axis in (0, 1)]
    cells = np.dstack([photo, *changes]).reshape(-1, 5)
    halves = np.where(np.arange(len(cells)) < len(cells) / 2, "top", "bottom")
    return pd.DataFrame(cells, columns=["red", "green", "blue", "down", "across"]), pd.Series(
        halves
    )


def _calls(numbers, kinds):
    """For each job: a call in Python, and the command's arguments. The fits have K = 3."""
    table, first = numbers.assign(kind=kinds), numbers.columns[0]
    errors = np.zeros(numbers.shape) + (numbers.columns == first) * 0.5
    fit = ["fit", "-k", 3, "--covariance", "full", "--exclude", "error"]

    def fitted(rows=numbers, k=3, **options):
        return bellmix.GaussianMixture(k, random_state=0, **options).fit(rows)

    return {
        "fit": (fitted, fit),
        "choice of K and structure": (
            lambda: fitted(k="auto", covariance_type="auto"),
            ["fit", "--exclude", "error"],
        ),
        "a categorical column": (
            lambda: fitted(table, categorical=["kind"]),
            [*fit, "--categorical", "kind"],
        ),
        "transforms": (lambda: fitted(transforms="auto"), [*fit, "--transforms", "auto"]),
        "factor": (lambda: fitted(covariance_type="factor"), [*fit, "--covariance", "factor"]),
        "describe": (lambda: fitted().describe(numbers, kinds), [*fit, "--describe", "kind"]),
        "test of K, 19 replicates": (
            lambda: fitted().likelihood_ratio_test(numbers, n_resamples=19),
            [*fit, "--lrt", 19],
        ),
        "errors": (
            lambda: bellmix.GaussianMixture(3, random_state=0).fit(numbers, errors=errors),
            [*fit[:-2], "--errors", f"{first}=error"],
        ),
        "cluster": (
            lambda: bellmix.MixtureClustering(random_state=0).fit(table),
            ["cluster", "--exclude", "error"],
        ),
        "classifier": (lambda: bellmix.MixtureClassifier(random_state=0).fit(numbers, kinds), None),
        "report": (None, [*fit, "--report", scratch("report.html")]),
        "labelled rows": (None, [*fit, "--output", scratch("rows.csv")]),
    }


def jobs():
    """The time is Python's. The note has the command's, with its start-up and reading."""
    for numbers, kinds in _patients(), _pixels():
        numbers.assign(kind=kinds, error=0.5).to_csv(path := scratch("job.csv"), index=False)
        for name, (call, arguments) in _calls(numbers, kinds).items():
            # The small table comes first, and its second call is free of any compiling.
            ours = call and seconds(call, budget=15, most=2)
            whole = arguments and seconds(
                lambda a=arguments, path=path: command(a[0], path, *a[1:]), budget=3, most=2
            )
            plain = mixture.GaussianMixture(3, random_state=0)
            others = {"scikit-learn": seconds(lambda: plain.fit(numbers))} if name == "fit" else {}  # noqa: B023
            note = f"command {whole:.1f} s" if whole else ""
            yield Row(f"{name}, {len(numbers):,} rows", ours, others, note)
