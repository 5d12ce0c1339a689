import numpy as np
import pytest
import torch

from hydrofleet.config.clip import FRONT_END_REVISION, RATE, SAMPLES
from hydrofleet.config.settings import FrontEnd
from hydrofleet.features import Extractor, Features, TriFusion
from hydrofleet.features.channels import KINDS
from hydrofleet.features.noise import SYNTHETIC, AddedNoise
from hydrofleet.features.profile import PARTS
from hydrofleet.features.spectra import standardise
from hydrofleet.models.export_stages import front_end_onnx
from hydrofleet.models.onnx_runtime import OnnxGraph
from hydrofleet.training.waveform_augment import augment_waveforms

TIME = torch.arange(SAMPLES) / RATE


def white_noise(clips=1):
    return torch.randn(clips, SAMPLES, generator=torch.Generator().manual_seed(0))


def profile_parts(clips):
    profile = Extractor(FrontEnd(kind="log-mel"))(clips).profile
    return dict(zip(PARTS, profile.split(list(PARTS.values()), dim=1), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_each_front_end_ignores_gain_offset_and_batch(kind):
    settings = FrontEnd(kind=kind)
    extractor, clips = Extractor(settings), white_noise(2)
    together, alone = extractor(clips), extractor(0.01 * clips[1:] + 0.02)
    assert together.maps.shape == (2, settings.channels, 128, 216)
    assert (together.maps[1:] - alone.maps).abs().mean() < 0.01
    torch.testing.assert_close(together.profile[1:], alone.profile, atol=0.01, rtol=0)
    assert all(output.isfinite().all() for output in extractor(torch.zeros(1, SAMPLES)))


def test_single_channels_are_trifusions():
    alone = [
        Extractor(FrontEnd(kind=kind))(white_noise()).maps for kind in ("cqt", "mfcc", "fbank")
    ]
    assert torch.equal(torch.cat(alone, dim=1), TriFusion()(white_noise()))


@pytest.mark.parametrize("hertz", [52, 700])
def test_a_line_shows_as_tonal_and_not_as_broadband(hertz):
    plain, with_line = (
        profile_parts(white_noise()),
        profile_parts(white_noise() + 0.2 * torch.sin(2 * torch.pi * hertz * TIME)),
    )
    band = np.abs(np.geomspace(5, 11_000, 96) - hertz).argmin()
    assert (with_line["tonal"] - plain["tonal"]).argmax() == band
    assert (with_line["broadband"] - plain["broadband"]).abs().max() < 2


@pytest.mark.parametrize("hertz", [3, 10.5, 25])
def test_a_propellers_beat_shows_on_every_carrier(hertz):
    beat = profile_parts(white_noise() * (1 + 0.3 * torch.sin(2 * torch.pi * hertz * TIME)))[
        "modulation"
    ]
    band = np.abs(np.geomspace(0.8, 90, 12) - hertz).argmin()
    assert beat.view(4, 12).argmax(1).tolist() == [band] * 4


@pytest.mark.parametrize("kind", SYNTHETIC)
@pytest.mark.parametrize("snr", [-20, 10])
def test_noise_is_added_at_its_snr(kind, snr):
    clips = 0.01 * torch.sin(2 * torch.pi * 100 * TIME)[None] + 0.5
    added = AddedNoise(kind, SYNTHETIC[kind], snr)(clips, torch.Generator()) - standardise(clips)
    assert -10 * added.var().log10() == pytest.approx(snr, abs=0.01)


def test_the_noises_differ_as_their_names_say():
    white, pink, impulsive = (standardise(noise(torch.Generator())) for noise in SYNTHETIC.values())
    spectra = [torch.fft.rfft(noise).abs().square() for noise in (white, pink)]
    rises = [float(power[8_000:16_000].sum() / power[1_000:2_000].sum()) for power in spectra]
    assert rises == pytest.approx([8, 1], rel=0.15)
    assert impulsive.pow(4).mean() > 100 * white.pow(4).mean()


def test_waveform_augmentation_moves_a_line_a_little_and_is_seeded():
    clips = torch.sin(2 * torch.pi * 1_000 * TIME).expand(16, -1)
    first, second = (augment_waveforms(clips, torch.Generator().manual_seed(0)) for _ in range(2))
    hertz = torch.fft.rfft(first).abs().argmax(1) / 5
    assert torch.equal(first, second)
    assert 20 < (hertz - 1_000).abs().max() <= 51


@pytest.mark.xdist_group("band")  # so that each graph is exported once
@pytest.mark.parametrize("kind", ["log-mel", "trifusion"])
@pytest.mark.parametrize("hertz", [190, 3_050])
def test_nothing_outside_the_band_reaches_the_features_in_torch_or_in_onnx(kind, hertz):
    limited = FrontEnd(kind=kind, min_hz=200, max_hz=3_000)
    line = torch.sin(2 * torch.pi * hertz / RATE * torch.arange(SAMPLES).double()).float()
    clips = white_noise() + torch.tensor([[0], [3]]) * line
    whole, within = Extractor(FrontEnd(kind=kind))(clips), Extractor(limited)(clips)
    graph = OnnxGraph(front_end_onnx(limited))({"waveform": clips.numpy()})
    for name in Features._fields:
        assert getattr(whole, name).diff(dim=0).abs().max() > 5
        # A few cells, 100 dB down, hold only rounding.
        assert getattr(within, name).diff(dim=0).abs().quantile(0.99) < 0.05
        assert np.quantile(abs(graph[name] - getattr(within, name).numpy()), 0.99) < 0.2


def test_the_revision_is_raised_whenever_the_features_change():
    """Released bundles rely on the revision. If this fails, raise it and update the values."""
    chirp = torch.sin(2 * torch.pi * (200 * TIME.double() ** 2 + 50 * TIME.double())).float()
    noise = torch.from_numpy(np.random.RandomState(0).standard_normal((1, SAMPLES))).float()
    maps, profile = Extractor(FrontEnd())(chirp + 0.1 * noise)
    spreads = [*maps[0].std((1, 2)), *(part.std() for part in profile.split([*PARTS.values()], 1))]
    assert FRONT_END_REVISION == 2
    assert torch.stack(spreads).tolist() == pytest.approx(
        [6.018, 6.247, 12.745, 13.327, 1.613, 8.543], rel=1e-3
    )
