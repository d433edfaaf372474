"""Likelihood on rows that a fit has not seen."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bellmix.core.arrays import Floats
from bellmix.core.errors import InputError
from bellmix.data.rows import Rows
from bellmix.data.sampling import uniform_sample
from bellmix.engine.passes import score_models
from bellmix.fitting.em import EM, Fits
from bellmix.fitting.loop import climb
from bellmix.fitting.soundness import observation_unit
from bellmix.fitting.squarem import leap

N_FOLDS = 5
MAX_ROWS = 50_000


def are_counts(rows: Rows) -> bool:
    """Whether the weights are whole numbers, so that a row is that many observations."""
    weights = rows.weights
    return weights is not None and rows.total_weight < 2**53 and bool((weights % 1 == 0).all())


def folds(rows: Rows, random: np.random.RandomState) -> Iterator[tuple[Rows, Rows]]:
    """Training and test rows, as weights on the same values. A row's count is dealt out too."""
    if rows.n_weighted < N_FOLDS:
        raise InputError(
            f"held-out likelihood needs at least {N_FOLDS} rows, not {rows.n_weighted}"
        )
    weights = rows.frequencies()
    if are_counts(rows) and weights.max() > 1:
        dealer = np.random.default_rng(random.randint(1 << 31))
        parts = dealer.multinomial(weights.astype(np.int64), [1 / N_FOLDS] * N_FOLDS).T
    else:
        turns = np.zeros(rows.n_rows)
        turns[weights > 0] = random.permutation(rows.n_weighted) % N_FOLDS
        parts = weights * (turns == np.arange(N_FOLDS)[:, None])
    for part in parts:
        yield (
            replace(rows, weights=weights - part),
            replace(rows, weights=np.array(part, dtype=float)),
        )


@np.errstate(all="ignore")
def refit(em: EM, train: Rows, fits: Fits) -> Fits:
    """The fits, run on from where they are to their optimum on other rows."""
    training = replace(em, rows=train)
    settled = 0.01 * observation_unit(training)
    fits = training.resume(fits, em.rows)
    return climb(
        fits, lambda f: leap(training, f, settled / 100), lambda f, _: f.remaining < settled, 20
    )


def cross_validate(em: EM, train: Callable[[Rows], Fits], random: np.random.RandomState) -> Floats:
    """-2 times the log-likelihood of each model that `train` gives, summed over held-out folds."""
    scores = [
        score_models(test, em.terms(train(rows).parameters))[:, 0]
        for rows, test in folds(uniform_sample(em.rows.pool(), MAX_ROWS, random), random)
    ]
    return -2 * np.sum(scores, axis=0)
