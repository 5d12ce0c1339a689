"""One recording in two files."""

from pathlib import Path

import pytest
import soxr

from helpers import tone
from hydrofleet.config.modality import AUDIO
from hydrofleet.data.duplicates import find_duplicates
from hydrofleet.inference.archive.files import find_files
from recorders import noise, sine, write

SHIP = tone(300, 8)


@pytest.mark.parametrize(
    ("original", "duplicate"),
    [
        ("a.wav", "a.flac"),
        ("a.flac", "A.mp3"),
        ("a.wav", "a.ogg"),
        ("wav/a.wav", "flac/a.flac"),
        ("metadata/r_20240520_120000.wav", "archive/r_20240520_120000.flac"),
        ("r_20240520_120000.wav", "r_20240520_120000 (1).wav"),
    ],
)
def test_a_folders_recording_comes_once(tmp_path, original, duplicate):
    write(tmp_path / original, SHIP)
    write(tmp_path / duplicate, SHIP)
    files, (remark,) = find_files([tmp_path], modality=AUDIO)
    assert [file.path for file in files] == [tmp_path / original]
    assert (Path(remark.path), original in remark.reason) == (tmp_path / duplicate, True)


def test_the_fuller_file_is_used(tmp_path):
    short = write(tmp_path / "a.wav", SHIP[:48_000])
    full = write(tmp_path / "a.flac", soxr.resample(SHIP / 2, 8_000, 16_000), 16_000)
    assert find_duplicates([short, full]) == {short: full}


@pytest.mark.parametrize(
    "other",
    [tone(300, 8, seed=1), tone(700, 8), sine(300, 8) + noise(8, seed=1), 0 * SHIP],
    ids=["the same line", "the same noise", "a clearer line", "silence"],
)
def test_namesakes_with_other_sound_both_stay(tmp_path, other):
    assert (
        find_duplicates([write(tmp_path / "a.wav", SHIP), write(tmp_path / "a.flac", other)]) == {}
    )


def test_a_duplicate_that_is_named_is_labelled_and_is_no_second_passage(tmp_path):
    paths = [write(tmp_path / name, SHIP) for name in ("a.flac", "a.wav")]
    assert [file.path for file in find_files(paths, modality=AUDIO)[0]] == paths
    assert [file.path for file in find_files(paths, modality=AUDIO, passages=True)[0]] == paths[1:]
