import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(int(os.environ.get("FASTKNN_TEST_SEED", 20)))


@pytest.fixture(scope="session")
def reference_data():
    """The folder with JIDT's demonstration data, which is not ours to ship."""
    if "FASTKNN_REFERENCE_DATA" not in os.environ:
        pytest.skip("FASTKNN_REFERENCE_DATA is not set")
    return Path(os.environ["FASTKNN_REFERENCE_DATA"])
