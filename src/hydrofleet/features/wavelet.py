"""A wavelet approximation in one pass."""

import numpy as np
import pywt
import torch
from torch import Tensor, nn

from hydrofleet.features.spectra import frames_of


class WaveletApproximation(nn.Module):
    """PyWavelets' level-`levels` approximation, symmetric at the edges, of (batch, samples).

    The cascade is linear: away from the edges it is one strided filter, and at each edge a small
    matrix. All three are read off PyWavelets' response to the impulses of a short signal.
    """

    head: Tensor
    taps: Tensor
    tail: Tensor

    def __init__(self, *, samples: int, wavelet: str, levels: int) -> None:
        super().__init__()
        self.stride = 2**levels
        # The filter spans fewer than `edge` strides, so only `edge` outputs feel each end.
        edge = pywt.Wavelet(wavelet).dec_len
        short = 3 * edge * self.stride + samples % self.stride
        impulses = pywt.wavedec(np.eye(short), wavelet, mode="symmetric", level=levels)[0]
        response = torch.from_numpy(impulses).float()
        taps = response[self.stride : (edge + 1) * self.stride, edge].reshape(edge, self.stride)
        self.register_buffer("head", response[:, :edge].clone(), persistent=False)
        self.register_buffer("taps", taps.clone(), persistent=False)
        self.register_buffer("tail", response[:, 3 * edge :].clone(), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        edge, short = len(self.taps), len(self.head)
        strides = frames_of(signal[:, self.stride :], self.stride, self.stride)
        partial = self.taps @ strides.transpose(1, 2)
        inner = int(partial.shape[-1]) - edge + 1
        middle = torch.stack([partial[:, tap, tap : tap + inner] for tap in range(edge)]).sum(0)
        return torch.cat([signal[:, :short] @ self.head, middle, signal[:, -short:] @ self.tail], 1)
