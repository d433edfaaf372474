"""Print each suite as a Markdown table. The ratio is the fastest peer's time over ours."""

import argparse
import warnings

import numpy as np

import bellmix
from benchmarks import (
    classification,
    clustering,
    commands,
    engine,
    features,
    fits,
    jobs,
    latent,
    measured,
    real,
    scale,
    simulations,
)
from benchmarks.timing import groups

SUITES = {
    suite.__name__: suite
    for suite in (
        engine.iterations,
        engine.variants,
        engine.kmeans,
        fits.large,
        fits.small,
        fits.selection,
        fits.priors,
        real.photo_patches,
        real.wide,
        real.wide_kmeans,
        clustering.known_groups,
        clustering.group_counts,
        clustering.clustering_times,
        features.scoring,
        features.inputs,
        features.structures,
        features.searches,
        measured.errors,
        classification.classifier,
        latent.latent,
        latent.calibration,
        jobs.jobs,
        commands.commands,
        commands.first_runs,
        commands.memory,
        scale.scale,
        simulations.simulations,
    )
}


def duration(seconds):
    if not seconds:
        return ""
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def line(row):
    peers = ", ".join(f"{name} {duration(time)}" for name, time in row.peers.items() if time)
    ratio = f"{row.ratio:.1f}" if row.ratio else ""
    return f"| {row.name} | {duration(row.ours)} | {peers} | {ratio} | {row.note} |"


def draw(rows, path):
    from matplotlib.figure import Figure

    axes = Figure((8, 1 + 0.3 * len(rows)), layout="constrained").subplots()
    bars = axes.barh([row.name for row in rows], [row.ratio for row in rows], color="#0072B2")
    axes.bar_label(bars, [f" {row.ratio:.1f}x {row.fastest[0]}" for row in rows], fontsize=8)
    axes.set(
        xscale="log", xlim=(1, 40), xlabel="One EM iteration: times as fast as the fastest peer"
    )
    axes.axvline(10, color="grey", linestyle=":", zorder=0)
    axes.invert_yaxis()
    axes.figure.savefig(path, dpi=110)


def warm_up():
    """Compile, or load from the cache, outside the timings."""
    X = groups(40_000, 8, 3)[0]
    for rows in X[:200], np.where(X[:200] > 2, np.nan, X[:200]), X.astype(np.float32):
        bellmix.GaussianMixture([2, 3], covariance_type="auto").fit(rows).sample()
    bellmix.KMeans().fit_transform(X)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "suites", nargs="*", default=["iterations"], help=f"all, or any of: {' '.join(SUITES)}"
    )
    parser.add_argument("--chart", metavar="PNG", help="where to draw the iterations suite")
    arguments = parser.parse_args()
    names = list(SUITES) if arguments.suites == ["all"] else arguments.suites
    if unknown := set(names) - set(SUITES):
        parser.error(f"unknown suite {', '.join(unknown)}")
    warnings.simplefilter("ignore")
    warm_up()
    everything = []
    for name in names:
        print(
            f"\n### {name}\n\n{SUITES[name].__doc__}\n\n"
            "| Case | bellmix | Peers | Ratio | Note |\n|---|--:|---|--:|---|"
        )
        rows = []
        for row in SUITES[name]():
            print(line(row), flush=True)
            rows += [row] if row.ratio else []
        everything += [(row.ratio, name, row.name) for row in rows]
        if name == "iterations" and arguments.chart:
            draw(rows, arguments.chart)
    print(
        "\nLowest ratios:",
        *(f"{ratio:5.1f}  {suite}: {case}" for ratio, suite, case in sorted(everything)[:12]),
        sep="\n",
    )


if __name__ == "__main__":
    main()
