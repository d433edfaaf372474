"""How often answers are right, in seeded simulations."""

import itertools

import numpy as np
from scipy.spatial.distance import pdist

import bellmix
from benchmarks.timing import Row


def _separate_groups(k, d, spreads, rng):
    """40 to 200 rows from each of k groups whose means are at least 10 apart."""
    while True:
        means = rng.uniform(0, 20 * k ** (1 / d), (k, d))
        if pdist(means).min(initial=10) >= 10:
            sizes = rng.integers(40, 200, k)
            return np.vstack(
                [
                    m + rng.normal(size=(n, d)) * rng.uniform(*spreads, d)
                    for m, n in zip(means, sizes, strict=True)
                ]
            )


def simulations():
    """Selection of the true K, and the coverage of bootstrap intervals."""
    for name, spreads in ("equal", (1, 1)), ("unequal (0.7 to 1.5)", (0.7, 1.5)):
        hits = []
        for seed, k, d, rounded in itertools.product(range(5), range(1, 7), range(1, 6), (0, 1)):
            X = _separate_groups(k, d, spreads, np.random.default_rng([seed, k, d, rounded]))
            model = bellmix.GaussianMixture("auto", covariance_type="auto", random_state=seed)
            hits.append((k, model.fit(X.round() if rounded else X).n_components_ == k))
        counts, right = np.array(hits).T
        yield Row(
            f"true K chosen, {name} spreads",
            note=f"{right.mean():.1%} of {len(right)}; {right[counts == 1].mean():.0%} at K = 1",
        )

    truth, covered = bellmix.Mixture([0.6, 0.4], [0, 4], [1, 1.5]), []
    for seed in range(300):
        X = truth.sample(500, seed)
        model = bellmix.GaussianMixture(2, random_state=seed).fit(X)
        result, inner = model.bootstrap(X), np.abs(model.mixture_.thresholds() - 2).argmin()
        pairs = [
            (result.weights, truth.weights),
            (result.means, truth.means),
            (result.covariances, truth.covariances),
        ]
        covered.append(
            [np.mean((i.low <= value) & (value <= i.high)) for i, value in pairs]
            + [
                result.thresholds.low[inner]
                <= truth.thresholds()[-1]
                <= result.thresholds.high[inner]
            ]
        )
    for name, share in zip(
        ("weights", "means", "variances", "threshold"), np.mean(covered, axis=0), strict=True
    ):
        yield Row(
            f"95% intervals for the {name}", note=f"cover {share:.1%} in 300 samples of 500 rows"
        )
