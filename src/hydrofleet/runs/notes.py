"""The notes that head a run's report: what a reader of its scores must know."""

from typing import Any

from hydrofleet.bundle.metadata import BundleMetadata
from hydrofleet.data.cues import BAND_EDGES
from hydrofleet.data.recording import Split
from hydrofleet.runs.job import Job

CHANNELS = "Each USV heard the recordings through its own simulated channel."
_SHORTFALL = 0.1  # of accuracy. A gap of twice this is noted even within the test interval.


def labelled_share(job: Job) -> float:
    """The share of labels that a label budget left. Small classes lift it above `label_ratio`."""
    data, counts = job.data, job.summary["sides"]
    splits: list[Split] = ["train", "val"]
    before = sum(counts[split][name]["clips"] for split in splits for name in data.classes)
    after = sum(len(data.labelled(split)) for split in splits)
    copies = len(data.usvs) if data.channels else 1
    return float(after / before / copies)


def shortfall_note(val: dict[str, Any], test: dict[str, Any]) -> str:
    """A note if test accuracy is far below validation accuracy, which is all the gate reads."""
    gap, (low, high) = val["accuracy"] - test["accuracy"], test["intervals"]["accuracy"]
    if gap < _SHORTFALL * (1 if val["accuracy"] > high else 2):
        return ""
    return (
        f"Accuracy is {val['accuracy']:.0%} on {val['groups']} validation groups but only "
        f"{test['accuracy']:.0%} ({low:.0%} to {high:.0%}) on {test['groups']} test groups. The "
        "gate reads only the first, so expect the second on new ships. More labelled vessels "
        "would bring the two together."
    )


def export_notes(metadata: BundleMetadata) -> list[str]:
    return [
        f"ONNX cannot express {backbone} ({cause}), so it runs only where PyTorch is installed."
        for backbone, cause in metadata.without_onnx.items()
    ]


def data_notes(job: Job, unscored: list[str]) -> list[str]:
    data = job.data
    notes = []
    if data.simulated:
        notes.append("These scores are on simulated data, and say nothing of real ships.")
    if data.channels:
        notes.append(CHANNELS)
    if len(data.usvs) > 1 and (data.views(data.labelled("test")) >= 0).sum(1).max() < 2:
        notes.append(
            "No two USVs recorded the same five seconds of the test split, so the fleet's score "
            "involves no fusion. Give an event column, or tracks.csv."
        )
    if data.split_by == "clip":
        notes.append("Split by clip: a recording is in several splits, which inflates the scores.")
    elif data.shared_groups:
        notes.append("Some vessels or recordings are in several splits, which inflates the scores.")
    elif data.split_by == "recording":
        notes.append("Split by recording: a vessel that is not named may be in several splits.")
    elif data.unnamed_ships:
        notes.append(
            f"Labelled recordings that name no vessel: {data.unnamed_ships}. Each may be of a "
            "vessel in another split."
        )
    # A cue that is removed from all data anyway gets no note, and only the report lists it.
    cues = job.summary["cues"]
    notes += [
        cue["message"] for cue in cues if cue["state"] != "removed" or cue["trait"] in BAND_EDGES
    ]
    if flagged := job.summary["flagged"]:
        notes.append(f"Warnings about the data: {len(flagged)}. The report lists them.")
    if unscored:
        notes.append(f"Trained on but unscored, for lack of test groups: {', '.join(unscored)}.")
    return notes


def learning_notes(job: Job, gains: list[dict[str, Any]], groups: int) -> list[str]:
    recipe = job.recipe
    notes = []
    if unused := job.summary["idle_settings"]:
        model = f"{recipe.model.backbone} under a {recipe.model.head} head"
        notes.append(f"These settings do nothing for {model}: {', '.join(unused)}.")
    if recipe.label_ratio < 1 or recipe.labels_per_class:
        notes.append(
            f"Labels were hidden, leaving {labelled_share(job):.1%} of the training and "
            "validation clips' labels."
        )
    noise = recipe.noise
    for splits, snr in ("training and validation", noise.train_snr), ("test", noise.test_snr):
        if snr is not None:
            notes.append(f"The {splits} clips had {noise.kind} noise added, at {snr:g} dB SNR.")
    if recipe.start.sonar and job.sonar is None:
        notes.append("Pre-training was skipped, as no sonar images were given.")
    if job.sonar and not recipe.start.sonar:
        notes.append(
            f"The sonar images were not used, as start.weights is {recipe.start.weights}. "
            "Set it to sonar or imagenet+sonar to pre-train on them."
        )
    notes += [
        f"Unlabelled clips took {gain['network']} from {gain['labels_only']:.1%} to "
        f"{gain['with_unlabelled']:.1%} on {groups} validation groups. Shipped: {gain['shipped']}."
        for gain in gains
    ]
    if gains and recipe.model.head == "linear" and recipe.train.stage_share < 1:
        notes.append(
            f"Training on labels alone had {recipe.train.stage_share:.0%} of the optimiser steps, "
            "so some of the gain may come from training longer."
        )
    return notes
