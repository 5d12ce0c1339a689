from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import cut, encoded, tone
from hydrofleet.config.clip import RATE, SAMPLES
from hydrofleet.errors import UnusableFile


def pitch(window):
    return np.abs(np.fft.rfft(window.samples)).argmax() / 5


@pytest.mark.parametrize("rate", [4_000, 22_050, 32_000, 52_734, 192_000])
def test_any_rate_keeps_pitch_and_time(rate):
    samples = np.concatenate([tone(300, 5, rate), tone(700, 7, rate)])
    first, second = cut(encoded(samples, rate))
    assert (first.start, first.end, pitch(first)) == (0, 5, 300)
    assert (second.start, second.end, pitch(second)) == (5, 10, 700)


@given(st.floats(1.01, 45))
def test_windows_cover_a_recording_to_its_end(seconds):
    content = encoded(tone(300, seconds, 4_000), 4_000)
    covering = cut(content, cover_end=True)
    assert covering[0].start == 0
    assert covering[-1].end == pytest.approx(seconds, abs=0.025)
    assert all(after.start <= before.end for before, after in pairwise(covering))
    assert {len(window.samples) for window in covering} == {SAMPLES}
    assert len(cut(content)) == max(1, int(round(seconds * 4_000) / 20_000))


def test_a_short_recording_is_looped():
    (window,) = cut(encoded(tone(300, 2, RATE), RATE))
    assert window.end == 2
    np.testing.assert_array_equal(window.samples[:RATE], window.samples[4 * RATE :])


def test_a_segment_is_read_from_its_start():
    samples = np.concatenate([tone(300, 7), tone(700, 6), tone(900, 9)])
    (window,) = cut(encoded(samples, 8_000), start=7, end=13)
    assert (window.start, window.end, pitch(window)) == (7, 12, 700)


def test_channels_are_chosen_and_never_mixed():
    content = encoded(np.stack([tone(300, 5), -tone(300, 5), tone(700, 5)], axis=1), 8_000)
    assert pitch(cut(content)[0]) == 300
    assert pitch(cut(content, channel=3)[0]) == 700
    with pytest.raises(UnusableFile, match="3 channels"):
        cut(content, channel=4)


def test_a_dc_offset_does_not_ring():
    quiet = tone(300, 5, 32_000) / 50
    clean, offset = (cut(encoded(quiet + dc, 32_000))[0].samples for dc in (0, 0.5))
    np.testing.assert_allclose(offset, clean, atol=1e-5)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "not readable"),
        (b"not audio" * 100, "not readable"),
        (encoded(tone(300, 0.5), 8_000), "shorter than 1 s"),
        (encoded(np.zeros(0), 8_000), "shorter than 1 s"),
        (encoded(np.append(tone(300, 2), np.nan), 8_000), "NaN"),
        (encoded(tone(1, 600, 10), 10), "sampled at 10 Hz"),
    ],
    ids=["empty", "text", "short", "no samples", "nan", "sensor"],
)
def test_unusable_audio_says_why(content, reason):
    with pytest.raises(UnusableFile, match=reason):
        cut(content)
