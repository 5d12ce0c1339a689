import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hydrofleet.config.settings import Architecture, BroadSettings, FrontEnd, Recipe
from hydrofleet.models.network import Network
from hydrofleet.training.broad import BroadTrainer, EmbeddedClips, pseudo_labels
from hydrofleet.training.examples import subsample_by_class
from hydrofleet.training.ridge import Ridge

SMALL = Architecture(head="broad", landmarks=64, stem=4, widths=(4, 4, 8, 16))


def refit(nodes, weights, targets):
    gram = nodes.T * weights @ nodes + 0.3 * torch.eye(nodes.shape[1])
    return torch.linalg.solve(gram, nodes.T * weights @ targets)


@settings(max_examples=20)
@given(st.integers(0, 1_000), st.integers(4, 30), st.integers(1, 12))
def test_held_out_predictions_equal_refitting_without_each_group(seed, rows, columns):
    torch.manual_seed(seed)
    nodes, targets = torch.randn(rows, columns), torch.randn(rows, 2)
    weights, group = 0.5 + torch.rand(rows), torch.randint(4, (rows,))
    ridge = Ridge(nodes.clone(), weights, penalty=0.3)
    masks = [group == number for number in group.unique()]
    ridge.hold_out([mask.nonzero()[:, 0] for mask in masks])
    close = {"atol": 2e-3, "rtol": 2e-3}
    torch.testing.assert_close(ridge.readout(targets), refit(nodes, weights, targets), **close)
    for mask in masks:
        expected = nodes[mask] @ refit(nodes[~mask], weights[~mask], targets[~mask])
        torch.testing.assert_close(ridge.predict_held_out(targets)[mask], expected, **close)


def test_pseudo_labels_agree_within_a_segment_and_lean_towards_the_labelled_shares():
    torch.manual_seed(0)
    scores, segments = torch.randn(600, 2) + torch.tensor([1, 0]), torch.arange(600) // 3
    none, partial, full = (
        pseudo_labels(
            scores, segments, torch.tensor([0.5, 0.5]), BroadSettings(alignment=alignment)
        )
        for alignment in (0, 0.7, 1)
    )
    assert torch.equal(partial[::3], partial[2::3])
    assert none[:, 0].mean() - 0.05 > partial[:, 0].mean() > full[:, 0].mean() + 0.05
    assert full[:, 0].mean() == pytest.approx(0.5, abs=0.01)


def test_self_training_beats_two_labels_per_class_alone():
    torch.manual_seed(0)
    network = Network(FrontEnd(), SMALL, 3)
    labels = torch.arange(906) % 3
    width = sum(network.broad.parts)
    clips = 0.3 * torch.randn(3, width)[labels] + torch.randn(906, width)

    def accuracy(unlabelled):
        groups = torch.arange(len(unlabelled))
        labelled = clips[:6], labels[:6], torch.arange(6)
        embedded = EmbeddedClips(*labelled, unlabelled, groups, groups, clips[606:], labels[606:])
        trainer = BroadTrainer(network, embedded, BroadSettings())
        trainer.fit(Recipe(device="cpu"), lambda point: None)
        return trainer.curve[-1]["val_accuracy"]

    alone = accuracy(clips[:0])
    assert 0.4 < alone < accuracy(clips[6:606]) - 0.15


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(5, 70))
def test_a_subsample_reaches_its_limit_and_drops_no_class(labels, limit):
    labels = torch.tensor(labels)
    chosen = subsample_by_class(torch.arange(len(labels)), labels, limit)
    assert len(chosen.unique()) == len(chosen) == min(limit, len(labels))
    assert torch.equal(labels[chosen].unique(), labels.unique())
