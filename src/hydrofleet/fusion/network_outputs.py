"""What a fleet's networks make of some clips. USVs that share a network share its results."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from hydrofleet.features import Features
from hydrofleet.fusion.sender import Sender
from hydrofleet.models.network import Network

_VECTORS_AT_ONCE = 16_384


@dataclass(frozen=True)
class NetworkOutputs:
    """For each USV, its network's results on all the clips, whoever recorded them."""

    hidden: list[Tensor]  # (clips, that network's width)
    logits: list[Tensor]  # (clips, classes)

    def vectors(self, senders: Sequence[Sender]) -> list[Tensor]:
        send = cache(lambda sender, hidden, logits: sender(hidden, logits))  # by identity
        return list(map(send, senders, self.hidden, self.logits))


@dataclass(frozen=True)
class MultiViewSamples:
    """Clips that were heard together, and what each USV would send of them."""

    vectors: list[Tensor]  # for each USV, (clips, width)
    views: Tensor  # (moments, USVs): each USV's clip, or -1
    labels: Tensor  # (moments,)

    def batches(self, views: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Vectors (moments, USVs, width), who is present in `views`, and the labels."""
        size = _VECTORS_AT_ONCE // len(self.vectors)
        for part, labels in zip(views.split(size), self.labels.split(size), strict=True):
            each = [own[clips] for own, clips in zip(self.vectors, part.T, strict=True)]
            yield torch.stack(each, dim=1), part >= 0, labels

    def fused(self, fuse: Callable[[Tensor, Tensor], Tensor], views: Tensor) -> Tensor:
        return torch.cat([fuse(vectors, present) for vectors, present, _ in self.batches(views)])


@torch.no_grad()
def run_networks(
    networks: Sequence[Network],
    batches: Iterable[Features],
    device: torch.device,
    change: Callable[[Tensor], Tensor] = lambda maps: maps,
) -> NetworkOutputs:
    """Run every network over batches of features, with `change` applied to the scaled maps."""
    heard: dict[Network, list[list[Tensor]]] = {own.to(device).eval(): [] for own in networks}
    for features in batches:
        maps, profile = features.to(device)
        for network, results in heard.items():
            results.append(
                [own.cpu() for own in network.classify(change(network.scaler(maps)), profile)]
            )
    joined = {own: list(map(torch.cat, zip(*heard[own], strict=True))) for own in heard}
    return NetworkOutputs(
        [joined[own][0] for own in networks], [joined[own][1] for own in networks]
    )
