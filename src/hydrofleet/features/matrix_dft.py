"""Cooley and Tukey's FFT as a few matrix products, for ONNX.

ONNX Runtime's DFT is slow, and inexact if the length is not a power of two. Here a signal is laid
out as a matrix, whose columns are transformed, multiplied by twiddle factors, and then transformed
along the rows.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MAX_DIRECT_SIZE = 80  # up to this length, one product is the quickest
_ROWS = 40


def dft(parts: Sequence[Tensor], *, sign: int, outputs: int) -> tuple[Tensor, Tensor]:
    """The first `outputs` bins of a DFT. `parts` are the real part and any imaginary part."""
    *leading, size = map(int, parts[0].shape[1:])
    if size <= _MAX_DIRECT_SIZE:
        matrix = _constant(_as_real(_phases(size, outputs, sign / size)))
        real, imag = (torch.cat(list(parts), dim=-1) @ matrix).split(outputs, dim=-1)
        return real, imag
    divisors = (n for n in range(2, size) if size % n == 0)
    rows = min(divisors, key=lambda n: abs(np.log(n / min(_ROWS, size**0.5))))
    columns, row_bins = size // rows, math.ceil(outputs / rows)
    grid = torch.cat([part.reshape(-1, rows, columns) for part in parts], dim=1)
    column_dft = _as_real(_phases(rows, rows, sign / rows))[: len(parts) * rows].T
    real, imag = (_constant(half) @ grid for half in np.split(column_dft, 2))
    twiddles = _phases(rows, columns, sign / size)
    cos, sin = _constant(twiddles.real), _constant(twiddles.imag)
    twiddled = [real * cos - imag * sin, real * sin + imag * cos]
    row_dfts = dft(twiddled, sign=sign, outputs=row_bins)
    real, imag = (part.transpose(1, 2).reshape(-1, *leading, rows * row_bins) for part in row_dfts)
    return real[..., :outputs], imag[..., :outputs]


def _phases(rows: int, columns: int, cycles: float) -> NDArray[np.complex128]:
    return np.exp(2j * np.pi * cycles * np.outer(np.arange(rows), np.arange(columns)))


def _as_real(matrix: NDArray[np.complex128]) -> NDArray[Any]:
    """The real matrix that does to a row [real, imaginary] what `matrix` does to a complex row."""
    return np.block([[matrix.real, matrix.imag], [-matrix.imag, matrix.real]])


def _constant(values: NDArray[Any]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))
