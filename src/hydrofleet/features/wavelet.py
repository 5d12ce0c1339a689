"""The wavelet approximation as one strided filter, in place of a cascade."""

import numpy as np
import pywt
import torch
from torch import Tensor, nn

from hydrofleet.features.spectra import frames_of


class WaveletApproximation(nn.Module):
    """PyWavelets' symmetric-mode approximation of (batch, samples) (DART-MT, equation 20).

    The cascade is linear: away from the edges it is one strided filter, and at each edge a small
    matrix. All three come from PyWavelets' impulse responses for a short signal.
    """

    def __init__(self, *, samples: int, wavelet: str, levels: int) -> None:
        super().__init__()
        self.stride = 2**levels
        # The filter spans fewer than `edge` strides, so each end affects only `edge` outputs.
        edge = pywt.Wavelet(wavelet).dec_len
        probe_size = 3 * edge * self.stride + samples % self.stride
        impulses = pywt.wavedec(np.eye(probe_size), wavelet, mode="symmetric", level=levels)[0]
        response = torch.from_numpy(impulses).float()
        taps = response[self.stride : (edge + 1) * self.stride, edge].reshape(edge, self.stride)
        self.head = nn.Buffer(response[:, :edge].clone(), persistent=False)
        self.taps = nn.Buffer(taps.clone(), persistent=False)
        self.tail = nn.Buffer(response[:, 3 * edge :].clone(), persistent=False)

    def forward(self, signal: Tensor) -> Tensor:
        edge, probe_size = len(self.taps), len(self.head)
        strides = frames_of(signal[:, self.stride :], self.stride, self.stride)
        products = self.taps @ strides.transpose(1, 2)
        inner = int(products.shape[-1]) - edge + 1
        middle = torch.stack([products[:, tap, tap : tap + inner] for tap in range(edge)]).sum(0)
        return torch.cat(
            [signal[:, :probe_size] @ self.head, middle, signal[:, -probe_size:] @ self.tail], 1
        )
