"""A finding, and the grouping of those that repeat."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bellmix.core.text import plural
from bellmix.data.rows import Keys, column_label

_SERIOUS = {
    "collapsed",
    "too_small",
    "outliers",
    "not_converged",
    "likelihood_fell",
    "small_weights",
    "unidentified",
}
# More findings of one kind than this become one, which names this many of the others.
_MOST_ALIKE, _MOST_NAMED = 2, 5


class FitWarning(UserWarning):
    """A fit has a serious finding, which its `findings_` also lists.

    It is a `UserWarning`. A fit that did not converge gives scikit-learn's `ConvergenceWarning`.

    Examples
    --------
    >>> import warnings
    >>> from bellmix import FitWarning, GaussianMixture
    >>> with warnings.catch_warnings(action="ignore", category=FitWarning):
    ...     model = GaussianMixture().fit([[1], [2], [4], [8]], sample_weight=[0.25] * 4)
    >>> model.findings_[0].kind
    'small_weights'
    """


@dataclass(frozen=True)
class Finding:
    """`component` and `column` are numbers, or None where the finding is not about one."""

    kind: str
    component: int | None
    message: str
    column: int | None = None
    # The other components, or else columns, of which the same holds.
    others: tuple[int, ...] = ()

    @property
    def serious(self) -> bool:
        return self.kind in _SERIOUS

    @property
    def comes_first(self) -> bool:
        """Whether a summary must say it before the components, which could mislead without it."""
        return self.serious or self.kind in ("fewer_groups", "skewed")

    @property
    def label(self) -> str:
        return "Warning" if self.serious else "Note"

    @property
    def labelled(self) -> str:
        return f"{self.label}: {self.message}"

    def __str__(self) -> str:
        return self.message


def grouped(findings: Sequence[Finding], names: tuple[str, ...] | None) -> list[Finding]:
    """Serious ones first. Where a kind repeats, its first finding stands for the rest."""
    kinds: dict[tuple[str, bool], list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: not finding.serious):
        kinds.setdefault((finding.kind, finding.component is None), []).append(finding)
    listed = []
    for (_, about_columns), (first, *rest) in kinds.items():
        if len(rest) < _MOST_ALIKE:
            listed += [first, *rest]
            continue
        places = [other.column if about_columns else other.component for other in rest]
        others = tuple(place for place in places if place is not None)
        named = [
            column_label(names, place).removeprefix("column ") if about_columns else str(place)
            for place in others[:_MOST_NAMED]
        ]
        named += [plural(len(others) - _MOST_NAMED, "other")] * (len(others) > _MOST_NAMED)
        noun = "columns" if about_columns else "components"
        also = f"Much the same holds for {noun} {', '.join(named[:-1])} and {named[-1]}."
        listed.append(replace(first, message=f"{first.message} {also}", others=others))
    return listed


def some_columns(names: Keys, columns: Sequence[int]) -> str:
    more = f" (and {plural(len(columns) - 1, 'other')})" if len(columns) > 1 else ""
    return column_label(names, columns[0]) + more
