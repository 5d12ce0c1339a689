"""XWAV files, whose headers say when the recorder paused."""

import numpy as np
import pytest

from helpers import cut
from hydrofleet.errors import UnreadableFile
from hydrofleet.inference.archive.files import InputFile
from hydrofleet.inference.archive.journal import journalled
from hydrofleet.inference.archive.passages import find_passages
from hydrofleet.inference.predictor import Prediction
from hydrofleet.storage.store import Store
from recorders import NOON, noise, sine, xwav

PARTS = {0: noise(7), 7.002: noise(5), 600: noise(7), 900: noise(0.5), 1_200.25: noise(3)}


def after_noon(windows):
    return [round(window.origin + window.start - NOON.timestamp(), 2) for window in windows]


@pytest.mark.parametrize("form", [{}, {"version": 2}, {"flac": True}, {"header_rate": 44_100}])
def test_each_window_has_the_time_of_its_duty_cycle(form):
    windows = cut(xwav(PARTS, **form), cover_end=True)
    assert [window.start for window in windows] == [0, 5, 7, 12, 14, 19.5]
    assert after_noon(windows) == [0, 5, 7, 600, 602, 1_200.25]


def test_no_window_holds_sound_from_both_sides_of_a_pause():
    parts = {0: sine(300, 7) + 5 * noise(7), 600: noise(7)}
    stereo = {time: np.stack([noise(7), part], 1) for time, part in parts.items()}
    levels = [window.samples.std() for window in cut(xwav(stereo, version=2), channel=2)]
    assert levels == pytest.approx([0.3, 0.02], rel=0.1)


def test_a_segment_and_a_file_that_is_cut_short_keep_their_times():
    assert after_noon(cut(xwav(PARTS), start=10, end=18)) == [10, 600]
    assert after_noon(cut(xwav(PARTS), start=13)) == [601, 1_200.25]
    assert after_noon(cut(xwav(PARTS)[:240_000])) == [0, 5, 600]


def test_a_damaged_table_of_times_is_refused():
    content = bytearray(xwav(PARTS))
    content[101] = 13  # the first month
    with pytest.raises(UnreadableFile, match="harp chunk"):
        cut(bytes(content))


def test_passages_end_at_a_pause_also_from_saved_predictions(tmp_path):
    path = tmp_path / "site_240520_120000.x.wav"
    path.write_bytes(xwav({0: noise(10), 15: noise(10), 600: noise(10)}))
    logits, file = np.log([0.02, 0.98]), InputFile(path.name, path)
    fresh = [
        Prediction(w.start, w.end, False, logits, 0, origin=w.origin)
        for w in cut(path.read_bytes())
    ]
    for predictions in fresh, []:
        windows = journalled(
            Store(tmp_path), "saved", path, lambda _, new=predictions: iter(new), []
        )
        passages = find_passages(((file, window) for window in windows), ["Background", "Tug"])
        times = [f"{passage.start.utc:%M:%S}-{passage.end.utc:%M:%S}" for passage in passages]
        assert times == ["00:00-00:10", "00:15-00:25", "10:00-10:10"]
