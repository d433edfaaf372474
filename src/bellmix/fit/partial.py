"""Fitting rows that arrive in batches: online steps, and fresh fits to a sample of them all."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Integral

import numpy as np

from bellmix.core.errors import InputError
from bellmix.data.labels import recoded
from bellmix.data.rows import Rows
from bellmix.em.online import Memory, Standing, matching_order, step_size
from bellmix.em.step import EM
from bellmix.engine.passes import score_models
from bellmix.families.gaussian.constants import losses_of_moves
from bellmix.fit.result import Result, mixture_of
from bellmix.fit.settings import Settings, is_choice
from bellmix.mixture import Mixture
from bellmix.mixture.categories import entries_of, level_points
from bellmix.mixture.editing import held_constant, reordered


def new_memory(settings: Settings, d: int) -> Memory:
    k = settings.n_components
    return Memory(int(k) if isinstance(k, Integral) else 1, d)


def memory_after(result: Result, *, assigned: bool) -> Memory:
    """For going on from a model whose rows were not kept."""
    mixture = result.mixture

    def draw(n: int) -> Rows:
        # Without the allowance for recording steps, which would pass for real spread.
        model = replace(result.model, family=result.model.family.without_steps())
        start = result.parameters()
        narrow = model.maximise(result.moments, start.structures, None, result.total_weight)
        drawn = mixture if assigned else mixture.replace(covariances=narrow.covariances.compact())
        rows, components = drawn.draw(n, 0)
        if not assigned:
            # Rows that shared one value do so again, to be recognised as a heap.
            alike = narrow.floored & (result.moments.covariances.diagonals() < drawn.variances / 2)
            shared = alike[components] & (components >= 0)[:, None]
            np.copyto(rows.values, drawn.means[components], where=shared)
        # Known labels fixed the order of the components, and must go on doing so.
        labelled = result.labelled_rows or mixture.component_names
        labels = components.astype(np.int32) if labelled else None
        return replace(rows, labels=labels, classes=mixture.component_names)

    memory = Memory(mixture.n_components, mixture.width)
    memory.go_on_from(
        _standing(result), draw, result.n_rows, result.total_weight, assigned=assigned
    )
    return memory


def with_assigned(result: Result, mixture: Mixture, batch: Rows) -> Result:
    """As if the rows so far had followed these parameters, which are in the result's shape."""
    moments = result.moments.but(
        sizes=mixture.weights * result.total_weight,
        means=mixture.means.copy(),
        covariances=result.moments.covariances.like(mixture.matrices),
    )
    if mixture.categorical:
        moments = moments.but(shares=mixture.level_shares)
    log_likelihood = _mean_score(mixture, replace(batch, labels=None)) * result.total_weight
    return replace(result, mixture=mixture, moments=moments, log_likelihood=log_likelihood)


def learn_batch(
    before: Result | None,
    memory: Memory,
    batch: Rows,
    forgetting: float,
    settings: Settings,
    fit: Callable[[Rows, Settings], Result],
) -> tuple[Result | None, bool]:
    """The model after one more batch, if there are rows enough, and whether it is a fresh fit."""
    reservoir, running = memory.reservoir, None
    n_classes = len(reservoir.classes) + len(new_classes := reservoir.new_classes(batch))
    # A label that is new renumbers the components, which only a fresh fit can follow.
    if before and not (new_classes and _has_room(settings, before, n_classes)):
        running = online_step(before, batch, forgetting)
    memory.add(batch, forgetting)
    # A column that has begun to vary has no floor of its own yet.
    urgent = bool(
        before and running and before.mixture.constant_columns != running.mixture.constant_columns
    )
    rows = memory.rows_to_fit(_standing(running) if running else None, urgent=urgent)
    if rows is None:
        return running or before, False
    try:
        fresh = fit(replace(rows, n_threads=batch.n_threads), settings)
    except InputError:
        if not running:
            raise
        # A sample can lack what the stream had, such as any cell of a column. The stream goes on.
        memory.fitted(_standing(running))
        return running, False
    if running:
        gain = _mean_score(fresh.mixture, rows) - _mean_score(running.mixture, rows)
        if not memory.prefers(_standing(fresh), _standing(running), gain):
            memory.fitted(_standing(running))
            return running, False
        if not reservoir.complete and settings.searches and rows.labels is None:
            fresh = _in_the_order_of(running.mixture, fresh, rows, settings, fit)
    if before:
        fresh = for_rows(
            fresh, before.n_rows + batch.n_rows, before.total_weight + batch.total_weight
        )
    elif not reservoir.complete:
        fresh = for_rows(fresh, reservoir.n_seen, reservoir.weight_seen)
    memory.fitted(_standing(fresh))
    return fresh, True


