"""Passes over rows in another array library's memory, in chunks of bounded size."""

from collections.abc import Iterator
from functools import reduce
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from bellmix.core.arrays import Floats
from bellmix.core.batch import Layout
from bellmix.core.gaussian import Components
from bellmix.core.statistics import Totals
from bellmix.data.device import DeviceRows, to_host
from bellmix.kernels.array_api import Chunk

# The cells of the largest temporary array: large enough to keep a GPU busy.
CHUNK_CELLS = 1 << 23


def _chunks(rows: DeviceRows, model: Components) -> Iterator[tuple[Chunk, Any]]:
    cells = model.factors.size if rows.incomplete else model.means.size
    for start in range(0, rows.n_rows, step := max(1, CHUNK_CELLS // cells)):
        part = slice(start, min(start + step, rows.n_rows))
        known, weights = (None if x is None else x[part] for x in (rows.known, rows.weights))
        yield Chunk(rows.values[part, :], model, known, rows.incomplete), weights


def totals(rows: DeviceRows, components: Components) -> Totals:
    """Sums stay on the device until a model's pass is done."""
    models = []
    for number in range(len(components)):
        parts = (
            chunk.totals(weights) for chunk, weights in _chunks(rows, components.take([number]))
        )
        sums = reduce(lambda a, b: [x + y for x, y in zip(a, b, strict=True)], parts)
        models.append([to_host(field) for field in sums])
    return Totals(*map(np.concatenate, zip(*models, strict=True)))


def per_row(rows: DeviceRows, components: Components, field: str) -> Any:
    parts = [getattr(chunk, field) for chunk, _ in _chunks(rows, components)]
    return array_namespace(rows.values).concat(parts)


def distances(rows: DeviceRows, centres: Floats) -> Any:
    """(n, K) Euclidean distances."""
    xp, (k, d) = array_namespace(rows.values), centres.shape
    model = Components(Layout([k]), centres, np.ones((k, 1, d)), np.zeros(k))
    parts = [xp.linalg.vector_norm(chunk.centred, axis=2).mT for chunk, _ in _chunks(rows, model)]
    return xp.astype(xp.concat(parts), rows.values.dtype)
