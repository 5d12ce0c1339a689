"""TriFusion (DART-MT, section 3.4): three views of a clip, stacked as channels."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from hydrofleet.clip import RATE, SAMPLES
from hydrofleet.features import long_fft
from hydrofleet.features.cqt import ConstantQ
from hydrofleet.features.spectra import MelSpectrum, dct_matrix, decibels
from hydrofleet.features.wavelet import WaveletApproximation
from hydrofleet.settings import BANDS, FRAMES, HOP, FrontEnd

# Raise this when the values change: it is part of the name of cached features.
REVISION = 1
# On a CPU, a few clips at a time stay in the cache.
_CPU_BATCH = 4


class TriFusion(nn.Module):
    """Clips (batch, 110250) at 22,050 Hz to (batch, 3, 128, 216): CQT, MFCC, Fbank.

    The result does not depend on a clip's gain, its DC offset or the rest of the batch.
    """

    dct: Tensor

    def __init__(self, settings: FrontEnd | None = None) -> None:
        super().__init__()
        settings = settings or FrontEnd()
        self.constant_q = ConstantQ(
            samples=SAMPLES,
            rate=RATE,
            hop=HOP,
            fmin=settings.cqt_fmin,
            octaves=8,
            per_octave=BANDS // 8,
        )
        self.mel = MelSpectrum(torch.hamming_window(2048), rate=RATE, hop=HOP, bands=BANDS)
        self.register_buffer("dct", dct_matrix(BANDS), persistent=False)
        self.approximation = WaveletApproximation(
            samples=SAMPLES, wavelet=settings.wavelet, levels=settings.wavelet_levels
        )
        stride = self.approximation.stride
        # Hann: the running sum falls 20 dB a decade, which Hamming's side lobes would bury.
        self.low_mel = MelSpectrum(
            torch.hann_window(512), rate=RATE / stride, hop=HOP // stride, bands=BANDS
        )

    def forward(self, clips: Tensor) -> Tensor:
        if clips.ndim != 2 or clips.shape[1] != SAMPLES:
            raise ValueError(
                f"TriFusion takes (batch, {SAMPLES}), five seconds at {RATE} Hz, "
                f"not {tuple(clips.shape)}. Cut recordings with hydrofleet.audio first."
            )
        if not len(clips):
            return self.dct.new_empty(0, 3, BANDS, FRAMES)
        parts = clips.split(_CPU_BATCH) if clips.is_cpu else [clips]
        # Spectra 100 dB deep need float32, whatever the surrounding training loop uses.
        with torch.autocast(clips.device.type, enabled=False):
            return torch.cat([self._channels(_standardise(part.float())) for part in parts])

    def _channels(self, unit: Tensor) -> Tensor:
        return torch.stack([self._cqt(unit), self._mfcc(unit), self._fbank(unit)], dim=1)

    def _cqt(self, unit: Tensor) -> Tensor:
        """Equations 16 to 19: the constant-Q spectrum of the first difference's envelope."""
        slope = unit.diff(append=unit[:, -1:])
        spectrum = long_fft.rfft(slope, SAMPLES).mul_(-1j)
        spectrum[:, [0, -1]] = 0
        envelope = long_fft.irfft(spectrum, SAMPLES).square().addcmul_(slope, slope).sqrt()
        power = self.constant_q(envelope - envelope.mean(-1, keepdim=True))
        return decibels(power, depth=80, below_peak=True) + 50

    def _mfcc(self, unit: Tensor) -> Tensor:
        """Equations 13 to 15."""
        return self.dct @ decibels(self.mel(pad(unit, (1024, 1024))), depth=80, below_peak=False)

    def _fbank(self, unit: Tensor) -> Tensor:
        """Equations 20 and 21: the mel spectrum of the running sum's wavelet approximation."""
        low = self.approximation(_standardise(unit.cumsum(-1)))
        power = self.low_mel(pad(low, (256, 256), mode="reflect"))
        return decibels(power[..., :FRAMES], depth=100, below_peak=True)


def _standardise(signal: Tensor) -> Tensor:
    centred = signal - signal.mean(-1, keepdim=True)
    # What float32 leaves of a large DC offset would still be a ramp in the running sum.
    centred -= centred.mean(-1, keepdim=True)
    deviation = centred.square().mean(-1, keepdim=True).sqrt()
    return centred / deviation.clamp_min(1e-9)
