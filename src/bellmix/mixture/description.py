"""A mixture in words and tables."""

from dataclasses import asdict
from itertools import zip_longest
from typing import Any

import numpy as np

from bellmix.core import text
from bellmix.core.arrays import Floats
from bellmix.mixture import Mixture, deconvolved, groups, univariate
from bellmix.mixture.categories import entries_of
from bellmix.mixture.transformed import component_moments


def column_names(mixture: Mixture) -> list[str]:
    """Of the Gaussian columns."""
    return list(mixture.columns or (f"column {j}" for j in mixture.gaussian_places))


def all_column_names(mixture: Mixture) -> list[str]:
    return list(mixture.all_columns or (f"column {j}" for j in range(mixture.width)))


def class_names(mixture: Mixture) -> list[str]:
    """In the order of the responsibilities' columns."""
    names = mixture.component_names
    own = [f"{k} {names[k]}" if names else str(k) for k in range(mixture.n_components)]
    return own + ["noise"] * bool(mixture.noise)


def group_names(mixture: Mixture) -> list[str]:
    """In the order of the columns of `predict_proba`."""
    if not mixture.groups:
        return class_names(mixture)
    return [*map(str, range(mixture.n_groups)), *["noise"] * bool(mixture.noise)]


def level_names(mixture: Mixture) -> list[str]:
    """Such as "sex = male", for all L levels."""
    names = all_column_names(mixture)
    return [f"{names[c.place]} = {level}" for c in mixture.categorical for level in c.levels]


def with_names(mixture: Mixture) -> Mixture:
    """With made-up names for its columns, if it has none."""
    names, entries = (
        all_column_names(mixture),
        entries_of(mixture.categorical, mixture.level_shares),
    )
    named = [entry | {"name": names[entry["place"]]} for entry in entries]
    return mixture.replace(columns=column_names(mixture), categorical=named)


def parameter_names(mixture: Mixture) -> list[str]:
    """The columns' names, such as "log(income)" where the parameters are of transformed values."""
    pairs = zip_longest(column_names(mixture), mixture.transforms)
    return [f"{transform.kind}({name})" if transform else name for name, transform in pairs]


def as_json(mixture: Mixture) -> dict[str, Any]:
    """The parameters, with K x d x d covariances whatever their structure."""
    fields = {
        "columns": all_column_names(mixture),
        "n_components": mixture.n_components,
        "component_names": mixture.component_names,
        "weights": mixture.weights.tolist(),
        "means": mixture.means.tolist(),
        "covariances": mixture.covariances.tolist(),
        "noise": mixture.noise and asdict(mixture.noise),
        "constant_columns": list(mixture.constant_columns),
    }
    if mixture.transforms:
        fields["transforms"] = [transform and asdict(transform) for transform in mixture.transforms]
    if mixture.groups:
        fields["groups"] = list(mixture.groups)
    if mixture.categorical:
        entries = entries_of(mixture.categorical, mixture.level_shares)
        return fields | {"gaussian_columns": column_names(mixture), "categorical": entries}
    return (
        fields | {"thresholds": [boundary.at for boundary in listed_boundaries(mixture)]}
        if mixture.n_features == 1 and mixture.n_components <= univariate.MAX_THRESHOLD_COMPONENTS
        else fields
    )


def component_cells(mixture: Mixture, sizes: Floats | None = None) -> list[list[str]]:
    """A row for each component: weight, N_k, and each column's mean (standard deviation).

    The shares of any levels come last. `sizes` has the noise's N_k last, if there is noise.
    """
    cells = [["component", "weight", *column_names(mixture), *level_names(mixture)]]
    names = class_names(mixture)
    means, variances = component_moments(mixture.transforms, mixture.means, mixture.variances)
    deviations = np.sqrt(variances) * mixture.varying * ~deconvolved.without_spread(mixture)
    errors = mixture.typical_errors
    for k, spreads in enumerate(deviations):
        widths = spreads if errors is None else np.hypot(spreads, errors)
        shapes = [
            f"{text.number(mean, width)} ({text.number(spread, digits=3)})"
            for mean, spread, width in zip(means[k], spreads, widths, strict=True)
        ]
        if mixture.level_shares is not None:
            shapes += [f"{share:.3f}" for share in mixture.level_shares[k]]
        cells.append([names[k], f"{mixture.weights[k]:.4f}", *shapes])
    if mixture.noise:
        cells.append(["-1 noise", f"{mixture.noise.weight:.4f}", *[""] * (len(cells[0]) - 2)])
    if mixture.groups:
        for row, group in zip(cells, ["group", *map(str, mixture.groups), ""], strict=False):
            row.insert(1, group)
    if sizes is not None:
        shown = [f"{size:.2g}" if 1e-6 < size < 1 else f"{size:.1f}" for size in sizes]
        for row, size in zip(cells, ["N_k", *shown], strict=True):
            row.insert(2, size)
    return cells


def component_table(mixture: Mixture, sizes: Floats | None = None, most: int | None = None) -> str:
    """With at `most` so many figures for a component, and on its side if that fits better."""
    whole = component_cells(mixture, sizes)
    cells = [row[:most] for row in whole]
    table = text.table(cells)
    if table.index("\n") > text.WIDTH and len(cells) < len(cells[0]):
        table = text.table(list(zip(*cells, strict=True)))
    keys = ["Each column shows its mean (standard deviation)."] * bool(mixture.n_features)
    keys += ["Each level shows its share of the component."] * bool(mixture.categorical)
    if n_cut := len(whole[0]) - len(cells[0]):
        keys.append(f"The model file has {n_cut:,} more.")
    return f"{table}\n{' '.join(keys)}"


def transformed_columns(mixture: Mixture, most: int = 12) -> str:
    """Such as "log of income, rent; sqrt of visits"."""
    kinds: dict[str, list[str]] = {}
    for name, transform in zip(column_names(mixture), mixture.transforms, strict=False):
        if transform:
            kinds.setdefault(transform.kind, []).append(text.printable(name))
    return "; ".join(f"{kind} of {text.some(names, most)}" for kind, names in kinds.items())


def error_notes(mixture: Mixture) -> list[str]:
    if mixture.typical_errors is None:
        return []
    note = "The components are those of the true values, without the measurement errors."
    if deconvolved.without_spread(mixture).any():
        note += " A standard deviation of 0 means that the errors explain all of that spread."
    return [note]


def listed_boundaries(mixture: Mixture) -> list[univariate.Boundary]:
    """Those within the range of the fitted rows, where that is known.

    With measurement errors there are none, since a row's label depends on its error too.
    """
    if mixture.typical_errors is not None:
        return []
    low, high = mixture.details.get("data_range") or (-np.inf, np.inf)
    return [found for found in groups.boundaries(mixture) if low <= found.at <= high]
