"""Step 4: training, first for the whole fleet and then for each USV.

`train.sharing` says which of the two do any work. A step with none to do returns the entry that
it was given: a backbone, a network, or "" for random weights.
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


def train_shared(job: Job, backbone: str, on_point: CurveCallback = lambda _: None) -> str:
    """`on_point` is called with each point of the main stage's curve."""
    if job.recipe.train.sharing == "own":
        log.info("nothing to do: each USV trains its own network")
        return backbone
    with job.step("train shared") as run:
        history = _start_history(job, run, "the shared network", backbone)
        return _train(history, backbone, None, on_point)


def train_usv(job: Job, start: str, name: str, on_point: CurveCallback = lambda _: None) -> str:
    if name in job.backbones:
        job = job.of_usv(name)
        start = train_shared(job, pretrain(job))
    data, settings = job.data, job.recipe.train
    usv = data.usvs.index(name)
    with job.step(f"train {name[:100]}") as run:
        run.params({"usv": name})
        finetunes = (
            settings.sharing == "finetune"
            and job.recipe.model.head == "linear"
            and len(data.usvs) > 1
            and data.recorded_by(usv, data.training()).any()
        )
        if settings.sharing != "own" and not finetunes:
            run.tags({"entry": start, "skipped": "uses the shared network"})
            log.info("uses the shared network")
            return start
        history = _start_history(job, run, f"the network of {name}", start)
        if settings.sharing == "own":
            return _train(history, start, usv, on_point)
        # If the shared network was trained without unlabelled clips, fine-tuning is too.
        labels_only = stage_record(job, start)["stage"] in ("supervised", LABELS_ONLY)
        stage: StageName = "supervised" if labels_only else "semi-supervised"
        spec = StageSpec(stage, start, usv, settings.finetune_share, finetunes=True)
        entry = _run_stage(history, spec)
        history.save()
        return entry


def train_federated(job: Job, backbone: str) -> str:
    with job.step("train federated") as run:
        history = _start_history(job, run, "the federated network", backbone)
        stage = _main_stage(job.recipe.train.stages)
        entry = _run_stage(history, StageSpec(stage, backbone, None, federated=True))
        history.save()
        return entry


def validation_accuracy(job: Job, entry: str) -> float:
    return float(stage_record(job, entry)["curve"][-1]["val_accuracy"])


def _start_history(job: Job, run: Run, network: str, start: str) -> History:
    run.params({**job.recipe.train.model_dump(), "start": start or "random weights"})
    return History(job, run, job.title(network))


def _train(history: History, start: str, usv: int | None, on_point: CurveCallback) -> str:
    """Run the stages, and fall back on training with labels alone if that validates better."""
    job, settings = history.job, history.job.recipe.train
    has_unlabelled = len(job.data.labelled("train")) < len(job.data.training())
    stages = settings.stages
    if job.recipe.model.head == "broad":
        self_trains = has_unlabelled and "semi-supervised" in stages
        stages = ("supervised", "semi-supervised") if self_trains else ("supervised",)
    main_stage = _main_stage(stages)
    short_stage = StageSpec("supervised", start, usv, settings.stage_share)
    entry = start
    for stage in stages:
        if stage == main_stage:
            entry = _run_stage(history, StageSpec(stage, entry, usv), on_point)
        else:
            entry = _run_stage(history, replace(short_stage, stage=stage, start=entry))
    gain = None
    if settings.guard and has_unlabelled and set(stages) != {"supervised"}:
        labels_only = _run_stage(history, short_stage, title=LABELS_ONLY)
        gain = _unlabelled_gain(history, labels_only, entry)
        entry = labels_only if gain["shipped"] == LABELS_ONLY else entry
    history.run.tags({"entry": entry})
    history.save(gain)
    return entry


def _main_stage(stages: Sequence[StageName]) -> StageName:
    return "semi-supervised" if "semi-supervised" in stages else "supervised"


def _run_stage(
    history: History, spec: StageSpec, on_point: CurveCallback = lambda _: None, title: str = ""
) -> str:
    job, recipe = history.job, history.job.recipe
    processes = training_processes(recipe) if recipe.model.head == "linear" else 1
    settings = [
        recipe.model.model_dump(),
        recipe.train.model_dump(exclude={"sharing", "stages", "stage_share", "guard"}),
        recipe.broad.model_dump(),
        processes,
    ]
    entry = job.entry("networks", job.data.digest(), features_of(job).name, settings, vars(spec))
    factory = partial(make_trainer, spec=spec)
    history.run_stage(title or spec.stage, entry, factory, on_point, processes)
    return entry


def _unlabelled_gain(history: History, labels_only: str, with_unlabelled: str) -> dict[str, Any]:
    before = validation_accuracy(history.job, labels_only)
    after = validation_accuracy(history.job, with_unlabelled)
    scores = {"labels_only": before, "with_unlabelled": after, "gain": after - before}
    shipped = WITH_UNLABELLED if after >= before else LABELS_ONLY
    history.run.metrics({f"val_{name}": value for name, value in scores.items()})
    history.run.tags({"shipped": shipped})
    log.info("unlabelled clips gain %+.1f points; keeping: %s", 100 * (after - before), shipped)
    return {"network": history.network, **scores, "shipped": shipped}
