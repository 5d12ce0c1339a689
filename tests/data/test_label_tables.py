from operator import attrgetter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

from helpers import listing_of, tone, write_tone
from hydrofleet.config.recipe import load_recipe
from hydrofleet.data.labels.label_tables import cut_into_segments
from hydrofleet.data.labels.selection import Selection
from hydrofleet.data.recording import Listing, Recording
from hydrofleet.data.shards import read_shard, store_recordings
from hydrofleet.errors import UserError
from hydrofleet.storage.store import open_store

RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation\n"
    "1\tWaveform 1\t1\t10.5\t20\t0\tTug\n"
    "1\tSpectrogram 1\t1\t10.5\t20\t0\tTug\n"
    "2\tSpectrogram 1\t1\t22\t30\t0\tCargo ship\n"
)
AUDACITY = "10.500000\t20.000000\tTug\n\\\t50.0\t900.0\n22.000000\t30.000000\tCargo ship\n"
EXPECTED = [("", 0, 10.5), ("Tug", 10.5, 20), ("Cargo ship", 22, 30), ("", 30, 40)]


def spans(listing, name="a.wav"):
    return [
        (item.label, item.start, item.end) for item in listing.recordings if item.path.name == name
    ]


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        write_tone(tmp_path / f"audio/{name}.wav", seconds=40, rate=4_000)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("audio/a.Table.1.selections.txt", RAVEN.encode()),
        ("tables/A.selections.txt", RAVEN.replace("10.5", "10,5").encode("utf-16")),
        ("audio/a.txt", AUDACITY.encode()),
        (
            "audio/a_labels.txt",
            AUDACITY.replace(".", ",").replace("\n", "\r\n").encode("utf-8-sig"),
        ),
        ("audio/a.txt", b'Harbour\nstart,end,label\n\n10.5,20,Tug\n22,30,"Cargo ship"\n'),
        ("audio/a.wav.txt", b"10,5 20 Tug\n22 30 Cargo ship\n"),
        ("audio/a.txt", AUDACITY.translate({ord(c): ord(c) + 0xFEE0 for c in "0123"}).encode()),
    ],
    ids=[
        "raven",
        "raven elsewhere",
        "audacity",
        "on windows",
        "from a spreadsheet",
        "typed",
        "wide",
    ],
)
def test_a_table_labels_its_segments_and_the_rest_is_unlabelled(folder, name, content):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    listing = listing_of(folder)
    assert spans(listing) == EXPECTED
    assert spans(listing, "b.wav") == [("", 0, None)]


def test_a_raven_table_over_several_files_counts_from_each_files_start(folder):
    (folder / "all.txt").write_text(
        "Begin Time (s)\tEnd Time (s)\tBegin Path\tFile Offset (s)\tLabel\n"
        "45\t55\tC:\\survey\\b.wav\t5\tTug\n85\t95\tc.wav\t5\tTug\n"
    )
    listing = listing_of(folder)
    assert ("Tug", 5, 15) in spans(listing, "b.wav")
    assert "labels 'c.wav'" in listing.skipped[0].reason
    (folder / "all.txt").write_text(
        (folder / "all.txt").read_text().replace("File Offset", "Other")
    )
    with pytest.raises(UserError, match="File Offset"):
        listing_of(folder)


def test_selections_without_names_take_their_folders_class(tmp_path):
    write_tone(tmp_path / "Tug/a.wav", seconds=20, rate=4_000)
    (tmp_path / "Tug/a.txt").write_text("2\t18\n")
    assert spans(listing_of(tmp_path)) == [("Tug", 2, 18)]


@pytest.mark.parametrize(
    "log",
    ["Battery 3.7 V\n", "0.0\t21.5\t3.71\n", "0\t12\t1013\n", "1714566605 1714566905 ok\n", ""],
)
def test_a_recorders_log_is_no_table(folder, log):
    (folder / "audio/a.txt").write_text(log)
    assert spans(listing_of(folder)) == [("audio", 0, None)]


def test_points_and_disagreements_are_reported(folder):
    (folder / "audio/a.txt").write_text("0\t20\tTug\n10\t40\tCargo\n3\t3\tclick\n50\t60\tTug\n")
    listing = listing_of(folder)
    assert spans(listing) == [("Tug", 0, 10), ("", 10, 20), ("Cargo", 20, 40)]
    assert "disagree from 10 to 20 s" in listing.flagged[0].reason
    assert "no class" in listing.flagged[1].reason
    assert [remark.reason for remark in listing.skipped] == [
        "the label at 3 s is a point in time",
        "the label at 50 s is past the end",
    ]


