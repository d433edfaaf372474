"""Partitions of a wide table, found on its leading principal axes.

Those hold the groups and leave out most of the noise. On all columns EM will hardly move a row, so
each partition is polished here.
"""

from dataclasses import replace

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Floats
from bellmix.core.batch import Layout
from bellmix.data.rows import Rows
from bellmix.em.racing import race
from bellmix.em.step import EM
from bellmix.engine.passes import per_row
from bellmix.families.gaussian.family import GaussianFamily
from bellmix.families.gaussian.m_step import CovarianceRule
from bellmix.families.matrices import form_for
from bellmix.families.model import Model
from bellmix.families.structures import structure_named
from bellmix.kmeans.breathing import breathe
from bellmix.kmeans.lloyd import Clusterings
from bellmix.kmeans.seeding import lloyd_from_seeds
from bellmix.search.problem import Problem


def wide_partitions(
    problem: Problem, rows: Rows, counts: list[int], repeats: int
) -> list[Clusterings]:
    """In turn: by k-means, the same carried on by EM, and by the rows' directions alone."""
    profile, random = problem.profile, problem.random
    n_axes = tuning.AXES_A_GROUP * max(counts) + tuning.SPARE_AXES
    scores = leading_scores((rows.values - profile.centres) / profile.spans, n_axes, random)
    directions = scores / (np.linalg.norm(scores, axis=1, keepdims=True) + TINY)
    found: list[Clusterings] = []
    for turn in np.arange(repeats) % 3:
        points = replace(rows, values=directions if turn == 2 else scores, labels=None)
        if turn == 1:
            found += [_carried_on(points, start, random) for start in found[-len(counts) :]]
        else:
            seeded = lloyd_from_seeds(points, counts, random, 0, tuning.BREATH_STEPS)
            found += [breathe(points, seeded.take([place]), random) for place in range(len(counts))]
    return found


def _carried_on(points: Rows, start: Clusterings, random: np.random.RandomState) -> Clusterings:
    """With the labels that full covariances give, which part groups that differ in shape."""
    d = min(points.n_columns, max(1, points.n_rows // (tuning.ROWS_AN_AXIS * start.layout.largest)))
    points = replace(points, values=np.ascontiguousarray(points.values[:, :d]))
    rule = CovarianceRule(None, ridge=tuning.AXES_RIDGE * float(points.values.var()) + TINY)
    em = EM(Model(GaussianFamily(d, form_for(True, d), rule)), points)
    counts = [start.layout.largest] * tuning.GRID_STARTS
    others = lloyd_from_seeds(points, counts, random, 0, tuning.BREATH_STEPS)
    labels, layout = np.vstack([start.labels, others.labels]), Layout([*counts, counts[0]])
    moments = em.model.family.moments_of_groups(points, layout, labels)
    fits = em.begin(moments, np.full(len(labels), structure_named("full").number))
    fits = race(em, fits, tuning.SAME_OPTIMUM, tuning.MEDIUM_RACE)
    fit = race(
        em, fits.take([int(fits.objectives.argmax())]), tuning.SAME_OPTIMUM, tuning.MEDIUM_RACE
    )
    return start.but(labels=per_row(points, em.e_step(fit.parameters), "labels")[None])


def leading_scores(values: Floats, count: int, random: np.random.RandomState) -> Floats:
    """(n, count): about the rows' first principal components, by subspace iteration."""
    values = values - values.mean(axis=0)
    axes = random.standard_normal((values.shape[1], min(count, *values.shape)))
    for _ in range(tuning.LOADING_STEPS):
        axes = np.linalg.qr(values.T @ (values @ axes))[0]
    scores = values @ axes
    return scores @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
