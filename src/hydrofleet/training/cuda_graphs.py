"""Replaying a network's training passes as CUDA graphs.

At the paper's batch of 4 + 4 clips, a GPU spends most of a step waiting for Python to launch the
next of some thousands of kernels. A graph launches them all at once.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, distributed, nn


class Graphed[Result]:
    """Calls `forward`, which uses `network`'s weights, always with tensors of the same shapes.

    On a GPU, each call overwrites the results of the one before.
    """

    def __init__(self, network: nn.Module, forward: Callable[..., Result]) -> None:
        self._network, self._forward = network, forward
        self._replay: Callable[..., Result] | None = None
        # Some of timm's networks wait for the host, which no graph can hold.
        self._suits = not any(hasattr(part, "pretrained_cfg") for part in network.modules())

    def __call__(self, *inputs: Tensor) -> Result:
        # DDP overlaps its exchange with the backward pass, of which a graph makes one piece.
        if not (self._suits and inputs[0].is_cuda) or distributed.is_initialized():
            return self._forward(*inputs)
        self._replay = self._replay or self._capture(inputs)
        return self._replay(*inputs)

    def _capture(self, inputs: tuple[Tensor, ...]) -> Any:
        holder = nn.ModuleList([self._network])  # which tells torch whose gradients to capture
        holder.forward = self._forward
        statistics = [buffer.clone() for buffer in holder.buffers()]
        with torch.autocast("cuda", torch.bfloat16, torch.is_autocast_enabled("cuda"), False):
            examples = tuple(tensor.clone() for tensor in inputs)
            replay = torch.cuda.make_graphed_callables(holder, examples, allow_unused_input=True)
        # The passes that warm the graph up must not count as training.
        for buffer, before in zip(holder.buffers(), statistics, strict=True):
            buffer.copy_(before)
        return replay
