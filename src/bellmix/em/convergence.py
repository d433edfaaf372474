"""Running EM to its end: accelerated by default, or plain under scikit-learn's stopping rule."""

from collections.abc import Callable

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import TINY, Flags, Floats, Ints
from bellmix.core.loop import iterate
from bellmix.em.ascent import ascend, is_faint
from bellmix.em.lbfgs import LBFGS
from bellmix.em.step import EM, Fits

# The relative rounding error of a sum over rows.
_ROUNDING = 1e-15
Watcher = Callable[[Fits], None]


def tolerance(em: EM, n_parameters: int, steps: Ints) -> Floats:
    """The projected total gain, in nats, below which a fit has converged.

    Where EM is quick, full precision is nearly free. Where it crawls along a ridge, the tolerance
    rises towards a gain that leaves the parameters within a tenth of their standard errors.
    """
    n, total = em.rows.n_weighted, em.rows.total_weight
    tightest = min(_ROUNDING * n * max(n, tuning.PRECISE_ROWS), tuning.TIGHT_TOLERANCE)
    loosest = min(
        tuning.LOOSE_PER_ROW * n * max(1, n_parameters / tuning.FEW_PARAMETERS),
        max(tuning.LOOSE_TOLERANCE, n_parameters * tuning.LOOSE_PER_PARAMETER),
    )
    patience: float = tuning.STEPS_A_DECADE
    products = max(n, tuning.M_STEP_ROWS) * n_parameters
    if n >= tuning.COSTLY_ROWS or products >= tuning.COSTLY_PRODUCTS:
        if n < tuning.NOISY_ROWS_A_PARAMETER * n_parameters:
            # With so few rows, the last gains only fit their noise.
            loosest = n_parameters * tuning.NOISY_PER_PARAMETER
        patience = max(2, tuning.COSTLY_STEPS_A_DECADE - em.rows.n_columns / 3)
    allowed = np.minimum(tightest * 10.0 ** np.minimum(steps / patience, 20), loosest)
    return allowed * min(total / n, tuning.HEAVIEST_ROW) + _ROUNDING * total


@np.errstate(all="ignore")
def converge(
    em: EM,
    fit: Fits,
    max_steps: int = tuning.MAX_STEPS,
    watch: Watcher | None = None,
    precision: float = 0,
) -> Fits:
    """Accelerated EM on one model, no finer than `precision` nats. Converged, `remaining` is 0."""
    n_parameters = int(em.count_parameters(fit)[0])

    def allowed(state: Fits) -> Floats:
        return np.maximum(tolerance(em, n_parameters, state.steps), precision)

    def run(em: EM, fit: Fits, until_faint: bool = False) -> Fits:
        def finished(state: Fits, _: Ints) -> Flags:
            if watch:
                watch(state)
            return (state.remaining <= allowed(state)) | (until_faint and is_faint(em, state))

        fresh = fit.but(remaining=np.full(1, np.inf))
        return iterate(fresh, LBFGS(em, fit), finished, max_steps - int(fit.steps[0]))

    fit = fit.but(steps=np.zeros(1, dtype=np.int64), remaining=np.full(1, np.inf))
    if fit.parameters.given[0] or not is_faint(em, fit):
        fit = run(em, fit, until_faint=True)
    for _ in range(tuning.ASCENTS):
        if not is_faint(em, fit) or fit.falls[0] or fit.steps[0] >= max_steps:
            break
        before, least = fit, float(allowed(fit)[0])
        fit, rest = ascend(em, fit, (max_steps - int(fit.steps[0])) // 2, least)
        if watch:
            watch(fit)
        fit = run(rest, fit) if rest else fit
        if rest is None or fit.change_from(before)[0] < max(
            least, tuning.COARSE_PRECISION * em.unit
        ):
            break
    return fit.but(remaining=np.where(fit.remaining <= allowed(fit), 0, fit.remaining))


def converge_plainly(
    em: EM, fit: Fits, max_steps: int, watch: Watcher, *, tol: float, before: float
) -> Fits:
    """Plain EM on one model, until the objective that went into a step changed by under `tol`.

    `before` is the mean objective that went into the step before these, or -inf.
    """
    # scikit-learn applies it to the mean log-likelihood, but to the total variational bound.
    limit = tol if em.model.is_variational else tol * em.rows.total_weight
    gain = abs(fit.objectives[0] - before * em.rows.total_weight)
    fit = fit.but(steps=np.zeros_like(fit.steps))
    for _ in range(max_steps):
        stepped = em.step(fit)
        if (
            stepped.objectives[0] < fit.objectives[0]
            and (falls := em.unexplained_falls(fit, stepped))[0]
        ):
            stepped = fit.but(steps=stepped.steps, falls=falls)
        watch(stepped)
        # scikit-learn learns a step's gain only in the next one, and finishes that too.
        if gain < limit:
            return stepped.but(remaining=np.zeros(1))
        fit, gain = stepped, stepped.change_from(fit)[0]
        if fit.objectives[0] == -np.inf or fit.falls[0]:
            break
    return fit.but(remaining=np.array([max(gain, TINY)]))