def test_a_broken_row_is_named(folder):
    (folder / "audio/a.txt").write_text("0\t20\tTug\n30\tTug\n")
    with pytest.raises(UserError, match="row 2: end is 'Tug'"):
        listing_of(folder)


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(1, 30), st.sampled_from("AB")), max_size=6)
)
def test_a_second_has_a_label_just_where_its_selections_agree(rows):
    table = [Selection(start, start + length, label) for start, length, label in rows]
    pieces = list(cut_into_segments(Recording("a.wav"), table, 60, Listing("", "")))
    for second in range(60):
        said = {item.label for item in table if item.start <= second < item.end}
        got = [item.label for item in pieces if item.start <= second < item.end and item.label]
        assert got == (list(said) if len(said) == 1 else [])


@pytest.mark.parametrize("start", ["O.5", "", "-0.02x"])
def test_a_first_label_with_a_mistyped_time_is_no_title(tmp_path, start):
    write_tone(tmp_path / "a.wav", seconds=10)
    (tmp_path / "a.txt").write_text(f"{start}\t2.5\tTug\n3\t6\tCargo\n")
    with pytest.raises(UserError, match="row 1"):
        listing_of(tmp_path)


def raven(path, columns, *rows):
    """A table with Raven's times and `columns`. Cells are parted by commas here."""
    lines = f"Begin Time (s),End Time (s),{columns}", *rows, ""
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(lines).replace(",", "\t"))


def labelled(listing, *fields):
    return [attrgetter(*fields)(item) for item in listing.recordings if item.label]


@pytest.mark.parametrize(
    ("columns", "first", "second", "named"),
    [
        ("Common Name", "Tanker", "Tug", ""),
        ("Type,Annotation", "manual,Tanker", "manual,Tug", "'Type'"),
        ("Species,Annotation", "Tanker,", "Tug,tug", ""),
        ("Label,Annotation,Notes", "Tanker,loud,x", "Tug,far,y", "'Annotation'"),
        ("Annotation,Ship type (AIS),Dur 90% (s)", "Tanker,80,4", "Tug,52,4", "'Ship type (AIS)'"),
    ],
)
def test_ravens_labels_are_found_and_competing_columns_named(folder, columns, first, second, named):
    raven(folder / "audio/a.selections.txt", columns, f"0,10,{first}", f"15,30,{second}")
    listing = listing_of(folder)
    assert labelled(listing, "label", "start") == [("Tanker", 0), ("Tug", 15)]
    unread = [item.reason for item in listing.flagged if "not read" in item.reason]
    assert [f": {named}." in reason for reason in unread] == [True] * bool(named)


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("Type,Annotation", "Tanker,loud", "row 2: Type is 'Tanker' and Annotation is 'loud'"),
        ("Class,Ship type", "A,Tanker", "Rename the column of classes to Label"),
        ("Schiffstyp", "Tanker", "no column of labels, unless it is 'Schiffstyp'"),
        ("Channel,Label", "0,Tanker", "row 2: Channel is '0'"),
    ],
)
def test_a_raven_table_that_leaves_doubt_is_refused(folder, columns, cells, message):
    raven(folder / "audio/a.selections.txt", columns, f"0,10,{cells}")
    with pytest.raises(UserError, match=message):
        listing_of(folder)


def test_notes_beside_a_folders_class_are_named(folder):
    raven(folder / "audio/a.selections.txt", "Notes,Low Freq (Hz)", "0,10,loud,5")
    listing = listing_of(folder)
    assert spans(listing) == [("audio", 0, 10), ("", 10, 40)]
    assert "not read: 'Notes'." in listing.flagged[0].reason


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["a.txt", "a.Table.1.selections.txt"])
def test_full_width_brackets_and_digits_read_like_others(folder, name, encoding):
    wide = RAVEN.replace(" (", "(").translate({ord(c): ord(c) + 0xFEE0 for c in "()2"})
    (folder / "audio" / name).write_text(wide, encoding)
    assert spans(listing_of(folder)) == EXPECTED


def test_a_file_that_is_named_as_ravens_is_never_passed_over(folder):
    (folder / "audio/a.selections.txt").write_text("Anfang\tEnde\tLabel\n0\t5\tTug\n")
    with pytest.raises(UserError, match=r"no header with all of 'Begin Time \(s\)'"):
        listing_of(folder)


@pytest.mark.parametrize("table", ["north/all.txt", "all.txt", "tables/all.txt"])
def test_begin_path_tells_files_of_one_name_apart(tmp_path, table):
    for site in "north", "south":
        write_tone(tmp_path / site / "x.wav", seconds=30, rate=2_000)
    rows = [
        rf"{30 * n},{30 * n + 10},x.wav,D:\rec\{site}\x.wav,{n},{label}"
        for n, (site, label) in enumerate(
            [("North", "Tanker"), ("south", "Tug"), ("east", "Ferry")]
        )
    ]
    raven(tmp_path / table, "Begin File,Begin Path,File Offset (s),Label", *rows)
    listing = listing_of(tmp_path)
    found = labelled(listing, "path.parent.name", "label", "start")
    assert found == [("north", "Tanker", 0), ("south", "Tug", 1)]
    assert ["rec/east/x.wav" in item.reason for item in listing.skipped] == [True]
    (tmp_path / "south/x.wav").unlink()
    assert labelled(listing_of(tmp_path), "label") == ["Tanker"]


