import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from hydrofleet.evaluation.chance import against_chance
from hydrofleet.evaluation.metrics import LabelledScores, score
from predictions import by_group, predictions_of

CLASSES = ["a", "b", "c"]


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(4, 60), st.integers(2, 3))
def test_scores_equal_scikit_learns(seed, count, present):
    rng = np.random.default_rng(seed)
    labels, scores = np.arange(count) % present, rng.random((count, 3)).round(1)
    result = score(predictions_of(scores, labels, rng.integers(5, size=count)), CLASSES)
    predicted, scored = scores.argmax(1), range(present)
    expected = metrics.precision_recall_fscore_support(
        labels, predicted, labels=scored, average="macro", zero_division=0
    )
    assert [result[f"macro_{name}"] for name in ("precision", "recall", "f1")] == pytest.approx(
        expected[:3]
    )
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(labels, predicted))
    areas = [metrics.average_precision_score(labels == label, scores[:, label]) for label in scored]
    assert [row["aupr"] for row in result["classes"].values()] == pytest.approx(areas)
    assert (
        result["confusion"] == metrics.confusion_matrix(labels, predicted, labels=range(3)).tolist()
    )


def test_more_clips_of_the_same_groups_do_not_narrow_the_interval():
    def interval(repeats, clips):
        predictions = by_group([0, 1] * 5 * repeats, ([0, 1] * 3 + [1, 0] * 2) * repeats, clips)
        return score(predictions, CLASSES)["intervals"]["accuracy"]

    low, high = interval(1, clips=1)
    assert low < 0.6 < high
    assert interval(1, clips=50) == [low, high]
    assert np.ptp(interval(50, clips=1)) < (high - low) / 4


def test_a_few_groups_all_right_do_not_prove_perfection():
    scores = score(by_group([0, 1] * 2, [0, 1] * 2, clips=100), CLASSES)
    assert scores["intervals"]["accuracy"] == pytest.approx([0.4, 1], abs=0.01)


def test_a_recording_gets_the_mean_of_its_clips_scores():
    predictions = predictions_of(
        np.array([[0.4, 0.6], [0.9, 0.1], [0.2, 0.8]]), np.array([0, 0, 1]), np.array([7, 7, 8])
    )
    pooled = predictions.pooled(np.array([3, 3, 1]))
    np.testing.assert_allclose(pooled.scores, [[0.2, 0.8], [0.65, 0.35]])
    assert (pooled.labels.tolist(), pooled.groups.tolist()) == ([1, 0], [8, 7])


def test_the_p_value_is_the_exact_one():
    # Fisher's exact test for four of five right in each of two classes: 26 / 252.
    predictions = by_group([0] * 5 + [1] * 5, [0, 0, 0, 0, 1, 0, 1, 1, 1, 1], clips=20)
    assert against_chance(predictions).p_value == pytest.approx(26 / 252, abs=0.01)


def test_a_model_that_knows_only_the_strata_does_not_beat_chance_within_them():
    strata = np.arange(200) % 2
    labels = np.where(np.arange(200) % 10 < 7, strata, 1 - strata)
    assert against_chance(by_group(labels, strata)).p_value < 0.001
    assert against_chance(by_group(labels, strata), strata).p_value == 1
    assert against_chance(by_group(labels, labels), strata).p_value < 0.001


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    rng = np.random.default_rng(0)
    confidence = rng.uniform(0.5, 1, 6_000)
    scores = np.stack([confidence, 1 - confidence, 0 * confidence], axis=1)

    def error(accuracy):
        labels = (rng.random(6_000) > accuracy).astype(int)
        return score(predictions_of(scores, labels, np.arange(6_000) // 60), CLASSES)["ece"]

    assert error(confidence) < 0.02
    assert error(confidence - 0.2) == pytest.approx(0.2, abs=0.02)
    # Overconfidence and underconfidence must not cancel.
    assert error(0.75) == pytest.approx(0.125, abs=0.02)


def test_unknown_is_reported_beside_the_top_scores_accuracy():
    labels = np.array([0, 0, 1, 1])
    predictions = LabelledScores(
        np.eye(3)[labels], labels, labels, np.array([True, True, True, False])
    )
    assert [score(predictions, CLASSES)[name] for name in ("accuracy", "unknown")] == [1, 0.75]
    assert score(predictions.pooled(labels), CLASSES)["unknown"] == 0.5
