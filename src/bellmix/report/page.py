"""What the report says, section by section."""

import os
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bellmix import plot
from bellmix.analysis import choice
from bellmix.analysis.bootstrap import bootstrap
from bellmix.analysis.comparison import compare_with_kmeans
from bellmix.analysis.extras import Extras
from bellmix.analysis.likelihood_ratio import cells_of_tests
from bellmix.analysis.summary import model_sentence, opening_of
from bellmix.core.arrays import Ints
from bellmix.core.errors import InputError
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.data.transforms import transformed_rows
from bellmix.fit.result import Result
from bellmix.mixture.cutoffs import cutoffs_of
from bellmix.mixture.description import component_cells, level_names, parameter_names
from bellmix.plot import style
from bellmix.plot.diagnostics import named_structures
from bellmix.plot.scene import Scene
from bellmix.report.budget import affordable_sample, is_sampled, iteration_work
from bellmix.report.images import address_of, house_style, image_of, new_axes
from bellmix.report.pictures import doubt_pictures, overview_picture, pairs_picture, row_pictures
from bellmix.report.rendering import write_page
from bellmix.report.replay import replay
from bellmix.search.candidates import Selection

_TABLED_COLUMNS, _TABLED_INTERVALS, _TABLED_CANDIDATES = 40, 300, 8
_TABLED_CLASSES = 30
# Nanoseconds an iteration, beyond which the comparison's search takes more than a few seconds.
_COMPARISON_WORK = 3e6
# The same for the refits of a cut-off. Of 79, the second from each end makes exactly 95%.
_CUTOFF_WORK, _CUTOFF_REFITS = 3e5, 79


def write_report(
    path: str | os.PathLike[str],
    fit: Result,
    source: Source,
    *,
    title: str,
    command: str,
    extras: Extras | None = None,
    seed: int = 0,
) -> None:
    """Write the report on `fit` to the rows of `source`. `command` is shown as its recipe."""
    rows, mixture = source.sample(), fit.mixture
    extras = extras or Extras()
    if extras.bootstrap is None:
        extras = _with_cutoff_intervals(extras, fit, source, seed)
    with house_style():
        pictures = row_pictures(mixture, rows, extras.cutoff_intervals) + doubt_pictures(fit, rows)
        sections: dict[str, Any] = {
            "pictures": pictures + overview_picture(mixture) + pairs_picture(mixture, rows),
            "choice": fit.selection and _choice(fit.selection, mixture.n_features),
            "comparison": None,
            "replay": None,
        }
        # Both are of Gaussians alone, on exact rows.
        if not (mixture.categorical or fit.typical_errors):
            sample, numbers = affordable_sample(fit, rows, seed)
            plain, view, sample = _on_its_own_scale(fit, rows, sample)
            sections["comparison"] = _comparison(plain, sample, numbers, seed)
            sections["replay"] = replay(plain, view, sample, seed)
    write_page(
        path,
        "report.html",
        **sections,
        fit=fit,
        opening=opening_of(fit, extras),
        model_sentence=model_sentence(fit),
        title=title,
        command=command,
        colours=[style.colour(k) for k in style.labels_of(mixture)],
        components=_components(fit, Scene(mixture, rows)),
        bootstrap=extras.bootstrap,
        description=extras.description,
        tests=extras.tests and cells_of_tests(extras.tests),
        most_classes=_TABLED_CLASSES,
        most_intervals=_TABLED_INTERVALS,
    )


def _with_cutoff_intervals(extras: Extras, fit: Result, source: Source, seed: int) -> Extras:
    """A cut-off is what such a report is for, so it gets its interval unless that is slow."""
    wanted = any(cutoff.is_real for cutoff in cutoffs_of(fit.mixture))
    if wanted and iteration_work(fit, source.n_rows) <= _CUTOFF_WORK:
        with suppress(InputError):
            found = bootstrap(fit, source, _CUTOFF_REFITS, 0.95, np.random.RandomState(seed))
            return replace(extras, bootstrap=found)
    return extras


def _choice(selection: Selection, n_columns: int) -> dict[str, Any]:
    several_shapes, several_counts = choice.has_several_shapes(selection), len(selection.by_k) > 1
    candidates = selection.cells(_TABLED_CANDIDATES) if several_shapes else []
    caption = "Lower is better, and the ring marks the choice."
    if len(choice.counts_tried(selection)) == 1:
        caption = "Further left is better, and the ring marks the choice."
    drawn = [candidate for candidate in selection if not candidate.set_aside]
    if len(drawn) < len(selection):
        caption += " Candidates that were set aside are not drawn."
    named = [row[0] for row in candidates[1:]] + named_structures(selection)
    return {
        "introduction": choice.what_was_compared(selection),
        "chart": len(drawn) > 2 and image_of(plot.criterion, selection),
        "caption": caption,
        "candidates": candidates,
        "codes": choice.codes_in_words(named, n_columns) if several_shapes else "",
        "reading": choice.reading_by_k(selection),
        "by_k": selection.cells_by_k() if several_counts else [],
    }


def _on_its_own_scale(fit: Result, rows: Rows, sample: Rows) -> tuple[Result, Scene, Rows]:
    """EM and k-means work on the transformed values, under names that say so."""
    if not fit.mixture.transforms:
        return fit, Scene(fit.mixture, rows), sample
    names = tuple(parameter_names(fit.mixture))
    mixture = fit.mixture.untransformed.replace(columns=names)
    rows, sample = (
        replace(transformed_rows(fit.mixture.transforms, own), names=names)
        for own in (rows, sample)
    )
    return replace(fit, mixture=mixture), Scene(mixture, rows), sample


def _components(fit: Result, scene: Scene) -> dict[str, Any]:
    cells, d = component_cells(fit.mixture, fit.all_sizes), fit.mixture.n_features
    places, n_levels = scene.ranking[:_TABLED_COLUMNS] if d else [], len(level_names(fit.mixture))
    first = len(cells[0]) - d - n_levels
    shown = [*sorted(places), *range(d, d + min(n_levels, _TABLED_INTERVALS))]
    cells = [[*row[:first], *(row[first + j] for j in shown)] for row in cells]
    turned = len(cells) < len(cells[0])
    return {
        "cells": list(zip(*cells, strict=True)) if turned else cells,
        "turned": turned,
        "n_columns": len(places),
        "more_levels": n_levels > _TABLED_INTERVALS,
    }


def _comparison(fit: Result, sample: Rows, numbers: Ints, seed: int) -> dict[str, Any]:
    """The comparison with k-means, or why it is absent."""
    k = fit.mixture.n_components
    if iteration_work(fit, sample.n_rows) > _COMPARISON_WORK:
        return {"absent": f"a model this large is slow to refit; bellmix compare -k {k} makes it"}
    try:
        result = compare_with_kmeans(
            sample, k, covariance_type=fit.covariance_type, start=fit.mixture, random_state=seed
        )
    except InputError as error:
        return {"absent": str(error)}
    axes = plot.beside_kmeans(result, sample, ax=[new_axes(), new_axes()])
    return {
        "absent": None,
        "result": replace(result, rows=numbers[result.rows]),
        "images": [address_of(ax.figure) for ax in axes],
        "sample": sample.n_rows if is_sampled(fit, sample) else None,
    }
