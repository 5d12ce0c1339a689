"""Saves and loads tensors and weights as safetensors files."""

from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from hydrofleet.storage.arrays import read_arrays, write_arrays


def save_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    write_arrays(path, {name: value.numpy(force=True) for name, value in tensors.items()})


def load_tensors(path: Path) -> dict[str, Tensor]:
    return {name: torch.from_numpy(array) for name, array in read_arrays(path).items()}


def save_weights(module: nn.Module, path: Path) -> None:
    save_tensors(module.state_dict(), path)


def load_weights(module: nn.Module, path: Path) -> None:
    module.load_state_dict(load_tensors(path))