@pytest.mark.parametrize(
    ("last", "expected"),
    [("3.wav", [("1", 4, 10), ("2", 0, 10), ("3", 0, 7)]), ("2.wav", [("1", 4, 10)])],
    ids=["the lengths fit", "they do not"],
)
def test_a_selection_goes_on_to_its_end_file(tmp_path, last, expected):
    for name in "1234":
        write_tone(tmp_path / f"{name}.wav", seconds=10, rate=2_000)
    columns = "Begin File,End File,File Offset (s),Label"
    raven(tmp_path / "all.txt", columns, f"104,127,1.wav,{last},4,Tug")
    listing = listing_of(tmp_path)
    assert labelled(listing, "path.stem", "start", "end") == expected
    assert len(listing.flagged) == (len(expected) == 1)


def test_a_selection_is_read_from_its_channel(tmp_path):
    sound = np.stack([tone(200, 20), tone(900, 20, seed=1)], axis=1)
    soundfile.write(tmp_path / "a.wav", sound, 8_000)

    def heard(*settings):
        recipe, store = load_recipe("default", settings), open_store()
        stored, _ = store_recordings(listing_of(tmp_path).recordings, store, recipe)
        clips = (read_shard(store, item.record.shards[0][0])[0] for item in stored)
        hertz = [np.abs(np.fft.rfft(clip)).argmax() / 5 for clip in clips]
        return [(item.recording.label, hz) for item, hz in zip(stored, hertz, strict=True)]

    raven(tmp_path / "a.txt", "Channel,Label", "0,10,2,Tanker", "5,15,1,Tug")
    assert heard() == [("Tanker", 900), ("Tug", 200), ("", 200)]
    raven(tmp_path / "a.txt", "Channel,Label", "0,20,1,Tug")
    assert heard("data.channel=2") == [("Tug", 900)]


@pytest.mark.parametrize(
    ("name", "content", "label"),
    [
        ("Tug/a.txt", "0\t10\t316001234\n", "Tug"),
        ("a.txt", "0\t10\t316001234\n", ""),
        ("a.txt", "0\t10\tMMSI 316001234\n0\t10\tTug\n", "Tug"),
        ("a.txt", "0\t10\tTug (316001234)\n", "Tug"),
        ("a.txt", "0\t10\t316001234 Tug\n", "Tug"),
        (
            "a.txt",
            "Begin Time (s)\tEnd Time (s)\tLabel\tVessel\tMMSI\n0\t10\tTug\t\t316001234",
            "Tug",
        ),
    ],
)
def test_an_mmsi_names_the_vessel_and_never_a_class(tmp_path, name, content, label):
    write_tone((tmp_path / name).with_suffix(".wav"), seconds=10, rate=2_000)
    (tmp_path / name).write_text(content)
    listing = listing_of(tmp_path)
    assert [(item.label, item.vessel) for item in listing.recordings] == [(label, "316001234")]
    assert ["has no class" in item.reason for item in listing.flagged] == [True] * (not label)


def test_numbers_that_audacity_exported_are_labels(folder):
    (folder / "audio/a.txt").write_text("0.000000\t40.000000\t101\n")
    assert spans(listing_of(folder)) == [("101", 0, 40)]


def test_tables_that_a_manifest_overrides_are_listed(folder):
    (folder / "audio/a.txt").write_text(AUDACITY)
    (folder / "manifest.csv").write_text("path,Begin Time (s)\naudio/a.wav,0\naudio/b.wav,0\n")
    (remark,) = listing_of(folder).skipped
    assert (remark.path, remark.reason[:8]) == (str(folder / "audio/a.txt"), "not read")


@pytest.mark.parametrize(
    ("content", "labels"),
    [
        ("0.000\t15.000\tTug\n22.500\t39.123\tCargo\n", []),
        ("0.000\t5.000\tTug\n4.700\t9.700\tTug\n", []),
        ("0.412\t15.377\tTug\n", ["Tug"]),
        ("0.000000\t15.000000\tTug\n", ["Tug"]),
    ],
    ids=["passages", "windows", "drawn", "exported"],
)
def test_predictions_without_a_checksum_are_known_by_their_times(tmp_path, content, labels):
    write_tone(tmp_path / "a.wav", seconds=40, rate=2_000)
    (tmp_path / "a.txt").write_text(content)
    listing = listing_of(tmp_path)
    assert labelled(listing, "label") == labels
    assert ["predictions" in item.reason for item in listing.skipped] == [True] * (not labels)


def test_a_bare_length_beside_a_start_is_refused(tmp_path):
    (tmp_path / "manifest.csv").write_text("path,label,start,length\na.wav,Tug,5,10")
    with pytest.raises(UserError, match="length may be a ship's or a segment's"):
        listing_of(tmp_path)
