"""The groups that were found, and their summary."""

import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from bellmix import tuning
from bellmix.analysis.choice import GIVEN_COUNT
from bellmix.analysis.describing import describe
from bellmix.analysis.opening import (
    NO_FINDINGS,
    Opening,
    column_sentences,
    portraits_of,
    treatments_of,
    with_any_doubt,
)
from bellmix.analysis.traits import Description
from bellmix.core import text
from bellmix.core.arrays import Floats, Ints
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.fit.findings.finding import Finding
from bellmix.grouping.columns import gaussian_among, names_of, on_columns, part_of
from bellmix.grouping.stability import Stability
from bellmix.mixture import Mixture, description
from bellmix.mixture.cutoffs import Intervals, cutoff_sentences, range_in_refits

_MOST_TABLED = 20


@dataclass(frozen=True)
class Clustering:
    # On the fitted columns, with its transforms and groups.
    mixture: Mixture
    # Of all the columns; which of them were fitted; and which were set aside as codes.
    names: tuple[str, ...]
    places: list[int]
    aside: list[int]
    n_rows: int
    # How many of them the groups were found on.
    n_sampled: int
    # (G,): the weight of the rows that each group is given.
    sizes: Floats
    # See `Grouping`.
    basis: str
    stability: Stability
    # What sets the groups apart in the sample.
    profile: Description
    # Why each of a file's other columns was not read.
    left_out: dict[str, str] = field(default_factory=dict)
    reword: Callable[[str], str] = str
    KEY: ClassVar[str] = (
        "A group is made of one or more components, which are bell-shaped clouds of rows. "
        "Stability is how much of a group stays the same when the rows are resampled, from 0 to 1."
    )

    @classmethod
    def of(
        cls,
        source: Source,
        sample: Rows,
        places: list[int],
        aside: list[int],
        mixture: Mixture,
        basis: str,
        stability: Stability,
    ) -> Self:
        names = names_of(source)
        sizes = source.reduce(partial(_sizes, mixture, places), operator.add)
        profile = describe_groups(mixture, sample, places, aside)
        counts = source.n_rows, sample.n_rows
        result = cls(mixture, names, places, aside, *counts, sizes, basis, stability, profile)
        details = mixture.details | result.details()
        if mixture.n_features == 1:
            (column,) = gaussian_among(sample, places)
            details["data_range"] = np.array(source.ranges())[:, column].tolist()
        return replace(result, mixture=mixture.replace(details=details))

    def labels(self, rows: Rows) -> Ints:
        """For rows with all the columns, fitted or not."""
        return self.mixture.predict(on_columns(rows, self.places))

    def probabilities(self, rows: Rows) -> Floats:
        return self.mixture.predict_proba(on_columns(rows, self.places))

    @property
    def n_groups(self) -> int:
        return self.mixture.n_groups

    @cached_property
    def cutoff_intervals(self) -> Intervals | None:
        transforms = self.mixture.transforms
        refits = [refit.replace(transforms=transforms) for refit in self.stability.refits]
        return range_in_refits(self.mixture, refits)

    @property
    def findings(self) -> list[Finding]:
        return [replace(found, message=self.reword(found.message)) for found in self._findings()]

    def _findings(self) -> Iterator[Finding]:
        counts = self.stability.counts
        if self.basis == "overlap":
            message = (
                "The rows dip between the groups, but too little, or they are too few, to rule out "
                "one continuous spread. Treat the groups as segments, and not as separate kinds."
            )
            yield Finding("overlapping", None, message)
        if counts.get(self.n_groups, 0) < tuning.STABLE * sum(counts.values()):
            rival = max(set(counts) - {self.n_groups}, key=counts.__getitem__)
            message = f"The count is not sure. Look at n_clusters={rival} too."
            if rival == 1:
                message = "The count is not sure. The rows may be one continuous spread."
            yield Finding("close_call", None, message)
        small = self.sizes < tuning.SMALL_GROUP * self.sizes.sum()
        doubts = {
            "unstable": (
                (self.stability.jaccard < tuning.STABLE) & (self.n_groups > 1),
                "Many rows change group when the rows are resampled",
            ),
            "small_group": (
                small & (self.sizes < self.sizes.mean() / 10),
                f"Under {tuning.SMALL_GROUP:.0%} of the rows, which may be outliers or a code for "
                "missing",
            ),
        }
        for kind, (which, words) in doubts.items():
            if groups := np.flatnonzero(which).tolist():
                listed = f"group{'s' * (len(groups) > 1)} {text.some(list(map(str, groups)))}"
                yield Finding(kind, groups[0], f"{words}: {listed}.", others=tuple(groups[1:]))

    def treatments(self) -> dict[str, str]:
        """What was done to each column."""
        done = dict.fromkeys(range(len(self.names)), "left out as constant")
        done |= dict.fromkeys(self.aside, "described but not fitted")
        done |= zip(self.places, treatments_of(self.mixture), strict=True)
        return {self.names[j]: words for j, words in done.items()}

    def details(self) -> dict[str, Any]:
        """What a model file records beside the parameters."""
        return {
            "n_rows": self.n_rows,
            "n_groups": self.n_groups,
            "sizes": self.sizes.tolist(),
            "basis": self.basis,
            "stability": self.stability.jaccard.tolist(),
            "resampled_counts": self.stability.counts,
            "treatments": self.treatments(),
            "findings": [asdict(finding) for finding in self.findings],
        }

    def opening(self) -> Opening:
        rows = text.plural(self.n_rows, "row")
        headline = f"{text.plural(self.n_groups, 'group')} in {rows}."
        if self.n_groups == 1 and self.basis != "given":
            headline = f"No separate groups were found in {rows}."
        return Opening(
            with_any_doubt(headline, self.findings),
            self.reword(self._meaning()),
            cutoff_sentences(self.mixture, self.cutoff_intervals),
            *portraits_of(self.mixture, self.sizes, self.profile.columns.values()),
            list(self._sureness()),
            self.findings,
            column_sentences(self.treatments(), self.left_out),
        )

    def _meaning(self) -> str:
        if self.basis == "given":
            return "The rows were cut into that many, whether or not they thin out between them."
        if self.basis == "overlap":
            return "The count is tentative, since the groups overlap."
        if self.n_groups > 1:
            return "Clear valleys, where the rows thin out, part the groups."
        return (
            "No clear valley, where the rows thin out, parts them. To cut them into segments "
            "anyway, give n_clusters."
        )

    def _sureness(self) -> Iterator[str]:
        counts, held = self.stability.counts, self.stability.jaccard
        if self.basis == "given":
            yield GIVEN_COUNT
        elif counts:
            others = [
                f"{k} in {text.plural(times, 'resample')}"
                for k, times in counts.items()
                if k != self.n_groups
            ]
            yield (
                f"The count was {self.n_groups} in {counts.get(self.n_groups, 0)} of "
                f"{sum(counts.values())} resamples (refits to rows drawn at random from these)."
                + f" It was {', and '.join(others)}."
                * bool(others)
            )
        elif self.n_groups == 1:
            yield "A single bell shape describes the rows better than any mix that was tried."
        if self.n_groups > 1:
            yield (
                f"When the rows are resampled, each group stays {math.floor(100 * held.min())}% "
                f"the same or more, on average. Under {tuning.STABLE:.0%} counts as unstable."
            )
        if self.n_sampled == tuning.GROUPING_ROWS < self.n_rows:
            yield f"The groups were found on a sample of {self.n_sampled:,} rows."
        if not self.findings:
            yield NO_FINDINGS

    def cells(self) -> list[list[str]]:
        components = np.bincount(self.mixture.component_labels)
        figures = zip(self.sizes, components, self.stability.jaccard, strict=True)
        return [["group", "rows", "share", "components", "stability"]] + [
            [str(g), f"{size:,.0f}", f"{size / self.sizes.sum():.1%}", str(count), f"{held:.2f}"]
            for g, (size, count, held) in enumerate(figures)
        ]

    def profile_key(self) -> str:
        count = len(self.places)
        return (
            'Means and shares. "Explained" is the part of the variance that lies between the '
            "groups."
        ) + f" These are the {_MOST_TABLED} most telling of {count}." * (count > _MOST_TABLED)

    def profile_cells(self) -> list[list[str]]:
        """The groups' means and shares: fitted columns, then the others that differ among them."""
        if self.n_groups == 1:
            return []
        shown = [
            column
            for column in self.profile.columns.values()
            if column.fitted or column.explained >= tuning.TELLING_SHARE
        ]
        others = [column for column in shown if not column.fitted][: _MOST_TABLED // 2]
        shown = [column for column in shown if column.fitted][:_MOST_TABLED] + others
        # As if all were fitted, for one table without errors and tests.
        plain = {c.name: replace(c, fitted=True, standard_errors=None) for c in shown}
        cells = replace(self.profile, columns=plain).cells(fitted=True)
        # Of a flag's two levels, the second says it all.
        spare = {column.labels[0] for column in shown if len(column.labels) == 2}
        for row, following in pairwise(cells):
            following[-1] = row[-1] if row[0] in spare else following[-1]
        return [row for row in cells if row[0] not in spare]

    def as_json(self) -> dict[str, Any]:
        fitted = [self.names[j] for j in self.places]
        parts = {
            "description": self.profile.as_json(),
            "mixture": description.as_json(self.mixture),
        }
        return {"columns": fitted} | self.details() | parts

    def summary(self) -> str:
        parts = [str(self.opening())]
        if self.n_groups > 1:
            parts += [
                f"{text.table(self.cells())}\n{text.wrap(self.KEY)}",
                f"{text.table(self.profile_cells())}\n{text.wrap(self.profile_key())}",
            ]
        return "\n\n".join(parts)


def describe_groups(
    mixture: Mixture, source: Source, places: list[int], aside: list[int]
) -> Description:
    """On the fitted columns of `source`, and on those that were set aside."""
    return describe(mixture, part_of(source, places), part_of(source, aside) if aside else None)


def _sizes(mixture: Mixture, places: list[int], rows: Rows) -> Floats:
    labels = mixture.predict(on_columns(rows, places))
    return np.bincount(labels, rows.frequencies(), mixture.n_groups).astype(float)
