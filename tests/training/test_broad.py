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
    ridge.hold_out([(group == own).nonzero()[:, 0] for own in group.unique()])
    close = {"atol": 2e-3, "rtol": 2e-3}
    torch.testing.assert_close(ridge.readout(targets), refit(nodes, weights, targets), **close)
    for own in (group == number for number in group.unique()):
        expected = nodes[own] @ refit(nodes[~own], weights[~own], targets[~own])
        torch.testing.assert_close(ridge.unseen(targets)[own], expected, **close)


def test_pseudo_labels_agree_within_a_stretch_and_lean_towards_the_known_shares():
    torch.manual_seed(0)
    scores, stretches = torch.randn(600, 2) + torch.tensor([1, 0]), torch.arange(600) // 3
    none, some, full = (
        pseudo_labels(scores, stretches, torch.tensor([0.5, 0.5]), BroadSettings(alignment=own))
        for own in (0, 0.7, 1)
    )
    assert torch.equal(some[::3], some[2::3])
    assert none[:, 0].mean() - 0.05 > some[:, 0].mean() > full[:, 0].mean() + 0.05
    assert full[:, 0].mean() == pytest.approx(0.5, abs=0.01)


def test_unlabelled_clips_teach_what_two_labels_a_class_cannot():
    torch.manual_seed(0)
    network = Network(FrontEnd(), SMALL, 3)
    labels = torch.arange(906) % 3
    width = sum(network.broad.parts)
    clips = 0.3 * torch.randn(3, width)[labels] + torch.randn(906, width)

    def accuracy(unlabelled):
        own = torch.arange(len(unlabelled))
        described = EmbeddedClips(
            clips[:6], labels[:6], torch.arange(6), unlabelled, own, own, clips[606:], labels[606:]
        )
        learner = BroadTrainer(network, described, BroadSettings())
        learner.fit(Recipe(device="cpu"), lambda point: None)
        return learner.curve[-1]["val_accuracy"]

    alone = accuracy(clips[:0])
    assert 0.4 < alone < accuracy(clips[6:606]) - 0.15


@given(st.lists(st.integers(0, 4), min_size=1, max_size=60), st.integers(5, 70))
def test_a_sample_of_clips_fills_its_room_and_drops_no_class(labels, most):
    labels = torch.tensor(labels)
    chosen = subsample_by_class(torch.arange(len(labels)), labels, most)
    assert len(chosen.unique()) == len(chosen) == min(most, len(labels))
    assert torch.equal(labels[chosen].unique(), labels.unique())
