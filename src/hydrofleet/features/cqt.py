"""A constant-Q transform from one long FFT.

Filtering is a product of spectra, and keeping every `hop`-th sample of the result folds its
spectrum onto as many bins as there are frames. So each band costs one short weighted sum per
folded bin and one short inverse FFT, in place of an STFT and a resampling per octave.
"""

import math

import torch
from torch import Tensor, nn

from hydrofleet.features.fourier import Complex, ifft, rfft

# How far an octave's kernels are kept past its outer bands, in widths of a band.
_REACH = 4.0


class ConstantQ(nn.Module):
    """Power in constant-Q bands, on librosa's scale: (batch, samples) to (batch, bands, frames)."""

    def __init__(
        self, *, samples: int, rate: int, hop: int, fmin: float, octaves: int, per_octave: int
    ) -> None:
        super().__init__()
        ratio = 2 ** (2 / per_octave)
        quality = (ratio + 1) / (ratio - 1)
        self.frames, self.bands = 1 + samples // hop, octaves * per_octave
        # Zeros past the end keep the longest kernel from wrapping round; 16 keeps the FFT quick.
        self.folded = 16 * math.ceil((samples + quality * rate / fmin / 2) / hop / 16)
        self.size = self.folded * hop
        steps = torch.arange(per_octave, dtype=torch.float64) / per_octave
        top = fmin / rate * 2 ** (octaves - 1 + steps)
        kernels = _kernels(top, quality)
        band = float(top[0]) * (1 - _REACH / quality), float(top[-1]) * (1 + _REACH / quality)
        kernels = kernels / self.folded  # for the inverse FFT
        # Every octave uses the top one's kernels, at half the sample rate of the one above.
        bank = [
            _Octave(kernels * 2 ** (down / 2) / hop, band, self.size >> down, self.folded)
            for down in reversed(range(octaves))
        ]
        self.octaves, self.reached = nn.ModuleList(bank), bank[-1].span.stop

    def forward(self, signal: Tensor) -> Tensor:
        used = self.reached * self.folded
        parts = torch.stack([part[:, :used] for part in rfft(signal, self.size)], dim=1)
        folds = parts.reshape(-1, self.reached, self.folded).permute(2, 0, 1).contiguous()
        products = torch.cat([octave(folds) for octave in self.octaves], dim=-1).permute(1, 2, 0)
        # Each part of the signal's spectrum times each part of the kernels'.
        real, imag = products.reshape(-1, 2, self.bands, 2, self.folded).unbind(1)
        bands = Complex(real[:, :, 0] - imag[:, :, 1], real[:, :, 1] + imag[:, :, 0])
        return ifft(bands).power()[..., : self.frames]


def _kernels(centres: Tensor, quality: float) -> Tensor:
    """Hann-windowed tones at `centres` (cycles a sample), as taps to correlate with.

    As in librosa, each loses the weakest hundredth of its spectrum. That shapes the valleys
    between a signal's peaks by several dB, so it is part of the definition.
    """
    lengths = quality / centres
    size = 2 ** math.ceil(math.log2(lengths.max()))
    tones = torch.zeros(len(centres), size, dtype=torch.complex128)
    for tone, centre, length in zip(tones, centres, lengths.tolist(), strict=True):
        times = torch.arange(-length // 2, length // 2)
        window = torch.hann_window(len(times)) * 2 / len(times) * math.sqrt(length)
        start = (size - len(times)) // 2
        tone[start : start + len(times)] = window * torch.exp(
            2j * torch.pi * centre * times.double()
        )
    spectra = torch.fft.fft(tones, norm="forward")[:, : size // 2 + 1]
    ranked = spectra.abs().sort().values
    dropped = (ranked.cumsum(1) < 0.01 * ranked.sum(1, keepdim=True)).sum(1, keepdim=True)
    return torch.fft.fft(spectra * (spectra.abs() >= ranked.gather(1, dropped)), size)


class _Octave(nn.Module):
    """The spectra of one octave's kernels, over only the folds that their `band` reaches."""

    spectra: Tensor

    def __init__(self, kernels: Tensor, band: tuple[float, float], size: int, folded: int) -> None:
        super().__init__()
        self.span = slice(
            int(band[0] * size / folded), math.ceil(min(band[1], 0.5) * size / folded)
        )
        taps = kernels.shape[1]
        centred = nn.functional.pad(kernels, (0, size - taps)).roll(-taps // 2, dims=1)
        spectra = torch.fft.ifft(centred, norm="forward").unflatten(1, (-1, folded))[:, self.span]
        pairs = torch.view_as_real(spectra.permute(2, 1, 0)).flatten(2).float().contiguous()
        self.register_buffer("spectra", pairs, persistent=False)

    def forward(self, folds: Tensor) -> Tensor:
        return folds[..., self.span] @ self.spectra
