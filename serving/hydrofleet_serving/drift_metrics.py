"""The drift gauges that Prometheus reads at /metrics."""

from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hydrofleet.inference.drift import DriftMonitor
from hydrofleet.inference.predictor import Prediction, Predictor

_HELP = {
    "recent_windows": "The number of windows behind the other gauges, at most an hour of audio.",
    "unknown_share": "The share of recent windows that this USV's network labels unknown.",
    "drift": "The median novelty of recent windows. Above 1, most are unlike the training data.",
    "level_shift_db": "How far the background level is from the training data, in the worst band.",
}


class DriftGauges(Collector):
    def __init__(self, predictor: Predictor) -> None:
        self.watch(predictor)

    def watch(self, predictor: Predictor) -> None:
        """Start afresh, as drift is measured against one model's training data."""
        self.usv, metadata = predictor.usv, predictor.metadata
        usual = metadata.levels[metadata.usvs.index(self.usv)] if metadata.levels else None
        self.monitor = DriftMonitor(usual)

    def add(self, prediction: Prediction) -> None:
        self.monitor.add(prediction.novelty, prediction.levels, blank=prediction.blank)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for name, value in asdict(self.monitor.drift()).items():
            gauge = GaugeMetricFamily(f"hydrofleet_{name}", _HELP[name], labels=["usv"])
            gauge.add_metric([self.usv], value)
            yield gauge
