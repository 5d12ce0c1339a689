"""Drift, as Prometheus reads it at /metrics."""

from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hydrofleet.inference.drift import DriftMonitor
from hydrofleet.inference.predictor import Prediction, Predictor

_MEANINGS = {
    "recent_windows": "The windows that the other gauges are of, up to an hour's.",
    "unknown_share": "The share of them that are unknown to this USV's own network.",
    "drift": "Their median distance from the training set. Above 1, most are unlike it.",
    "level_shift_db": "How far their quiet moments lie from the training set's, in the worst band.",
}


class DriftGauges(Collector):
    def __init__(self, predictor: Predictor) -> None:
        self.usv, metadata = predictor.usv, predictor.metadata
        self.recent = DriftMonitor(
            metadata.levels[metadata.usvs.index(self.usv)] if metadata.levels else None
        )

    def note(self, heard: Prediction) -> None:
        self.recent.add(heard.novelty, heard.levels, blank=heard.blank)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, value in asdict(self.recent.drift()).items():
            gauge = GaugeMetricFamily(f"hydrofleet_{name}", _MEANINGS[name], labels=["usv"])
            gauge.add_metric([self.usv], value)
            yield gauge
