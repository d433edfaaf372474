"""The command line, start-up and memory, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.fits import PENGUINS
from benchmarks.peers import scratch
from benchmarks.timing import Row, groups, run_python, seconds

SCRIPT = """
import sys, pandas as pd
from sklearn.mixture import GaussianMixture
frame = pd.read_csv(sys.argv[1])
X = frame.to_numpy()
model = GaussianMixture(int(sys.argv[2]), random_state=0).fit(X)
if len(sys.argv) > 3:
    shares = model.predict_proba(X)
    frame["component"], frame["probability"] = shares.argmax(axis=1), shares.max(axis=1)
    frame[[f"responsibility_{k}" for k in range(shares.shape[1])]] = shares
    frame["log_density"] = model.score_samples(X)
    frame.to_csv(sys.argv[3], index=False)
"""
# The kernel's high-water mark, which a new program does not inherit.
PEAK = "int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1000"
MEASURED_COMMAND = f"""
import atexit, sys
from bellmix.cli import main
atexit.register(lambda: print({PEAK}))
main()
"""
FIT_MEMORY = f"""
import numpy as np, bellmix
rng = np.random.default_rng(0)
X = rng.standard_normal((10_000_000, 8))
for k, mean in enumerate(rng.normal(size=(16, 8)) * 2):
    X[k::16] += mean
bellmix.GaussianMixture(2).fit(X[:500])
before = {PEAK}
bellmix.GaussianMixture(16, random_state=0).fit(X)
print({PEAK} - before)
"""


def bellmix(*arguments, **options):
    return run_python("from bellmix.cli import main; main()", *arguments, **options)


def _frame(X):
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])])


def commands():
    """Whole commands, beside a pandas and scikit-learn script."""
    for arguments in ["--help"], ["params", "-k", 5]:
        yield Row(f"bellmix {arguments[0]}", seconds(lambda a=arguments: bellmix(*a), budget=1))
    ours, theirs = (
        seconds(lambda m=module: run_python(f"from {m} import GaussianMixture"), budget=3)
        for module in ("bellmix", "sklearn.mixture")
    )
    yield Row(
        "import GaussianMixture",
        ours,
        {"scikit-learn": theirs},
        "ours includes scikit-learn's base",
    )
    source, output, model = scratch("in.csv"), scratch("out.csv"), scratch("model.json")
    for n in 300, 20_000, 1_000_000:
        _frame(groups(n, 8, 5, 6, seed=2)[0]).to_csv(source, index=False)
        fit = ["fit", source, "-k", 5, "--covariance", "full", "--model", model]
        bellmix(*fit)
        for name, extra in ("fit", []), ("fit --output", [output]):
            ours = seconds(
                lambda fit=fit, e=extra: bellmix(*fit, *(["--output", *e] if e else [])), budget=3
            )
            yield Row(
                f"{name}, {n:,} x 8 CSV",
                ours,
                {"script": seconds(lambda e=extra: run_python(SCRIPT, source, 5, *e), budget=3)},
            )
        yield Row(
            f"predict, {n:,} rows",
            seconds(lambda: bellmix("predict", model, source, "--output", output)),
        )
        yield Row(
            f"fit --report, {n:,} rows",
            seconds(lambda fit=fit: bellmix(*fit, "--report", scratch("r.html"))),
        )


def first_runs():
    """The first run ever, which compiles, and Ctrl-C."""
    runs = {
        "fit at a given K": [
            "fit",
            PENGUINS.with_name("five_points.csv"),
            "-k",
            2,
            "--covariance",
            "full",
        ],
        "penguins at a given K (missing cells)": ["fit", PENGUINS, "-k", 3, "--covariance", "full"],
        "penguins with selection (missing cells)": ["fit", PENGUINS],
    }
    for number, (name, arguments) in enumerate(runs.items()):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(scratch(f"cache{number}"))}
        cold, warm = (
            seconds(lambda a=arguments, e=environment: bellmix(*a, env=e), most=1) for _ in range(2)
        )
        yield Row(f"first run: {name}", cold, note=f"{warm:.2f} s the next time")
    code = "import bellmix, numpy as np; X = np.random.rand(1_000_000, 64); print(); "
    code += "bellmix.GaussianMixture(64).fit(X)"
    waits = []
    for delay in 1.5, 3, 6:
        process = subprocess.Popen(
            [sys.executable, "-uc", code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        process.stdout.readline()
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        started = time.perf_counter()
        process.wait()
        waits.append(time.perf_counter() - started)
    yield Row("Ctrl-C to exit, 1,000,000 x 64, K = 64", max(waits), note="the worst of three")


def memory():
    """Peak memory (Linux only)."""
    extra = float(run_python(FIT_MEMORY))
    yield Row("fit, 10,000,000 x 8, K = 16", note=f"{extra:.0f} MB beyond the input and libraries")
    truth, path = groups(1, 8, 5, 6, seed=2)[1], scratch("large.parquet")
    for n in 2_500_000, 25_000_000:
        tables = (
            pa.Table.from_pandas(_frame(truth.sample(500_000, seed)))
            for seed in range(n // 500_000)
        )
        first = next(tables)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for table in tables:
                writer.write_table(table)
        for extra in [], ["--output", scratch("rows.parquet")]:
            started = time.perf_counter()
            peak = run_python(
                MEASURED_COMMAND, "fit", path, "-k", 5, "--covariance", "full", *extra
            ).split()[-1]
            name = f"bellmix fit{' --output' if extra else ''}, {n:,} x 8 Parquet"
            yield Row(name, time.perf_counter() - started, note=f"peak {float(peak):.0f} MB")
    for n in 100_000, 1_000_000:
        X = groups(n, 30, 5)[0]
        X[np.random.default_rng(0).random(X.shape) < 0.1] = np.nan
        np.save(scratch("gaps.npy"), X)
        elapsed, extra = map(float, run_python(GAPS_MEMORY, scratch("gaps.npy")).split())
        yield Row(
            f"10 iterations, {n:,} x 30, 10% missing",
            elapsed,
            note=f"{extra:.0f} MB beyond the input",
        )


GAPS_MEMORY = f"""
import sys, time, numpy as np, bellmix
X = np.load(sys.argv[1])
start = bellmix.GaussianMixture(5, max_iter=3).fit(X[:2000]).mixture_
before, started = {PEAK}, time.perf_counter()
bellmix.GaussianMixture(5, init_params=start, tol=0, max_iter=10).fit(X)
print(time.perf_counter() - started, {PEAK} - before)
"""
