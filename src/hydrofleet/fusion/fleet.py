"""A fleet's networks and its fusion head as one model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hydrofleet.features import Features
from hydrofleet.fusion.broad import BroadHead
from hydrofleet.fusion.consensus import agree
from hydrofleet.models.network import Network
from hydrofleet.settings import Fusion


@dataclass(frozen=True)
class Hearing:
    """What every USV's network makes of some clips, whoever recorded them."""

    hidden: Tensor  # (USVs, clips, width)
    logits: Tensor  # (USVs, clips, classes)

    def fused(self, views: Tensor, settings: Fusion) -> Tensor:
        """The consensus for each moment. `views` (moments, USVs) holds each USV's clip, or -1."""
        each = self.hidden[torch.arange(views.shape[1]), views]
        return agree(each, views >= 0, settings)


@torch.no_grad()
def hear(
    networks: Sequence[Network],
    batches: Iterable[Features],
    device: torch.device,
    change: Callable[[Tensor], Tensor] = lambda maps: maps,
) -> Hearing:
    """Run every network over batches of features, with `change` applied to the scaled maps."""
    # USVs that share a network share the object, which then runs once.
    distinct = [network.to(device).eval() for network in dict.fromkeys(networks)]
    hidden, logits = [], []
    for features in batches:
        maps, profile = features.to(device)
        heard = {
            network: network.classify(change(network.scaler(maps)), profile) for network in distinct
        }
        hidden.append(torch.stack([heard[network][0] for network in networks]).cpu())
        logits.append(torch.stack([heard[network][1] for network in networks]).cpu())
    return Hearing(torch.cat(hidden, dim=1), torch.cat(logits, dim=1))


def fleet_logits(
    hearing: Hearing, views: Tensor, head: BroadHead | None, settings: Fusion
) -> Tensor:
    """The fleet's answer at each moment. A USV that is alone gives its own."""
    clip, usv = views.max(1)
    alone = hearing.logits[usv, clip]
    if head is None:
        return alone
    together = (views >= 0).sum(1, keepdim=True) > 1
    return torch.where(together, head(hearing.fused(views, settings)), alone)


def random_parties(views: Tensor, generator: torch.Generator) -> Tensor:
    """`views` as a random two or more USVs would have them, so that one head suits any party.

    A USV that missed the moment borrows the clip of one that heard it.
    """
    borrowed = views.gather(1, (views >= 0).float().multinomial(1, generator=generator))
    rank = torch.rand(views.shape, generator=generator).argsort(1)
    size = torch.randint(2, views.shape[1] + 1, (len(views), 1), generator=generator)
    return torch.where(rank < size, torch.where(views >= 0, views, borrowed), -1)
