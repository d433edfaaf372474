"""The distribution itself, apart from how it was fitted."""

from bellmix.mixture.distribution import Mixture
from bellmix.mixture.parameters import Noise

__all__ = ["Mixture", "Noise"]
