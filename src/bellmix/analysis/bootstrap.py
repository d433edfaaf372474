"""Standard errors and intervals, from refits to resampled rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.core import text
from bellmix.core.arrays import Floats
from bellmix.core.errors import InputError, require_count, require_number
from bellmix.data.labels import labelled_like
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.data.stream import Stream
from bellmix.data.transforms import transformed
from bellmix.em.convergence import converge
from bellmix.em.step import EM
from bellmix.families.matrices import form_for
from bellmix.fit.result import Result, mixture_of
from bellmix.mixture import Mixture, description
from bellmix.mixture.categories import level_points
from bellmix.mixture.cutoffs import Intervals, nearest_thresholds
from bellmix.mixture.editing import reordered
from bellmix.search.holdout import are_counts

_REFIT_STEPS = 200


class Interval(NamedTuple):
    """Arrays in the shape of the parameter. `low` and `high` are percentiles of the refits."""

    estimate: Floats
    standard_error: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Bootstrap:
    """`thresholds` is None unless the mixture has one column.

    `shares` is (K, L) for the L `levels` of categorical columns, or None without any.
    """

    weights: Interval
    means: Interval
    covariances: Interval
    thresholds: Interval | None
    n_resamples: int
    confidence: float
    columns: list[str]
    shares: Interval | None = None
    levels: tuple[str, ...] = ()

    def as_json(self) -> dict[str, Any]:
        intervals = {
            name: value for name, value in vars(self).items() if isinstance(value, Interval)
        }
        return {"n_resamples": self.n_resamples, "confidence": self.confidence} | {
            name: {key: _listed(values) for key, values in interval._asdict().items()}
            for name, interval in intervals.items()
        }

    @property
    def cutoff_intervals(self) -> Intervals | None:
        found = self.thresholds
        return Intervals(found.low, found.high, self.confidence) if found else None

    @property
    def caveat(self) -> str:
        """Even the whole range of n refits covers only (n - 1) / (n + 1)."""
        too_few = (self.n_resamples - 1) / (self.n_resamples + 1) < self.confidence - 1e-9
        return "With so few refits, an interval is likely to be too narrow." * too_few

    def cells(self) -> list[list[str]]:
        """Weights, means, variances, shares and thresholds; `covariances` has the rest."""
        header, *thresholds = self.threshold_cells()
        rows = [
            [f"{kind} {k}{name and f', {name}'}", *figures]
            for k in range(len(self.weights.estimate))
            for kind, name, figures in self._of_component(k)
        ]
        return [header, *rows, *thresholds]

    def cells_by_component(self) -> list[list[str]]:
        """A column for each. A cell is "estimate (standard error)" over "low to high"."""
        columns = [list(self._of_component(k)) for k in range(len(self.weights.estimate))]
        return [["component", *map(str, range(len(columns)))]] + [
            [
                f"{line[0][0]}{line[0][1] and f' of {line[0][1]}'}",
                *("{} ({})\n{} to {}".format(*figures) for _, _, figures in line),
            ]
            for line in zip(*columns, strict=True)
        ]

    def threshold_cells(self) -> list[list[str]]:
        rows = [
            ["parameter", "estimate", "standard error", f"{100 * self.confidence:g}% from", "to"]
        ]
        if found := self.thresholds:
            rows += [
                [f"threshold {n + 1}", *_figures(found, n)] for n in range(len(found.estimate))
            ]
        return rows

    def _of_component(self, k: int) -> Iterator[tuple[str, str, list[str]]]:
        """Each parameter's kind, column and figures."""
        yield "weight", "", _figures(self.weights, k)
        for j, name in enumerate(self.columns):
            yield "mean", name, _figures(self.means, (k, j))
        for j, name in enumerate(self.columns):
            yield "variance", name, _figures(self.covariances, (k, j, j))
        for j, name in enumerate(self.levels):
            assert self.shares
            yield "share", name, _figures(self.shares, (k, j))

    def __repr__(self) -> str:
        return f"Bootstrap of {self.n_resamples} refits:\n{text.table(self.cells())}"


