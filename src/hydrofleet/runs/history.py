"""Running a stage of training unless the store has its result, and recording its curve."""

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

_STAGE_RECORD = "lesson.json"
_LOG_LINES = 5
TrainerFactory = Callable[[Job], Trainer]


@dataclass
class History:
    """The stages that trained one network, for MLflow and for the report."""

    job: Job
    run: Run
    network: str
    records: dict[str, dict[str, Any]] = field(default_factory=dict)  # by entry

    def run_stage(
        self,
        stage: str,
        entry: str,
        make_trainer: TrainerFactory,
        on_point: CurveCallback = lambda _: None,
        processes: int = 1,
    ) -> None:
        """Fill `entry` with a trainer's result. If an earlier run filled it, replay that curve."""
        if entry in self.records:
            return

        def log_point(point: CurvePoint) -> None:
            values = {f"{stage}/{name}": value for name, value in point.items() if name != "step"}
            self.run.metrics(values, int(point["step"]))
            on_point(point)

        reused = self.job.store.has(entry)
        self.run.tags({"entry": entry, "reused": reused})
        if reused:
            log.info("%s: unchanged since an earlier run, so reused", stage)
            for point in stage_record(self.job, entry)["curve"]:
                log_point(point)
        else:
            _fit(self.job, stage, entry, make_trainer, log_point, processes)
        self.records[entry] = stage_record(self.job, entry) | {"stage": stage}

    def save(self, gain: dict[str, Any] | None = None) -> None:
        history = {"network": self.network, "lessons": list(self.records.values()), "gain": gain}
        self.job.save(f"histories/{digest(self.network)}", history)


def stage_record(job: Job, entry: str) -> dict[str, Any]:
    """The `stage` that made `entry`, its `curve`, and the `seconds` that it took."""
    return read_json(job.store.path(entry) / _STAGE_RECORD)


def load_histories(job: Job) -> list[dict[str, Any]]:
    paths = map(job.store.path, job.store.names(f"{job.folder}/histories"))
    return sorted(map(read_json, paths), key=lambda history: history["network"])


def training_seconds(job: Job) -> float:
    """How long the run's networks took to train, whenever that was, without pre-training."""
    records = (record for history in load_histories(job) for record in history["lessons"])
    return float(sum(record["seconds"] for record in records if record["stage"] != "pre-training"))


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


def _run_worker(job_fields: dict[str, Any], entry: str, make_trainer: TrainerFactory) -> None:
    """What every process but the first does in distributed training."""
    job = Job(**job_fields)
    make_trainer(job).fit(job.recipe, lambda point: None, _checkpoints(job, entry))


def _fit(
    job: Job,
    stage: str,
    entry: str,
    make_trainer: TrainerFactory,
    log_point: CurveCallback,
    processes: int,
) -> None:
    started, checkpoints = time.monotonic(), _checkpoints(job, entry)
    lines_logged = 0
    worker = partial(_run_worker, job.model_dump(), entry, make_trainer)

    def report(point: CurvePoint) -> None:
        nonlocal lines_logged
        if (reached := _LOG_LINES * int(point["step"]) // trainer.steps) > lines_logged:
            lines_logged = reached
            shown = (name for name in point if name == "loss" or name.endswith("accuracy"))
            scores = ", ".join(f"{name} {point[name]:.3f}" for name in shown)
            log.info("%s: step %d of %d: %s", stage, point["step"], trainer.steps, scores)
        log_point(point)

    try:
        with process_group(processes, cuda=choose_device(job.recipe).type == "cuda", helper=worker):
            trainer = make_trainer(job)
            trainer.fit(job.recipe, report, checkpoints)
    except (Diverged, Pruned):
        job.store.remove(checkpoints.name)
        raise
    record = {"stage": stage, "curve": trainer.curve, "seconds": time.monotonic() - started}
    with job.store.writing(entry) as folder:
        folder.mkdir()
        save_weights(trainer.result(), folder / WEIGHTS)
        write_json(folder / _STAGE_RECORD, record)
    job.store.remove(checkpoints.name)
