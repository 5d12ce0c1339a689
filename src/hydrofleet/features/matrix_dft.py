"""Cooley and Tukey's FFT as a few matrix products, for ONNX.

ONNX Runtime's own DFT is slow, and inexact where the length is no power of two. A signal of length
rows x columns is laid out as a matrix, transformed down its columns, turned by a phase for each
cell, and transformed along its rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_DIRECT = 80  # up to this length, one product is the quickest
_ROWS = 40


def dft(parts: Sequence[Tensor], *, sign: int, outputs: int) -> tuple[Tensor, Tensor]:
    """The first `outputs` bins of the signal with this real part and, if given, imaginary part."""
    *leading, size = map(int, parts[0].shape[1:])
    if size <= _DIRECT:
        matrix = _constant(_as_real(_phases(size, outputs, sign / size)))
        real, imag = (torch.cat(list(parts), dim=-1) @ matrix).split(outputs, dim=-1)
        return real, imag
    divisors = (n for n in range(2, size) if size % n == 0)
    rows = min(divisors, key=lambda n: abs(np.log(n / min(_ROWS, size**0.5))))
    columns, kept = size // rows, -(-outputs // rows)
    grid = torch.cat([own.reshape(-1, rows, columns) for own in parts], dim=1)
    down = _as_real(_phases(rows, rows, sign / rows))[: len(parts) * rows].T
    real, imag = (_constant(half) @ grid for half in np.split(down, 2))
    turns = _phases(rows, columns, sign / size)
    cos, sin = _constant(turns.real), _constant(turns.imag)
    along = dft([real * cos - imag * sin, real * sin + imag * cos], sign=sign, outputs=kept)
    real, imag = (own.transpose(1, 2).reshape(-1, *leading, rows * kept) for own in along)
    return real[..., :outputs], imag[..., :outputs]


def _phases(rows: int, columns: int, turn: float) -> NDArray[np.complex128]:
    return np.exp(2j * np.pi * turn * np.outer(np.arange(rows), np.arange(columns)))


def _as_real(matrix: NDArray[np.complex128]) -> NDArray[Any]:
    """What takes a row of real parts and then imaginary parts to the same of its product."""
    return np.block([[matrix.real, matrix.imag], [-matrix.imag, matrix.real]])


def _constant(values: NDArray[Any]) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, np.float32))
