"""Photo patches, digits and embeddings: many components, or many columns."""

import numpy as np
import pandas as pd
from sklearn import cluster, datasets, mixture
from sklearn.metrics import adjusted_rand_score, pairwise_distances_argmin_min

import bellmix
from benchmarks import peers
from benchmarks.datasets import embeddings, mnist, patches
from benchmarks.timing import Row, groups, plain_options, run_python, seconds, timed

_COMMAND = """
import contextlib, io, sys
from bellmix.cli import main
with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.suppress(SystemExit):
    main()
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(f"{int(peak) / 1000:.0f} MB;", out.getvalue().split("The model: ")[1].split(")")[0] + ")")
"""


def _both(X, k, **options):
    """Seconds and the fit, for bellmix and then for scikit-learn."""
    classes = bellmix.GaussianMixture, mixture.GaussianMixture
    # One slow call is timed, so it must not be the one that compiles.
    classes[0](k, random_state=0, **options).fit(X)
    return [timed(lambda cls=cls: cls(k, random_state=0, **options).fit(X)) for cls in classes]


def photo_patches():
    """Grey squares from two photos. Notes give the log-likelihood a row on 20,000 other squares."""
    X = patches(100_000, 5)
    labels = bellmix.KMeans(512, init=X[:512], max_iter=3).fit(X).labels_
    first = bellmix.GaussianMixture(512, covariance_type="diag", init_params=labels, max_iter=0)
    options = plain_options(first.fit(X).mixture_, "diag")
    bellmix.GaussianMixture(max_iter=1, **options).fit(X)
    ours = seconds(lambda: bellmix.GaussianMixture(max_iter=20, **options).fit(X))
    # oneDAL stops with an error on patches. Its time does not depend on the values.
    one = peers.onedal_iteration(*groups(100_000, 25, 512, diagonal=True), "diag")
    yield Row("20 iterations, 100,000 x 25, K = 512, diag", ours, {"oneDAL": one and 20 * one})
    for n, side, k, kind in (30_000, 7, 16, "full"), (80_000, 5, 100, "diag"):
        (ours, fit), (theirs, other) = _both(patches(n, side), k, covariance_type=kind)
        unseen = patches(20_000, side, seed=1)
        note = f"{fit.score(unseen):.2f} against {other.score(unseen):.2f}"
        yield Row(
            f"default fit, {n:,} x {side**2}, K = {k}, {kind}", ours, {"scikit-learn": theirs}, note
        )


def wide_kmeans():
    """Default k-means on 100,000 patches of 16 x 16 with 1,000 centres. Notes compare inertia."""
    X = patches(100_000, 16)
    (ours, fit), (theirs, other) = (
        timed(lambda cls=cls: cls(1000, random_state=0).fit(X))
        for cls in (bellmix.KMeans, cluster.KMeans)
    )
    yield Row("defaults", ours, {"scikit-learn": theirs}, f"x {fit.inertia_ / other.inertia_:.3f}")
    every_row = {"sampling_fraction": 1.0, "iters": 50, "early_termination": False}
    for name, options in ("its defaults", {}), ("all rows and 50 iterations", every_row):
        theirs, centres = timed(lambda options=options: peers.superkmeans(X, 1000, **options))
        if centres is not None:
            inertia = (pairwise_distances_argmin_min(X, centres.astype(float))[1] ** 2).sum()
            note = f"x {fit.inertia_ / inertia:.3f}"
            yield Row(f"defaults, and SuperKMeans with {name}", ours, {"SuperKMeans": theirs}, note)
            short, rough = _quickest_to(X, 1000, inertia)
            note = f"x {rough.inertia_ / inertia:.3f} at max_iter={rough.max_iter}"
            yield Row("stopped at that inertia", short, {"SuperKMeans": theirs}, note)


def _quickest_to(X, k, inertia):
    """The seconds and the fit with the fewest iterations that reach an inertia."""
    for steps in 1, 2, 4, 8, 300:
        ours, fit = timed(
            lambda steps=steps: bellmix.KMeans(k, max_iter=steps, random_state=0).fit(X)
        )
        if fit.inertia_ <= inertia:
            break
    return ours, fit


def wide():
    """Fits with few rows for each column. Notes give our ARI and scikit-learn's, or peak memory."""
    sets = {
        "digits": datasets.load_digits(return_X_y=True),
        "embeddings": embeddings(),
        "MNIST": mnist(),
    }
    for name, (X, classes) in ((name, found) for name, found in sets.items() if found):
        k, kind = len(np.unique(classes)), "auto" if name == "MNIST" else "full"
        ours, found = timed(
            lambda X=X, k=k, kind=kind: bellmix.GaussianMixture(
                k, covariance_type=kind, random_state=0
            ).fit_predict(X),
            budget=10,
        )
        theirs, other = timed(
            lambda X=X, k=k: mixture.GaussianMixture(k, random_state=0).fit_predict(X)
        )
        note = " against ".join(
            f"{adjusted_rand_score(classes, own):.2f}" for own in (found, other)
        )
        yield Row(
            f"{name}, {len(X):,} x {X.shape[1]}, K = {k}, {kind}",
            ours,
            {"scikit-learn": theirs},
            note,
        )
    rng = np.random.default_rng(0)
    for d in 500, 2000:
        parts = {"diagonal": np.ones((4, d)), "loadings": rng.normal(size=(4, 3, d)) / 2}
        truth = bellmix.Mixture([0.1, 0.2, 0.3, 0.4], rng.normal(size=(4, d)) / 2, parts)
        frame = pd.DataFrame(truth.sample(1000, rng).round(4)).add_prefix("x")
        frame.to_csv(path := peers.scratch("wide.csv"), index=False)
        ours, note = timed(lambda path=path: run_python(_COMMAND, "fit", path))
        yield Row(
            f"bellmix fit, 1,000 x {d:,}, four groups of rank 3", ours, note=" ".join(note.split())
        )
