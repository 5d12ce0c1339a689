import runpy

import numpy as np
import pytest
import pywt
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import cut, tone
from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.config.settings import FrontEnd
from hydrofleet.features import TriFusion
from hydrofleet.features.wavelet import WaveletApproximation


@pytest.fixture(scope="module")
def trifusion():
    return TriFusion()


def clips(*frequencies):
    tones = [tone(hertz, 5, RATE, seed) for seed, hertz in enumerate(frequencies)]
    return torch.from_numpy(np.stack(tones))


@pytest.mark.xdist_group("reference")
@pytest.mark.parametrize("pattern", ["deepship/*/*.wav", "sanctsound/*/*", "esc10/*/1-*.ogg"])
def test_agrees_with_the_definition_on_real_clips(trifusion, real_data, pattern):
    reference = runpy.run_path(real_data.parent / "trifusion_reference.py")["trifusion"]
    files = sorted(real_data.glob(pattern))
    real = np.stack([cut(path.read_bytes())[0].samples for path in files[:: len(files) // 10]])
    expected = np.stack([reference(clip) for clip in real])
    error = np.abs(trifusion(torch.from_numpy(real)).numpy() - expected)
    assert np.median(error[:, 0]) <= 0.2
    assert np.quantile(error[:, 0], 0.99) <= 2
    assert np.quantile(error[:, 1], 0.99) <= 0.05
    assert np.quantile(error[:, 2], 0.99) <= 0.05
    assert np.median(np.abs(expected - np.roll(expected, 1, axis=0))) > 2, "the clips must differ"


def test_a_clip_gives_the_same_alone_and_in_a_batch(trifusion):
    batch = clips(50, 100, 200, 400, 800, 1600)
    together = trifusion(batch)
    assert together.shape == (6, 3, 128, 216)
    torch.testing.assert_close(trifusion(batch[5:]), together[5:], atol=0.02, rtol=0)
    assert (together[5] - together[0]).abs().mean() > 1


@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (300, 0), (1, 7)])
def test_gain_and_dc_offset_change_nothing(trifusion, gain, offset):
    clip = clips(120)
    assert (trifusion(gain * clip + offset) - trifusion(clip)).abs().quantile(0.99) < 0.02


def test_the_third_channel_resolves_tones_a_few_hertz_apart(trifusion):
    low, high = trifusion(clips(100, 104))[:, 2].mean(-1).argmax(-1)
    assert high > low


def test_silence_and_no_clips_are_fine(trifusion):
    assert trifusion(torch.zeros(1, SAMPLES)).isfinite().all()
    assert trifusion(torch.zeros(0, SAMPLES)).shape == (0, 3, 128, 216)


def test_autocast_changes_nothing(trifusion):
    with torch.autocast("cpu", torch.bfloat16):
        inside = trifusion(clips(120))
    assert torch.equal(inside, trifusion(clips(120)))


def test_another_length_is_refused(trifusion):
    with pytest.raises(ValueError, match=r"110250.*\(1, 16000\)"):
        trifusion(torch.zeros(1, 16_000))


@pytest.mark.parametrize("fmin", [4, 39])
def test_the_lowest_band_can_be_moved(fmin):
    time = torch.arange(SAMPLES) / RATE
    beating = torch.randn(1, SAMPLES) * (1 + torch.sin(2 * torch.pi * 4 * fmin * time))
    cqt = TriFusion(FrontEnd(cqt_fmin=fmin))(beating)[0, 0]
    assert cqt.mean(-1).argmax() == 2 * 16


@given(st.integers(3_100, 4_000), st.sampled_from(["db2", "db4", "sym8"]), st.integers(3, 5))
def test_wavelet_approximation_equals_pywavelets(samples, wavelet, levels):
    signal = np.random.default_rng(samples).standard_normal((1, samples), np.float32)
    approximate = WaveletApproximation(samples=samples, wavelet=wavelet, levels=levels)
    expected = pywt.downcoef("a", signal[0], wavelet, mode="symmetric", level=levels)
    np.testing.assert_allclose(approximate(torch.from_numpy(signal))[0], expected, atol=1e-4)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
def test_cuda_agrees_with_the_cpu(trifusion):
    batch = clips(50, 400)
    error = (TriFusion().cuda()(batch.cuda()).cpu() - trifusion(batch)).abs()
    assert error.quantile(0.99) < 0.05
