from itertools import combinations

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hydrofleet.config.settings import FusionSettings
from hydrofleet.fusion.baselines import average_vote
from hydrofleet.fusion.broad import BroadFit
from hydrofleet.fusion.consensus import first_state, one_round
from hydrofleet.fusion.fitting import fit_blend, fit_head, fit_senders, random_participants
from hydrofleet.fusion.fuser import Fuser
from hydrofleet.fusion.lossy import lossy_first_state, relayed
from hydrofleet.fusion.network_outputs import MultiViewSamples, NetworkOutputs
from hydrofleet.fusion.sender import Sender
from hydrofleet.util.topology import GRAPHS, among, cut_off, edges_of, links_of

graphs = st.sampled_from(list(GRAPHS))
any_links = st.sets(st.permutations(range(5)).map(lambda usvs: tuple(usvs[:2])), max_size=9).map(
    lambda edges: links_of(edges, 5)
)


def links_for(graph, size):
    return links_of(edges_of(graph, size), size)


@given(any_links, st.integers(0, 12), st.floats(0.05, 0.95))
def test_the_shares_equal_the_rounds_run_one_by_one(links, rounds, step):
    start = states = torch.randn(5, 3)
    for _ in range(rounds):
        pulls = [(states[links[usv]] - states[usv]).sum(0) for usv in range(5)]
        states = states + step / max(1, links.sum(1).max()) * torch.stack(pulls)
    shares = first_state(
        links, torch.ones(1, 5, dtype=bool), FusionSettings(rounds=rounds, step=step)
    )
    torch.testing.assert_close(shares[0] @ start, states[0])


@given(any_links)
def test_the_states_converge_exactly_when_no_usv_is_cut_off(links):
    limit = np.linalg.matrix_power(one_round(links, 0.5), 5_000)
    assert np.allclose(limit, limit[0], atol=1e-6) == (not cut_off(links)[1])


