"""Going on from a finished fit with other rows: online steps, and the bootstrap's refits."""

from dataclasses import dataclass, replace

import numpy as np

from bellmix.analysis.fit import Job, mixture_of
from bellmix.analysis.result import MixtureFit
from bellmix.core.batch import Layout
from bellmix.core.covariances import CovarianceRule
from bellmix.core.statistics import Moments
from bellmix.data.labels import recoded
from bellmix.data.rows import Rows
from bellmix.data.source import Source
from bellmix.fitting.constraints import Fixed
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.online import step_size
from bellmix.mixture.parameters import log_sides_of


@dataclass(frozen=True)
class Resumable:
    """A result with what EM needs to go on from it. It holds none of the rows."""

    result: MixtureFit
    fit: Fits
    rule: CovarianceRule
    fixed: Fixed | None

    @classmethod
    def of(cls, job: Job) -> "Resumable":
        fit, selection = job.run()
        return cls(job.result(fit, selection), fit, job.em.rule, job.em.fixed)

    def em_on(self, rows: Source) -> EM:
        return EM(rows, self.rule, self.fixed, log_sides_of(self.result.mixture.noise))

    def stepped(self, batch: Rows, forgetting: float) -> "Resumable":
        """Stepwise EM: blend the batch's moments into the running ones, then one M-step."""
        before, old = self.result, self.fit.moments
        batch = recoded(batch, before.mixture.component_names, before.mixture.n_components)
        # A column that was constant so far may vary from here on.
        em = replace(self.em_on(batch), rule=replace(self.rule, varying=None))
        seen = em.evaluate(self.fit.parameters.but(axes=None))
        share = step_size(batch.total_weight, before.total_weight, forgetting)
        old = old.scaled((1 - share) * batch.total_weight / before.total_weight)
        pairs = Moments.join([old, seen.moments.scaled(share)])
        k = old.layout.largest
        blend = pairs.reordered(np.arange(2 * k).reshape(2, k).T.ravel()).merged(
            Layout([2] * k), old.layout
        )
        parameters = em.maximise(blend, self.fit.parameters.structures)
        total = before.total_weight + batch.total_weight
        scale = total / batch.total_weight
        mean = (1 - share) * before.log_likelihood / before.total_weight + share * seen.objectives[
            0
        ] / batch.total_weight
        fit = seen.but(parameters=parameters, moments=blend.scaled(scale))
        result = replace(
            before,
            mixture=mixture_of(em, parameters, before.mixture.noise).replace(
                columns=before.mixture.columns, component_names=before.mixture.component_names
            ),
            n_rows=before.n_rows + batch.n_rows,
            total_weight=total,
            log_likelihood=float(mean * total),
            ambiguity=float(seen.ambiguities[0] * scale),
            effective_sizes=fit.moments.sizes,
            history=[float(mean)],
            selection=None,
        )
        return replace(self, result=result, fit=fit)
