"""Weights on disk, as safetensors. Nothing is pickled."""

from pathlib import Path

from safetensors.torch import load_file, save_file
from torch import nn


def save_weights(module: nn.Module, path: Path) -> None:
    save_file({name: value.cpu().contiguous() for name, value in module.state_dict().items()}, path)


def load_weights(module: nn.Module, path: Path) -> None:
    module.load_state_dict(load_file(path))
