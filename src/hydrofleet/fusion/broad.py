"""A broad learning system (DMTC, section 3.3): random nodes, then ridge regression."""

import torch
from torch import Tensor, nn

from hydrofleet.settings import Fusion


class BroadHead(nn.Module):
    """Fused features (moments, width) to class logits."""

    centre: Tensor
    to_features: Tensor
    to_enhancement: Tensor
    offsets: Tensor
    readout: Tensor

    def __init__(self, width: int, classes: int, settings: Fusion, *, seed: int = 0) -> None:
        super().__init__()
        self.ridge = settings.ridge
        features, enhancement = settings.feature_nodes, settings.enhancement_nodes
        generator = torch.Generator().manual_seed(seed)

        def random(inputs: int, outputs: int) -> Tensor:
            return torch.randn(inputs, outputs, generator=generator) / inputs**0.5

        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("to_features", random(width, features))
        self.register_buffer("to_enhancement", random(features, enhancement))
        self.register_buffer("offsets", random(1, enhancement))
        self.register_buffer("readout", torch.zeros(features + enhancement + 1, classes))

    def fit(self, fused: Tensor, labels: Tensor) -> None:
        """Least squares onto one-hot labels, with every class weighing the same."""
        self.centre.copy_(fused.mean(0))
        self.to_features /= ((fused - self.centre) @ self.to_features).std().clamp_min(1e-6)
        nodes = self.nodes(fused).double()
        weights = 1 / labels.bincount()[labels].double()
        weighted = nodes.T * weights / weights.sum()
        targets = nn.functional.one_hot(labels, self.readout.shape[1]).double()
        gram = weighted @ nodes + self.ridge * torch.eye(len(weighted))
        self.readout.copy_(torch.linalg.solve(gram, weighted @ targets))

    def nodes(self, fused: Tensor) -> Tensor:
        features = (fused - self.centre) @ self.to_features
        enhancement = (features @ self.to_enhancement + self.offsets).tanh()
        return torch.cat([features, enhancement, torch.ones_like(features[:, :1])], dim=1)

    def forward(self, fused: Tensor) -> Tensor:
        return self.nodes(fused) @ self.readout
