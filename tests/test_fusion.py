import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hydrofleet.fusion.broad import BroadHead
from hydrofleet.fusion.consensus import GRAPHS, adjacency, agree, mixing
from hydrofleet.fusion.fleet import Hearing, fleet_logits, random_parties
from hydrofleet.settings import Fusion

graphs = st.sampled_from(list(GRAPHS))


@given(graphs, st.integers(2, 6), st.integers(0, 12), st.floats(0.05, 0.95))
def test_the_mixing_matrix_equals_the_rounds_run_one_by_one(graph, size, rounds, step):
    links = adjacency(graph, size)
    start = states = torch.randn(size, 3, dtype=torch.float64)
    for _ in range(rounds):
        pulls = [
            sum(links[i, j] * (states[j] - states[i]) for j in range(size)) for i in range(size)
        ]
        states = states + step / links.sum(1).max() * torch.stack(pulls)
    torch.testing.assert_close(mixing(links, rounds=rounds, step=step) @ start, states)


@given(graphs, st.lists(st.booleans(), min_size=1, max_size=6).filter(any))
def test_the_present_usvs_reach_their_mean(graph, present):
    hidden, mask = torch.randn(2, len(present), 4), torch.tensor([present, [True] * len(present)])
    agreed = agree(hidden, mask, Fusion(graph=graph, rounds=1_000))
    torch.testing.assert_close(agreed, torch.stack([hidden[0, mask[0]].mean(0), hidden[1].mean(0)]))


def test_a_ring_is_directed_and_few_rounds_do_not_reach_the_mean():
    assert adjacency("ring", 3).tolist() == [[0, 0, 1], [1, 0, 0], [0, 1, 0]]
    assert mixing(adjacency("ring", 3), rounds=1, step=0.5)[0].tolist() == [0.5, 0, 0.5]


def test_the_broad_head_learns_what_a_linear_one_cannot():
    torch.manual_seed(0)
    points = torch.randn(2_000, 2)
    labels = (points.prod(1) > 0).long()
    head = BroadHead(2, 2, Fusion(ridge=1e-4))
    head.fit(points[:1_000], labels[:1_000])
    assert (head(points[1_000:]).argmax(1) == labels[1_000:]).float().mean() > 0.9


def test_the_broad_head_does_not_favour_the_common_class():
    torch.manual_seed(0)
    labels = (torch.arange(4_000) % 20 == 0).long()
    points = torch.randn(4_000, 4) + labels[:, None]
    head = BroadHead(4, 2, Fusion())
    head.fit(points, labels)
    called, labels = head(points).argmax(1).numpy(), labels.numpy()
    assert called[labels == 1].mean() == pytest.approx(1 - called[labels == 0].mean(), abs=0.08)


def test_a_lone_usv_answers_for_itself_and_a_party_through_the_head():
    hearing, head = Hearing(torch.randn(3, 4, 8), torch.randn(3, 4, 2)), BroadHead(8, 2, Fusion())
    head.readout.normal_()
    logits = fleet_logits(hearing, torch.tensor([[-1, 0, -1], [1, -1, 3]]), head, Fusion())
    torch.testing.assert_close(logits[0], hearing.logits[1, 0])
    torch.testing.assert_close(
        logits[1:], head((hearing.hidden[0, 1] + hearing.hidden[2, 3])[None] / 2)
    )


def test_the_head_is_fitted_on_every_party_of_two_or_more():
    parties = random_parties(torch.tensor([[5, -1, 7]] * 200), torch.Generator().manual_seed(0))
    assert {tuple(row) for row in (parties >= 0).int().tolist()} == {
        (1, 1, 0),
        (1, 0, 1),
        (0, 1, 1),
        (1, 1, 1),
    }
    assert [set(column.tolist()) for column in parties.T] == [{-1, 5}, {-1, 5, 7}, {-1, 7}]
