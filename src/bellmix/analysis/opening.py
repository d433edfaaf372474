"""What every summary and report says first, in words for someone who is no statistician."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from bellmix.analysis.traits import ColumnProfile, traits_in_words
from bellmix.core import text
from bellmix.core.arrays import Floats
from bellmix.fit.findings import Finding
from bellmix.mixture import Mixture, description

NO_FINDINGS = "The automatic checks on this fit raised no warning."
_MOST_PORTRAITS = 30
# Weights that add up to less are proportions, and no count of anything.
_LEAST_COUNT = 10
# A share of the rows that is none at all.
_EMPTY = 1e-9


class Portrait(NamedTuple):
    """One group or component. `label` is its number, or -1 for noise."""

    label: int
    name: str
    size: str
    traits: str

    def __str__(self) -> str:
        return f"{self.name}, {self.size}: {self.traits}."


@dataclass(frozen=True)
class Opening:
    """The terminal prints it, and a report lays out the same sentences."""

    headline: str
    # What the headline's nouns mean.
    meaning: str
    cutoffs: list[str]
    portraits: list[Portrait]
    # Says how to read the portraits.
    key: str
    sureness: list[str]
    findings: list[Finding]
    columns: list[str]

    @property
    def first_findings(self) -> list[Finding]:
        return [found for found in self.findings if found.comes_first]

    @property
    def other_findings(self) -> list[Finding]:
        return [found for found in self.findings if not found.comes_first]

    def __str__(self) -> str:
        doubts = [found.labelled for found in self.other_findings]
        parts = [
            f"{text.wrap(self.headline)}\n{text.wrap(self.meaning)}",
            text.paragraphs(self.cutoffs),
            text.paragraphs(found.labelled for found in self.first_findings),
            text.paragraphs([*map(str, self.portraits), self.key]),
            text.listed("How sure this is", [*self.sureness, *doubts]),
            text.listed("Columns", self.columns),
        ]
        return "\n\n".join(filter(None, parts))


def with_any_doubt(headline: str, findings: list[Finding]) -> str:
    """A reader who stops at the first line must not take a close call for a result."""
    close = any(found.kind == "close_call" for found in findings)
    return headline + " The count is a close call." * close


def portraits_of(
    mixture: Mixture, sizes: Floats, columns: Iterable[ColumnProfile]
) -> tuple[list[Portrait], str]:
    """Of the largest groups or components and any noise, with their key. None of a lone one."""
    if len(sizes) == 1:
        return [], ""
    names, columns, total = description.group_names(mixture), list(columns), sizes.sum()
    noun = "group" if mixture.groups else "component"

    def size_of(k: int) -> str:
        share = sizes[k] / total
        shown = "under 0.1%" if share < 0.001 else f"{share:.{int(not 0.1 <= share <= 0.99)}%}"
        count = f" ({sizes[k]:,.0f} of {total:,.0f})" if total >= _LEAST_COUNT else ""
        return f"{shown} of rows{count}"

    largest = np.argsort(-sizes[: mixture.n_groups], kind="stable")[:_MOST_PORTRAITS]
    largest = largest[sizes[largest] > _EMPTY * total]
    portraits = [
        Portrait(
            k,
            text.printable(f"{noun.capitalize()} {names[k]}"),
            size_of(k),
            traits_in_words(columns, k),
        )
        for k in sorted(largest.tolist())
    ]
    if mixture.noise:
        portraits.append(Portrait(-1, "Noise", size_of(-1), f"stray rows that suit no {noun}"))
    key = f"In brackets: the {noun}'s average or share, against that of all rows."
    if len(largest) < mixture.n_groups:
        key += f" These are the {len(largest)} largest of {mixture.n_groups:,}."
    return portraits, key


def treatments_of(mixture: Mixture) -> list[str]:
    """How each of its columns was fitted, in their order."""
    done = ["fitted as categories"] * mixture.width
    for j, transform in zip_longest(mixture.gaussian_places, mixture.transforms):
        done[j] = f"fitted on the {transform.kind} scale" if transform else "fitted as measured"
    return done


def column_sentences(treatments: Mapping[str, str], left_out: Mapping[str, str]) -> list[str]:
    """From what was done to each column that was read, and why each other one was not read."""
    alike: dict[str, list[str]] = {}
    for name, words in treatments.items():
        alike.setdefault(words, []).append(text.printable(name))
    order = sorted(alike, key=lambda words: (not words.startswith("fitted"), words))
    sentences = [f"{words.capitalize()}: {text.some(alike[words])}." for words in order]
    if scaled := [place for place, words in enumerate(order) if words.endswith("scale")]:
        sentences.insert(
            scaled[-1] + 1,
            "Such a scale pulls in a long tail of large values, so that the tail is not taken for "
            "a group. Averages and cut-offs are still in the column's own units.",
        )
    if reasons := [text.printable(f"{name} ({why})") for name, why in left_out.items()]:
        sentences.append(f"Left out: {text.some(reasons)}.")
    return sentences