@given(graphs, st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
def test_the_present_usvs_reach_their_mean(graph, present):
    mask = torch.tensor([present, [True] * len(present)])
    shares = first_state(links_for(graph, len(present)), mask, FusionSettings(rounds=1_000))
    torch.testing.assert_close(shares, mask / mask.sum(1, keepdim=True))


def test_an_absent_usv_passes_messages_on():
    present = np.array([1, 0, 1, 0, 1], bool)
    assert (among(links_for("ring", 5), present) == links_for("ring", 3)).all()


def test_loss_biases_consensus_and_only_delays_a_relay():
    links, present = links_for("line", 3), torch.ones(500, 3, dtype=bool)
    rng = np.random.default_rng(0)
    exact = first_state(links, present, FusionSettings())
    torch.testing.assert_close(lossy_first_state(links, present, FusionSettings(), 0, rng), exact)
    lossy = lossy_first_state(links, present, FusionSettings(), 0.3, rng)
    assert (lossy - exact).abs().mean() > 0.02
    assert relayed(links, present, 0.3, rng).float().mean() > 0.99
    assert relayed(links, present, 1, rng).sum(0).tolist() == [500, 0, 0]


def samples(count, classes):
    return torch.randn(count, 4), torch.randint(classes, (count,)), torch.rand(count)


@given(st.lists(st.tuples(st.sampled_from(["samples", "nodes", "classes"]), st.integers(1, 9))))
def test_growing_the_head_in_any_order_equals_a_refit(additions):
    torch.manual_seed(0)
    fit, classes, added = BroadFit(4, 2, ridge=0.1), 2, [samples(5, 2)]
    fit.add_samples(*added[0])
    for kind, count in additions:
        if kind == "samples":
            added.append(samples(count, classes))
            fit.add_samples(*added[-1])
        elif kind == "nodes":
            fit.add_nodes(count, *added)
        else:
            classes += count
            fit.add_classes(count)
    head, (features, labels, weights) = fit.head(), map(torch.cat, zip(*added, strict=True))
    nodes, targets = head.nodes(features).double(), torch.eye(classes).double()[labels]
    gram = nodes.T * weights @ nodes + 0.1 * torch.eye(nodes.shape[1])
    refit = gram.inverse() @ (nodes.T * weights) @ targets
    torch.testing.assert_close(torch.from_numpy(head.readout), refit.float(), atol=1e-4, rtol=0)


def test_enhancement_nodes_learn_what_a_linear_head_cannot():
    torch.manual_seed(0)
    points = torch.randn(2_000, 2)
    labels = (points.prod(1) > 0).long()
    fit, training = BroadFit(2, 2, ridge=0.01), (points[:1_000], labels[:1_000], torch.ones(1_000))
    fit.add_samples(*training)

    def accuracy():
        return (fit.head()(points[1_000:]).argmax(1) == labels[1_000:]).float().mean()

    assert accuracy() < 0.7
    with pytest.raises(ValueError, match="all 1000 samples"):
        fit.add_nodes(200)
    fit.add_nodes(200, training)
    assert accuracy() > 0.9


def test_networks_of_different_widths_send_the_same_features_of_the_same_clip():
    torch.manual_seed(0)
    causes = torch.randn(600, 4)
    hidden = [causes @ torch.randn(4, width) + width for width in (8, 50)]
    senders = fit_senders([features[:500] for features in hidden], 6)
    first, second = (
        send(features[500:], torch.zeros(100, 2))
        for send, features in zip(senders, hidden, strict=True)
    )
    assert first.shape == (100, 8)
    assert (first - second).norm() < 0.01 * first.norm()


def noisy_views(count, noises):
    """Each USV's vector is the class plus noise, with logits that ignore how noisy the USV is."""
    labels = torch.arange(count) % 3
    vectors = [2 * torch.eye(3, 5)[labels] + noise * torch.randn(count, 5) for noise in noises]
    return MultiViewSamples(vectors, torch.arange(count)[:, None].repeat(1, len(noises)), labels)


def fitted(noises, method="relay"):
    generator = torch.manual_seed(0)
    settings = FusionSettings(method=method, width=2, nodes=32)
    fuser = Fuser(3, links_for("ring", len(noises)), settings)
    fit_head(fuser, [noisy_views(600, noises)], generator)
    fit_blend(fuser, noisy_views(600, noises), generator, groups=600)
    test = noisy_views(3_000, noises)

    def accuracy(participants, fuse=fuser):
        present = torch.isin(torch.arange(len(noises)), torch.tensor(participants))
        views = test.views.where(present, -1)
        return float((test.fused(fuse, views).argmax(1) == test.labels).float().mean())

    return fuser, test, accuracy


@pytest.mark.parametrize("method", ["relay", "consensus"])
def test_fusion_is_no_worse_than_the_best_participant_even_with_a_poor_one(method):
    _, _, accuracy = fitted([1, 1.2, 2.5], method)
    for participants in [*combinations(range(3), 2), (0, 1, 2)]:
        assert accuracy(participants) > max(accuracy([usv]) for usv in participants) - 0.01
    vote = accuracy([0, 2], lambda vectors, present: average_vote(vectors[..., :3], present))
    assert accuracy([0, 2]) > vote + 0.02


def test_one_head_serves_any_subset_of_a_large_fleet_and_a_lone_usv_keeps_its_logits():
    fuser, test, accuracy = fitted([3] * 40)
    scores = [accuracy(list(range(39, 39 - size, -1))) for size in (1, 2, 4, 8, 16)]
    assert scores == sorted(scores)
    assert scores[-1] > 0.9
    alone = test.fused(fuser, test.views.where(torch.arange(40) == 7, -1))
    torch.testing.assert_close(alone, test.vectors[7][:, :3])


@pytest.mark.parametrize("method", ["relay", "consensus"])
def test_numpy_on_a_boat_predicts_as_torch_does_in_evaluation(method):
    fuser, test, _ = fitted([1, 1.2, 2.5], method)
    vectors, present = torch.stack(test.vectors, dim=1), torch.rand(3_000, 3) < 0.6
    present[:, 1] |= ~present.any(1)
    sender = fit_senders([vectors[:, 0]], 4)[0]
    for function, inputs in (
        (fuser, (vectors, present)),
        (sender, (vectors[:, 0], vectors[:, 1, :3])),
    ):
        on_a_boat = function(*(tensor.numpy() for tensor in inputs))
        torch.testing.assert_close(torch.from_numpy(on_a_boat), function(*inputs))


def test_participants_are_usvs_that_recorded_and_a_clip_is_copied_only_to_make_two():
    def drawn(views):
        rows = random_participants(torch.tensor([views] * 300), torch.manual_seed(0))
        return set(map(tuple, rows.tolist()))

    assert drawn([5, 6, -1, 7]) == {(5, 6, -1, 7), (5, 6, -1, -1), (5, -1, -1, 7), (-1, 6, -1, 7)}
    assert drawn([-1, 4, -1]) == {(4, 4, -1), (-1, 4, 4)}
    assert {sum(clip >= 0 for clip in row) for row in drawn(list(range(20)))} == set(range(2, 17))


def test_usvs_that_share_a_sender_still_send_the_vectors_of_their_clips():
    outputs = NetworkOutputs(list(torch.randn(2, 5, 4)), list(torch.randn(2, 5, 2)))
    first, second = outputs.vectors([Sender(torch.randn(3, 4).numpy(), torch.zeros(3).numpy())] * 2)
    assert not torch.equal(first, second)
