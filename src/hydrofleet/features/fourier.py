"""Fourier transforms over the last axis, on real and imaginary parts, as ONNX has no complex type.

On a CPU, torch plans every transform anew, which for a whole clip takes longer than the transform.
SciPy keeps its plans, so long transforms use SciPy.
"""

import math
from typing import Literal, NamedTuple, Self

import scipy.fft
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.onnx import is_in_onnx_export

from hydrofleet.features.matrix_dft import dft

_SCIPY_MIN_SIZE = 10_000


class Complex(NamedTuple):
    real: Tensor
    imag: Tensor

    @classmethod
    def of(cls, values: Tensor) -> Self:
        return cls(values.real, values.imag)

    def power(self) -> Tensor:
        return (self.real * self.real).addcmul_(self.imag, self.imag)


def rfft(signal: Tensor, size: int) -> Complex:
    if is_in_onnx_export():
        signal = pad(signal, (0, size - int(signal.shape[-1])))
        return Complex(*dft([signal], sign=-1, outputs=size // 2 + 1))
    return Complex.of(_real_fft("rfft", signal, size))


def ifft(spectrum: Complex) -> Complex:
    """The inverse FFT, not divided by its length."""
    if is_in_onnx_export():
        return Complex(*dft(spectrum, sign=1, outputs=int(spectrum.real.shape[-1])))
    return Complex.of(torch.fft.ifft(torch.complex(*spectrum), norm="forward"))


def hilbert(signal: Tensor) -> Tensor:
    """The Hilbert transform of a signal of even length, which delays each frequency by 90°."""
    size = int(signal.shape[-1])
    if is_in_onnx_export():
        # Even results depend only on odd samples, and odd on even, through one kernel.
        even, odd = signal.reshape(-1, size // 2, 2).unbind(2)
        real, imag = dft([even, odd], sign=-1, outputs=size // 2)
        angles = torch.arange(size // 2) * (2 * math.pi / size) - math.pi / 2
        gains = torch.where(angles > angles[0], 2 / size, 0.0)  # without the DC bin
        cos, sin = gains * angles.cos(), gains * angles.sin()
        odd, even = ifft(Complex(real * cos - imag * sin, real * sin + imag * cos))
        return torch.stack([even.roll(1, dims=1), odd], dim=2).reshape(-1, size)
    spectrum = _real_fft("rfft", signal, size).mul_(-1j)
    spectrum[:, [0, -1]] = 0
    return _real_fft("irfft", spectrum, size)


def filtered(signal: Tensor, gains: Tensor) -> Tensor:
    """Filter a signal of even length. `gains` start at 0 Hz, and bins beyond them are removed."""
    size, bins = int(signal.shape[-1]), len(gains)
    if is_in_onnx_export():
        parts = (pad(part[:, :bins] * gains, (0, size - bins)) for part in rfft(signal, size))
        return ifft(Complex(*parts)).real * (2 / size)
    return _real_fft("irfft", _real_fft("rfft", signal, size)[:, :bins] * gains, size)


def _real_fft(name: Literal["rfft", "irfft"], values: Tensor, size: int) -> Tensor:
    traced = values.requires_grad or torch.compiler.is_compiling()
    if not values.is_cpu or traced or size < _SCIPY_MIN_SIZE:
        return getattr(torch.fft, name)(values, size)
    workers = torch.get_num_threads()
    return torch.from_numpy(getattr(scipy.fft, name)(values.numpy(), size, workers=workers))
