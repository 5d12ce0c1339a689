"""The fleet's answer from its USVs' vectors. Evaluation and the endpoint both answer from here."""

import torch
from torch import Tensor, nn

from hydrofleet.fusion.broad import BroadHead
from hydrofleet.fusion.consensus import first_state
from hydrofleet.fusion.graphs import Links
from hydrofleet.settings import Fusion

MAX_PARTY = 16


class Fuser(nn.Module):
    """One head for any party. Its logits are mixed with the mean of the party's own."""

    centre: Tensor
    spread: Tensor
    trust: Tensor  # in each USV's logits, as a logarithm
    blend: Tensor  # the head's share as a logit, a log scale, and that scale's slope over 1 / party

    def __init__(self, classes: int, links: Links, settings: Fusion) -> None:
        super().__init__()
        self.classes, self.links, self.settings = classes, links, settings
        self.width = classes + settings.width
        self.register_buffer("centre", torch.zeros(self.width))
        self.register_buffer("spread", torch.ones(self.width))
        self.register_buffer("trust", torch.zeros(len(links)))
        self.register_buffer("blend", torch.zeros(3))
        self.inputs = (3 if settings.method == "relay" else 1) * self.width + 1
        self.head = BroadHead(self.inputs, classes, settings.nodes)

    def forward(self, vectors: Tensor, present: Tensor) -> Tensor:
        """Vectors (moments, USVs, width) and who is `present` (moments, USVs), to logits."""
        shares = self.shares(present)
        head = self.head(self.pooled(vectors, present, shares))
        return self.blended(head, vectors[..., : self.classes], present, shares)

    def shares(self, present: Tensor) -> Tensor:
        if self.settings.method == "consensus":
            return first_state(self.links, present, self.settings)
        return present / present.sum(1, keepdim=True)

    def pooled(self, vectors: Tensor, present: Tensor, shares: Tensor) -> Tensor:
        """What the head reads. A relay delivers every vector, so it has their extremes too."""
        unit = (vectors - self.centre) / self.spread
        parts = [torch.einsum("mu,muw->mw", shares, unit)]
        if self.settings.method == "relay":
            absent = ~present[..., None]
            parts += [
                unit.masked_fill(absent, -torch.inf).amax(1),
                unit.masked_fill(absent, torch.inf).amin(1),
            ]
        return torch.cat([*parts, 1 / present.sum(1, keepdim=True)], dim=1) / len(parts) ** 0.5

    def blended(self, head: Tensor, logits: Tensor, present: Tensor, shares: Tensor) -> Tensor:
        """A USV that is alone keeps its own `logits`."""
        count = present.sum(1, keepdim=True)
        trusted = shares * self.trust.exp()
        vote = torch.einsum("mu,muc->mc", trusted / trusted.sum(1, keepdim=True), logits)
        mix, scale, slope = self.blend
        together = vote.lerp(head, mix.sigmoid()) * (scale + slope * (1 - 2 / count)).exp()
        return torch.where(count > 1, together, vote)
