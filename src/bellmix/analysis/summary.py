"""A fit in words: its plain opening, and the terminal's summary."""

import math
from collections.abc import Iterator

from bellmix.analysis import choice
from bellmix.analysis.describing import profiles_of
from bellmix.analysis.extras import Extras
from bellmix.analysis.opening import (
    NO_FINDINGS,
    Opening,
    column_sentences,
    portraits_of,
    treatments_of,
    with_any_doubt,
)
from bellmix.analysis.terms import terms_in
from bellmix.core import text
from bellmix.families.structures import structure_named
from bellmix.fit.result import Result
from bellmix.mixture import description
from bellmix.mixture.classification import Classification
from bellmix.mixture.cutoffs import cutoff_sentences, cutoffs_of

_TABLED_CANDIDATES = 5
# More lines than this would push the opening far off the screen.
_TABLED_FIGURES = 100
# A component whose rows are less sure than this, on average, is named.
_SURE = 0.9


def opening_of(fit: Result, extras: Extras) -> Opening:
    mixture, described = fit.mixture, extras.description
    columns = described.columns.values() if described else profiles_of(mixture)
    names = description.all_column_names(mixture)
    treatments = dict(zip(names, treatments_of(mixture), strict=True))
    others = [column.name for column in columns if not column.fitted]
    treatments |= dict.fromkeys(others, "described but not fitted")
    left_out = {name: why for name, why in extras.left_out.items() if name not in others}
    return Opening(
        with_any_doubt(_headline(fit), fit.findings),
        _meaning(fit),
        cutoff_sentences(mixture, extras.cutoff_intervals),
        *portraits_of(mixture, fit.all_sizes, columns),
        [*_about_the_count(fit), *_about_the_rows(fit, extras), *_about_the_checks(fit)],
        fit.findings,
        [*column_sentences(treatments, left_out), *_about_the_cells(fit)],
    )


def _are_groups(fit: Result) -> bool:
    """Only if valleys were looked for and part them all, and nothing serious is wrong."""
    sound = not any(found.serious for found in fit.findings)
    return sound and fit.separate_groups == fit.mixture.n_components


def _headline(fit: Result) -> str:
    k, rows = fit.mixture.n_components, text.plural(fit.n_rows, "row")
    count = text.plural(k, "group" if _are_groups(fit) else "component")
    if fit.components_in_use is not None:
        count = f"{text.plural(fit.components_in_use, 'component')} in use, of {k},"
    said = f"{count}{' and noise' * bool(fit.mixture.noise)} in {rows}"
    if fit.separate_groups == 1:
        return f"{said}, which may not be separate groups."
    if fit.separate_groups and fit.separate_groups < k:
        return f"{said}, but only {fit.separate_groups} clearly separate groups."
    if k == 1 and len(choice.counts_tried(fit.selection)) > 1:
        return f"{said}: no separate groups were found."
    return f"{said}."


def _meaning(fit: Result) -> str:
    mixture = fit.mixture
    if mixture.n_features == 0:
        return "A component, or latent class, is a set of rows that tend to give the same answers."
    shape = "bell curve" if mixture.n_features == 1 else "bell-shaped cloud of rows"
    if _are_groups(fit):
        return f"Each is one component of the model, a {shape}, and the rows thin out between them."
    said = f"A component is one {shape}."
    if mixture.n_components > 1 and not fit.labelled_rows:
        said += " It need not be a group: one lopsided group can take several."
    return said


def _about_the_count(fit: Result) -> Iterator[str]:
    if fit.selection:
        # A close call is a finding, which says it.
        if not any(found.kind == "close_call" for found in fit.findings):
            yield choice.about_the_count(fit.selection)
    elif fit.choice_was_lost:
        yield "This goes on from an earlier choice of model, whose scores were not kept."
    elif fit.components_in_use is None:
        yield choice.GIVEN_COUNT
    else:
        yield "The fit left empty the components that it did not need. Another prior may use more."


def _about_the_rows(fit: Result, extras: Extras) -> Iterator[str]:
    if len(fit.all_sizes) == 1:
        return
    # The geometric mean of the rows' highest probabilities, which their mean cannot be below.
    share = min(math.floor(100 * math.exp(-fit.ambiguity / fit.total_weight)), 99)
    said = f"If the model is right, at least {share}% of the rows are put in the right component."
    if fit.labelled_rows:
        said += " That includes the rows whose component was known."
    if found := _classification(fit, extras):
        sureness = found.mean_responsibilities.diagonal()[: fit.mixture.n_components]
        doubtful = [(sure, k) for k, sure in enumerate(sureness.tolist()) if sure < _SURE]
        if doubtful:
            sure, k = min(doubtful)
            said += f" Component {k} is the least sure: {sure:.0%} of those put in it belong there."
    yield said
    if not any(cutoff.is_real for cutoff in cutoffs_of(fit.mixture)):
        return
    if extras.bootstrap:
        yield (
            f"A cut-off's interval is from {extras.bootstrap.n_resamples} refits to rows drawn at "
            f"random from these. {extras.bootstrap.caveat}"
        ).strip()
    else:
        yield fit.reword("A cut-off is an estimate: bootstrap(X) gives its interval.")


