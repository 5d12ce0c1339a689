"""Step 6: score the bundle, put it through the gate, and write the report."""

import shutil
from dataclasses import asdict
from typing import Any

from hydrofleet.bundle.metadata import read_metadata
from hydrofleet.data.cues import Cue
from hydrofleet.evaluation.chance import ChanceTest
from hydrofleet.promotion.gate import check_evidence, decide_promotion
from hydrofleet.runs.drift import drift_since_champion
from hydrofleet.runs.history import load_histories
from hydrofleet.runs.job import Job
from hydrofleet.runs.mlflow_metrics import detailed_metrics, headline_metrics
from hydrofleet.runs.notes import data_notes, export_notes, learning_notes, shortfall_note
from hydrofleet.runs.report import publish_report
from hydrofleet.runs.scores import SCORES, TEST_PREDICTIONS, score_bundle
from hydrofleet.storage.formats import read_json
from hydrofleet.util.progress import log


def evaluate(job: Job, bundle: str, *, challenges: bool = True) -> dict[str, Any]:
    """Writes `evaluation.json` and `report.html` into the job's folder, and returns the first.

    A study registers no model, so it skips the checks against champions.
    """
    data, store = job.data, job.store
    with job.step("evaluate") as run:
        histories = load_histories(job)
        folder = score_bundle(job, bundle, histories)
        scores = read_json(folder / SCORES)
        val, test = scores["val"], scores["test"]
        chance = {name: ChanceTest(**fields) for name, fields in scores["chance"].items()}
        evidence = check_evidence(
            chance,
            [Cue(**cue) for cue in job.summary["cues"]],
            split_by=data.split_by,
            shared_groups=data.shared_groups,
            significance=job.recipe.promote.significance,
        )
        unscored = [name for name in data.classes if name not in test["fleet"]["classes"]]
        gains = [history["gain"] for history in histories if history["gain"]]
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
            "beats_chance": asdict(evidence),
            "verdict": asdict(evidence),
            **(decide_promotion(job, bundle, asdict(evidence)) if challenges else {}),
            **{name: scores[name] for name in ("chance", "val", "test")},
        }
        job.save("figures", scores["figures"])
        publish_report(job, evaluation)
        with store.writing(f"{job.folder}/{TEST_PREDICTIONS}") as path:
            shutil.copyfile(folder / TEST_PREDICTIONS, path)
        job.run.artifact(folder / TEST_PREDICTIONS)
        job.run.metrics(headline_metrics(evaluation))
        run.metrics(detailed_metrics(evaluation))
        log.info("scored %d test groups", test["fleet"]["groups"])
        return evaluation
