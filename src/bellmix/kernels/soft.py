"""The fused pass with soft assignment: each thread runs it until no task is left.

A task is one chunk of rows under one model. It has its own place in the output, so results do
not depend on which thread takes it.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmix.core.arrays import Floats, Ints
from bellmix.core.row_results import RowResults
from bellmix.kernels import missing
from bellmix.kernels.categories import LevelInputs, add_level_terms, tally_levels
from bellmix.kernels.compiling import compiled
from bellmix.kernels.expectation import load_block, log_terms, noise_terms, normalise
from bellmix.kernels.low_rank import Projections, add_sketch, low_rank_terms
from bellmix.kernels.moments import add_moments, pack_rows
from bellmix.kernels.skipping import live_terms
from bellmix.kernels.strides import Strided
from bellmix.kernels.tiles import TILE
from bellmix.kernels.vectors import claim, lanes_of


class RowInputs(NamedTuple):
    """`weights` (n,) and `labels` (models or 1, n; -1 for unknown) may be empty."""

    table: Strided
    # The origin and the scale (2, d) with which cells are loaded.
    frame: Floats
    weights: Floats
    labels: Ints
    # Where each model's own rows begin in the table; empty if all models read the same rows.
    first_rows: Ints


class ModelInputs(NamedTuple):
    """Model m owns components `offsets[m]` to `offsets[m + 1]`."""

    offsets: Ints
    means: Floats
    factors: Floats
    # Empty if every row's label is known and only the moments are wanted.
    constants: Floats
    # Each model's log term for noise; empty without it.
    backgrounds: Floats
    # The noise box (3, d): its low and high ends, and how fast the log term falls beyond them.
    box: Floats


def scratch_rows(d: int, n_components: int) -> int:
    """How many rows of scratch space `soft_pass` needs."""
    return 3 + 4 * d + TILE + n_components + 1


@compiled
def soft_pass(
    workspace: tuple[Ints, Floats, Ints, Ints],
    rows: RowInputs,
    models: ModelInputs,
    conditionals: missing.Conditionals,
    cells: missing.MissingCells | None,
    levels: LevelInputs | None,
    projections: Projections | None,
    queue: Ints | None,
    least_share: float,
    scores: Floats,
    totals: Floats,
    results: RowResults,
) -> None:
    """Run the E-step on the workspace's chunks, and fill the outputs that are not empty.

    `scores` (chunks, models, 2) and `totals` (chunks, components, ...) are added to. The code for
    an argument that is None is compiled out: `conditionals` and `cells` are for missing cells,
    `levels` for categorical columns and `projections` for low-rank covariances. With room for a
    `queue`, components far from a block are skipped, which serves only those two outputs. Either
    way, responsibilities below `least_share` may be left out of the totals.
    """
    counter, scratch, picks, bounds = workspace
    table, frame, weights, known, first_rows = rows
    offsets, means, factors, constants, backgrounds, box = models
    log_densities, labels, responsibilities, imputed = results
    d, n_models, noise = means.shape[1], len(offsets) - 1, len(backgrounds) > 0
    block_rows = len(picks) - lanes_of(scratch)
    per_row, block, packed = scratch[:3], scratch[3 : 3 + d], scratch[3 + d : 3 + 2 * d]
    centred, weighted = scratch[3 + 2 * d :], scratch[3 + 3 * d :]
    terms = scratch[3 + 4 * d + TILE :]
    gap = -math.log(least_share)
    # Where whole vectors are skipped, a diagonal's moments cost less than copying the rows.
    packs = d > 5 and (queue is None or factors.shape[1] > 1)
    for i in range(d, d + TILE):
        for t in range(block_rows):
            weighted[i, t] = 0
    while True:
        task = claim(counter)
        if task >= (len(bounds) - 1) * n_models:
            break
        chunk, model = task // n_models, task % n_models
        low, high = offsets[model], offsets[model + 1]
        n_components, n_terms = high - low, high - low + noise
        start, n_cells = bounds[chunk], 0
        first_row = first_rows[model] if len(first_rows) else 0
        if queue is not None:
            for k in range(n_components):
                queue[k] = k
        while start < bounds[chunk + 1]:
            count = min(block_rows, bounds[chunk + 1] - start)
            for t in range(count):
                picks[t] = first_row + start + t
            width = load_block(table, picks, count, frame, block)
            if noise:
                noise_terms(block, width, backgrounds[model], box, terms[n_components])
            if cells is not None:
                count, n_cells = missing.find_missing(block, count, width, cells)
                width = (count + lanes_of(block) - 1) & -lanes_of(block)
                missing.condition(block, count, conditionals, model, cells)
            for t in range(width):
                per_row[0, t] = t < count
            for t in range(count if len(weights) else 0):
                per_row[0, t] = weights[start + t]

            if queue is not None:
                own = slice(low, high)
                model_parts = means[own], factors[own], constants[own]
                n_components = n_terms = live_terms(
                    block, width, *model_parts, gap, queue, per_row, packed, terms
                )
            elif len(constants) == 0:
                for k in range(n_components):
                    for t in range(width):
                        terms[k, t] = 0
            else:
                at_once = 1 if n_cells else n_components
                for k in range(0, n_components, at_once):
                    if cells is not None:
                        missing.fill(block, n_cells, k, cells)
                    own = slice(low + k, low + k + at_once)
                    if projections is None:
                        log_terms(block, width, means[own], factors[own], constants[own], terms[k:])
                    else:
                        whitening = factors[own], projections.rows[own], projections.ranks[own]
                        low_rank_terms(
                            block, width, means[own], *whitening, constants[own], terms[k:]
                        )
            if cells is not None:
                missing.correct_terms(terms, count, n_components, noise, conditionals, cells)
            if levels is not None:
                add_level_terms(levels, first_row + start, count, model, n_terms, terms)
            for t in range(count if len(known) else 0):
                label = known[min(model, len(known) - 1), start + t]
                for k in range(n_terms if label >= 0 else 0):
                    if k != label:
                        terms[k, t] = -np.inf
            plain = count == width and len(weights) + len(log_densities) + len(labels) == 0
            normalise(
                terms,
                n_terms,
                width,
                per_row,
                scores[chunk, model],
                plain,
                None if queue is None else gap,
            )

            for t in range(count if len(log_densities) else 0):
                log_densities[start + t] = per_row[1, t]
            for t in range(count if len(labels) else 0):
                labels[start + t] = per_row[2, t] if per_row[2, t] < n_components else -1
            for t in range(count if len(responsibilities) else 0):
                for k in range(n_terms):
                    responsibilities[start + t, k] = terms[k, t]
            if cells is not None:
                missing.impute(
                    terms, n_cells if len(imputed) else 0, n_components, cells, imputed[start:]
                )
                missing.sum_spreads(terms, count if len(totals) else 0, n_components, cells)
            if levels is not None:
                tally_levels(levels, first_row + start, count, chunk, model, n_components, terms)
            for k in range(n_components if len(totals) else 0):
                if cells is not None:
                    missing.fill(block, n_cells, k, cells)
                kept = -1
                if packs:
                    kept = pack_rows(block, width, terms, k, per_row, least_share, picks, packed)
                if kept != 0:
                    source, size = (block, count) if kept < 0 else (packed, kept)
                    c = low + (k if queue is None else queue[k])
                    shares, mean, out = terms[k:], means[c:], totals[chunk, c]
                    if projections is not None:
                        own_rows, rank = projections.rows[c:], projections.ranks[c]
                        add_sketch(source, size, shares, mean, own_rows, rank, weighted, out)
                        out = out[-3:]
                    starts = None if queue is None else picks
                    add_moments(source, size, shares, mean, 0, centred, weighted, out, starts)
            start += count
        if cells is not None:  # noqa: SIM102 - Numba only prunes a bare test for None
            if len(totals):
                missing.flush_spreads(totals[chunk, low:high], cells)
