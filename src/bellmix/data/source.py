"""What every source of rows offers, whether it is in memory or not."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from bellmix.core.arrays import Floats

if TYPE_CHECKING:
    from bellmix.data.rows import Rows

Part = TypeVar("Part")


class Source(Protocol):
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def names(self) -> tuple[str, ...] | None: ...
    @property
    def classes(self) -> tuple[str, ...] | None:
        """The names of the known labels, if they were not numbers."""

    @property
    def total_weight(self) -> float:
        """N, the number of observations that the rows stand for."""

    @property
    def n_weighted(self) -> int:
        """How many rows have any weight."""

    def reduce(
        self, function: Callable[[Any], Part], combine: Callable[[Part, Part], Part]
    ) -> Part:
        """Apply `function` to each chunk of rows, and combine the results in a fixed order."""

    def pool(self) -> "Rows":
        """Rows in memory that stand for all of them, for starts and the search."""

    def ranges(self) -> tuple[Floats, Floats]:
        """Each column's least and greatest value, over the rows with any weight."""

    def count_gaps(self) -> tuple[int, int]:
        """How many cells are missing, and in how many rows."""

    def count_labels(self) -> tuple[int, int]:
        """How many rows have a known label, and how many components those labels need."""