def _classification(fit: Result, extras: Extras) -> Classification | None:
    """A fit keeps one only after a choice."""
    if fit.selection and fit.selection.classification:
        return fit.selection.classification
    return extras.description.classification if extras.description else None


def _about_the_checks(fit: Result) -> Iterator[str]:
    """All is clear only if nothing further down is too close to call."""
    selection = fit.selection
    if selection and selection.too_close and (rival := selection.runner_up):
        if rival.n_components == selection[0].n_components:
            yield (
                "The components' exact shape is too close to call: another scores almost as well, "
                "with the same count."
            )
    elif not fit.findings:
        yield NO_FINDINGS


def _about_the_cells(fit: Result) -> Iterator[str]:
    if fit.missing_cells:
        cells = text.plural(fit.missing_cells, "missing cell")
        rows = text.plural(fit.incomplete_rows, "row")
        yield f"{cells} in {rows}; each row counts with the cells that it has."
    if not math.isclose(fit.total_weight, fit.n_rows):
        yield (
            f"Sizes are out of {fit.total_weight:,.7g}: an empty row does not count, and a "
            "weighted one counts as its weight."
        )


def model_sentence(fit: Result) -> str:
    """The model as a statistician would name it."""
    mixture = fit.mixture
    rows = text.plural(fit.n_rows, "row")
    categorical = text.plural(len(mixture.categorical), "categorical column")
    if mixture.n_features == 0:
        classes = f"{mixture.n_components} latent class{'es' * (mixture.n_components > 1)}"
        return f"The model: {classes}, fitted to {rows} and {categorical}."
    shape = choice.shape_of(fit.covariance_type, mixture.n_features)
    if structure_named(fit.covariance_type).factored:
        shape = f"{text.plural(mixture.n_factors, 'common factor')} and a diagonal"
    return (
        f"The model: {text.plural(mixture.n_components, 'Gaussian component')}"
        f"{' and noise' if mixture.noise else ''}, covariance {fit.covariance_type} "
        f"({shape}), fitted to {rows} and {text.plural(mixture.n_features, 'column')}"
        f"{f', with {categorical}' if mixture.categorical else ''}."
    )


def summary_of(fit: Result, extras: Extras | None = None) -> str:
    """The opening, then the figures, and last what their terms mean."""
    extras, mixture, selection = extras or Extras(), fit.mixture, fit.selection
    counts = " + ".join(text.plural(n, name[:-1]) for name, n in fit.counted_parts().items())
    figures = [
        ["log-likelihood", f"{fit.log_likelihood:.3f}", ""],
        ["free parameters", str(fit.n_parameters), counts],
        ["BIC", f"{fit.bic:.3f}", "lower is better"],
        ["AIC", f"{fit.aic:.3f}", ""],
    ]
    parts = [
        text.wrap(model_sentence(fit)),
        description.component_table(mixture, fit.all_sizes, _TABLED_FIGURES),
        text.table(figures, "<><"),
        text.paragraphs(fit.notes()),
    ]
    if selection:
        if choice.has_several_shapes(selection):
            names = [row[0] for row in selection.cells(_TABLED_CANDIDATES)[1:]]
            codes = text.wrap(choice.codes_in_words(names, mixture.n_features))
            parts.append(f"{selection.table(_TABLED_CANDIDATES)}\n{codes}".strip())
        else:
            parts.append(text.wrap(selection.verdict()))
        if len(selection.by_k) > 1:
            parts.append(f"{text.wrap(choice.reading_by_k(selection))}\n{selection.table_by_k()}")
    if (found := _classification(fit, extras)) and len(fit.all_sizes) > 1:
        parts.append(found.table(description.class_names(mixture)))
    figures_text = "\n\n".join(filter(None, [*parts, *extras.paragraphs()]))
    used = terms_in(" ".join([*map(str, fit.findings), *figures_text.split()]))
    terms = [f"{term}: {meaning}" for term, meaning in used]
    return "\n\n".join([str(opening_of(fit, extras)), figures_text, text.listed("Terms", terms)])
