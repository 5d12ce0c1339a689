"""Chooses the device, the number of processes and the precision for a recipe."""

import torch

from hydrofleet.config.settings import Recipe
from hydrofleet.errors import UserError


def choose_device(recipe: Recipe) -> torch.device:
    if recipe.device == "cuda" and not torch.cuda.is_available():
        raise UserError("device is cuda, but PyTorch finds no GPU here. Use --set device=auto.")
    return torch.device("cuda" if recipe.device != "cpu" and torch.cuda.is_available() else "cpu")


def training_processes(recipe: Recipe) -> int:
    """The number of training processes, which by default is one for each GPU."""
    gpus = torch.cuda.device_count() if choose_device(recipe).type == "cuda" else 0
    if gpus and (recipe.processes or 1) > gpus:
        raise UserError(f"processes is {recipe.processes}, and there are {gpus} GPUs. Lower it.")
    return recipe.processes or max(1, gpus)


def trains_in_bfloat16(recipe: Recipe) -> bool:
    """By default, true only with hardware support: emulated bfloat16 is slower than float32."""
    if recipe.precision != "auto":
        return recipe.precision == "bfloat16"
    if choose_device(recipe).type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    # No public function says whether oneDNN may use it, which ONEDNN_MAX_CPU_ISA decides.
    return native and torch.ops.mkldnn._is_mkldnn_bf16_supported()
