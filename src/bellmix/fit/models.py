"""From settings to a `Model`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from bellmix.core.arrays import Flags
from bellmix.core.errors import InputError, require_choice
from bellmix.data.source import Source
from bellmix.families.fixed import Fixed
from bellmix.families.gaussian.family import GaussianFamily
from bellmix.families.gaussian.m_step import CovarianceRule
from bellmix.families.gaussian.profile import Profile
from bellmix.families.mixed import with_categorical
from bellmix.families.mixing import Mixing
from bellmix.families.model import Model
from bellmix.families.noise import noise_around
from bellmix.fit.settings import Settings
from bellmix.fit.user_starts import GivenParameters
from bellmix.search.problem import Plan

_PARTS = ("weights", "means", "covariances")


def build_model(
    settings: Settings, plan: Plan, given: GivenParameters, source: Source, profile: Profile
) -> Model:
    d, (fixed, equal_weights) = source.n_columns, parts_to_hold(settings.fixed, given)
    # scikit-learn's spherical covariance is one number, which cannot leave a column out.
    separable = "spherical" not in plan.structures.values() and not settings.variational
    if plan.ridge is not None:
        rule = CovarianceRule(None, plan.ridge)
    elif separable and 0 < profile.constant.sum() < d:
        rule = CovarianceRule(profile.floor, varying=np.flatnonzero(~profile.constant))
    else:
        rule = CovarianceRule(profile.floor)
    rule = replace(rule, n_threads=source.sample().n_threads)
    family = GaussianFamily(d, plan.form, rule, fixed.get("means"), fixed.get("covariances"))
    if settings.variational:
        from bellmix.fit.bayesian import variational_model

        return variational_model(settings, family, source, profile)
    family = with_categorical(family, source, plan.prior)
    noise = None
    if settings.noise:
        noise = getattr(settings.init_params, "noise", None) or noise_around(source)
    return Model(family, Mixing(fixed.get("weights"), equal_weights, noise))


def parts_to_hold(fixed: Any, given: GivenParameters) -> tuple[dict[str, Fixed], bool]:
    """From a part's name, several names, or {name: True or component numbers}.

    Also whether the weights are held equal, as they are when no values were given for them.
    """
    if isinstance(fixed, str):
        fixed = [fixed]
    if fixed is not None and not isinstance(fixed, Iterable):
        raise InputError(f"fixed must name some of {', '.join(_PARTS)}, not {fixed!r}")
    wanted = fixed if isinstance(fixed, Mapping) else dict.fromkeys(fixed or (), True)
    parts, equal_weights = {}, False
    for name, which in wanted.items():
        values = getattr(given, require_choice("each part of fixed", name, _PARTS))
        if which is False:
            continue
        if values is None and name == "weights" and which is True:
            equal_weights = True
        elif values is None:
            source = "precisions" if name == "covariances" else name
            raise InputError(f"fixed {name} need starting values: give {source}_init or a start")
        else:
            values = values / values.sum() if name == "weights" else values
            parts[name] = Fixed(values, _chosen(name, which, len(values)))
    return parts, equal_weights


def _chosen(name: str, which: Any, k: int) -> Flags:
    if which is True:
        return np.ones(k, dtype=bool)
    listed = np.atleast_1d(np.asarray(which, dtype=object)).tolist()
    if len(listed) == k and all(isinstance(flag, bool | np.bool_) for flag in listed):
        return np.array(listed)
    if not all(isinstance(c, Integral) and 0 <= int(c) < k for c in listed):
        raise InputError(f"fixed {name} must list components from 0 to {k - 1}, not {which!r}")
    return np.isin(np.arange(k), listed)
