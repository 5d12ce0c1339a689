"""An evaluation's scores as flat tables of MLflow metrics."""

from typing import Any

from hydrofleet.registry.tracking import metric_name


def headline_metrics(evaluation: dict[str, Any]) -> dict[str, float]:
    """A few metrics, named alike in every run, to compare runs by."""
    metrics = {"val_p_value": max(test["p_value"] for test in evaluation["chance"].values())}
    if gains := evaluation["gains"]:
        metrics["val_unlabelled_gain"] = sum(row["gain"] for row in gains) / len(gains)
    for split in ("val", "test"):
        fleet, usvs = evaluation[split]["fleet"], evaluation[split]["usvs"]
        low, high = fleet["intervals"]["accuracy"]
        values = _point_estimates(fleet) | {
            "accuracy_low": low,
            "accuracy_high": high,
            "recording_accuracy": fleet["per_recording"]["accuracy"],
            "mean_usv_accuracy": sum(usv["accuracy"] for usv in usvs.values()) / len(usvs),
        }
        metrics |= {f"{split}_{name}": value for name, value in values.items()}
    return metrics


def detailed_metrics(evaluation: dict[str, Any]) -> dict[str, float]:
    """The metrics of the fleet, of each USV and of each class."""
    metrics: dict[str, float] = {}
    for split in ("val", "test"):
        fleet, usvs = evaluation[split]["fleet"], evaluation[split]["usvs"]
        parts = {"fleet": fleet}
        parts |= {f"usvs/{metric_name(name)}": row for name, row in usvs.items()}
        parts |= {f"classes/{metric_name(name)}": row for name, row in fleet["classes"].items()}
        for part, scores in parts.items():
            for name, value in _point_estimates(scores).items():
                metrics[f"{split}/{part}/{name}"] = value
    return metrics


def _point_estimates(scores: dict[str, Any]) -> dict[str, float]:
    return {name: scores[name] for name in (*scores["intervals"], "groups")}
