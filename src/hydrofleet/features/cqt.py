"""A constant-Q transform from one long FFT. It takes (batch, samples) to (batch, bands, frames).

Filtering is a product of spectra, and keeping every `hop`-th sample of the result aliases its
spectrum onto as many bins as there are frames. So each band costs a weighted sum of a few blocks
of the spectrum and one short inverse FFT, in place of an STFT and a resampling per octave.
"""

import math

import torch
from torch import Tensor, nn

from hydrofleet.features.fourier import Complex, ifft, rfft

_MARGIN = 4.0  # how far an octave's kernel spectra extend past its outer bands, in bandwidths


class ConstantQ(nn.Module):
    """Power in constant-Q bands (DART-MT, equation 18), on librosa's scale."""

    def __init__(
        self, *, samples: int, rate: int, hop: int, fmin: float, octaves: int, per_octave: int
    ) -> None:
        super().__init__()
        ratio = 2 ** (2 / per_octave)
        quality = (ratio + 1) / (ratio - 1)
        self.frames, self.bands = 1 + samples // hop, octaves * per_octave
        # Zeros past the end keep the longest kernel from wrapping round; 16 keeps the FFT quick.
        self.block = 16 * math.ceil((samples + quality * rate / fmin / 2) / hop / 16)
        self.size = self.block * hop
        steps = torch.arange(per_octave, dtype=torch.float64) / per_octave
        top = fmin / rate * 2 ** (octaves - 1 + steps)
        kernels = _kernels(top, quality) / self.block  # the inverse FFT does not divide
        band = float(top[0]) * (1 - _MARGIN / quality), float(top[-1]) * (1 + _MARGIN / quality)
        # Every octave uses the top one's kernels, at half the sample rate of the one above.
        bank = [
            _Octave(kernels * 2 ** (octave / 2) / hop, band, self.size >> octave, self.block)
            for octave in reversed(range(octaves))
        ]
        self.octaves = nn.ModuleList(bank)
        self.blocks_used = bank[-1].span.stop

    def forward(self, signal: Tensor) -> Tensor:
        used = self.blocks_used * self.block
        parts = torch.stack([part[:, :used] for part in rfft(signal, self.size)], dim=1)
        blocks = parts.reshape(-1, self.blocks_used, self.block).permute(2, 0, 1).contiguous()
        products = torch.cat([octave(blocks) for octave in self.octaves], dim=-1).permute(1, 2, 0)
        # A complex product, from the four products of real and imaginary parts.
        real, imag = products.reshape(-1, 2, self.bands, 2, self.block).unbind(1)
        bands = Complex(real[:, :, 0] - imag[:, :, 1], real[:, :, 1] + imag[:, :, 0])
        return ifft(bands).power()[..., : self.frames]


def _kernels(centres: Tensor, quality: float) -> Tensor:
    """Hann-windowed tones at `centres` (cycles per sample), as taps to correlate with.

    As in librosa, each kernel loses the weakest 1% of its spectrum. That changes the valleys
    between a signal's peaks by several dB, so it is part of the definition.
    """
    lengths = quality / centres
    size = 2 ** math.ceil(math.log2(lengths.max()))
    tones = torch.zeros(len(centres), size, dtype=torch.complex128)
    for tone, centre, length in zip(tones, centres, lengths.tolist(), strict=True):
        times = torch.arange(-length // 2, length // 2)
        window = torch.hann_window(len(times)) * 2 / len(times) * math.sqrt(length)
        start = (size - len(times)) // 2
        phases = 2j * torch.pi * centre * times.double()
        tone[start : start + len(times)] = window * phases.exp()
    spectra = torch.fft.fft(tones, norm="forward")[:, : size // 2 + 1]
    ranked = spectra.abs().sort().values
    dropped = (ranked.cumsum(1) < 0.01 * ranked.sum(1, keepdim=True)).sum(1, keepdim=True)
    return torch.fft.fft(spectra.where(spectra.abs() >= ranked.gather(1, dropped), 0), size)


class _Octave(nn.Module):
    """The spectra of one octave's kernels, over only the blocks that their `band` covers."""

    def __init__(self, kernels: Tensor, band: tuple[float, float], size: int, block: int) -> None:
        super().__init__()
        low, high = band[0], min(band[1], 0.5)
        self.span = slice(int(low * size / block), math.ceil(high * size / block))
        taps = kernels.shape[1]
        centred = nn.functional.pad(kernels, (0, size - taps)).roll(-taps // 2, dims=1)
        spectra = torch.fft.ifft(centred, norm="forward").unflatten(1, (-1, block))[:, self.span]
        pairs = torch.view_as_real(spectra.permute(2, 1, 0)).flatten(2).float().contiguous()
        self.spectra = nn.Buffer(pairs, persistent=False)

    def forward(self, blocks: Tensor) -> Tensor:
        return blocks[..., self.span] @ self.spectra
