"""Advice in the words of the command line, where the library names Python's parameters."""

import re

_OPTIONS = {
    'n_components="auto"': "-k auto",
    'covariance_type="diag"': "--covariance diag",
    "bootstrap(X)": "--bootstrap 200",
    "noise=True": "--noise",
    "prior=None": "--prior none",
    "categorical=": "--categorical",
    "categorical has": "--categorical has",
    "n_clusters=": "-k ",
    "n_clusters": "-k",
    "n_components=": "-k ",
    "n_components": "-k",
    "covariance_type": "--covariance",
    "sample_weight": "--weights",
    "sample weights": "weights",
}
# Users' own names stand in quotes, and are matched first so that they stay as they are.
_PATTERN = re.compile("|".join([r"(?<!\w)'[^']*'", *map(re.escape, _OPTIONS)]))


def with_option_names(message: str) -> str:
    return _PATTERN.sub(lambda found: _OPTIONS.get(found[0], found[0]), message)
