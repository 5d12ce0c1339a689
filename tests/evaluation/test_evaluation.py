import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from hydrofleet.evaluation.chance import against_chance
from hydrofleet.evaluation.metrics import LabelledScores, score
from hydrofleet.promotion.evidence import check_evidence

CLASSES = ["a", "b", "c"]


def answers_of(scores, labels, groups):
    return LabelledScores(scores, labels, groups, np.zeros(len(labels), bool))


def by_group(labels, guesses, clips=1):
    """Answers in which all of a group's clips get the same guess."""
    labels, guesses = np.repeat(labels, clips), np.repeat(guesses, clips)
    return answers_of(np.eye(3)[guesses], labels, np.arange(len(labels)) // clips)


def verdict(answers, split_by="vessel", shared_groups=0):
    tests = {"the fleet": against_chance(answers)}
    return check_evidence(tests, split_by=split_by, shared_groups=shared_groups, significance=0.05)


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(4, 60), st.integers(2, 3))
def test_scores_equal_scikit_learns(seed, count, present):
    rng = np.random.default_rng(seed)
    labels, scores = np.arange(count) % present, rng.random((count, 3)).round(1)
    ours = score(answers_of(scores, labels, rng.integers(5, size=count)), CLASSES)
    guesses, scored = scores.argmax(1), range(present)
    expected = metrics.precision_recall_fscore_support(
        labels, guesses, labels=scored, average="macro", zero_division=0
    )
    assert [ours[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
        expected[:3]
    )
    assert ours["accuracy"] == pytest.approx(metrics.accuracy_score(labels, guesses))
    areas = [metrics.average_precision_score(labels == label, scores[:, label]) for label in scored]
    assert [own["aupr"] for own in ours["classes"].values()] == pytest.approx(areas)
    assert ours["confusion"] == metrics.confusion_matrix(labels, guesses, labels=range(3)).tolist()


def test_more_clips_of_the_same_groups_do_not_narrow_the_interval():
    def interval(repeats, clips):
        answers = by_group([0, 1] * 5 * repeats, ([0, 1] * 3 + [1, 0] * 2) * repeats, clips)
        return score(answers, CLASSES)["intervals"]["accuracy"]

    low, high = interval(1, clips=1)
    assert low < 0.6 < high
    assert interval(1, clips=50) == [low, high]
    assert np.ptp(interval(50, clips=1)) < (high - low) / 4


def test_a_few_groups_all_right_do_not_prove_perfection():
    scores = score(by_group([0, 1] * 2, [0, 1] * 2, clips=100), CLASSES)
    assert scores["intervals"]["accuracy"] == pytest.approx([0.4, 1], abs=0.01)


def test_a_recording_gets_the_mean_of_its_clips_scores():
    answers = answers_of(
        np.array([[0.4, 0.6], [0.9, 0.1], [0.2, 0.8]]), np.array([0, 0, 1]), np.array([7, 7, 8])
    )
    pooled = answers.pooled(np.array([3, 3, 1]))
    np.testing.assert_allclose(pooled.scores, [[0.2, 0.8], [0.65, 0.35]])
    assert (pooled.labels.tolist(), pooled.groups.tolist()) == ([1, 0], [8, 7])


def test_the_p_value_is_the_exact_one():
    # Fisher's exact test for four of five right in each of two classes: 26 / 252.
    answers = by_group([0] * 5 + [1] * 5, [0, 0, 0, 0, 1, 0, 1, 1, 1, 1], clips=20)
    assert against_chance(answers).p_value == pytest.approx(26 / 252, abs=0.01)


def test_a_model_that_knows_only_the_strata_does_not_beat_chance_within_them():
    strata = np.arange(200) % 2
    labels = np.where(np.arange(200) % 10 < 7, strata, 1 - strata)
    assert against_chance(by_group(labels, strata)).p_value < 0.001
    assert against_chance(by_group(labels, strata), strata).p_value == 1
    assert against_chance(by_group(labels, labels), strata).p_value < 0.001


def test_a_good_model_passes():
    assert verdict(by_group([0, 1] * 4, [0, 1] * 4)).passed


@pytest.mark.parametrize("labels", [[0, 1] * 2, [0, 1] * 3, [0, 1, 2], [0] * 30])
def test_too_few_groups_cannot_pass_however_many_clips(labels):
    outcome = verdict(by_group(labels, labels, clips=100))
    assert not outcome.passed
    assert "Too few validation groups" in outcome.reason


def test_always_naming_the_common_class_does_not_pass():
    assert "No better than chance" in verdict(by_group([0] * 27 + [1] * 3, [0] * 30)).reason


def test_groups_that_hold_several_classes_can_pass():
    labels = np.array([0, 0, 1] * 10)
    assert verdict(answers_of(np.eye(3)[labels], labels, np.arange(30) // 3)).passed


def test_one_usv_at_chance_fails_the_fleet():
    good, bad = (
        against_chance(by_group([0, 1] * 6, guesses)) for guesses in ([0, 1] * 6, [0] * 12)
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


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    rng = np.random.default_rng(0)
    sure = rng.uniform(0.5, 1, 6_000)
    scores = np.stack([sure, 1 - sure, 0 * sure], axis=1)

    def error(accuracy):
        labels = (rng.random(6_000) > accuracy).astype(int)
        return score(answers_of(scores, labels, np.arange(6_000) // 60), CLASSES)["ece"]

    assert error(sure) < 0.02
    assert error(sure - 0.2) == pytest.approx(0.2, abs=0.02)
    # Too sure and not sure enough must not cancel.
    assert error(0.75) == pytest.approx(0.125, abs=0.02)


def test_unknown_is_reported_beside_the_top_scores_accuracy():
    labels = np.array([0, 0, 1, 1])
    answers = LabelledScores(np.eye(3)[labels], labels, labels, np.array([True, True, True, False]))
    assert [score(answers, CLASSES)[name] for name in ("accuracy", "unknown")] == [1, 0.75]
    assert score(answers.pooled(labels), CLASSES)["unknown"] == 0.5
