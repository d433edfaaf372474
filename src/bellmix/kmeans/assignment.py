"""Passes with hard assignment, for a batch of sets of centres."""

import operator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bellmix import kernels
from bellmix.core.arrays import Floats, Ints, for_kernel
from bellmix.core.batch import Batch, Layout
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.engine.threads import run_tasks
from bellmix.families.gaussian.passes import GaussianPass
from bellmix.families.matrices import Diagonal

_NO_WEIGHTS, _NO_DISTANCES = np.empty(0), np.empty((0, 0))


@dataclass
class Assignment(Batch):
    """Each row's centre (models, n), with bounds on its distance to that one and to the others.

    Unlike other batches, this one is updated in place by each pass.
    """

    labels: Ints
    uppers: Floats
    lowers: Floats
    per_model = ("labels", "uppers", "lowers")

    @classmethod
    def blank(cls, layout: Layout, n_rows: int) -> "Assignment":
        shape = (len(layout.counts), n_rows)
        return cls(layout, np.full(shape, -1, np.int32), np.full(shape, np.inf), np.zeros(shape))


def frame_around(centres: Floats) -> Floats:
    """An origin and a common scale (2, d) in which float32 tells these centres apart."""
    centres = for_kernel(centres)
    origin = np.sort(centres, axis=0)[len(centres) // 2]
    reaches = np.sort(np.abs(centres - origin).max(axis=1))
    reach = reaches[len(centres) // 2] or reaches[-1] or 1.0
    return np.array([origin, np.full(len(origin), 1 / reach)])


def reassign(
    rows: Rows,
    centres: Floats,
    drifts: Floats,
    frame: Floats,
    assignment: Assignment,
    *,
    tally: bool = False,
    distances: Floats = _NO_DISTANCES,
) -> Floats:
    """Update the assignment, after the centres have moved by `drifts`.

    With `tally`, returns (centres, d + 2): the change in each cluster's sums of w (x - c), w and 1.
    """
    offsets, d = assignment.layout.offsets, rows.n_columns
    # Stages can stop early only for whole vectors of rows, which must then be alike.
    stages = sum(2 * end <= d for end in kernels.hard.STAGE_ENDS) * rows.neighbours_together
    lines, moves = np.empty((len(centres), d + 1 + stages), np.float32), np.empty((len(centres), 3))
    kernels.hard.describe_centres(
        offsets, centres, kernels.strides.strided(centres), drifts, frame, lines, moves
    )
    weights = _NO_WEIGHTS if rows.weights is None else rows.weights
    inputs = (kernels.strides.strided(rows.values), frame, weights, offsets, centres, lines, moves)
    state = (assignment.labels, assignment.uppers, assignment.lowers)
    (changes,) = run_tasks(
        lambda task, sums: kernels.hard.hard_pass(*task, *inputs, *state, *sums, distances),
        rows,
        row_work=len(assignment) * (2 + 0.1 * d) + len(centres) * (0.03 + 0.005 * d),
        scratch_rows=kernels.hard.SPARE_ROWS + d,
        lane_type=np.float32,
        sum_shapes=[(len(centres), d + 2) if tally else (0, 0)],
    )
    return changes


def nearest_centres(rows: Rows, centres: Floats, distances: Floats | None = None) -> Assignment:
    """Assign the rows to one set of centres; `distances` (n,) takes the squared distances."""
    assignment = Assignment.blank(Layout([len(centres)]), rows.n_rows)
    out = _NO_DISTANCES if distances is None else distances[None]
    centres = for_kernel(centres)
    reassign(
        rows, centres, np.zeros(len(centres)), frame_around(centres), assignment, distances=out
    )
    return assignment


def cluster_sums(source: Source, centres: Floats) -> Floats:
    """(K, d + 2): the sums of w (x - c), w and w |x - c|^2 over each centre's nearest rows."""
    return source.reduce(partial(_cluster_sums, for_kernel(centres)), operator.add)


def inertia_of(source: Source, centres: Floats) -> float:
    """sum_i w_i min_k |x_i - c_k|^2."""
    return float(cluster_sums(source, centres)[:, -1].sum())


def _cluster_sums(centres: Floats, rows: Any) -> Floats:
    if not isinstance(rows, Rows):
        totals = _vanishing_gaussians(centres).totals(rows)
        squares = totals.seconds.diagonals().sum(axis=1)
        return np.column_stack([totals.firsts, totals.sizes, squares])
    assignment, distances = (
        Assignment.blank(Layout([len(centres)]), rows.n_rows),
        np.empty((1, rows.n_rows)),
    )
    still = np.zeros(len(centres))
    sums = reassign(
        rows, centres, still, frame_around(centres), assignment, tally=True, distances=distances
    )
    sums[:, -1] = np.bincount(assignment.labels[0], rows.frequencies() * distances[0], len(centres))
    return sums


def labels_of(source: Source, centres: Floats) -> Any:
    """(n,): each row's nearest centre."""
    return source.map(partial(_labels, for_kernel(centres)), None, np.int32)


def _labels(centres: Floats, rows: Any) -> Any:
    if isinstance(rows, Rows):
        return nearest_centres(rows, centres).labels[0]
    return _vanishing_gaussians(centres).row_result(rows, "labels", np.int32)


def distances_to(source: Source, centres: Floats) -> Any:
    """(n, K): each row's distance to every centre, in the rows' own float type."""
    measure = partial(_round_gaussians(centres, 1.0).distances, dtype=source.float_type)
    return source.map(measure, len(centres), source.float_type)


def _vanishing_gaussians(centres: Floats) -> GaussianPass:
    """So narrow that their responsibilities are the hard assignment, for rows on a device."""
    return _round_gaussians(centres, 1e30 * frame_around(centres)[1, 0])


def _round_gaussians(centres: Floats, sharpness: float) -> GaussianPass:
    factors = Diagonal.holding(np.full(centres.shape, sharpness))
    return GaussianPass.unweighted(Layout([len(centres)]), for_kernel(centres), factors)
