"""Step 6: score the bundle, judge it on validation data, and write the report."""

from dataclasses import asdict
from typing import Any

from hydrofleet.bundle import Bundle
from hydrofleet.evaluation.gate import judge
from hydrofleet.evaluation.scoring import score_side
from hydrofleet.hardware import choose_device
from hydrofleet.progress import log
from hydrofleet.steps.featurise import features_of
from hydrofleet.steps.illustrate import illustrate
from hydrofleet.steps.job import Job
from hydrofleet.steps.learning import recall_histories
from hydrofleet.steps.publish import publish
from hydrofleet.tracking import metric_name


def evaluate(job: Job, bundle: str) -> dict[str, Any]:
    """Writes `evaluation.json` and `report.html` into the job's folder, and returns the first."""
    data, store = job.data, job.store
    with job.step("evaluate") as run:
        model, device = Bundle.open(store.path(bundle)), choose_device(job.recipe)
        val = score_side(model, data, features_of(job), "val", device)
        test = score_side(model, data, features_of(job, "test"), "test", device)
        chance = val.against_chance()
        verdict = judge(
            chance,
            split_by=data.split_by,
            shared_groups=data.shared_groups,
            significance=job.recipe.promote.significance,
        )
        unscored = [name for name in data.classes if name not in test.metrics["fleet"]["classes"]]
        histories = recall_histories(job)
        gains = [own["gain"] for own in histories if own["gain"]]
        evaluation = {
            "classes": data.classes,
            "unscored": unscored,
            "split_by": data.split_by,
            "simulated": data.simulated,
            "notes": [
                *_notes(job, unscored),
                *_learning_notes(job, gains, val.metrics["fleet"]["groups"]),
            ],
            "gains": gains,
            "verdict": asdict(verdict),
            "chance": {name: asdict(result) for name, result in chance.items()},
            "val": val.metrics,
            "test": test.metrics,
        }
        job.keep("figures", illustrate(job, test, histories))
        publish(job, evaluation)
        job.run.metrics(headlines(evaluation))
        run.metrics(_details(evaluation))
        log.info("scored %d test groups", test.metrics["fleet"]["groups"])
        return evaluation


def labelled_share(job: Job) -> float:
    """What a label budget left. It is above `label_ratio` where a class has few passages."""
    sides = job.summary["sides"]
    given = sum(
        sides[side][name]["clips"] for side in ("train", "val") for name in job.data.classes
    )
    return float((len(job.data.labelled("train")) + len(job.data.labelled("val"))) / given)


def _notes(job: Job, unscored: list[str]) -> list[str]:
    """What a reader of the scores must know."""
    data = job.data
    notes = []
    if data.simulated:
        notes.append("These scores are on simulated data, and say nothing of real ships.")
    if data.split_by == "clip":
        notes.append("Split by clip: one recording is on several sides, which inflates the scores.")
    elif data.shared_groups:
        notes.append("Some vessels or recordings are on several sides, which inflates the scores.")
    elif data.split_by == "recording":
        notes.append("Split by recording: a vessel that is not named may be on several sides.")
    elif data.unnamed_ships:
        notes.append(
            f"Labelled recordings that name no vessel: {data.unnamed_ships}. Each may be of a "
            "vessel on another side."
        )
    if flagged := job.summary["flagged"]:
        notes.append(f"Warnings about the data: {len(flagged)}. The report lists them.")
    if unscored:
        notes.append(f"Trained on but unscored, for lack of test groups: {', '.join(unscored)}.")
    return notes


def _learning_notes(job: Job, gains: list[dict[str, Any]], groups: int) -> list[str]:
    recipe = job.recipe
    notes = []
    if idle := job.summary["idle_settings"]:
        model = f"{recipe.model.backbone} under a {recipe.model.head} head"
        notes.append(f"These settings do nothing for {model}: {', '.join(idle)}.")
    if recipe.label_ratio < 1 or recipe.labels_per_class:
        notes.append(
            f"Labels were hidden, leaving {labelled_share(job):.1%} of the training and "
            "validation clips' labels."
        )
    for side, snr in (
        ("training and validation", recipe.noise.train_snr),
        ("test", recipe.noise.test_snr),
    ):
        if snr is not None:
            notes.append(
                f"The {side} clips had {recipe.noise.kind} noise added, at {snr:g} dB SNR."
            )
    if recipe.start.sonar and job.sonar is None:
        notes.append("Pre-training was skipped, as no sonar images were given.")
    if job.sonar and not recipe.start.sonar:
        notes.append(f"The sonar images were not used, as start.weights is {recipe.start.weights}.")
    notes += [
        f"Unlabelled clips took {own['network']} from {own['labels_only']:.1%} to "
        f"{own['with_unlabelled']:.1%} on {groups} validation groups. Shipped: {own['shipped']}."
        for own in gains
    ]
    if gains and recipe.model.head == "linear" and recipe.train.stage_share < 1:
        notes.append(
            f"The labels alone had {recipe.train.stage_share:.0%} of the steps, so some of the "
            "gain may be that of training longer."
        )
    return notes


def _figures(scores: dict[str, Any]) -> dict[str, float]:
    return {name: scores[name] for name in (*scores["intervals"], "groups")}


def headlines(evaluation: dict[str, Any]) -> dict[str, float]:
    """A few figures, named alike in every run, to compare runs by."""
    chosen = {"val_p_value": max(test["p_value"] for test in evaluation["chance"].values())}
    if gains := [own["gain"] for own in evaluation["gains"]]:
        chosen["val_unlabelled_gain"] = sum(gains) / len(gains)
    for side in ("val", "test"):
        fleet, usvs = evaluation[side]["fleet"], evaluation[side]["usvs"]
        low, high = fleet["intervals"]["accuracy"]
        figures = _figures(fleet) | {
            "accuracy_low": low,
            "accuracy_high": high,
            "recording_accuracy": fleet["per_recording"]["accuracy"],
            "mean_usv_accuracy": sum(own["accuracy"] for own in usvs.values()) / len(usvs),
        }
        chosen |= {f"{side}_{name}": value for name, value in figures.items()}
    return chosen


def _details(evaluation: dict[str, Any]) -> dict[str, float]:
    details: dict[str, float] = {}
    for side in ("val", "test"):
        fleet, usvs = evaluation[side]["fleet"], evaluation[side]["usvs"]
        parts = {"fleet": fleet}
        parts |= {f"usvs/{metric_name(name)}": own for name, own in usvs.items()}
        parts |= {f"classes/{metric_name(name)}": own for name, own in fleet["classes"].items()}
        for part, scores in parts.items():
            details |= {f"{side}/{part}/{name}": value for name, value in _figures(scores).items()}
    return details
