"""The pictures of a clip. Each takes standardised clips to (batch, channels, 128, 216)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from hydrofleet.config.clip import BANDS, FRAMES, HOP, RATE, SAMPLES
from hydrofleet.config.settings import FrontEnd
from hydrofleet.features.cqt import ConstantQ
from hydrofleet.features.fourier import hilbert
from hydrofleet.features.spectra import MelSpectrum, dct_matrix, decibels, standardise
from hydrofleet.features.wavelet import WaveletApproximation


class Cqt(nn.Module):
    """Equations 16 to 19: the constant-Q spectrum of the first difference's envelope."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.constant_q = ConstantQ(
            samples=SAMPLES,
            rate=RATE,
            hop=HOP,
            fmin=settings.cqt_fmin,
            octaves=8,
            per_octave=BANDS // 8,
        )

    def forward(self, unit: Tensor) -> Tensor:
        slope = pad(unit[:, 1:] - unit[:, :-1], (0, 1))
        envelope = hilbert(slope).square().addcmul_(slope, slope).sqrt()
        power = self.constant_q(envelope - envelope.mean(-1, keepdim=True))
        return decibels(power[:, None], depth=80, below_peak=True) + 50


class LogMel(nn.Module):
    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.mel = MelSpectrum(torch.hamming_window(2048), rate=RATE, hop=HOP, bands=BANDS)

    def forward(self, unit: Tensor) -> Tensor:
        return decibels(self.mel(pad(unit, (1024, 1024)))[:, None], depth=80, below_peak=False)


class Mfcc(LogMel):
    """Equations 13 to 15."""

    dct: Tensor

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__(settings)
        self.register_buffer("dct", dct_matrix(BANDS), persistent=False)

    def forward(self, unit: Tensor) -> Tensor:
        return self.dct @ super().forward(unit)


class MfccDeltas(Mfcc):
    """Table 7's 3D_MFCC: the coefficients, and their first and second differences in time."""

    gradient: Tensor

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__(settings)
        (gradient,) = torch.gradient(torch.eye(FRAMES), dim=1)
        self.register_buffer("gradient", gradient, persistent=False)

    def forward(self, unit: Tensor) -> Tensor:
        mfcc = super().forward(unit)
        delta = mfcc @ self.gradient
        return torch.cat([mfcc, delta, delta @ self.gradient], dim=1)


class Fbank(nn.Module):
    """Equations 20 and 21: the mel spectrum of the running sum's wavelet approximation."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.approximation = WaveletApproximation(
            samples=SAMPLES, wavelet=settings.wavelet, levels=settings.wavelet_levels
        )
        stride = self.approximation.stride
        # Hann: the running sum falls 20 dB a decade, which Hamming's side lobes would bury.
        self.mel = MelSpectrum(
            torch.hann_window(512), rate=RATE / stride, hop=HOP // stride, bands=BANDS
        )

    def forward(self, unit: Tensor) -> Tensor:
        low = self.approximation(standardise(unit.cumsum(-1)))
        power = self.mel(pad(low, (256, 256), mode="reflect"))
        return decibels(power[:, None, :, :FRAMES], depth=100, below_peak=True)


KINDS = {
    "trifusion": (Cqt, Mfcc, Fbank),
    "cqt": (Cqt,),
    "mfcc": (Mfcc,),
    "fbank": (Fbank,),
    "mfcc-deltas": (MfccDeltas,),
    "log-mel": (LogMel,),
}
