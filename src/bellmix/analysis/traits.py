"""What sets each component apart, as figures and in words."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bellmix.core import text
from bellmix.core.arrays import Floats
from bellmix.mixture.classification import Classification

# A trait is put in words if it lies this many deviations from all rows': a small effect for Cohen.
_NOTABLE = 0.2
_MOST_IN_WORDS, _MOST_LEVELS_TABLED = 4, 12


class Trait(NamedTuple):
    """One component's mean of a column, or its share of one level."""

    component: int
    column: str
    level: str | None
    value: float
    # Only for a column that was not fitted.
    standard_error: float | None
    overall: float
    # value - overall, in standard deviations of all rows.
    effect: float
    fitted: bool

    def __str__(self) -> str:
        if self.level is not None:
            return f"{self.column} = {self.level} ({self.value:.0%} against {self.overall:.0%})"
        gap = abs(self.value - self.overall)
        value, overall = (text.number(x, gap, digits=3) for x in (self.value, self.overall))
        return f"{'high' if self.effect > 0 else 'low'} {self.column} ({value} against {overall})"


@dataclass(frozen=True)
class ColumnProfile:
    """A column across the components: one mean each, or the share of each of its levels."""

    name: str
    # None for numbers.
    levels: tuple[str, ...] | None
    # (K, 1) or (K, levels).
    values: Floats
    # (1,) or (levels,): the mean and the standard deviation in all rows.
    overall: Floats
    deviations: Floats
    # (K,): each component's share of the rows.
    weights: Floats
    fitted: bool = True
    # For a column that was not fitted: the values' errors, and Wald's test that all are equal.
    standard_errors: Floats | None = None
    p_value: float | None = None

    @property
    def effects(self) -> Floats:
        return (self.values - self.overall) / np.where(self.deviations > 0, self.deviations, np.inf)

    @property
    def explained(self) -> float:
        """The share of its variance that lies between the components."""
        between = np.nansum(self.weights[:, None] * (self.values - self.overall) ** 2)
        total = (self.deviations**2).sum()
        return min(float(between / total), 1.0) if total > 0 else 0.0

    @property
    def labels(self) -> list[str]:
        return [f"{self.name} = {level}" for level in self.levels] if self.levels else [self.name]

    def traits(self, k: int) -> list[Trait]:
        errors = self.standard_errors
        return [
            Trait(
                k,
                self.name,
                self.levels[j] if self.levels else None,
                float(self.values[k, j]),
                None if errors is None else float(errors[k, j]),
                float(self.overall[j]),
                float(effect),
                self.fitted,
            )
            for j, effect in enumerate(self.effects[k])
        ]

    def most_telling(self, k: int) -> Trait:
        """Its mean, or the level that the component has most in excess."""
        return self.traits(k)[int(np.nan_to_num(self.values[k] - self.overall).argmax())]


@dataclass(frozen=True, repr=False)
class Description:
    """It prints as text, and `pandas.DataFrame(description.traits())` makes a frame of it."""

    # What each component is called, with any noise last.
    names: list[str]
    # By name: the fitted columns and then the others, each with the most telling first.
    columns: dict[str, ColumnProfile]
    classification: Classification

    @property
    def weights(self) -> Floats:
        return self.classification.sums.sum(axis=0) / self.classification.sums.sum()

    def traits(self, component: int | None = None) -> list[Trait]:
        """Those of one component or of each in turn, the furthest from all rows' first."""
        chosen = range(len(self.names)) if component is None else [component]
        found = [t for k in chosen for column in self.columns.values() for t in column.traits(k)]
        return sorted(found, key=lambda t: (t.component, -abs(np.nan_to_num(t.effect))))

    def sentences(self) -> list[str]:
        return [
            f"{text.printable(name)} ({weight:.1%} of rows): "
            f"{traits_in_words(self.columns.values(), k)}."
            for k, (name, weight) in enumerate(zip(self.names, self.weights, strict=True))
        ]

    def cells(self, *, fitted: bool) -> list[list[str]]:
        """A row for each mean and each of the commonest levels; none without such columns."""
        rows = []
        for column in (c for c in self.columns.values() if c.fitted == fitted):
            commonest = np.sort(np.argsort(-column.overall, kind="stable")[:_MOST_LEVELS_TABLED])
            notes = [f"{column.explained:.0%}", *([] if fitted else [_p_text(column.p_value)])]
            for j in commonest.tolist():
                rows.append([column.labels[j], *_figures(column, j), *notes])
                notes = [""] * len(notes)
        header = ["column", *self.names, "all rows", "explained", *([] if fitted else ["p"])]
        return [header, *rows] if rows else []

    def as_json(self) -> dict[str, Any]:
        def listed(values: Floats | None) -> Any:
            return None if values is None else np.ma.masked_invalid(values).tolist()

        arrays = ("values", "standard_errors", "overall")
        plain = ("name", "levels", "fitted", "explained", "p_value")
        columns = [
            {key: getattr(c, key) for key in plain}
            | {key: listed(getattr(c, key)) for key in arrays}
            for c in self.columns.values()
        ]
        return {"components": self.names, "sentences": self.sentences(), "columns": columns}

    def table_of_others(self) -> str:
        """Of the columns that were not fitted, or nothing."""
        if not (cells := self.cells(fitted=False)):
            return ""
        return (
            "Columns that were not fitted, by the BCH method (standard errors); p tests that "
            f"all are equal:\n{text.table(cells)}"
        )

    def table(self, *, fitted: bool = True) -> str:
        """`fitted` says whether to table the fitted columns too."""
        parts = [f"What sets each apart from all rows:\n{text.paragraphs(self.sentences())}"]
        if fitted:
            parts.append(text.table(self.cells(fitted=True)))
        return "\n\n".join(filter(None, [*parts, self.table_of_others()]))

    def __repr__(self) -> str:
        return self.table()


def traits_in_words(columns: Iterable[ColumnProfile], k: int) -> str:
    """The few that set component k apart the most."""
    traits = [column.most_telling(k) for column in columns]
    notable = sorted((t for t in traits if abs(t.effect) >= _NOTABLE), key=lambda t: -abs(t.effect))
    words = "; ".join(map(str, notable[:_MOST_IN_WORDS]))
    return text.printable(words) or "near the average in every column"


def _figures(column: ColumnProfile, j: int) -> list[str]:
    def shown(value: float) -> str:
        share = column.levels and not math.isnan(value)
        return f"{value:.3f}" if share else text.number(value, np.nan_to_num(column.deviations[j]))

    figures = [shown(value) for value in column.values[:, j]]
    for k, error in enumerate(
        () if column.standard_errors is None else column.standard_errors[:, j]
    ):
        figures[k] += f" ({shown(error) if column.levels else text.number(error, digits=2)})"
    return [*figures, shown(column.overall[j])]


def _p_text(p_value: float | None) -> str:
    return "" if p_value is None else "<0.001" if p_value < 0.001 else f"{p_value:.3f}"
