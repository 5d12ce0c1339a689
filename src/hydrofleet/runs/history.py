"""What the steps that train have in common: running a learner once, and keeping its curve."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from torch import Tensor

from hydrofleet.errors import Diverged, Pruned
from hydrofleet.models.hardware import choose_device
from hydrofleet.models.weights import load_tensors, save_tensors, save_weights
from hydrofleet.registry.tracking import Run
from hydrofleet.runs.job import WEIGHTS, Job
from hydrofleet.storage.formats import digest, read_json, write_json
from hydrofleet.storage.store import Store
from hydrofleet.training.examples import CurveCallback, CurvePoint, Trainer
from hydrofleet.training.process_group import process_group
from hydrofleet.util.progress import log

_LESSON = "lesson.json"
_FIFTHS = 5


@dataclass
class History:
    """How one network was learned, for MLflow and for the report."""

    job: Job
    run: Run
    network: str
    lessons: dict[str, dict[str, Any]] = field(default_factory=dict)  # by entry

    def learn(
        self,
        stage: str,
        entry: str,
        make_learner: Callable[[Job], Trainer],
        watch: CurveCallback = lambda _: None,
        processes: int = 1,
    ) -> None:
        """Fill `entry` with a learner's result, or replay its curve if an earlier run has."""
        if entry in self.lessons:
            return

        def plot(point: CurvePoint) -> None:
            values = {f"{stage}/{name}": own for name, own in point.items() if name != "step"}
            self.run.metrics(values, int(point["step"]))
            watch(point)

        reused = self.job.store.has(entry)
        self.run.tags({"entry": entry, "reused": reused})
        if reused:
            log.info("%s: unchanged since an earlier run, so reused", stage)
            for point in stage_record(self.job, entry)["curve"]:
                plot(point)
        else:
            _fit(self.job, stage, entry, make_learner, plot, processes)
        self.lessons[entry] = stage_record(self.job, entry) | {"stage": stage}

    def save(self, gain: dict[str, Any] | None = None) -> None:
        history = {"network": self.network, "lessons": list(self.lessons.values()), "gain": gain}
        self.job.save(f"histories/{digest(self.network)}", history)


def stage_record(job: Job, entry: str) -> dict[str, Any]:
    """The `stage` that made `entry`, its `curve`, and the `seconds` that it took."""
    return read_json(job.store.path(entry) / _LESSON)


def load_histories(job: Job) -> list[dict[str, Any]]:
    histories = (
        read_json(job.store.path(own)) for own in job.store.names(f"{job.folder}/histories")
    )
    return sorted(histories, key=lambda history: history["network"])


def training_seconds(job: Job) -> float:
    """What the run's networks took when they were trained, without pre-training."""
    lessons = (own for history in load_histories(job) for own in history["lessons"])
    return float(sum(own["seconds"] for own in lessons if own["stage"] != "pre-training"))


@dataclass(frozen=True)
class StoredCheckpoints:
    store: Store
    name: str

    def load(self) -> dict[str, Tensor] | None:
        return load_tensors(self.store.path(self.name)) if self.store.has(self.name) else None

    def save(self, state: dict[str, Tensor]) -> None:
        with self.store.writing(self.name) as path:
            save_tensors(state, path)


def _checkpoints(job: Job, entry: str) -> StoredCheckpoints:
    return StoredCheckpoints(job.store, f"checkpoints/{PurePosixPath(entry).name}.safetensors")


def _help(description: dict[str, Any], entry: str, make_learner: Callable[[Job], Trainer]) -> None:
    job = Job(**description)
    make_learner(job).fit(job.recipe, lambda point: None, _checkpoints(job, entry))


def _fit(
    job: Job,
    stage: str,
    entry: str,
    make_learner: Callable[[Job], Trainer],
    plot: CurveCallback,
    processes: int,
) -> None:
    started, fifths, checkpoints = time.monotonic(), 0, _checkpoints(job, entry)
    helper = partial(_help, job.model_dump(), entry, make_learner)

    def report(point: CurvePoint) -> None:
        nonlocal fifths
        if (reached := _FIFTHS * int(point["step"]) // learner.steps) > fifths:
            fifths = reached
            shown = (name for name in point if name == "loss" or name.endswith("accuracy"))
            scores = ", ".join(f"{name} {point[name]:.3f}" for name in shown)
            log.info("%s: step %d of %d: %s", stage, point["step"], learner.steps, scores)
        plot(point)

    try:
        with process_group(processes, cuda=choose_device(job.recipe).type == "cuda", helper=helper):
            learner = make_learner(job)
            learner.fit(job.recipe, report, checkpoints)
    except (Diverged, Pruned):
        job.store.remove(checkpoints.name)
        raise
    lesson = {"stage": stage, "curve": learner.curve, "seconds": time.monotonic() - started}
    with job.store.writing(entry) as folder:
        folder.mkdir()
        save_weights(learner.result(), folder / WEIGHTS)
        write_json(folder / _LESSON, lesson)
    job.store.remove(checkpoints.name)
