"""FFTs as long as a clip.

On a CPU, torch plans a lone transform anew at every call, which takes several times as long as
the transform. SciPy keeps its plans, so it takes the single clips that an endpoint gets.
"""

import scipy.fft
import torch
from torch import Tensor


def rfft(signal: Tensor, size: int) -> Tensor:
    if _alone(signal):
        return torch.from_numpy(scipy.fft.rfft(signal.numpy(), size))
    return torch.fft.rfft(signal, size)


def irfft(spectrum: Tensor, size: int) -> Tensor:
    if _alone(spectrum):
        return torch.from_numpy(scipy.fft.irfft(spectrum.numpy(), size))
    return torch.fft.irfft(spectrum, size)


def _alone(batch: Tensor) -> bool:
    traced = batch.requires_grad or torch.compiler.is_compiling()
    return batch.is_cpu and len(batch) == 1 and not traced
