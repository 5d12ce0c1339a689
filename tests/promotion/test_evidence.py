"""The gate's first check: a model must beat chance, on a split that does not leak."""

import numpy as np
import pytest

from hydrofleet.evaluation.chance import against_chance
from hydrofleet.promotion.gate import check_evidence
from predictions import by_group, predictions_of


def verdict(predictions, split_by="vessel", shared_groups=0):
    tests = {"the fleet": against_chance(predictions)}
    return check_evidence(tests, split_by=split_by, shared_groups=shared_groups, significance=0.05)


def test_a_good_model_passes():
    assert verdict(by_group([0, 1] * 4, [0, 1] * 4)).passed


@pytest.mark.parametrize("labels", [[0, 1] * 2, [0, 1] * 3, [0, 1, 2], [0] * 30])
def test_too_few_groups_cannot_pass_however_many_clips(labels):
    outcome = verdict(by_group(labels, labels, clips=100))
    assert not outcome.passed
    assert "Too few validation groups" in outcome.reason


def test_always_predicting_the_common_class_does_not_pass():
    assert "No better than chance" in verdict(by_group([0] * 27 + [1] * 3, [0] * 30)).reason


def test_groups_that_hold_several_classes_can_pass():
    labels = np.array([0, 0, 1] * 10)
    assert verdict(predictions_of(np.eye(3)[labels], labels, np.arange(30) // 3)).passed


def test_one_usv_at_chance_fails_the_fleet():
    good, bad = (
        against_chance(by_group([0, 1] * 6, predicted)) for predicted in ([0, 1] * 6, [0] * 12)
    )
    outcome = check_evidence(
        {"the fleet": good, "north": bad}, split_by="vessel", shared_groups=0, significance=0.05
    )
    assert not outcome.passed
    assert "north" in outcome.reason


def test_a_leaky_split_never_passes():
    perfect = by_group([0, 1] * 10, [0, 1] * 10)
    assert not verdict(perfect, split_by="clip").passed
    assert not verdict(perfect, split_by="given", shared_groups=1).passed
