"""Fitting a broad learning system (DMTC, section 2.3) by ridge regression. It grows by samples,
nodes and classes in closed form."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from hydrofleet.fusion.broad_head import BroadHead
from hydrofleet.training.ridge import ROWS_AT_ONCE, NormalEquations

_ROUNDING_SHOWS = 0.05  # under a smaller ridge, that of float32 does


class BroadFit:
    """Keeps A'A and A'Y of equation 2. After any additions, `head` is what a refit would give."""

    def __init__(self, width: int, classes: int, *, ridge: float, seed: int = 0) -> None:
        no_nodes = np.zeros((1 + width, 0), np.float32)
        self._head = BroadHead(enhancement=no_nodes, readout=no_nodes)
        self._precision = torch.float64 if ridge < _ROUNDING_SHOWS else torch.float32
        self._samples = 0
        self._generator = torch.Generator().manual_seed(seed)
        self._equations = NormalEquations(1 + width, penalty=ridge)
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
        head, first = self._head, len(self._sums)
        drawn = [
            torch.randn(len(head.enhancement), generator=self._generator) for _ in range(count)
        ]
        head.enhancement = torch.column_stack([torch.from_numpy(head.enhancement), *drawn]).numpy()
        self._equations.add_columns(count)
        self._sums = pad(self._sums, (0, 0, 0, count))
        for samples in earlier:
            self._gather(*samples, first_node=first)

    def head(self) -> BroadHead:
        readout = self._equations.factorise(torch.float64).solve(self._sums)
        return replace(self._head, readout=readout.float().numpy())

    def _gather(self, *samples: Tensor, first_node: int) -> None:
        for features, labels, weights in zip(
            *(column.split(ROWS_AT_ONCE) for column in samples), strict=True
        ):
            roots = weights.sqrt()[:, None]
            nodes = self._head.nodes(features).mul_(roots).to(self._precision)
            self._equations.add_rows(nodes, first_column=first_node)
            targets = (one_hot(labels, self._sums.shape[1]) * roots).to(nodes)
            self._sums[first_node:] += nodes[:, first_node:].T @ targets
