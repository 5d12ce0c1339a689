"""A broad learning system (DMTC, section 2.3): feature nodes, random enhancement nodes, and ridge
regression. It grows by samples, nodes and classes in closed form."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import one_hot, pad

from hydrofleet.models.sums import add_gram

_ENHANCEMENT_SIZE = 0.1  # against the features. Chosen for about a thousand nodes
_ROWS_AT_ONCE = 1_024
_ROUNDING_SHOWS = 0.05  # under a smaller ridge, that of float32 does


class BroadHead(nn.Module):
    """Features (samples, width), of about unit length, to scores (samples, classes)."""

    enhancement: Tensor  # (1 + width, nodes), with the offsets first
    readout: Tensor

    def __init__(self, width: int, classes: int, nodes: int = 0) -> None:
        super().__init__()
        self.register_buffer("enhancement", torch.zeros(1 + width, nodes))
        self.register_buffer("readout", torch.zeros(1 + width + nodes, classes))

    def nodes(self, features: Tensor) -> Tensor:
        inputs = pad(features, (1, 0), value=1)
        return torch.cat([inputs, _ENHANCEMENT_SIZE * (inputs @ self.enhancement).tanh_()], dim=1)

    def forward(self, features: Tensor) -> Tensor:
        return self.nodes(features) @ self.readout


class BroadFit:
    """Keeps A'A and A'Y of equation 2. After any additions, `head` is what a refit would give."""

    def __init__(self, width: int, classes: int, *, ridge: float, seed: int = 0) -> None:
        self._head, self._ridge = BroadHead(width, classes), ridge
        self._samples = 0
        self._generator = torch.Generator().manual_seed(seed)
        self._gram = torch.zeros(1 + width, 1 + width, dtype=torch.float64)
        self._sums = torch.zeros(1 + width, classes, dtype=torch.float64)

    def add_samples(self, features: Tensor, labels: Tensor, weights: Tensor) -> None:
        """Needs none of the earlier samples."""
        self._samples += len(labels)
        self._gather(features, labels, weights, first_node=0)

    def add_classes(self, count: int) -> None:
        """No sample so far is of a new class, so its sums start at zero."""
        self._sums = pad(self._sums, (0, count))

    def add_nodes(self, count: int, *earlier: tuple[Tensor, Tensor, Tensor]) -> None:
        """`earlier` is all that `add_samples` was given. Only the new nodes' sums are computed."""
        if (given := sum(len(labels) for _, labels, _ in earlier)) != self._samples:
            raise ValueError(f"New nodes need all {self._samples} samples so far, not {given}.")
        head, first = self._head, len(self._gram)
        drawn = [
            torch.randn(len(head.enhancement), generator=self._generator) for _ in range(count)
        ]
        head.enhancement = torch.column_stack([head.enhancement, *drawn])
        self._gram, self._sums = pad(self._gram, (0, count) * 2), pad(self._sums, (0, 0, 0, count))
        for samples in earlier:
            self._gather(*samples, first_node=first)

    def head(self) -> BroadHead:
        penalty = self._ridge * torch.eye(len(self._gram))
        lower = torch.linalg.cholesky(self._gram + penalty)
        self._head.readout = torch.cholesky_solve(self._sums, lower).float()
        return deepcopy(self._head)

    def _gather(self, *samples: Tensor, first_node: int) -> None:
        for features, labels, weights in zip(
            *(own.split(_ROWS_AT_ONCE) for own in samples), strict=True
        ):
            roots = weights.sqrt()[:, None]
            nodes = self._head.nodes(features).mul_(roots)
            nodes = nodes.double() if self._ridge < _ROUNDING_SHOWS else nodes
            add_gram(self._gram, nodes, first=first_node)
            targets = (one_hot(labels, self._sums.shape[1]) * roots).to(nodes)
            self._sums[first_node:] += nodes[:, first_node:].T @ targets
