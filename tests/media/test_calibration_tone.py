import numpy as np
import pytest

from helpers import cut, encoded, tone
from hydrofleet.errors import UnusableFile
from recorders import noise, sine

BEEP = np.concatenate([sine(1_000, 0.25), np.zeros(2_000)])
TONES = {
    "beeps": np.tile(BEEP, 6),
    "steps": np.concatenate([sine(hertz, 0.5) for hertz in (1_000, 2_000, 3_000, 500, 750)]),
    "harmonics": sine(440, 3) + sine(1_320, 3) / 3,
    "late": np.concatenate([noise(0.4, seed=1), sine(1_500, 2.13)]),
    "over the sea": sine(1_000, 3) / 4 + noise(3, seed=1),
    "pistonphone": sine(251.2, 40) + noise(40, seed=1),
}


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "MP3"])
@pytest.mark.parametrize("name", TONES)
def test_windows_begin_after_the_tone(name, kind):
    seconds = len(TONES[name]) / 8_000
    first, second = cut(encoded(np.concatenate([TONES[name], noise(11)]), 8_000, kind))
    assert seconds <= first.start <= seconds + 0.15
    assert first.samples.std() == pytest.approx(second.samples.std(), rel=0.05)


def test_a_segment_loses_only_its_part_of_the_tone():
    content = encoded(np.concatenate([TONES["beeps"], noise(20)]), 8_000)
    assert [window.start for window in cut(content, start=1, end=10)] == [3.05]
    assert [window.start for window in cut(content, start=4, end=10)] == [4]
    with pytest.raises(UnusableFile, match="calibration tone"):
        cut(content, end=2.5)


def test_files_with_the_same_tone_share_no_fingerprints():
    contents = (np.concatenate([TONES["harmonics"], noise(6, seed=seed)]) for seed in (1, 2))
    first, second = (cut(encoded(samples, 8_000))[0].fingerprints for samples in contents)
    assert first[:8] not in second


@pytest.mark.parametrize(
    "parts",
    [
        [sine(1_000, 10) + noise(10)],
        [tone(300, 5), noise(5)],
        [np.linspace(1, 0, 40_000) * sine(250, 5) + noise(5), noise(5)],
        [0.4 * np.sin(2 * np.pi * np.cumsum(np.linspace(600, 900, 16_000)) / 8_000), noise(5)],
        [noise(3), sine(1_000, 3), noise(4)],
    ],
    ids=["a line that stays", "a line in noise", "a line that fades", "a whistle", "a later tone"],
)
def test_other_spectral_lines_are_not_calibration_tones(parts):
    assert cut(encoded(np.concatenate(parts), 8_000))[0].start == 0


def test_no_real_recording_loses_its_start(real_data):
    paths = [path for path in real_data.rglob("*") if path.suffix in (".wav", ".mp3", ".ogg")]
    assert len(paths) > 400
    assert [path.name for path in paths if cut(path.read_bytes(), end=1.5)[0].start] == []
