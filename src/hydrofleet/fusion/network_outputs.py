"""Runs a fleet's networks on clips. USVs that share a network share its outputs."""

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
    """For each USV, its network's outputs for all the clips, whichever USV recorded them."""

    hidden: list[Tensor]  # (clips, that network's width)
    logits: list[Tensor]  # (clips, classes)

    def vectors(self, senders: Sequence[Sender]) -> list[Tensor]:
        send = cache(Sender.__call__)  # so that USVs that share a network share one tensor
        return list(map(send, senders, self.hidden, self.logits))


@dataclass(frozen=True)
class MultiViewSamples:
    """Clips that several USVs recorded at once, and the vector that each USV would send."""

    vectors: list[Tensor]  # for each USV, (clips, width)
    views: Tensor  # (samples, USVs): each USV's clip, or -1
    labels: Tensor  # (samples,)

    def batches(self, views: Tensor) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield vectors (samples, USVs, width), the mask of present USVs, and the labels."""
        size = _VECTORS_AT_ONCE // len(self.vectors)
        for part, labels in zip(views.split(size), self.labels.split(size), strict=True):
            sent = [self.vectors[usv][clips] for usv, clips in enumerate(part.T)]
            yield torch.stack(sent, dim=1), part >= 0, labels

    def fused(self, fuse: Callable[[Tensor, Tensor], Tensor], views: Tensor) -> Tensor:
        return torch.cat([fuse(vectors, present) for vectors, present, _ in self.batches(views)])


@torch.no_grad()
def run_networks(
    networks: Sequence[Network],
    batches: Iterable[Features],
    device: torch.device,
    augment: Callable[[Tensor], Tensor] = lambda maps: maps,
) -> NetworkOutputs:
    """Run each distinct network on the batches, with `augment` applied to the scaled maps."""
    outputs: dict[Network, list[list[Tensor]]] = {net.to(device).eval(): [] for net in networks}
    for features in batches:
        maps, profile = features.to(device)
        for network, results in outputs.items():
            hidden, logits = network.classify(augment(network.scaler(maps)), profile)
            results.append([hidden.cpu(), logits.cpu()])
    joined = {net: [*map(torch.cat, zip(*outputs[net], strict=True))] for net in outputs}
    by_usv = [joined[network] for network in networks]
    return NetworkOutputs([hidden for hidden, _ in by_usv], [logits for _, logits in by_usv])