def online_step(before: Result, batch: Rows, forgetting: float) -> Result:
    """Stepwise EM: blend the batch's moments into the running ones, then one M-step."""
    old, model, total = before.mixture, before.model, before.total_weight + batch.total_weight
    constants = [j for j in old.constant_columns if not _has_moved(old, j, batch)]
    if not constants or len(constants) < len(old.constant_columns):
        model = replace(model, family=model.family.for_new_rows())
    em = EM(model, recoded(batch, old.component_names, old.n_components))
    seen = em.evaluate(before.parameters())
    share = step_size(batch.total_weight, before.total_weight, forgetting)
    # On the scale of all the rows so far, against which a prior is weighed.
    kept = before.moments.scaled((1 - share) * total / before.total_weight)
    blend = kept.plus(seen.moments.scaled(share * total / batch.total_weight))
    parameters = model.maximise(blend, seen.parameters.structures, None, total)
    if parameters.floored.any():
        # The floor rests on the earlier rows' recording steps, which these rows may refute.
        model = replace(model, family=model.family.allowing(batch))
        parameters = model.maximise(blend, seen.parameters.structures, None, total)
    mixture = mixture_of(em, parameters)
    mixture = mixture.replace(
        columns=old.columns,
        component_names=old.component_names,
        categorical=entries_of(old.categorical, parameters.shares),
    )
    mean = (1 - share) * before.log_likelihood / before.total_weight
    mean += share * seen.log_likelihoods[0] / batch.total_weight
    return replace(
        before,
        mixture=held_constant(mixture, constants, old.means[0]),
        model=model,
        moments=blend,
        n_rows=before.n_rows + batch.n_rows,
        total_weight=total,
        log_likelihood=float(mean * total),
        ambiguity=float(seen.ambiguities[0] * total / batch.total_weight),
        history=[float(mean)],
        selection=None,
        choice_was_lost=before.choice_was_lost or bool(before.selection),
        data_range=None,
    )


def for_rows(result: Result, n_rows: int, total_weight: float) -> Result:
    """A fit to a sample, with its totals scaled to the rows that the sample stands for."""
    scale = total_weight / result.total_weight
    result = replace(
        result,
        moments=result.moments.scaled(scale),
        n_rows=n_rows,
        total_weight=total_weight,
        log_likelihood=result.log_likelihood * scale,
        ambiguity=result.ambiguity * scale,
        data_range=None,
    )
    return replace(result, mixture=result.mixture.replace(details=result.details()))


def _in_the_order_of(
    old: Mixture,
    fresh: Result,
    rows: Rows,
    settings: Settings,
    fit: Callable[[Rows, Settings], Result],
) -> Result:
    """Going on from the reordered parameters also renumbers the findings."""
    new, scales = fresh.mixture, np.sqrt(fresh.mixture.weights @ fresh.mixture.variances)
    if new.n_components != old.n_components:
        return fresh
    order = matching_order(*(np.hstack([m.means / scales, level_points(m)]) for m in (old, new)))
    if (np.diff(order) == 1).all():
        return fresh
    settings = replace(
        settings,
        n_components=new.n_components,
        covariance_type=fresh.covariance_type,
        init_params=reordered(new, order),
    )
    return replace(
        fit(rows, settings), selection=fresh.selection and fresh.selection.reordered(order)
    )


def _has_room(settings: Settings, result: Result, n_classes: int) -> bool:
    return is_choice(settings.n_components) or n_classes <= result.mixture.n_components


def _has_moved(mixture: Mixture, column: int, batch: Rows) -> bool:
    cells = batch.values[batch.frequencies() > 0, column, None].astype(float)
    return bool(losses_of_moves(cells, mixture.means[0, [column]]).any())


def _mean_score(mixture: Mixture, rows: Rows) -> float:
    rows = recoded(rows, mixture.component_names, mixture.n_components)
    return float(score_models(rows, mixture.e_step)[0, 0]) / rows.total_weight


def _standing(result: Result) -> Standing:
    total = result.total_weight
    return Standing(
        result.log_likelihood / total, result.moments.sizes / total, result.n_parameters
    )
