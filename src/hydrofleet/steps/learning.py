"""What the steps that train have in common: running a learner once, and reporting its curves."""

from collections.abc import Callable
from functools import partial

from hydrofleet.formats import read_json, write_json
from hydrofleet.models.weights import save_weights
from hydrofleet.progress import log
from hydrofleet.steps.job import WEIGHTS, Job
from hydrofleet.tracking import Run
from hydrofleet.training.loop import Learner, Point

_LINES = 5


def learn(job: Job, run: Run, entry: str, make_learner: Callable[[], Learner]) -> None:
    """Fill `entry` with a learner's result, or replay its curves if an earlier run has."""
    reused = job.store.has(entry)
    run.tags({"entry": entry, "reused": reused})
    if reused:
        log.info("unchanged since an earlier run, so reused")
        for point in read_json(job.store.path(entry) / "curve.json")["curve"]:
            _plot(run, point)
        return
    learner = make_learner()
    learner.fit(job.recipe, partial(_report, run, learner))
    with job.store.writing(entry) as folder:
        folder.mkdir()
        save_weights(learner.result(), folder / WEIGHTS)
        write_json(folder / "curve.json", {"curve": learner.curve})


def _plot(run: Run, point: Point) -> None:
    run.metrics(
        {name: value for name, value in point.items() if name != "step"}, int(point["step"])
    )


def _report(run: Run, learner: Learner, point: Point) -> None:
    _plot(run, point)
    every = -(-learner.steps // learner.check_every // _LINES)
    if len(learner.curve) % every == 0 or point["step"] == learner.steps:
        scores = [
            f"{name} {value:.3f}"
            for name, value in point.items()
            if name == "loss" or name.endswith("accuracy")
        ]
        log.info("step %d of %d: %s", point["step"], learner.steps, ", ".join(scores))
