"""SQUAREM (Varadhan and Roland 2008): the acceleration that suits a batch of short runs."""

import numpy as np

from bellmix.core.arrays import Floats
from bellmix.core.statistics import Moments, diagonals, outer
from bellmix.fitting.em import EM, Fits


def leap(em: EM, start: Fits, negligible: float) -> Fits:
    """One cycle: two EM steps, and a jump along their path.

    The jump is made on the moments, so its M-step lands inside the structure and the constraints.
    It is kept only if it gains and holds no more up by the floor.
    """
    first, gain = _safe_step(em, start)
    if gain.max() <= negligible:
        return first.but(remaining=gain)
    second, next_gain = _safe_step(em, first)
    moments, lengths = _extrapolate(start, first.moments, second.moments)
    jumped = em.advance(second, moments)
    newly_held = start.layout.max((jumped.parameters.held > second.parameters.held).any(axis=1))
    kept = (jumped.objectives >= second.objectives) & ~newly_held
    result = jumped.where(kept, second)
    # At EM's rate r the gains form a geometric series, and a jump of length 1 / (1 - r) sums it.
    rate = np.minimum(next_gain / np.maximum(gain, 1e-100), 0.99)
    projected = next_gain * np.maximum(rate / (1 - rate), lengths / 2)
    remaining = np.maximum(projected, result.change_from(second))
    strides = np.where(kept, np.maximum(start.strides, 4 * lengths), np.maximum(lengths / 4, 2))
    return result.but(steps=start.steps + 3, remaining=remaining, strides=strides)


def _safe_step(em: EM, fits: Fits) -> tuple[Fits, Floats]:
    """A step and its gain. Where EM is monotone, a fall is only rounding, and is not taken."""
    stepped = em.advance(fits)
    if em.monotone:
        stepped = stepped.where(stepped.objectives >= fits.objectives, fits)
    return stepped, stepped.change_from(fits)


def _extrapolate(start: Fits, first: Moments, second: Moments) -> tuple[Moments, Floats]:
    """u + 2 a r + a^2 v, for first and second differences r and v, with a = |r| / |v|."""
    layout, u, middle = start.layout, start.moments.packed(), first.packed()
    r = middle - u
    v = second.packed() - middle - r
    # Lengths are measured in standard errors, so that the units of the data do not matter.
    sizes = second.sizes + 1e-9 * second.sizes.max()
    inverse = (np.abs(diagonals(start.parameters.covariances)) + 1e-300) ** -0.5
    units = Moments(layout, 1 / sizes, inverse, 0.7 * outer(inverse, second.full)).packed()
    with np.errstate(all="ignore"):
        r_norm, v_norm = (
            layout.sum(sizes * np.einsum("ij,ij->i", x, x)) for x in (r * units, v * units)
        )
        lengths = np.fmin(np.fmax(np.sqrt(r_norm / v_norm), 1), start.strides)
    a = lengths[layout.owner, None]
    u += a * (2 * r + a * v)
    u[:, 0] = np.maximum(u[:, 0], second.sizes / 10)
    return second.unpacked(u), lengths
