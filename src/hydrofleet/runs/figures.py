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

_MISTAKES = 8
_CURVES = 8


def draw_figures(job: Job, test: SplitScores, histories: list[dict[str, Any]]) -> dict[str, Any]:
    answers, classes = test.answers[FLEET], job.data.classes
    drawn = {
        "Precision against recall, for each class.": charts.precision_recall(answers, classes),
        "Reliability: honest scores lie on the dotted line.": charts.reliability(answers),
        "A t-SNE of the hidden features.": charts.embedding(test.hidden, answers.labels, classes),
    }
    curves = {
        f"Learning curves of {own['network']}.": charts.learning_curves(own["lessons"])
        for own in histories[:_CURVES]
    }
    return {
        "charts": [{"caption": caption, "svg": svg} for caption, svg in drawn.items()],
        "curves": [{"caption": caption, "svg": svg} for caption, svg in curves.items()],
        "mistakes": list(islice(_mistakes(job, test), _MISTAKES)),
    }


def _mistakes(job: Job, test: SplitScores) -> Iterator[dict[str, Any]]:
    """The surest first, and one for each group."""
    answers, clips, classes = test.answers[FLEET], job.data.clips, job.data.classes
    wrong = np.flatnonzero(~answers.right)
    wrong = wrong[np.argsort(-answers.scores[wrong].max(1), kind="stable")]
    paths = job.load("recordings")["paths"]
    for item in wrong[np.sort(np.unique(answers.groups[wrong], return_index=True)[1])]:
        clip = test.multiview_samples[item]
        yield {
            "path": paths[clips.recording[clip]],
            "start": float(clips.start[clip]),
            "label": classes[answers.labels[item]],
            "called": classes[answers.scores[item].argmax()],
            "score": float(answers.scores[item].max()),
            "png": base64.b64encode(_png(job, clip)).decode(),
        }


def _png(job: Job, clip: int) -> bytes:
    file = io.BytesIO()
    imsave(file, features_of(job).preview(clip), cmap="magma")
    return file.getvalue()
