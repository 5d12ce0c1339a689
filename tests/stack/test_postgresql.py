"""Tuning with its trials in a real PostgreSQL, on loopback."""

import json

import optuna
import pytest

from helpers import BROAD, TINY_OPTIONS, hydrofleet, options, tone_folders
from hydrofleet.errors import UserError
from hydrofleet.registry.tracking import connect
from hydrofleet.storage.store import open_store
from hydrofleet.tuning.storage import DATABASE, open_storage
from servers import SECRET, postgresql

pytestmark = pytest.mark.xdist_group("postgresql")


@pytest.fixture(scope="module")
def address():
    with postgresql() as started:
        yield started


def test_workers_share_a_study_and_the_password_is_kept_nowhere(
    address, tmp_path, home, monkeypatch
):
    monkeypatch.setenv(DATABASE, address)
    data = tone_folders(tmp_path / "data", Cargo=30, Tug=30)
    settings = options(*BROAD, "tune.space={broad.ridge: {low: 0.1, high: 1}}")
    result = hydrofleet("tune", data, *TINY_OPTIONS, *settings, "--trials", 8, "--json")
    outcome = json.loads(result.stdout)
    assert (outcome["tuning"]["trials"], outcome["version"], outcome["promoted"]) == (8, 1, True)
    trained = connect(open_store()).get_run(outcome["run_id"])
    assert trained.data.tags["tuned_by"] == outcome["tuning"]["run_id"]
    assert float(trained.data.params["promote.significance"]) == pytest.approx(0.05 / 8)
    assert all(f"worker {number} " in result.stderr for number in (1, 2))
    (summary,) = optuna.get_all_study_summaries(open_storage(open_store(), "any"))
    assert summary.n_trials == 8
    assert not (home / "tuning").exists()
    files = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in content for content in [*files, result.stderr.encode()])


def test_a_wrong_password_or_address_is_refused_without_showing_it(address, monkeypatch):
    wrong = address.replace(SECRET, "hunter2")
    for value, message in (wrong, "authentication failed"), ("hunter2", "postgresql://USER"):
        monkeypatch.setenv(DATABASE, value)
        with pytest.raises(UserError, match=message) as refusal:
            open_storage(open_store(), "any")
        assert "hunter2" not in str(refusal.value)
