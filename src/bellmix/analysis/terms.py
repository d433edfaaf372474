"""What the terms in a summary or a report mean. Each shows only those that it uses."""

import re

_TERMS = {
    "weight": "a component's share of the rows.",
    "N_k": "how many rows a component accounts for, when each row is shared out by its "
    "probabilities.",
    "covariance": "the size, shape and tilt of a component. The letters of a code say in that "
    "order whether each is Equal in all components, Varies, or is plain (I: round, or not tilted).",
    "shrunk": "pulled towards a simpler shape, as if by that many more rows, which steadies what "
    "few rows estimate.",
    "floor": "the least spread that a component may have, so that it cannot shrink to a point.",
    "log-likelihood": "how well the model fits the rows; higher is better. More components can "
    "always raise it, so it cannot choose their number.",
    "parameters": "how many numbers the model estimates.",
    "BIC": "the misfit plus a charge for each parameter; lower is better. Only differences count: "
    "under 2 is too close to call, 2 to 6 is modest, 6 to 10 strong, and more very strong.",
    "ICL": "BIC plus a charge for overlap, so it prefers components that are well apart.",
    "AIC": "like BIC with a lighter charge, so it tends to prefer more components.",
    "SABIC": "BIC adjusted for the sample's size, which also makes the charge lighter.",
    "CV deviance": "the misfit on rows that were kept out of the fit; lower is better.",
    "responsibilities": "a row's probabilities of belonging to each component.",
    "entropy": "how cleanly the rows are assigned, from 0 (by guesswork) to 1 (all certain).",
    "smallest class": "the N_k of the smallest component, and its share of the rows.",
    "stopped early": "the candidate was not run to its end, since it was not expected to win. Its "
    "scores could still improve.",
    "set aside": "not allowed to win, for the reason given.",
    "standard error": "how much an estimate would typically change with a fresh sample of rows.",
    "held-out": "kept out of a fit, so as to test it fairly.",
    "adjusted Rand index": "how far two sets of labels agree, from 0 (by chance) to 1 (fully).",
    "nats": "the unit of log-likelihood. A gain of 0.1 a row makes a typical row about 10% more "
    "probable, and 0.7 twice as probable.",
}


def terms_in(words: str) -> list[tuple[str, str]]:
    """Each term that occurs, with its meaning."""
    return [
        (term, meaning)
        for term, meaning in _TERMS.items()
        if re.search(rf"\b{re.escape(term)}s?\b", words, re.IGNORECASE)
    ]
