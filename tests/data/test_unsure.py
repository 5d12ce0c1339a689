"""A label that expresses doubt is no class, wherever it is written."""

import pytest

from helpers import listing_of, write_tone
from hydrofleet.data.labels.unsure import is_unsure

UNSURE = (
    "not sure|Not_Sure|unsure|Don\u2019t know|dont know|can't tell|no idea|Tanker?|Tanker\uff1f|??"
    "|maybe tug|Cargo (probably)|prob. tanker|Tug - not sure|unclear|TBD|Unknown.|(unknown)|不明"
)
SURE = "Tug|Tug/Tow|High-speed craft|Other|None|No ship|Unknown vessel|Skipjack|Probe|Leisure|货船"


@pytest.mark.parametrize("label", [*UNSURE.split("|"), *SURE.split("|")])
def test_doubt_is_told_from_a_class(label):
    assert is_unsure(label) == (label in UNSURE.split("|"))


@pytest.mark.parametrize("label", ["not sure", "Tanker?", "Tanker or Tug"])
@pytest.mark.parametrize("where", ["folder", "manifest", "audacity", "raven"])
def test_its_audio_is_unlabelled_and_flagged(tmp_path, label, where):
    write_tone(tmp_path / "Tanker/a.wav")
    write_tone(tmp_path / "Tug/b.wav")
    write_tone(tmp_path / (label if where == "folder" else "") / "c.wav")
    tables = {
        "manifest": ("manifest.csv", "path,label\nTanker/a.wav,Tanker\nTug/b.wav,Tug\nc.wav,"),
        "audacity": ("c.txt", "0\t5\t"),
        "raven": ("c.txt", "Begin Time (s)\tEnd Time (s)\tAnnotation\n0\t5\t"),
    }
    if where in tables:
        (tmp_path / tables[where][0]).write_text(tables[where][1] + label)
    listing = listing_of(tmp_path)
    labels = {item.path.stem: item.label for item in listing.recordings}
    assert labels == {"a": "Tanker", "b": "Tug", "c": ""}
    assert [item.reason.startswith(repr(label)) for item in listing.flagged] == [True]


def test_doubt_about_one_file_leaves_its_folder_a_class(tmp_path):
    for name in "ab":
        write_tone(tmp_path / f"Tug/{name}.wav")
    (tmp_path / "Tug/a.txt").write_text("0\t5\tnot sure\n")
    assert [item.label for item in listing_of(tmp_path).recordings] == ["", "Tug"]


def test_doubt_is_no_vessel(tmp_path):
    (tmp_path / "list.csv").write_text("path,vessel\na.wav,Not sure\nb.wav,Perhaps\n")
    assert [item.vessel for item in listing_of(tmp_path / "list.csv").recordings] == ["", "Perhaps"]
