import os
from pathlib import Path

import pytest
from hypothesis import settings

# Two test workers share two cores, so each gets one thread.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HYDROFLEET_HOME", str(tmp_path / "home"))
    for name in "HYDROFLEET_STORE", "HYDROFLEET_TOKEN", "MLFLOW_TRACKING_URI":
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture(scope="session")
def real_data():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HYDROFLEET_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        required = os.environ.get("HYDROFLEET_REQUIRE_TEST_DATA")
        (pytest.fail if required else pytest.skip)(
            f"no real data at {folder} (HYDROFLEET_TEST_DATA)"
        )
    return folder
