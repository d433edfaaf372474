"""Quasi-Newton steps for one model, with EM as the preconditioner (Jamshidian and Jennrich 1997).

The EM step in the moments, times their Fisher information, is the likelihood's gradient. So L-BFGS
needs no more than one pass a step, and follows long, bent ridges that a single jump cannot.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from bellmix import tuning
from bellmix.core.arrays import Floats
from bellmix.em.step import EM, Fits


class _Secant(NamedTuple):
    """A step, the falls in the gradient and in the EM step along it, and step . gradient's fall."""

    step: Floats
    gradient: Floats
    em_step: Floats
    curvature: float


class LBFGS:
    """Call it with the latest fit to make one pass. A step that loses is refused."""

    def __init__(self, em: EM, fit: Fits) -> None:
        self.em = em
        room = max(3, tuning.SECANT_CELLS // (3 * fit.moments.packed().size))
        self.secants: deque[_Secant] = deque(maxlen=min(tuning.SECANTS, room))
        # The moments that the latest fit was made from, and the EM step and gradient there.
        self.position: Floats | None = None
        self.em_step = self.gradient = self.direction = fit.moments.packed()
        self.boldness, self.failures = 1.0, 0
        # Plain steps still to take, and how many the next run of failed jumps will cost.
        self.rest, self.next_rest = 0, 1
        self.gains: deque[float] = deque(maxlen=tuning.RECENT_GAINS)

    def __call__(self, fit: Fits) -> Fits:
        if self.failures > 1:
            # Where jumps keep failing, as while rows change sides one by one, they are tried less.
            self.rest, self.next_rest = self.next_rest, tuning.REST_GROWTH * self.next_rest
        plain = self.position is None or self.rest > 0 or (not self.secants and self.boldness <= 1)
        self.rest = max(self.rest - 1, 0)
        target, stunted = fit.moments.packed(), False
        if self.position is not None and not plain:
            step = self._bounded(fit, self.boldness * self.direction)
            # A jump that is cut too short promises less than EM's own step, which is then taken.
            stunted = _dot(step, self.gradient) < tuning.STUNTED * _dot(self.em_step, self.gradient)
            if not stunted:
                target = self.position + step
                fit.moments.limit_dwindling(target)
        trial = self.em.step(fit, fit.moments.unpacked(target))
        gain = float(trial.objectives[0] - fit.objectives[0])
        if not (plain or stunted) and not self._improves(fit, trial, target):
            self.boldness, self.failures = min(self.boldness, 1) / tuning.RETREAT, self.failures + 1
            return fit.but(steps=trial.steps)
        if trial.objectives[0] == -np.inf:
            return trial.but(remaining=np.zeros(1))
        if gain < 0 and self.em.refuses_falls(fit, trial)[0]:
            falls = self.em.unexplained_falls(fit, trial)
            return fit.but(steps=trial.steps, remaining=np.zeros(1), falls=falls)
        if plain and gain == 0:
            return trial.but(remaining=np.zeros(1))
        if plain:
            self.secants.clear()
        elif not stunted:
            self.next_rest = max(self.next_rest // 2, 1)
        self._learn(trial, target)
        promised = abs(_dot(self.gradient, self.direction))
        self.gains.append(abs(gain))
        # The last few gains, or the latest alone if it is a tiny part of the one before.
        quick = len(self.gains) > 1 and self.gains[-1] < tuning.QUICK_RATE * self.gains[-2]
        past = self.gains[-1] if quick else sum(self.gains) * tuning.RECENT_GAINS / len(self.gains)
        return trial.but(remaining=np.array([past + min(tuning.MOST_PROMISE * past, promised)]))

    def _improves(self, fit: Fits, trial: Fits, position: Floats) -> bool:
        """Whether a jump gains, or nears the fixed point of an M-step that is not the maximum."""
        if (
            not trial.objectives[0] > -np.inf
            or (trial.parameters.floored > fit.parameters.floored).any()
        ):
            return False
        if trial.objectives[0] >= fit.objectives[0]:
            return True
        if self.em.refuses_falls(fit, trial)[0]:
            return False
        em_step = trial.moments.packed() - position
        left = _dot(em_step, self._information_times(trial, em_step))
        return left < _dot(self.em_step, self.gradient)

    def _learn(self, fit: Fits, position: Floats) -> None:
        em_step = fit.moments.packed() - position
        gradient = self._information_times(fit, em_step)
        boldness = 1.0
        if self.position is not None:
            step, fall = position - self.position, self.gradient - gradient
            if (curvature := _dot(step, fall)) > tuning.LEAST_CURVATURE * abs(
                _dot(step, self.gradient)
            ):
                self.secants.append(_Secant(step, fall, self.em_step - em_step, curvature))
            elif not self.failures:
                # The slope is not easing, as on the way off a saddle point.
                boldness = max(self.boldness, 1) * tuning.ADVANCE
        self.position, self.em_step, self.gradient = position, em_step, gradient
        self.boldness, self.failures = boldness, 0
        self.direction = self._two_loops()

    def _two_loops(self) -> Floats:
        """L-BFGS's two loops, with the EM step as the first guess at H times a gradient."""
        gradient, direction, shares = self.gradient, self.em_step, []
        for secant in reversed(self.secants):
            shares.append(_dot(secant.step, gradient) / secant.curvature)
            gradient = gradient - shares[-1] * secant.gradient
            direction = direction - shares[-1] * secant.em_step
        for secant, share in zip(self.secants, reversed(shares), strict=True):
            direction = (
                direction
                + (share - _dot(secant.gradient, direction) / secant.curvature) * secant.step
            )
        return direction

    def _bounded(self, fit: Fits, step: Floats) -> Floats:
        """Shortened as a whole. Dwindling components, and the few fastest, are cut alone."""
        sizes = fit.moments.positive_sizes()
        lengths = np.sqrt(np.abs((step * self._information_times(fit, step)).sum(axis=1)) / sizes)
        shares = np.nan_to_num(tuning.REACH / np.maximum(lengths, tuning.REACH))
        heeded = np.sort(shares[sizes > tuning.DWINDLED_SHARE * sizes.max()])
        common = heeded[int(tuning.FASTEST_SHARE * len(heeded))]
        return np.nan_to_num(step) * np.minimum(shares, common)[:, None]

    def _information_times(self, fit: Fits, change: Floats) -> Floats:
        family, moments = self.em.model.family, fit.moments
        sizes, parts = moments.positive_sizes(), moments.unpacked(change)
        return family.information_times(fit.parameters, sizes, parts).packed()


def _dot(first: Floats, second: Floats) -> float:
    return float(np.einsum("ij,ij->", first, second))
