"""Fits a broad learning system (DMTC, section 2.3) incrementally, by ridge regression."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from hydrofleet.fusion.broad_head import BroadHead
from hydrofleet.training.ridge import ROWS_AT_ONCE, NormalEquations

_MIN_FLOAT32_RIDGE = 0.05  # with a smaller ridge, float32's rounding changes the result


class BroadFit:
    """Fits a broad learning head by ridge regression (DMTC, equations 1 to 3), on the CPU.

    `width` is the number of features in a sample, `classes` is the number of classes, and `ridge`
    is the positive L2 penalty. `seed` seeds the random weights of the enhancement nodes, of which
    there are none at first. The fit keeps the sums A'A and A'Y, and not the samples. You can add
    samples, classes and nodes in any order, and `head` gives what a full refit would give.
    """

    def __init__(self, width: int, classes: int, *, ridge: float, seed: int = 0) -> None:
        no_nodes = np.zeros((1 + width, 0), np.float32)
        self._head = BroadHead(enhancement=no_nodes, readout=no_nodes)
        self._precision = torch.float64 if ridge < _MIN_FLOAT32_RIDGE else torch.float32
        self._samples = 0
        self._generator = torch.Generator().manual_seed(seed)
        self._equations = NormalEquations(1 + width, penalty=ridge)
        self._sums = torch.zeros(1 + width, classes, dtype=torch.float64)

    def add_samples(self, features: Tensor, labels: Tensor, weights: Tensor) -> None:
        """Add training samples. The earlier samples are not needed.

        `features` is a float32 tensor (samples, width), and works best with rows of about unit
        length. `labels` is int64, (samples,), with classes numbered from 0. `weights` is float32,
        (samples,), and gives each sample's non-negative weight in the squared error.
        """
        self._samples += len(labels)
        self._accumulate(features, labels, weights, first_node=0)

    def add_classes(self, count: int) -> None:
        """Add `count` classes, numbered after the existing ones. No samples are needed."""
        self._sums = pad(self._sums, (0, count))

    def add_nodes(self, count: int, *earlier: tuple[Tensor, Tensor, Tensor]) -> None:
        """Add `count` random tanh enhancement nodes. Only the new nodes' sums are computed.

        `earlier` is one tuple `(features, labels, weights)` for each call of `add_samples` so far.
        If the tuples hold a different number of samples, this raises `ValueError`.
        """
        if (supplied := sum(len(labels) for _, labels, _ in earlier)) != self._samples:
            raise ValueError(f"New nodes need all {self._samples} samples so far, not {supplied}.")
        head, first = self._head, len(self._sums)
        rows = len(head.enhancement)
        drawn = [torch.randn(rows, generator=self._generator) for _ in range(count)]
        head.enhancement = torch.column_stack([torch.from_numpy(head.enhancement), *drawn]).numpy()
        self._equations.add_columns(count)
        self._sums = pad(self._sums, (0, 0, 0, count))
        for samples in earlier:
            self._accumulate(*samples, first_node=first)

    def head(self) -> BroadHead:
        """Solve for the output weights, and return a head that later additions do not change.

        Call the head on float32 features (samples, width), as a tensor or a NumPy array. It returns
        scores (samples, classes) of the same type. The highest score marks the predicted class,
        but the scores are not probabilities.
        """
        readout = self._equations.factorise(torch.float64).solve(self._sums)
        return replace(self._head, readout=readout.float().numpy())

    def _accumulate(self, *samples: Tensor, first_node: int) -> None:
        batches = (tensor.split(ROWS_AT_ONCE) for tensor in samples)
        for features, labels, weights in zip(*batches, strict=True):
            root_weights = weights.sqrt()[:, None]
            nodes = self._head.nodes(features).mul_(root_weights).to(self._precision)
            self._equations.add_rows(nodes, first_column=first_node)
            targets = (one_hot(labels, self._sums.shape[1]) * root_weights).to(nodes)
            self._sums[first_node:] += nodes[:, first_node:].T @ targets
