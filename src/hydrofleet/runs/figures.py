"""The report's figures."""

import base64
import io
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from matplotlib.image import imsave

from hydrofleet.evaluation import charts
from hydrofleet.evaluation.scoring import FLEET, SplitScores
from hydrofleet.runs.features import features_of
from hydrofleet.runs.job import Job

_MAX_MISTAKES = 8
_MAX_CURVES = 8


def draw_figures(job: Job, test: SplitScores, histories: list[dict[str, Any]]) -> dict[str, Any]:
    fleet, classes = test.predictions[FLEET], job.data.classes
    score_charts = {
        "Precision against recall, for each class.": charts.precision_recall(fleet, classes),
        "Reliability: calibrated scores lie on the dotted line.": charts.reliability(fleet),
        "A t-SNE of the hidden features.": charts.embedding(test.hidden, fleet.labels, classes),
    }
    curves = {
        f"Learning curves of {history['network']}.": charts.learning_curves(history["lessons"])
        for history in histories[:_MAX_CURVES]
    }
    return {
        "charts": [{"caption": caption, "svg": svg} for caption, svg in score_charts.items()],
        "curves": [{"caption": caption, "svg": svg} for caption, svg in curves.items()],
        "mistakes": list(islice(_mistakes(job, test), _MAX_MISTAKES)),
    }


def _mistakes(job: Job, test: SplitScores) -> Iterator[dict[str, Any]]:
    """Each group's most confident wrong prediction, with the most confident first."""
    fleet, clips, classes = test.predictions[FLEET], job.data.clips, job.data.classes
    wrong = np.flatnonzero(~fleet.correct)
    wrong = wrong[np.argsort(-fleet.scores[wrong].max(1), kind="stable")]
    paths = job.load("recordings")["paths"]
    for item in wrong[np.sort(np.unique(fleet.groups[wrong], return_index=True)[1])]:
        clip = test.multiview_samples[item]
        yield {
            "path": paths[clips.recording[clip]],
            "start": float(clips.start[clip]),
            "label": classes[fleet.labels[item]],
            "called": classes[fleet.scores[item].argmax()],
            "score": float(fleet.scores[item].max()),
            "png": base64.b64encode(_png(job, clip)).decode(),
        }


def _png(job: Job, clip: int) -> bytes:
    file = io.BytesIO()
    imsave(file, features_of(job).preview(clip), cmap="magma")
    return file.getvalue()
