"""The choice among candidates, in plain words."""

from collections.abc import Iterable

from bellmix.core import text
from bellmix.families.structures import structure_named
from bellmix.search.candidates import Selection

GIVEN_COUNT = "The count was given, so no other was tried."


def counts_tried(selection: Selection | None) -> list[int]:
    return sorted({candidate.n_components for candidate in selection or ()})


def has_several_shapes(selection: Selection) -> bool:
    """Whether the table of candidates says more than the table by K."""
    return len(selection.by_k) < len(selection) or selection.criterion == "cv"


def shape_of(covariance_type: str, n_columns: int) -> str:
    structure = structure_named(covariance_type)
    if n_columns == 1:
        return "equal variances" if structure.code[0] == "E" else "varying variances"
    return structure.description


def codes_in_words(covariance_types: Iterable[str], n_columns: int) -> str:
    shapes = [f"{name}: {shape_of(name, n_columns)}" for name in dict.fromkeys(covariance_types)]
    return f"A model is named by its covariance. {'; '.join(shapes)}." if n_columns else ""


def what_was_compared(selection: Selection) -> str:
    differences = ["number of components, K"] * (len(counts_tried(selection)) > 1)
    if len(selection.by_k) < len(selection):
        differences.append("covariance, which is the shape that a component may take")
    if not differences:
        return "Only one model was a candidate."
    return (
        f"The candidates differ in their {', and their '.join(differences)}. Each got a score, "
        f"{selection.heading}, and the lowest sound one won."
    )


def about_the_count(selection: Selection) -> str:
    counts, k = counts_tried(selection), selection[0].n_components
    if len(counts) == 1:
        return GIVEN_COUNT
    unbroken = counts[-1] - counts[0] + 1 == len(counts) > 2
    tried = f"{counts[0]} to {counts[-1]}" if unbroken else text.some(list(map(str, counts)))
    said = f"Of the counts that were tried ({tried}), {k} scores best."
    if (other := selection.other_count) is None:
        return f"{said} The fits with every other count were set aside."
    said += (
        f" The next best, {other.n_components}, is {selection.lead_over(other):.1f} points behind "
        f"in {selection.heading}, a score of how well a model suits the rows"
    )
    said += f": {strength}." if (strength := selection.strength_over(other)) else "."
    return said + " Its fit was cut short, so the lead may be smaller." * (not other.converged)


def reading_by_k(selection: Selection) -> str:
    """What the table by K is, and which K each of its scores prefers."""
    sound = [c for c in selection.by_k if c is selection[0] or not c.set_aside]
    prefer: dict[int, list[str]] = {}
    for name in "bic", "icl", "sabic", "aic":
        best = min(sound, key=lambda candidate: getattr(candidate, name))
        prefer.setdefault(best.n_components, []).append(name.upper())
    shape = f", all with covariance {selection[0].covariance_type}" * has_several_shapes(selection)
    said = f"By K: a line for each number of components{shape}. Lower scores are better."
    said += " Lines that were set aside do not count." * (len(sound) < len(selection.by_k))
    if len(prefer) == 1:
        return f"{said} All four scores prefer K = {min(prefer)}."
    votes = "; ".join(f"K = {k} by {', '.join(names)}" for k, names in prefer.items())
    return f"{said} The scores charge differently for a component, so the best is {votes}."
