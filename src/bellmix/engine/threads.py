"""Running a compiled kernel on several threads."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from bellmix import kernels
from bellmix.core.arrays import Floats, Ints
from bellmix.core.errors import InputError
from bellmix.core.pools import submit
from bellmix.data.rows import Rows

# Estimated nanoseconds of work: the least worth a thread, and the most between checks for Ctrl-C.
_THREAD_WORK = 8e4
_WAVE_WORK = 1.5e8
_WAVE_BYTES = 32 << 20
_CHUNKS = 64
_BLOCK_ROWS = 256
_local = threading.local()


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="bellmix")


if hasattr(os, "register_at_fork"):
    # A forked child has the pool's bookkeeping but none of its threads.
    os.register_at_fork(after_in_child=_pool.cache_clear)


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


@cache
def _cpu_quota() -> float:
    """The container's CPU limit, from cgroup version 2 or 1."""
    for names in ["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]:
        with suppress(OSError, ValueError):
            text = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in names)
            quota, period = map(int, text.split())
            return math.ceil(quota / period) if quota > 0 else math.inf
    return math.inf


def count_threads(n_jobs: int | None) -> int:
    """`n_jobs` if positive; otherwise the CPUs that the process may use, less one for -2, etc.

    None also obeys a limit set on BLAS by threadpoolctl, joblib or OMP_NUM_THREADS.
    """
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    available = int(min(allowed or 1, _cpu_quota()))
    if n_jobs is None:
        return min([available, *(library.num_threads or available for library in _blas())])
    return max(1, available + 1 + n_jobs)


def run_tasks(
    kernel: Callable[[tuple[Ints, Floats, Ints, Ints], list[Floats]], None],
    rows: Rows,
    *,
    row_work: float,
    scratch_rows: int,
    lane_type: type,
    sum_shapes: Sequence[tuple[int, ...]],
) -> list[Floats]:
    """Run a kernel over all rows, and add up what each chunk gives, in the order of the chunks.

    `kernel` gets (counter, scratch, picks, chunk bounds) and a zeroed (chunks, *shape) array for
    each sum; for a shape with no elements that array has no chunks either. `row_work` estimates
    the nanoseconds that a row takes.
    """
    itemsize = np.dtype(lane_type).itemsize
    sizes = [math.prod(shape) for shape in sum_shapes]
    totals: list[Floats] = []
    for bounds in _waves(rows.n_rows, row_work, 8 * sum(sizes)):
        sums: list[Floats] = [
            np.zeros((len(bounds) - 1 if size else 0, *shape))
            for shape, size in zip(sum_shapes, sizes, strict=True)
        ]

        def work(counter: Ints, bounds: Ints = bounds, sums: list[Floats] = sums) -> None:
            picks = np.empty(_BLOCK_ROWS + kernels.vectors.VECTOR_BYTES // itemsize, dtype=np.int64)
            # The extra cache line keeps the rows of a block from competing for one cache set.
            scratch = _scratch(scratch_rows, len(picks) + 64 // itemsize, lane_type)
            kernel((counter, scratch, picks, bounds), sums)

        worth = int(row_work * int(bounds[-1] - bounds[0]) / _THREAD_WORK)
        _share(work, min(rows.n_threads, worth))
        added = [part[0] if len(part) == 1 else part.sum(axis=0) for part in sums]
        totals = [a + b for a, b in zip(totals, added, strict=True)] if totals else added
    return totals


def run_each(task: Callable[[int], None], n_tasks: int, n_threads: int) -> None:
    """Call `task(0)`, `task(1)` and so on, on several threads. No two may write to one place."""
    numbers: SimpleQueue[int | None] = SimpleQueue()
    n_threads = max(1, min(n_threads, n_tasks))
    for number in [*range(n_tasks), *[None] * n_threads]:
        numbers.put(number)

    def work(_: Ints) -> None:
        while (number := numbers.get()) is not None:
            task(number)

    _share(work, n_threads)


def _waves(n_rows: int, row_work: float, chunk_bytes: int) -> Iterator[Ints]:
    """Cut the rows into chunks, and yield the bounds of those to run at once.

    The cuts never depend on the number of threads, so neither do the sums.
    """
    n_chunks = max(2, min(_CHUNKS, _WAVE_BYTES // max(chunk_bytes, 1)))
    # A chunk has to outweigh both its scheduling and the merging of its sums.
    least = max(_THREAD_WORK / 4, 8 * chunk_bytes)
    work = min(max(n_rows * row_work / n_chunks, least), _WAVE_WORK / 4)
    chunk_rows = math.ceil(work / row_work / _BLOCK_ROWS) * _BLOCK_ROWS
    wave_rows = chunk_rows * max(2, min(n_chunks, int(_WAVE_WORK / (chunk_rows * row_work))))
    for start in range(0, n_rows, wave_rows):
        stop = min(start + wave_rows, n_rows)
        bounds = np.arange(start, stop + chunk_rows, chunk_rows)
        bounds[-1] = stop
        yield bounds


def _share(work: Callable[[Ints], None], n_threads: int) -> None:
    """Call `work(counter)` on this thread and on others, which take tasks as they come free."""
    counter = np.zeros(1, dtype=np.int64)
    others = [submit(_pool(), work, counter) for _ in range(n_threads - 1)]
    try:
        work(counter)
    finally:
        for future in others:
            if not future.cancel():
                future.result()


def _scratch(n_rows: int, n_columns: int, dtype: type) -> Floats:
    """This thread's working space, aligned to a cache line, with whatever it last held."""
    n_bytes = n_rows * n_columns * np.dtype(dtype).itemsize
    if len(getattr(_local, "space", ())) < n_bytes:
        space = np.zeros(n_bytes + 64, dtype=np.uint8)
        _local.space = space[-space.ctypes.data % 64 :]
    return np.ndarray((n_rows, n_columns), dtype, _local.space)
