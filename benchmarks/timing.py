"""Measuring, and the data to measure on."""

import subprocess
import sys
import time
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Row:
    """Seconds for bellmix and for each peer that could do the same work."""

    name: str
    ours: float | None = None
    peers: dict = field(default_factory=dict)
    note: str = ""

    @property
    def fastest(self):
        timed = {name: seconds for name, seconds in self.peers.items() if seconds}
        return min(timed.items(), key=lambda item: item[1], default=(None, None))

    @property
    def ratio(self):
        return self.fastest[1] and self.fastest[1] / self.ours


def timed(function, budget=0.4, most=7):
    """The least time of a few calls, and the last result. A slow call is made only once."""
    # Idle BLAS and OpenMP threads spin for a while, and would slow whoever comes next.
    time.sleep(0.12)
    times = []
    while len(times) < most and sum(times) < budget:
        started = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - started)
    return min(times), result


def seconds(function, **options):
    return timed(function, **options)[0]


def per_iteration(fit, few, many):
    """The cost of one more iteration, free of set-up. `fit` takes the number of iterations."""
    # Noise in the short run would flatter the result, so that one is always repeated.
    short = min(seconds(lambda: fit(few)) for _ in range(2))
    return (seconds(lambda: fit(many)) - short) / (many - few)


def run_python(code, *arguments, **options):
    """The output of Python code in a new process."""
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def groups(n, d, k, separation=3.0, seed=0, diagonal=False):
    """Rows from k unequal, tilted Gaussians, and those as a mixture.

    Means lie about `separation` standard deviations apart whatever d is, so at 3 they overlap.
    """
    from bellmix import Mixture

    rng = np.random.default_rng([seed, d, k])
    tilts = np.eye(d) + rng.normal(size=(k, d, d)) * 0.3 / d ** (0.5 if d < 9 else 0.9)
    covariances = tilts @ tilts.swapaxes(1, 2)
    means = rng.normal(size=(k, d)) * separation / np.sqrt(2 * d)
    weights = rng.dirichlet(np.full(k, 10))
    truth = Mixture(weights, means, covariances.diagonal(0, 1, 2) if diagonal else covariances)
    return truth.sample(n, rng), truth


def plain_options(start, kind="full"):
    """The parameters under which bellmix and scikit-learn do the same plain EM from a start."""
    inverses = {
        "full": lambda: np.linalg.inv(start.covariances),
        "tied": lambda: np.linalg.inv(start.covariances.mean(axis=0)),
        "diag": lambda: 1 / start.variances,
        "spherical": lambda: 1 / start.variances.mean(axis=1),
    }
    given = {
        "weights_init": start.weights,
        "means_init": start.means,
        "precisions_init": inverses[kind](),
    }
    return {
        "n_components": start.n_components,
        "covariance_type": kind,
        "tol": 0,
        "reg_covar": 1e-6,
    } | given
