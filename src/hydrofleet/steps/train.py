"""Step 4: training, first for the whole fleet and then for each USV.

`train.sharing` says which of the two do any work. One that does none hands on the entry that it
was given: a backbone, a network, or "" for random weights.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from hydrofleet.config.settings import StageName
from hydrofleet.models.hardware import training_processes
from hydrofleet.registry.tracking import Run
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import History, stage_record
from hydrofleet.runs.job import Job
from hydrofleet.runs.trainers import StageSpec, make_trainer
from hydrofleet.steps.pretrain import pretrain
from hydrofleet.training.examples import CurveCallback
from hydrofleet.util.progress import log

LABELS_ONLY, WITH_UNLABELLED = "labels only", "with unlabelled clips"


def train_shared(job: Job, backbone: str, watch: CurveCallback = lambda _: None) -> str:
    """`watch` sees each point of the main stage's curve."""
    if job.recipe.train.sharing == "own":
        log.info("nothing to do: each USV trains its own network")
        return backbone
    with job.step("train shared") as run:
        return _train(_history(job, run, "the shared network", backbone), backbone, None, watch)


def train_usv(job: Job, start: str, name: str, watch: CurveCallback = lambda _: None) -> str:
    if name in job.backbones:
        job = job.of_usv(name)
        start = train_shared(job, pretrain(job))
    data, settings = job.data, job.recipe.train
    usv = data.usvs.index(name)
    with job.step(f"train {name[:100]}") as run:
        run.params({"usv": name})
        adapts = settings.sharing == "finetune" and job.recipe.model.head == "linear"
        adapts = (
            adapts and len(data.usvs) > 1 and bool(data.recorded_by(usv, data.training()).any())
        )
        if settings.sharing != "own" and not adapts:
            run.tags({"entry": start, "skipped": "uses the shared network"})
            log.info("uses the shared network")
            return start
        history = _history(job, run, f"the network of {name}", start)
        if settings.sharing == "own":
            return _train(history, start, usv, watch)
        # Unlabelled clips that the shared network did without stay out.
        alone = stage_record(job, start)["stage"] in ("supervised", LABELS_ONLY)
        stage: StageName = "supervised" if alone else "semi-supervised"
        entry = _teach(
            history, StageSpec(stage, start, usv, settings.finetune_share, finetunes=True)
        )
        history.save()
        return entry


def train_federated(job: Job, backbone: str) -> str:
    with job.step("train federated") as run:
        history = _history(job, run, "the federated network", backbone)
        stage = _main_stage(job.recipe.train.stages)
        entry = _teach(history, StageSpec(stage, backbone, None, federated=True))
        history.save()
        return entry


def validation_accuracy(job: Job, entry: str) -> float:
    return float(stage_record(job, entry)["curve"][-1]["val_accuracy"])


def _history(job: Job, run: Run, network: str, start: str) -> History:
    run.params({**job.recipe.train.model_dump(), "start": start or "random weights"})
    return History(job, run, job.title(network))


def _train(history: History, start: str, usv: int | None, watch: CurveCallback) -> str:
    """Go through the stages, and fall back on the labels alone if those do better."""
    job, settings = history.job, history.job.recipe.train
    has_unlabelled = len(job.data.labelled("train")) < len(job.data.training())
    stages = settings.stages
    if job.recipe.model.head == "broad":
        self_trains = has_unlabelled and "semi-supervised" in stages
        stages = ("supervised", "semi-supervised") if self_trains else ("supervised",)
    main = _main_stage(stages)
    side = StageSpec("supervised", start, usv, settings.stage_share)
    entry = start
    for stage in stages:
        if stage == main:
            entry = _teach(history, StageSpec(stage, entry, usv), watch)
        else:
            entry = _teach(history, replace(side, stage=stage, start=entry))
    gain = None
    if settings.guard and has_unlabelled and set(stages) != {"supervised"}:
        alone = _teach(history, side, title=LABELS_ONLY)
        gain = _gain(history, alone, entry)
        entry = alone if gain["shipped"] == LABELS_ONLY else entry
    history.run.tags({"entry": entry})
    history.save(gain)
    return entry


def _main_stage(stages: Sequence[StageName]) -> StageName:
    return "semi-supervised" if "semi-supervised" in stages else "supervised"


def _teach(
    history: History, lesson: StageSpec, watch: CurveCallback = lambda _: None, title: str = ""
) -> str:
    job, recipe = history.job, history.job.recipe
    processes = training_processes(recipe) if recipe.model.head == "linear" else 1
    settings = [
        recipe.model.model_dump(),
        recipe.train.model_dump(exclude={"sharing", "stages", "stage_share", "guard"}),
        recipe.broad.model_dump(),
        processes,
    ]
    entry = job.entry("networks", job.data.digest(), features_of(job).name, settings, vars(lesson))
    history.learn(
        title or lesson.stage, entry, partial(make_trainer, lesson=lesson), watch, processes
    )
    return entry


def _gain(history: History, alone: str, taught: str) -> dict[str, Any]:
    before, after = (validation_accuracy(history.job, entry) for entry in (alone, taught))
    scores = {"labels_only": before, "with_unlabelled": after, "gain": after - before}
    shipped = WITH_UNLABELLED if after >= before else LABELS_ONLY
    history.run.metrics({f"val_{name}": value for name, value in scores.items()})
    history.run.tags({"shipped": shipped})
    log.info("unlabelled clips gain %+.1f points; keeping: %s", 100 * (after - before), shipped)
    return {"network": history.network, **scores, "shipped": shipped}
