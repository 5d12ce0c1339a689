"""Step 6: score the bundle, judge it on validation data, and write the report."""

import os
import shutil
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hydrofleet.bundle.loading import Bundle
from hydrofleet.bundle.metadata import read_metadata
from hydrofleet.data.cues import Cue
from hydrofleet.data.recording import SPLITS
from hydrofleet.evaluation.chance import ChanceTest
from hydrofleet.evaluation.scoring import FLEET, SplitScores, score_split
from hydrofleet.models.hardware import choose_device
from hydrofleet.promotion.evidence import check_evidence
from hydrofleet.promotion.gate import decide_promotion
from hydrofleet.registry.tracking import metric_name
from hydrofleet.runs.drift import drift_since_champion
from hydrofleet.runs.features import features_of
from hydrofleet.runs.history import load_histories
from hydrofleet.runs.job import Job
from hydrofleet.runs.notes import data_notes, export_notes, learning_notes, shortfall_note
from hydrofleet.runs.report import publish_report
from hydrofleet.storage.formats import read_json, write_json
from hydrofleet.util.progress import log

_ANSWERS, _SCORES = "test-scores.parquet", "scores.json"


def evaluate(job: Job, bundle: str, *, challenges: bool = True) -> dict[str, Any]:
    """Writes `evaluation.json` and `report.html` into the job's folder, and returns the first."""
    data, store = job.data, job.store
    with job.step("evaluate") as run:
        histories = load_histories(job)
        folder = store.path(_scored(job, bundle, histories))
        scores = read_json(folder / _SCORES)
        val, test = scores["val"], scores["test"]
        chance = {name: ChanceTest(**own) for name, own in scores["chance"].items()}
        verdict = check_evidence(
            chance,
            [Cue(**cue) for cue in job.summary["cues"]],
            split_by=data.split_by,
            shared_groups=data.shared_groups,
            significance=job.recipe.promote.significance,
        )
        unscored = [name for name in data.classes if name not in test["fleet"]["classes"]]
        gains = [own["gain"] for own in histories if own["gain"]]
        shortfall = shortfall_note(val["fleet"], test["fleet"])
        evaluation = {
            "classes": data.classes,
            "unscored": unscored,
            "split_by": data.split_by,
            "simulated": data.simulated,
            "notes": [
                *filter(None, [shortfall]),
                *data_notes(job, unscored),
                *export_notes(read_metadata(store.path(bundle))),
                *learning_notes(job, gains, val["fleet"]["groups"]),
            ],
            "test_agrees": not shortfall,
            "cues": job.summary["cues"],
            "gains": gains,
            "drift": drift_since_champion(job) if challenges else [],
            "leaks": data.leaks,
            "beats_chance": asdict(verdict),
            "verdict": asdict(verdict),
            **(decide_promotion(job, bundle, asdict(verdict)) if challenges else {}),
            **{name: scores[name] for name in ("chance", "val", "test")},
        }
        job.save("figures", scores["figures"])
        publish_report(job, evaluation)
        with store.writing(f"{job.folder}/{_ANSWERS}") as path:
            shutil.copyfile(folder / _ANSWERS, path)
        job.run.artifact(folder / _ANSWERS)
        job.run.metrics(headlines(evaluation))
        run.metrics(_details(evaluation))
        log.info("scored %d test groups", test["fleet"]["groups"])
        return evaluation


def _scored(job: Job, bundle: str, histories: list[dict[str, Any]]) -> str:
    """The entry with the bundle's scores and figures, which depend on no other model."""
    features = {side: features_of(job, side) for side in SPLITS}
    inputs = job.dataset, features["val"].name, features["test"].name, job.load("recordings")
    strata = job.load("strata")["recordings"]
    entry = job.entry("evaluations", bundle, inputs, strata, histories)
    if not job.store.has(entry):
        from hydrofleet.runs.figures import draw_figures  # slow to import

        model, device = Bundle.open(job.store.path(bundle)), choose_device(job.recipe)
        val, test = (score_split(model, job.data, features[own], own, device) for own in SPLITS[1:])
        chance = val.against_chance(np.take(strata, job.data.clips.recording))
        scores = {
            "chance": {name: asdict(own) for name, own in chance.items()},
            "val": val.metrics,
            "test": test.metrics,
            "figures": draw_figures(job, test, histories),
        }
        with job.store.writing(entry) as folder:
            folder.mkdir()
            write_json(folder / _SCORES, scores)
            pq.write_table(_answers(job, test), folder / _ANSWERS)
    return entry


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


def _answers(job: Job, test: SplitScores) -> pa.Table:
    """The fleet's scores for each test moment, with the clips that it was heard in."""
    data, answers, paths = job.data, test.answers[FLEET], job.load("recordings")["paths"]
    files = [os.fsencode(own).decode(errors="backslashreplace") for own in paths]
    rows = [
        {
            "heard": [
                {
                    "usv": usv,
                    "path": files[data.clips.recording[clip]],
                    "start": data.clips.start[clip],
                }
                for usv, clip in zip(data.usvs, clips, strict=True)
                if clip >= 0
            ],
            "label": data.classes[label],
            "scores": dict(zip(data.classes, scores, strict=True)),
        }
        for clips, label, scores in zip(test.views, answers.labels, answers.scores, strict=True)
    ]
    return pa.Table.from_pylist(rows)
