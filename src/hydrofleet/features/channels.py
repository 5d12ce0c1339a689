"""The kinds of feature map. Each takes standardised clips to (batch, channels, 128, 216)."""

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
    """The constant-Q spectrum of the first difference's envelope (DART-MT, equations 16 to 19)."""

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

    def forward(self, clips: Tensor) -> Tensor:
        difference = pad(clips[:, 1:] - clips[:, :-1], (0, 1))
        envelope = hilbert(difference).square().addcmul_(difference, difference).sqrt()
        power = self.constant_q(envelope - envelope.mean(-1, keepdim=True))
        return decibels(power[:, None], depth=80, below_peak=True) + 50


class LogMel(nn.Module):
    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.mel = MelSpectrum(torch.hamming_window(2048), rate=RATE, hop=HOP, bands=BANDS)

    def forward(self, clips: Tensor) -> Tensor:
        return decibels(self.mel(pad(clips, (1024, 1024)))[:, None], depth=80, below_peak=False)


class Mfcc(LogMel):
    """Mel-frequency cepstral coefficients (DART-MT, equation 15)."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__(settings)
        self.dct = nn.Buffer(dct_matrix(BANDS), persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        return self.dct @ super().forward(clips)


class MfccDeltas(Mfcc):
    """MFCCs with their first and second differences in time (3D_MFCC in DART-MT's table 7)."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__(settings)
        (gradient,) = torch.gradient(torch.eye(FRAMES), dim=1)
        self.gradient = nn.Buffer(gradient, persistent=False)

    def forward(self, clips: Tensor) -> Tensor:
        mfcc = super().forward(clips)
        delta = mfcc @ self.gradient
        return torch.cat([mfcc, delta, delta @ self.gradient], dim=1)


class Fbank(nn.Module):
    """The mel spectrum of the running sum's wavelet approximation (DART-MT, equation 21)."""

    def __init__(self, settings: FrontEnd) -> None:
        super().__init__()
        self.approximation = WaveletApproximation(
            samples=SAMPLES, wavelet=settings.wavelet, levels=settings.wavelet_levels
        )
        stride = self.approximation.stride
        # The running sum falls 20 dB a decade, so Hamming's side lobes would hide its high bands.
        self.mel = MelSpectrum(
            torch.hann_window(512), rate=RATE / stride, hop=HOP // stride, bands=BANDS
        )

    def forward(self, clips: Tensor) -> Tensor:
        approximated = self.approximation(standardise(clips.cumsum(-1)))
        power = self.mel(pad(approximated, (256, 256), mode="reflect"))
        return decibels(power[:, None, :, :FRAMES], depth=100, below_peak=True)


KINDS = {
    "trifusion": (Cqt, Mfcc, Fbank),
    "cqt": (Cqt,),
    "mfcc": (Mfcc,),
    "fbank": (Fbank,),
    "mfcc-deltas": (MfccDeltas,),
    "log-mel": (LogMel,),
}
