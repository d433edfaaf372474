"""Variational inference for the Bayesian mixture (Bishop 2006, section 10.2).

It is EM with another M-step and other constants in the E-step. A posterior is fixed by each
component's N_k, its mean and its covariance (the inverse of its expected precision), which
`Parameters` holds, with N_k / N as the weights.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from scipy.special import betaln, digamma, gammaln

from bellmix.core.arrays import Floats, Ints
from bellmix.core.batch import Layout
from bellmix.core.covariances import average
from bellmix.core.floors import Floor
from bellmix.core.gaussian import LOG_2PI, Components, precisions_of, whiten
from bellmix.core.statistics import Moments, Totals, in_form, outer
from bellmix.fitting.em import EM, Parameters


@dataclass(frozen=True)
class Prior:
    """Dirichlet or stick-breaking weights, and a Gaussian-Wishart for each component."""

    stick_breaking: bool
    concentration: float
    mean_precision: float
    mean: Floats
    degrees_of_freedom: float
    # (d or 1, d).
    covariance: Floats
    # Whether one covariance serves all components.
    tied: bool


@dataclass(frozen=True)
class Variational(EM):
    prior: Any = None
    has_prior: ClassVar[bool] = True

    def prepare(self, moments: Moments) -> Moments:
        """Stick-breaking favours the large components first."""
        return moments.reordered(np.lexsort((-moments.sizes, moments.layout.owner)))

    def maximise(
        self, moments: Moments, structures: Ints, axes: Floats | None = None
    ) -> Parameters:
        prior, layout, sizes = self.prior, moments.layout, moments.sizes
        precisions = prior.mean_precision + sizes
        offsets = moments.means - prior.mean
        means = prior.mean + (sizes / precisions)[:, None] * offsets
        pull = (prior.mean_precision / precisions)[:, None, None] * outer(offsets, moments.full)
        scatters = average(moments.but(covariances=moments.covariances + pull), structures)
        if not isinstance(self.rule.guard, Floor):
            scatters = scatters + self.rule.guard * in_form(
                np.ones((1, len(prior.mean))), moments.full
            )
        evidence = self.evidence(layout, sizes)[:, None, None]
        covariances = (prior.covariance + evidence * scatters) / (
            prior.degrees_of_freedom + evidence
        )
        held = np.zeros(means.shape, dtype=bool)
        if isinstance(self.rule.guard, Floor):
            covariances, held = self.rule.guard.lift(covariances)
        weights = sizes / self.rows.total_weight
        return Parameters(layout, structures, weights, means, covariances, held, None)

    def evidence(self, layout: Layout, sizes: Floats) -> Floats:
        """What the rows add to each component's degrees of freedom."""
        return (layout.sum(sizes) / layout.counts)[layout.owner] if self.prior.tied else sizes

    def concentrations(self, layout: Layout, sizes: Floats) -> tuple[Floats, Floats]:
        """Each weight's Beta(a, b): of the stick that is left, or else of the whole."""
        if self.prior.stick_breaking:
            later = _sum_before(layout, sizes, reverse=True)
            return 1 + sizes, self.prior.concentration + later
        own = self.prior.concentration + sizes
        return own, layout.sum(own)[layout.owner] - own

    def components(self, parameters: Parameters, factors: Floats, log_dets: Floats) -> Components:
        """E[log pi_k] + E[log N(x | mu_k, Sigma_k)], apart from the distance."""
        layout, d = parameters.layout, parameters.means.shape[1]
        sizes = parameters.weights * self.rows.total_weight
        a, b = self.concentrations(layout, sizes)
        log_weights = digamma(a) - digamma(a + b)
        if self.prior.stick_breaking:
            log_weights += _sum_before(layout, digamma(b) - digamma(a + b))
        freedom = self.prior.degrees_of_freedom + self.evidence(layout, sizes)
        log_precision = d * np.log(2 / freedom) + digamma(
            (freedom[:, None] - np.arange(d)) / 2
        ).sum(axis=1)
        uncertainty = d / (self.prior.mean_precision + sizes)
        constants = log_weights + log_dets + (log_precision - uncertainty - d * LOG_2PI) / 2
        return Components(layout, parameters.means, factors, constants)

    def objective(
        self, parameters: Parameters, components: Components, totals: Totals, moments: Moments
    ) -> Floats:
        """The bound for these responsibilities and the posterior that they lead to.

        As in scikit-learn it leaves out terms that depend only on the prior, N and K.
        """
        layout, sizes, d = moments.layout, moments.sizes, moments.means.shape[1]
        squares = (precisions_of(components.factors) * totals.seconds).sum(axis=(1, 2))
        entropy = totals.log_likelihoods - layout.sum(sizes * components.constants - squares / 2)
        log_dets = whiten(self.maximise(moments, parameters.structures).covariances)[1]
        freedom = self.prior.degrees_of_freedom + self.evidence(layout, sizes)
        wishart = freedom * (log_dets + d / 2 * (math.log(2) - np.log(freedom)))
        wishart += gammaln((freedom[:, None] - np.arange(d)) / 2).sum(axis=1)
        a, b = self.concentrations(layout, sizes)
        if self.prior.stick_breaking:
            dirichlet = layout.sum(betaln(a, b))
        else:
            dirichlet = layout.sum(gammaln(a)) - gammaln(layout.sum(a))
        shrinkage = d / 2 * np.log(self.prior.mean_precision + sizes)
        return entropy + dirichlet + layout.sum(wishart - shrinkage)

    def mixing_weights(self, parameters: Parameters) -> Floats:
        layout = parameters.layout
        a, b = self.concentrations(layout, parameters.weights * self.rows.total_weight)
        weights = a / (a + b)
        if self.prior.stick_breaking:
            weights *= np.exp(_sum_before(layout, np.log(b / (a + b))))
        return weights / layout.sum(weights)[layout.owner]


def _sum_before(layout: Layout, values: Floats, reverse: bool = False) -> Floats:
    """For each component, the sum over those before it in its model (or after, with `reverse`)."""
    places = layout.counts[layout.owner] - 1 - layout.within() if reverse else layout.within()
    padded = np.zeros((len(layout.counts), layout.largest + 1))
    padded[layout.owner, places + 1] = values
    return padded.cumsum(axis=1)[layout.owner, places]
