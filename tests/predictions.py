"""Made-up predictions, for the tests of scoring and of the gate."""

import numpy as np

from hydrofleet.evaluation.metrics import LabelledScores


def predictions_of(scores, labels, groups):
    return LabelledScores(scores, labels, groups, np.zeros(len(labels), bool))


def by_group(labels, predicted, clips=1):
    """Predictions in which all of a group's clips get the same class."""
    labels, predicted = np.repeat(labels, clips), np.repeat(predicted, clips)
    return predictions_of(np.eye(3)[predicted], labels, np.arange(len(labels)) // clips)