@np.errstate(all="ignore")
def bootstrap(
    result: Result,
    source: Source,
    n_resamples: int,
    confidence: float,
    random: np.random.RandomState,
) -> Bootstrap:
    """Each refit starts from the fit, and reweights the rows as a draw with replacement would."""
    n_resamples, mixture = require_count("n_resamples", n_resamples, 2), result.mixture
    if require_number("confidence", confidence, above=0) >= 1:
        raise InputError(f"confidence is a share below 1, such as 0.95, not {confidence!r}")
    source = transformed(mixture.transforms, source).observed()
    if source.sample().n_weighted == source.n_weighted:
        source = source.sample()
    elif not isinstance(source, Stream):
        raise InputError("the bootstrap needs rows in memory, a file, or a function of chunks")
    source = labelled_like(source, mixture.component_names, mixture.n_components)
    found_again = resampled_fits(result, source, n_resamples, _REFIT_STEPS, random)
    refits = [_matched(refit, mixture, result.model.error_variances) for refit in found_again]
    if len(refits) < n_resamples / 2:
        raise InputError(
            'most refits collapsed to a singular covariance; leave reg_covar at "auto"'
        )

    def interval(estimate: Floats, draws: Any) -> Interval:
        """From the refits that have each parameter; NaN if fewer than two do."""
        present = np.ma.masked_invalid(draws)
        ordered, counts = np.sort(draws, axis=0), present.count(axis=0)
        # Rank q (n + 1) covers at the stated rate even with few refits.
        ranks = [
            np.clip(q * (counts + 1) - 1, 0, np.maximum(counts - 1, 0))
            for q in ((1 - confidence) / 2, (1 + confidence) / 2)
        ]
        ends = [
            np.take_along_axis(ordered, np.rint(rank).astype(int)[None], 0)[0] for rank in ranks
        ]
        return Interval(estimate, np.ma.filled(present.std(axis=0, ddof=1), np.nan), *ends)

    form = form_for(
        any(refit.matrices.correlated for refit in [mixture, *refits]), mixture.n_features
    )
    weights, means, matrices = (
        np.array(part)
        for part in zip(
            *((m.weights, m.means, form.of(m.matrices).values) for m in refits), strict=True
        )
    )
    thresholds = shares = None
    if mixture.level_shares is not None:
        shares = interval(mixture.level_shares, np.array([m.level_shares for m in refits]))
    elif mixture.n_features == 1 and not result.typical_errors:
        found = np.array([boundary.at for boundary in description.listed_boundaries(mixture)])
        thresholds = interval(found, nearest_thresholds(mixture, refits))
    covariances = Interval(
        *(form(part).dense() for part in interval(form.of(mixture.matrices).values, matrices))
    )
    return Bootstrap(
        interval(mixture.weights, weights),
        interval(mixture.means, means),
        covariances,
        thresholds,
        len(refits),
        confidence,
        description.parameter_names(mixture),
        shares,
        tuple(description.level_names(mixture)),
    )


def resampled_fits(
    result: Result, source: Source, count: int, max_steps: int, random: np.random.RandomState
) -> Iterator[Mixture]:
    """The fit carried on to each resample of the rows, unless that collapses."""
    generator = np.random.default_rng(random.randint(1 << 31))
    for _ in range(count):
        em = EM(result.model, _resampled(source, generator)).quick()
        fit = converge(
            em, em.evaluate(result.parameters()), max_steps, precision=tuning.COARSE_PRECISION
        )
        if fit.objectives[0] > -np.inf:
            yield mixture_of(em, fit.parameters)


def _figures(interval: Interval, place: Any) -> list[str]:
    """The estimate, its standard error, and the ends."""
    estimate, error, low, high = (float(values[place]) for values in interval)
    shown = [text.number(value, error if error > 0 else None) for value in (estimate, low, high)]
    return [shown[0], text.number(error, digits=2), *shown[1:]]


def _listed(values: Floats) -> Any:
    """With null for a threshold that too few refits had."""
    return np.ma.masked_invalid(values).tolist()


def _resampled(source: Source, generator: np.random.Generator) -> Source:
    if isinstance(source, Rows):
        return replace(source, weights=_resampled_weights(source, generator))
    assert isinstance(source, Stream)
    seed, unit = generator.integers(1 << 63), min(1, source.total_weight / source.n_weighted)

    def chunks() -> Iterator[Rows]:
        """Poisson counts need no other chunk, and one seed gives the same ones on every pass."""
        counts = np.random.default_rng(seed)
        for rows in map(Rows.observed, source):
            yield replace(rows, weights=counts.poisson(rows.frequencies() / unit) * float(unit))

    return Stream(chunks)


def _resampled_weights(rows: Rows, generator: np.random.Generator) -> Floats:
    """Weights are frequencies, so each of a row's observations is drawn on its own."""
    if rows.weights is None:
        return (
            np.bincount(generator.integers(rows.n_rows, size=rows.n_rows), minlength=rows.n_rows)
            * 1.0
        )
    if are_counts(rows):
        return generator.multinomial(int(rows.total_weight), rows.weights / rows.total_weight) * 1.0
    # Fractional weights get the Bayesian bootstrap, with mere proportions scaled up to the rows.
    draws = generator.gamma(rows.weights * max(1, rows.n_weighted / rows.total_weight))
    return draws * (rows.total_weight / draws.sum())


def _matched(refit: Mixture, original: Mixture, blur: Floats | None) -> Mixture:
    """With its components in the order of the original's nearest ones."""
    from scipy.optimize import linear_sum_assignment

    before, after = (m.variances + (0 if blur is None else blur) for m in (original, refit))
    sums = before[:, None] + after
    gaps = (original.means[:, None] - refit.means) ** 2 / (2 * sums)
    # Twice the Bhattacharyya distance, column by column.
    costs = gaps + np.log(sums / 2) - (np.log(before)[:, None] + np.log(after)) / 2
    # The same for shares, as far as they are near each other, and apart from constants.
    overlaps = level_points(original) @ level_points(refit).T / 2
    order = linear_sum_assignment(costs.sum(axis=2) - overlaps)[1]
    return refit if (np.diff(order) == 1).all() else reordered(refit, order)
