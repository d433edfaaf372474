"""A finished fit."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from bellmix.core import criteria, text
from bellmix.core.arrays import Floats
from bellmix.data.source import Source
from bellmix.data.transforms import inverse
from bellmix.em.step import EM, Fits
from bellmix.engine.passes import score_models
from bellmix.families.mixed import MixedFamily
from bellmix.families.model import Model
from bellmix.families.parameters import Parameters
from bellmix.families.shrinkage import Strengths
from bellmix.families.statistics import Moments
from bellmix.families.structures import STRUCTURES, ParameterCount, structure_named
from bellmix.fit.findings import Finding
from bellmix.mixture import Mixture, cutoffs, deconvolved, description
from bellmix.mixture.categories import entries_of
from bellmix.mixture.editing import held_constant
from bellmix.search.candidates import Selection
from bellmix.search.problem import Problem


@dataclass(frozen=True)
class Result:
    """It holds none of the rows, but all that EM needs to go on with others."""

    mixture: Mixture
    covariance_type: str
    model: Model
    # Of the rows under the mixture.
    moments: Moments
    n_rows: int
    total_weight: float
    log_likelihood: float
    # -sum_i log max_k r_ik.
    ambiguity: float
    # The mean objective that went into each iteration of the final run.
    history: list[float]
    converged: bool
    findings: list[Finding]
    selection: Selection | None = None
    missing_cells: int = 0
    incomplete_rows: int = 0
    labelled_rows: int = 0
    # For a Bayesian fit: the N_k / N of its posterior, and how many components hold a row.
    posterior_shares: Floats | None = None
    components_in_use: int | None = None
    # For one column, its least and greatest value.
    data_range: list[float] | None = None
    # With measurement errors, each column's median one.
    typical_errors: list[float] | None = None
    # How many groups the valleys in the rows make of the components, if that was looked at.
    separate_groups: int | None = None
    # Whether it went on from a choice among candidates whose table was not kept.
    choice_was_lost: bool = False
    reword: Callable[[str], str] = str

    @classmethod
    def of(
        cls,
        problem: Problem,
        fit: Fits,
        history: list[float],
        findings: list[Finding],
        selection: Selection | None,
        whole: Source,
    ) -> Self:
        """`whole` still has any rows with nothing observed, which the problem leaves out."""
        em, rows, mixture = problem.em, problem.em.rows, mixture_of(problem.em, fit.parameters)
        mixture = _with_constant_columns(mixture, problem, fit)
        result = cls(
            mixture,
            problem.plan.structures[STRUCTURES[fit.parameters.structures[0]]],
            em.model,
            fit.moments,
            whole.n_rows,
            rows.total_weight,
            float(fit.log_likelihoods[0]),
            float(fit.ambiguities[0]),
            history,
            bool(fit.converged[0]),
            findings,
            selection,
            *whole.count_missing(),
            rows.count_labels()[0],
            typical_errors=deconvolved.median_errors(problem.standard),
        )
        if rows.n_columns == 1:
            ends = inverse(mixture.transforms, np.array(rows.ranges()))
            result = replace(result, data_range=ends[:, 0].tolist())
        if em.model.is_variational:
            # Its passes take expected log terms, which are not the mixture's own.
            result = replace(
                result,
                log_likelihood=float(score_models(rows, mixture.e_step)[0, 0]),
                posterior_shares=fit.parameters.weights,
                components_in_use=int((fit.moments.sizes >= em.unit).sum()),
            )
        return replace(result, mixture=mixture.replace(details=result.details()))

    def parameters(self) -> Parameters:
        """The mixture as a start for EM."""
        mixture, structure = self.mixture, structure_named(self.covariance_type).number
        covariances = self.moments.covariances.like(mixture.matrices)
        return Parameters.given_as(
            structure, mixture.weights, mixture.means, covariances, mixture.level_shares
        )

    @property
    def effective_sizes(self) -> Floats:
        return self.moments.sizes

    @property
    def parameter_count(self) -> ParameterCount:
        structure = structure_named(self.covariance_type)
        return self.model.parameter_count(structure, self.mixture.n_components, self.total_weight)

    def counted_parts(self) -> dict[str, int]:
        """The parameter count, without the parts of a kind of column that the model lacks."""
        count, mixture = self.parameter_count, self.mixture
        gaussian = {"means": count.means, "covariances": count.covariances}
        return (
            (gaussian if mixture.n_features else {})
            | ({"shares": count.shares} if mixture.categorical else {})
            | {"weights": count.weights}
        )

    @property
    def prior(self) -> Strengths | None:
        """The shrinkage that applies to this mixture, if any."""
        number, prior = structure_named(self.covariance_type).number, self.model.prior
        strengths = prior.strengths(self.mixture.n_components, number) if prior else (0, 0)
        return Strengths(*map(float, strengths)) if any(strengths) else None

    @property
    def fixed(self) -> dict[str, list[int]] | None:
        """{part: component numbers} of what was held fixed."""
        return self.model.fixed_parts(self.mixture.n_components) or None

    @property
    def n_parameters(self) -> int:
        return sum(self.parameter_count)

    @property
    def bic(self) -> float:
        return criteria.bic(self.log_likelihood, self.n_parameters, self.total_weight)

    @property
    def aic(self) -> float:
        return criteria.aic(self.log_likelihood, self.n_parameters)

    @property
    def sabic(self) -> float:
        return criteria.sabic(self.log_likelihood, self.n_parameters, self.total_weight)

    @property
    def icl(self) -> float:
        return criteria.icl(
            self.log_likelihood, self.n_parameters, self.total_weight, self.ambiguity
        )

    @property
    def all_sizes(self) -> Floats:
        """The N_k, and then that of the noise if there is any."""
        spare = (
            [max(self.total_weight - self.effective_sizes.sum(), 0)] if self.mixture.noise else []
        )
        return np.append(self.effective_sizes, spare)

    def as_json(self) -> dict[str, Any]:
        document = description.as_json(self.mixture) | self.mixture.details
        if self.selection:
            document["criterion"] = self.selection.criterion
            for key, candidates in ("selection", self.selection), ("by_k", self.selection.by_k):
                document[key] = [
                    {
                        name: None if value in (-np.inf, np.inf) else value
                        for name, value in candidate._asdict().items()
                    }
                    for candidate in candidates
                ]
        return document

    def details(self) -> dict[str, Any]:
        """What a model file records beside the parameters."""
        names = (
            "covariance_type n_rows total_weight log_likelihood n_parameters bic aic icl converged "
            "sabic missing_cells incomplete_rows labelled_rows fixed data_range"
        )
        names += " typical_errors" * bool(self.typical_errors)
        return {name: getattr(self, name) for name in names.split()} | {
            "effective_sizes": self.effective_sizes.tolist(),
            "prior": self.prior and self.prior._asdict(),
            "findings": [asdict(finding) for finding in self.findings],
        }

    def notes(self) -> list[str]:
        notes = description.error_notes(self.mixture)
        if listed := description.transformed_columns(self.mixture):
            notes.append(f"The components are Gaussian on a transformed scale: {listed}.")
        if prior := self.prior:
            pulls = [
                f"towards {target} by {rows:,.7g} row{'s' * (rows != 1)}"
                for target, rows in zip(
                    ("the pooled covariance", "no correlation"), prior, strict=True
                )
                if rows
            ]
            notes.append(
                f"The covariances are shrunk {', and '.join(pulls)}. They count as parameters "
                f"only as far as they are still free. {self.reword('prior=None')} gives the exact "
                "maximum."
            )
        if isinstance(family := self.model.family, MixedFamily) and family.strength:
            notes.append(
                f"The shares of levels are drawn towards those of all rows by {family.strength:g} "
                f"rows, so that none is 0. {self.reword('prior=None')} gives the exact maximum."
            )
        if self.labelled_rows:
            notes.append(f"The component of {text.plural(self.labelled_rows, 'row')} was known.")
        for part, which in (self.fixed or {}).items():
            notes.append(f"Held fixed: the {part} of components {', '.join(map(str, which))}.")
        # A fit by EM has a finding for a single mode.
        return notes + (cutoffs.mode_notes(self.mixture) if self.model.is_variational else [])

    def reworded(self, reword: Callable[[str], str]) -> Self:
        """With the advice in its findings and notes put in another front's words."""
        findings = [replace(found, message=reword(found.message)) for found in self.findings]
        result = replace(self, findings=findings, reword=reword)
        return replace(result, mixture=self.mixture.replace(details=result.details()))


def _with_constant_columns(mixture: Mixture, problem: Problem, fit: Fits) -> Mixture:
    """Mark the columns that had one value, unless the user's ridge or parameters describe them."""
    profile, held = problem.profile, problem.em.model.fixed_parts(mixture.n_components)
    if problem.plan.ridge is not None or fit.parameters.given[0] or "covariances" in held:
        return mixture
    return held_constant(mixture, np.flatnonzero(profile.constant), profile.centres)


def mixture_of(em: EM, parameters: Parameters) -> Mixture:
    """One model of a batch as a distribution."""
    weights = em.model.mixing_weights(parameters, em.rows.total_weight)
    names, noise = em.rows.classes, em.model.mixing.noise
    if names is not None:
        names = (*names, *(f"unlabelled {k}" for k in range(len(names), len(weights))))
    return Mixture(
        weights,
        parameters.means,
        parameters.covariances.compact(),
        em.rows.names,
        component_names=names,
        transforms=em.model.transforms,
        noise=noise and replace(noise, weight=max(1 - weights.sum(), 0)),
        categorical=entries_of(em.rows.categorical, parameters.shares),
    )
