from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import write_tone
from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.stamps import read_stamp
from hydrofleet.errors import UserError

CLEAN = "path,label,vessel,start,end\na/1.wav,Tanker,Señora,1.5,9\na/2.wav,Tanker,B,,\nb.wav,,,,\n"


def listed(tmp_path, content):
    path = tmp_path / "list.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return list_recordings(path).recordings


def test_a_manifest_is_read(tmp_path):
    first, _, last = listed(tmp_path, CLEAN)
    assert (first.path, first.label, first.vessel) == (tmp_path / "a/1.wav", "Tanker", "Señora")
    assert (first.start, first.end, last.label, last.end) == (1.5, 9, "", None)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ", "),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n,,,,\n\n"),
        CLEAN.replace("a/", "a\\"),
        CLEAN.replace("path,label", " Path ,LABEL"),
        CLEAN.replace("Tanker,B", "tanker ,B"),
        CLEAN.replace("b.wav,", "b.wav,Unlabelled"),
        "Harbour survey; spring, 2026\n\n" + CLEAN,
    ],
    ids=range(13),
)
def test_a_manifest_as_spreadsheets_save_it_gives_the_same(tmp_path, saved):
    assert listed(tmp_path, saved) == listed(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("file,label\na.wav,Tug\n", "no 'path' column"),
        ("path,label\n", "No recordings"),
        ("path,label,label\na.wav,Tug,Cargo\n", "two columns named 'label'"),
        ("path,label\na.wav,Tug\n,Tug\n", "row 3: it has no path"),
        ("path,label\na.wav,Tug,Cargo\n", "row 2: it has more cells"),
        ('path,label\na.wav,"Tug\nb.wav,Tug\n', "row 2: a quote"),
        ("path,label\na.wav,#REF!\n", "row 2: label is #REF!"),
        ("path,split\na.wav,holdout\n", "row 2: split is 'holdout'"),
        ("path,start\na.wav,-1\n", "row 2: start is '-1'"),
        ("path;start\na.wav;1,234\n", "Write 1.234 or 1234"),
        ("path,start,end\na.wav,9,3\n", "row 2: end .* must be after start"),
    ],
)
def test_a_bad_manifest_names_the_row_and_the_cause(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        listed(tmp_path, content)


@given(st.text('path,;\t"\n1.-', max_size=40))
def test_any_manifest_is_read_or_refused_clearly(tmp_path_factory, text):
    try:
        outcome = listed(tmp_path_factory.getbasetemp(), "path,start\n" + text)
    except UserError as error:
        outcome = str(error)
    assert outcome


def test_folders_name_the_classes(tmp_path):
    for name in ("Tug/deep/a.WAV", "Tug/._a.wav", "Unlabelled/b.wav", "loose.wav", ".hidden/c.wav"):
        write_tone(tmp_path / name, seconds=1)
    (tmp_path / "Tug/notes.txt").touch()
    (tmp_path / "Tug/phone.m4a").touch()
    (tmp_path / "Tug/loop").symlink_to(tmp_path)
    listing = list_recordings(tmp_path)
    labels = {recording.path.name: recording.label for recording in listing.recordings}
    assert labels == {"a.WAV": "Tug", "b.wav": "", "loose.wav": ""}
    assert [item.path for item in listing.skipped] == [str(tmp_path / "Tug/phone.m4a")]


def test_a_folder_with_a_manifest_is_read_by_it(tmp_path):
    write_tone(tmp_path / "audio/a.wav", seconds=1)
    (tmp_path / "manifest.csv").write_text("path,label\naudio/a.wav,Tug\n")
    assert [recording.label for recording in list_recordings(tmp_path).recordings] == ["Tug"]


@pytest.mark.parametrize(
    ("name", "recorder"),
    [
        ("67670025.240501123005", "67670025"),
        ("AMAR613.1.20240501T123005Z", "AMAR613.1"),
        ("SBW1234_20240501_123005", "SBW1234"),
        ("bow 2024-05-01T12-30-05", "bow"),
        ("2024-05-01T14:30:05+02:00", ""),
    ],
)
def test_start_times_are_read_from_names(name, recorder):
    stamp = read_stamp(name)
    assert stamp.recorder == recorder
    assert datetime.fromtimestamp(stamp.time, UTC) == datetime(2024, 5, 1, 12, 30, 5, tzinfo=UTC)


@pytest.mark.parametrize("name", ["10", "1-100032-A", "x_20241345_123005", "mmsi_244660000"])
def test_other_numbers_are_not_times(name):
    assert read_stamp(name) is None
