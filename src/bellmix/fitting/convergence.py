"""Running EM to its end: accelerated by default, or plain under scikit-learn's stopping rule."""

from collections.abc import Callable

import numpy as np

from bellmix.core.arrays import Flags, Floats, Ints
from bellmix.core.statistics import Moments, diagonals
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb

MAX_STEPS = 3000
Watcher = Callable[[Fits], None]


def leap(em: EM, start: Fits, negligible: float, watch: Watcher | None = None) -> Fits:
    """One SQUAREM cycle (Varadhan and Roland 2008): two EM steps, and a jump along their path.

    The jump is made on the moments, so its M-step lands inside the structure and the constraints.
    It is kept only if it gains and holds no more up by the floor.
    """
    first, gain = _safe_step(em, start, watch)
    if gain.max() <= negligible:
        return first.but(remaining=gain)
    second, next_gain = _safe_step(em, first, watch)
    moments, lengths = _extrapolate(start.moments, first.moments, second.moments, start)
    jumped = em.advance(second, moments)
    layout = start.layout
    newly_held = layout.max((jumped.parameters.held > second.parameters.held).any(axis=1))
    kept = (jumped.objectives >= second.objectives) & ~newly_held
    result = jumped.where(kept, second)
    # At EM's rate r the gains form a geometric series, and a jump of length 1 / (1 - r) sums it.
    rate = np.minimum(next_gain / np.maximum(gain, 1e-300), 0.99)
    projected = next_gain * np.maximum(rate / (1 - rate), lengths / 2)
    remaining = np.maximum(projected, _gains(result, second))
    strides = np.where(kept, np.maximum(start.strides, 4 * lengths), np.maximum(lengths / 4, 2))
    result = result.but(steps=start.steps + 3, remaining=remaining, strides=strides)
    if watch:
        watch(result)
    return result


def _gains(after: Fits, before: Fits) -> Floats:
    valid = after.objectives > -np.inf
    return np.abs(
        np.subtract(after.objectives, before.objectives, where=valid, out=np.zeros(len(after)))
    )


def _safe_step(em: EM, fits: Fits, watch: Watcher | None = None) -> tuple[Fits, Floats]:
    """A step and its gain. Where EM is monotone, a fall is only rounding, and is not taken."""
    stepped = em.advance(fits)
    if em.monotone:
        stepped = stepped.where(stepped.objectives >= fits.objectives, fits)
    if watch:
        watch(stepped)
    return stepped, _gains(stepped, fits)


def _extrapolate(
    zeroth: Moments, first: Moments, second: Moments, fits: Fits
) -> tuple[Moments, Floats]:
    """u + 2 a r + a^2 v, for first and second differences r and v, with a = |r| / |v|."""
    layout, n_components = fits.layout, len(zeroth.sizes)
    u0, u1, u2 = (
        np.concatenate([m.sizes[:, None], m.means, m.covariances.reshape(n_components, -1)], axis=1)
        for m in (zeroth, first, second)
    )
    r = u1 - u0
    v = u2 - u1 - r
    # Lengths are measured in standard errors, so that the units of the data do not matter.
    d, sizes = zeroth.means.shape[1], second.sizes[:, None] + 1e-9 * second.sizes.max()
    inverse = np.abs(diagonals(fits.parameters.covariances)) + 1e-300
    inverse **= -0.5
    pairs = inverse[:, :, None] * inverse[:, None, :] if zeroth.full else inverse**2
    units = np.concatenate([1 / sizes, inverse, 0.7 * pairs.reshape(n_components, -1)], axis=1)
    with np.errstate(all="ignore"):
        r_norm, v_norm = (
            layout.sum(sizes[:, 0] * np.square(x * units).sum(axis=1)) for x in (r, v)
        )
        lengths = np.fmin(np.fmax(np.sqrt(r_norm / v_norm), 1), fits.strides)
    a = lengths[layout.owner, None]
    u = u0 + a * (2 * r + a * v)
    covariances = u[:, 1 + d :].reshape(zeroth.covariances.shape)
    sizes = np.maximum(u[:, 0], second.sizes / 10)
    return Moments(layout, sizes, u[:, 1 : 1 + d].copy(), covariances), lengths


def tolerance(em: EM, n_parameters: int, steps: Ints) -> Floats:
    """The projected total gain, in nats, below which a fit has converged.

    Where EM is quick, full precision is nearly free. Where it crawls along a ridge, the tolerance
    rises towards a gain that leaves the parameters within a tenth of their standard errors.
    """
    n, total = em.rows.n_weighted, em.rows.total_weight
    tightest = min(1e-15 * n * max(n, 1000), 1e-3)
    loosest = min(1e-6 * n * max(1, n_parameters / 50), max(0.3, n_parameters / 200))
    steps_a_decade = 60 if n < 50_000 else max(2, 12 - em.rows.n_columns / 3)
    allowed = np.minimum(tightest * 10.0 ** np.minimum(steps / steps_a_decade, 20), loosest)
    return allowed * min(total / n, 1e4) + 1e-15 * total


def converge(
    em: EM,
    fits: Fits,
    max_steps: int = MAX_STEPS,
    watch: Watcher | None = None,
    precision: float = 0,
) -> Fits:
    """Accelerated EM, no finer than `precision` nats. Converged models get `remaining` of 0."""

    n_parameters = em.count_parameters(fits).min()

    def allowed(steps: Ints) -> Floats:
        return np.maximum(tolerance(em, n_parameters, steps), precision)

    negligible = float(allowed(np.zeros(1, dtype=np.int64))[0]) / 100

    def step(state: Fits) -> Fits:
        if state.steps.max() + 3 <= max_steps:
            return leap(em, state, negligible, watch)
        stepped, gains = _safe_step(em, state, watch)
        return stepped.but(steps=state.steps + 1, remaining=100 * gains)

    def finished(state: Fits, _: Ints) -> Flags:
        return (state.remaining <= allowed(state.steps)) | (state.steps >= max_steps)

    fresh = fits.but(steps=np.zeros_like(fits.steps), remaining=np.full(len(fits), np.inf))
    fits = climb(fresh, step, finished, max_steps)
    return fits.but(remaining=np.where(fits.remaining <= allowed(fits.steps), 0, fits.remaining))


def converge_plainly(
    em: EM, fits: Fits, max_steps: int, watch: Watcher | None = None, *, tol: float, before: float
) -> Fits:
    """Plain EM, until the objective that went into a step has changed by less than `tol`.

    `before` is the mean objective that went into the step before these, or -inf.
    """
    last_gains = np.abs(fits.objectives - before * em.rows.total_weight)
    # scikit-learn applies it to the mean log-likelihood, but to the total variational bound.
    limit = tol if em.has_prior else tol * em.rows.total_weight

    def step(state: Fits) -> Fits:
        stepped = em.advance(state)
        if watch:
            watch(stepped)
        return stepped.but(remaining=_gains(stepped, state))

    def finished(state: Fits, places: Ints) -> Flags:
        # scikit-learn learns a step's gain only in the next one, and finishes that too.
        done = last_gains[places] < limit
        last_gains[places] = np.where(done, -1, state.remaining)
        return done | (state.objectives == -np.inf)

    fits = climb(fits.but(steps=np.zeros_like(fits.steps)), step, finished, max_steps)
    return fits.but(remaining=np.where(last_gains < 0, 0, np.maximum(last_gains, 1e-300)))
