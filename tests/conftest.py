import os

import pytest
from hypothesis import HealthCheck, settings
from support import REFERENCE

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture
def reference():
    if not REFERENCE.is_dir():
        pytest.skip("the reference data is not beside this checkout")
    return REFERENCE
