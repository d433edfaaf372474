"""A private DuckDB database that stays off the network and out of the working folder."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bellmix.core.errors import InputError


def literal(text: object) -> str:
    """Quote text for SQL. Macros and COPY options take no bound parameters."""
    return "'" + str(text).replace("\0", "").replace("'", "''") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class Database:
    def __init__(self) -> None:
        import duckdb

        self.folder = Path(tempfile.mkdtemp(prefix="bellmix-"))
        weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)
        self.connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
                "temp_directory": str(self.folder / "spill"),
            }
        )
        self.run("SET enable_progress_bar = false")

    def run(self, query: str) -> list[tuple[Any, ...]]:
        return self.connection.execute(query).fetchall()

    def array(self, query: str) -> np.ndarray:
        """The only column of a query."""
        (values,) = self.connection.execute(query).fetchnumpy().values()
        return np.asarray(values)

    def register(self, name: str, columns: list[np.ndarray]) -> None:
        """Show arrays to SQL as the columns c0, c1, ... of a view."""
        arrays = {f"c{index}": np.ascontiguousarray(values) for index, values in enumerate(columns)}
        self.connection.register(name, arrays)

    def stage(self, content: bytes) -> str:
        """Quote the path of a copy, since DuckDB takes users' paths for globs or URLs."""
        path = self.folder / "input"
        path.write_bytes(content)
        return literal(path)

    @contextmanager
    def explaining(self, failure: str) -> Iterator[None]:
        """Turn DuckDB's errors into ours, without its advice on options that we do not have."""
        import duckdb

        try:
            yield
        except duckdb.Error as error:
            cause = str(error).split("Possible fixes")[0].split("\n\n")[0].split(": ", 1)[-1]
            cause = cause.replace(str(self.folder / "input"), "input").strip().replace("\n", "; ")
            raise InputError(f"{failure}: {cause[:400]}") from error
