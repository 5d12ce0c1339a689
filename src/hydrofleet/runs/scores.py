"""A bundle's scores and figures. They depend on no other model, so the store caches them."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hydrofleet.bundle.loading import Bundle
from hydrofleet.evaluation.scoring import FLEET, SplitScores, score_split
from hydrofleet.models.hardware import choose_device
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job
from hydrofleet.storage.formats import write_json

SCORES, TEST_PREDICTIONS = "scores.json", "test-scores.parquet"


def score_bundle(job: Job, bundle: str, histories: list[dict[str, Any]]) -> Path:
    """Returns the folder that holds `SCORES` and `TEST_PREDICTIONS`."""
    val_features, test_features = features_of(job, "val"), features_of(job, "test")
    inputs = job.dataset, val_features.name, test_features.name, job.load("recordings")
    strata = job.load("strata")["recordings"]
    entry = job.entry("evaluations", bundle, inputs, strata, histories)
    if not job.store.has(entry):
        from hydrofleet.runs.figures import draw_figures  # slow to import

        model, device = Bundle.open(job.store.path(bundle)), choose_device(job.recipe)
        val = score_split(model, job.data, val_features, "val", device)
        test = score_split(model, job.data, test_features, "test", device)
        chance = val.against_chance(np.take(strata, job.data.clips.recording))
        scores = {
            "chance": {name: asdict(result) for name, result in chance.items()},
            "val": val.metrics,
            "test": test.metrics,
            "figures": draw_figures(job, test, histories),
        }
        with job.store.writing(entry) as folder:
            folder.mkdir()
            write_json(folder / SCORES, scores)
            pq.write_table(_predictions_table(job, test), folder / TEST_PREDICTIONS)
    return job.store.path(entry)


def _predictions_table(job: Job, test: SplitScores) -> pa.Table:
    """The fleet's scores for each multi-view sample of the test split, with that sample's clips."""
    data, table, fleet = job.data, job.data.clips, test.predictions[FLEET]
    paths = job.load("recordings")["paths"]
    files = [os.fsencode(path).decode(errors="backslashreplace") for path in paths]
    rows = [
        {
            "heard": [
                {"usv": usv, "path": files[table.recording[clip]], "start": table.start[clip]}
                for usv, clip in zip(data.usvs, clips, strict=True)
                if clip >= 0
            ],
            "label": data.classes[label],
            "scores": dict(zip(data.classes, scores, strict=True)),
        }
        for clips, label, scores in zip(test.views, fleet.labels, fleet.scores, strict=True)
    ]
    return pa.Table.from_pylist(rows)
