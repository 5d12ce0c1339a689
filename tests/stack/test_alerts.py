"""The alert rule, through Prometheus's samples promtool."""

import subprocess
from pathlib import Path

import pytest
import yaml

from hydrofleet.inference.drift import LIMITS

RULES = Path(__file__).parents[2] / "k8s/monitoring/alerts.yaml"


def fires(folder, **values):
    """Checks for the alert at four hours. Values are by minute, in promtool's notation."""
    calm = dict.fromkeys(LIMITS, "0+0x240") | {"recent_windows": "720+0x240"}
    series = [
        {"series": f'hydrofleet_{name}{{usv="bow"}}', "values": samples}
        for name, samples in (calm | values).items()
    ]
    firing = 'count(ALERTS{alertname="HydrofleetDrift", alertstate="firing", usv="bow"})'
    check = {"expr": firing, "eval_time": "4h", "exp_samples": [{"labels": "{}", "value": 1}]}
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [check]}
    (folder / "case.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES)], "tests": [case]}))
    result = subprocess.run(
        ["promtool", "test", "rules", folder / "case.yaml"], capture_output=True, text=True
    )
    assert result.returncode == 0 or "got:" in result.stdout + result.stderr, result.stderr
    return result.returncode == 0


def test_the_rules_are_valid():
    subprocess.run(["promtool", "check", "rules", RULES], check=True, capture_output=True)


@pytest.mark.parametrize("gauge", LIMITS)
def test_it_fires_on_lasting_drift_alone(tmp_path, gauge):
    limit, above = LIMITS[gauge], 1.01 * LIMITS[gauge]
    assert fires(tmp_path, **{gauge: f"{above}+0x240"})
    assert not fires(tmp_path, **{gauge: f"{limit}+0x240"})
    assert not fires(tmp_path, **{gauge: f"0+0x120 {above}+0x120"})
    assert not fires(tmp_path, **{gauge: f"{above}+0x240"}, recent_windows="20+0x240")
