"""What the report says, section by section."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from bellmix import plot
from bellmix.analysis.comparison import compare_with_kmeans
from bellmix.analysis.extras import Extras
from bellmix.analysis.likelihood_ratio import cells_of_tests
from bellmix.analysis.summary import model_sentence
from bellmix.core import text
from bellmix.core.arrays import Ints
from bellmix.core.atomic import replacing
from bellmix.core.errors import InputError
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.data.transforms import transformed_rows
from bellmix.fit.result import Result
from bellmix.mixture import Mixture
from bellmix.mixture.description import component_cells, level_names, parameter_names
from bellmix.plot import style
from bellmix.plot.overviews import PROFILE_ENTRIES, count_entries, heat_map_size
from bellmix.plot.pictures import PAIRED_COLUMNS
from bellmix.plot.scene import POINTS, Scene
from bellmix.report.budget import affordable_sample, is_sampled, iteration_work
from bellmix.report.images import address_of, house_style, image_of, new_axes
from bellmix.report.replay import replay
from bellmix.version import __version__

_TABLED_COLUMNS, _TABLED_INTERVALS, _TABLED_CANDIDATES = 40, 300, 8
_TABLED_CLASSES = 30
# Nanoseconds an iteration, beyond which the comparison's search takes more than a few seconds.
_COMPARISON_WORK = 3e6


class Picture(NamedTuple):
    address: str
    title: str
    caption: str
    wide: bool = False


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
    rows = source.sample()
    scene, extras = Scene(fit.mixture, rows), extras or Extras()
    with house_style():
        sections: dict[str, Any] = {
            "pictures": _pictures(fit, scene) if fit.mixture.n_features else [],
            "overview": _overview(fit),
            "criterion": fit.selection and image_of(plot.criterion, fit.selection),
            "comparison": None,
            "replay": None,
        }
        # Both are of Gaussians alone, on exact rows.
        if not (fit.mixture.categorical or fit.typical_errors):
            sample, numbers = affordable_sample(fit, rows, seed)
            plain, view, sample = _on_its_own_scale(fit, rows, sample)
            sections["comparison"] = _comparison(plain, sample, numbers, seed)
            sections["replay"] = replay(plain, view, sample, seed)
    write_page(
        path,
        "report.html",
        **sections,
        fit=fit,
        answer=model_sentence(fit),
        title=title,
        command=command,
        components=_components(fit, scene),
        candidates=fit.selection and fit.selection.cells(_TABLED_CANDIDATES),
        bootstrap=extras.bootstrap,
        description=extras.description,
        tests=extras.tests and cells_of_tests(extras.tests),
        most_classes=_TABLED_CLASSES,
        most_intervals=_TABLED_INTERVALS,
    )


def write_page(path: str | os.PathLike[str], template: str, /, **fields: Any) -> None:
    environment = Environment(
        loader=PackageLoader("bellmix.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template(template).render(fields, version=__version__)
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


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


def _printable(value: Any) -> Any:
    """File names can hold control characters, and halves of characters that UTF-8 refuses."""
    plain = isinstance(value, str) and not isinstance(value, Markup)
    return text.printable(value) if plain else value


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
        "colours": [style.colour(k) for k in style.labels_of(fit.mixture)],
        "n_columns": len(places),
        "more_levels": n_levels > _TABLED_INTERVALS,
    }


def _overview(fit: Result) -> Picture | None:
    """The profile plot, or the heat map if there is too much for lines."""
    mixture, n_entries = fit.mixture, count_entries(fit.mixture)
    if mixture.n_components == 1 or n_entries == 1:
        return None
    if n_entries <= PROFILE_ENTRIES and mixture.n_components <= style.FEW_COMPONENTS:
        ax = plot.profiles(mixture, ax=Figure((7.2, 3.8), layout="constrained").subplots())
        caption = "Each line is a component, with its share of the rows."
    else:
        figure = Figure(heat_map_size(n_entries), layout="constrained")
        ax = plot.heat_map(mixture, ax=figure.subplots())
        caption = "Red is above the average of all rows, and blue below."
    return Picture(address_of(ax.figure), "Profiles", caption, wide=True)


def _pictures(fit: Result, scene: Scene) -> list[Picture]:
    mixture, rows, (k, d) = fit.mixture, scene.whole_rows, fit.mixture.means.shape
    pictures = []
    if d > 1:
        caption = "Each row has the mark of its likeliest component; an ellipse holds 95% of one."
        if d > 2 and k > 1:
            caption += " The view is the one that separates them best."
        if fit.n_rows > POINTS:
            caption += f" At most {POINTS:,} rows are drawn."
        pictures.append(Picture(image_of(plot.scatter, mixture, rows), "The groups", caption))
    caption = "Bars are the rows, curves the components, and the dashed line is their sum."
    title = "The groups" if d == 1 else "The most telling column" if k > 1 else "One column"
    pictures.append(Picture(image_of(plot.histogram, mixture, rows), title, caption))
    if len(fit.all_sizes) > 1:
        caption = (
            "The larger a mark, the less sure its label."
            if d > 1
            else "Where curves cross, a row could belong to either component."
        )
        pictures.append(Picture(image_of(plot.uncertainty, mixture, rows), "Uncertainty", caption))
        caption = "Each component's share, and the number of rows that it accounts for."
        pictures.append(Picture(image_of(plot.weights, mixture, fit.all_sizes), "Sizes", caption))
    return pictures + pairs_picture(mixture, rows)


def pairs_picture(mixture: Mixture, rows: Rows | None) -> list[Picture]:
    """None if the scatter shows every column, or small panels of so many groups cannot be read."""
    if (d := mixture.n_features) <= 2 or mixture.n_groups > style.FEW_COMPONENTS:
        return []
    m, figure = min(d, PAIRED_COLUMNS), Figure((7.2, 6.4), layout="constrained")
    plot.pairs(mixture, rows, ax=figure.subplots(m, m))
    caption = f"The {m} columns that separate the components best." if d > m else ""
    return [Picture(address_of(figure), "Column by column", caption, wide=True)]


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
