"""Threads, forks and Ctrl-C."""

import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import random_mixture, with_gaps
from threadpoolctl import threadpool_limits

from bellmix import GaussianMixture, KMeans
from bellmix.engine.threads import count_threads

X = random_mixture(4, 7).sample(60_000, 0)
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def fitted(n_jobs=2):
    mixtures = [
        GaussianMixture(4, random_state=0, n_jobs=n_jobs).fit(data)
        for data in (X, with_gaps(X, 0.05))
    ]
    kmeans = KMeans(9, random_state=0, n_jobs=n_jobs).fit(X)
    return (
        [m.covariances_.tobytes() for m in mixtures],
        kmeans.cluster_centers_.tobytes(),
        kmeans.inertia_,
    )


def run(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_any_number_of_threads_gives_the_same_bits():
    assert fitted(1) == fitted(2) == fitted(7)


def test_fits_from_several_threads_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fitted, [2] * 4)) == [fitted()] * 4


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fit_after_a_fork():
    expected, context = fitted(), multiprocessing.get_context("fork")
    child = context.Process(target=lambda: os._exit(fitted() != expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_threadpoolctl_limits_the_default():
    with threadpool_limits(1):
        assert count_threads(None) == 1
        assert count_threads(3) == 3


@posix
def test_ctrl_c_stops_an_endless_fit():
    process = run(
        "import numpy as np, bellmix\n"
        "X = np.random.default_rng(0).normal(size=(100_000, 16))\n"
        "bellmix.GaussianMixture(8, tol=0, max_iter=10**9, init_params='random', verbose=1).fit(X)"
    )
    while "Iteration" not in (line := process.stdout.readline()):
        assert line
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=60)[0]


def test_rotations_and_annealing_give_the_same_bits_on_any_threads():
    wide = random_mixture(3, 14, 0, 0.7).sample(300, 0)
    one, three = (
        GaussianMixture(
            [2, 3], covariance_type=["VEV", "VVV"], random_state=0, n_jobs=n_jobs, prior=None
        ).fit(wide)
        for n_jobs in (1, 3)
    )
    assert one.covariances_.tobytes() == three.covariances_.tobytes()
