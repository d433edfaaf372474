"""Loading the formats whose columns have types: Parquet and NumPy's .npy."""

import io

import numpy as np

from bellmix.core.errors import InputError
from bellmix.tables.database import Database
from bellmix.tables.grid import Grid, column_list


def load_parquet(database: Database, content: bytes) -> Grid:
    source = f"read_parquet({database.stage(content)}, hive_partitioning = false)"
    with database.explaining("The Parquet file cannot be read"):
        headings = [row[0] for row in database.run(f"DESCRIBE FROM {source}")]
        return _load(database, f"{source} AS file({column_list(len(headings))})", headings)


def load_array(database: Database, content: bytes) -> Grid:
    try:
        array = np.load(io.BytesIO(content), allow_pickle=False)
    except (ValueError, EOFError, MemoryError) as error:
        raise InputError(f"The .npy file cannot be read: {error}") from error
    if array.ndim not in (1, 2):
        raise InputError(f"The array has shape {array.shape}; a table has one or two dimensions.")
    if array.dtype.names:
        headings = list(array.dtype.names)
        columns = [array[name] for name in headings]
    else:
        columns = [array] if array.ndim == 1 else list(array.T)
        headings = [""] * len(columns)
    column_list(len(columns))
    if any(values.dtype.kind not in "biufU" or values.ndim != 1 for values in columns):
        raise InputError(f"The array holds {array.dtype}, not real numbers or text.")
    widest = {"b": np.bool_, "i": np.int64, "u": np.uint64, "f": np.float64, "U": np.object_}
    database.register("arrays", [values.astype(widest[values.dtype.kind]) for values in columns])
    return _load(database, "arrays", headings)


def _load(database: Database, source: str, headings: list[str]) -> Grid:
    [(count,)] = database.run(f"CREATE TABLE grid AS FROM {source}")
    return Grid(len(headings), range(1, count + 1), headings=headings)
