"""Per-row results for any source, in the kind of array that the source came as."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bellmix.core.gaussian import Components
from bellmix.data.rows import Rows
from bellmix.data.stream import Stream
from bellmix.engine.passes import is_on_device, score_rows


def map_rows(source: Any, function: Callable[[Rows], Any], width: int | None, dtype: Any) -> Any:
    """`function` of each chunk, end to end: (n,) or (n, width). Lazy for Dask."""
    if isinstance(source, Rows):
        return function(source)
    if isinstance(source, Stream):
        return np.concatenate([function(chunk) for chunk in source])
    return source.map(function, width, dtype)


def per_row(source: Any, components: Components, field: str) -> Any:
    """One field of `RowResults`. Float32 rows in memory give float32."""
    if is_on_device(source):
        from bellmix.engine import on_device

        return on_device.per_row(source, components, field)
    dtype = (
        np.int64
        if field == "labels"
        else source.values.dtype
        if isinstance(source, Rows)
        else float
    )
    width = len(components.means) + (components.backgrounds is not None)
    function = partial(_field, components, field, dtype)
    return map_rows(source, function, width if field == "responsibilities" else None, dtype)


def _field(components: Components, field: str, dtype: Any, rows: Rows) -> Any:
    return getattr(score_rows(rows, components, field), field).astype(dtype, copy=False)
