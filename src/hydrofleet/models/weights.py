"""Weights on disk, as safetensors. Nothing is pickled."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    # Copies, as safetensors refuses two names for one tensor.
    copy = partial(Tensor.to, device="cpu", copy=True, memory_format=torch.contiguous_format)
    save_file({name: copy(value) for name, value in tensors.items()}, path)


def save_weights(module: nn.Module, path: Path) -> None:
    save_tensors(module.state_dict(), path)


def load_weights(module: nn.Module, path: Path) -> None:
    module.load_state_dict(load_file(path))
