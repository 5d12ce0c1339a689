from datetime import UTC, datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import listing_of, summary_of, write_tone
from hydrofleet.errors import UserError
from hydrofleet.timestamps.file_names import read_timestamp

CLEAN = "path,label,vessel,start,end\na/1.wav,Tanker,Señora,1.5,9\na/2.wav,Tanker,B,,\nb.wav,,,,\n"


def listed(tmp_path, content):
    path = tmp_path / "list.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return listing_of(path).recordings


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
        f"\ufeff{CLEAN}".encode("utf-16-be"),
        CLEAN.encode("utf-32"),
    ],
    ids=range(15),
)
def test_a_manifest_as_spreadsheets_save_it_gives_the_same(tmp_path, saved):
    assert listed(tmp_path, saved) == listed(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,label\na.wav,Tug\n", "no 'path' column"),
        ("path,label\n", "No recordings"),
        ("path,label,label\na.wav,Tug,Cargo\n", "two columns named 'label'"),
        ("path,label\na.wav,Tug\n,Tug\n", "row 3: it has no path"),
        ("path,label\na.wav,Tug,Cargo\n", "row 2: it has more cells"),
        ('path,label\na.wav,"Tug\nb.wav,Tug\n', "row 2: a quote"),
        ("path,label\na.wav,#REF!\n", "row 2: label is #REF!"),
        ("path,label,from\na.wav,Tug,0\na.wav,Cargo,9\n", "row 3: row 2 gives the same seconds"),
        ("path,split\na.wav,holdout\n", "row 2: split is 'holdout'"),
        ("path,start\na.wav,-1\n", "row 2: start is '-1'"),
        ("path;start\na.wav;1,234\n", "Write 1.234 or 1234"),
        ("path,start,end\na.wav,9,3\n", "row 2: end .* must be after start"),
        ("path,start,duration\na.wav,9,0\n", "row 2: end .* must be after start"),
        ("path,offset\na.wav,9\n", "'offset' may be where a segment starts or where it ends"),
        ("path,start,offset\na.wav,3,9\n", "'offset' may be where"),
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


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("onset_s,offset_s", "6,15"),
        ("Onset,Offset,Duration", "6,15,9"),
        ("start,duration", "6,9"),
        ("start,end,duration", "6,,9"),
        ("offset,duration", "6,9"),
        ("start_sec,length_s", "6,9"),
        ("Begin Time\uff08s\uff09,End Time\uff08s\uff09", "\uff16,15"),
        ("start_ms,end_ms", "6000,15000"),
        ("Start (min),Duration (s)", "0.1,9"),
    ],
)
def test_a_segment_is_read_however_it_is_given(tmp_path, header, cells):
    (tmp_path / "list.csv").write_text(f"path,{header}\na.wav,{cells}\n")
    listing = listing_of(tmp_path / "list.csv")
    assert [(item.start, item.end) for item in listing.recordings] == [(6, 15)]
    assert listing.flagged == []


def test_columns_that_look_as_if_they_matter_are_used_or_named(tmp_path):
    (tmp_path / "list.csv").write_text(
        "path,ship_type,notes,startSample,duration,IMO,length,depth\na.wav,Tug,loud,80,9,1,30,5\n"
    )
    listing = listing_of(tmp_path / "list.csv")
    assert [(item.label, item.start, item.end) for item in listing.recordings] == [("Tug", 0, None)]
    assert ": 'startSample', 'IMO', 'length', 'duration'." in listing.flagged[0].reason


@pytest.mark.parametrize(("first", "channels"), [("2", [2, 1]), ("0", [None, None])])
def test_channels_are_read_if_they_count_from_one_and_else_named(tmp_path, first, channels):
    (tmp_path / "list.csv").write_text(f"path,channel\na.wav,{first}\nb.wav,1\n")
    listing = listing_of(tmp_path / "list.csv")
    assert [item.channel for item in listing.recordings] == channels
    assert len(listing.flagged) == (first == "0")


def test_full_width_letters_spell_the_same_class(tmp_path):
    recordings = listed(tmp_path, "path,label\na.wav,Tug\nb.wav,Tug\nc.wav,\uff34\uff55\uff47\n")
    assert {item.label for item in recordings} == {"Tug"}


def test_folders_name_the_classes(tmp_path):
    for name in ("Tug/deep/a.WAV", "Tug/._a.wav", "Unlabelled/b.wav", "loose.wav", ".hidden/c.wav"):
        write_tone(tmp_path / name, seconds=1)
    (tmp_path / "Tug/notes.txt").touch()
    (tmp_path / "Tug/phone.m4a").touch()
    (tmp_path / "Tug/loop").symlink_to(tmp_path)
    listing = listing_of(tmp_path)
    labels = {recording.path.name: recording.label for recording in listing.recordings}
    assert labels == {"a.WAV": "Tug", "b.wav": "", "loose.wav": ""}
    assert [item.path for item in listing.skipped] == [str(tmp_path / "Tug/phone.m4a")]


def test_a_folder_with_a_manifest_is_read_by_it(tmp_path):
    write_tone(tmp_path / "audio/a.wav", seconds=1)
    (tmp_path / "manifest.csv").write_text("path,label\naudio/a.wav,Tug\n")
    assert [recording.label for recording in listing_of(tmp_path).recordings] == ["Tug"]


@pytest.mark.parametrize(
    ("name", "recorder"),
    [
        ("67670025.240501123005", "67670025"),
        ("AMAR613.1.20240501T123005Z", "AMAR613.1"),
        ("SBW1234_20240501_123005", "SBW1234"),
        ("bow 2024-05-01T12-30-05", "bow"),
        ("2024-05-01T14:30:05+02:00", ""),
        ("240501_123005", ""),
        ("SB_202405_240501_123005", "SB_202405"),
        ("r_20240501T143005+0200_ch1", "r"),
        ("r_20240501T123005-01", "r"),
        ("r_2024.05.01_12.30.05", "r"),
        ("r_20240501_123005000", "r"),
        ("r_20240501_113005-0100", "r"),
    ],
)
def test_start_times_are_read_from_names(name, recorder):
    stamp = read_timestamp(name)
    assert stamp.recorder == recorder
    assert datetime.fromtimestamp(stamp.time, UTC) == datetime(2024, 5, 1, 12, 30, 5, tzinfo=UTC)


@pytest.mark.parametrize("name", ["10", "1-100032-A", "x_20241345_123005", "mmsi_244660000"])
def test_other_numbers_are_not_times(name):
    assert read_timestamp(name) is None


@given(
    st.text("a\u00e9\u00f1\u0153\u2019\u2212\u8239", min_size=1, max_size=8),
    st.sampled_from(["utf-8", "utf-16"]),
)
def test_unicode_is_never_taken_for_another_encoding(tmp_path_factory, name, encoding):
    content = f"path,vessel\na.wav,{name}\n".encode(encoding)
    assert listed(tmp_path_factory.getbasetemp(), content)[0].vessel == name


def test_a_soundtrap_name_from_2020_is_not_read_as_an_earlier_century():
    assert datetime.fromtimestamp(read_timestamp("67670025.200501123005").time, UTC).year == 2020


ROWS = [
    ["path", "label", "vessel", "start"],
    ["a.wav", "Tug", 316001234, 1.5],
    ["b.wav", None, None, None],
]


def test_a_workbook_and_parquet_read_like_csv(tmp_path):
    expected = listed(
        tmp_path, "path,label,vessel,start\na.wav,Tug,316001234.0,1.5\nb.wav,NA,NA,NA\n"
    )
    assert (expected[0].vessel, expected[1].label) == ("316001234", "")
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Recordings")
    for row in (["Harbour survey"], [], *ROWS):
        sheet.append(row)
    book.save(tmp_path / "list.xlsx")
    columns = dict(zip(ROWS[0], zip(*ROWS[1:], strict=True), strict=True))
    pq.write_table(
        pa.table(columns | {"vessel": [316001234.0, float("nan")]}), tmp_path / "list.parquet"
    )
    assert listing_of(tmp_path / "list.xlsx").recordings == expected
    assert listing_of(tmp_path / "list.parquet").recordings == expected
    book.copy_worksheet(sheet)
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(UserError, match="on the sheets 'Recordings' and"):
        listing_of(tmp_path / "list.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"path\n" + b"a\n" * 2_000_002, "more than 2,000,000 rows"),
        (b"PAR1 broken", "not a readable Parquet"),
        (b"PK\x03\x04 broken", "not a readable xlsx"),
        (bytes(range(256)) * 9, "not text"),
    ],
    ids=["rows", "parquet", "xlsx", "binary"],
)
def test_what_is_no_manifest_is_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        listed(tmp_path, content)


def test_paths_typed_on_windows_or_macos_find_their_files(tmp_path):
    path = write_tone(tmp_path / "Ri\u0301a de Vigo/A 1.WAV", seconds=1)
    assert listed(tmp_path, "path\nr\u00eda de vigo\\a 1.wav\n")[0].path == path


def test_files_that_a_folders_manifest_omits_are_listed(tmp_path):
    for name in "ab":
        write_tone(tmp_path / f"{name}.wav", seconds=1)
    (tmp_path / "Manifest.tsv").write_text("path\tlabel\n./a.wav\tTug\n")
    assert [(remark.path, remark.reason) for remark in listing_of(tmp_path).skipped] == [
        (str(tmp_path / "b.wav"), "not in Manifest.tsv")
    ]


def test_folders_for_splits_and_days_are_not_classes(tmp_path):
    for name in ("a/Train/Tug/1.wav", "a/test/Tug/2.wav", "b/2024-05-01/1.wav", "b/7/2.wav"):
        write_tone(tmp_path / name, seconds=1)
    assert {(item.label, item.split) for item in listing_of(tmp_path / "a").recordings} == {
        ("Tug", "train"),
        ("Tug", "test"),
    }
    assert [item.label for item in listing_of(tmp_path / "b").recordings] == ["", "7"]


def test_a_link_to_a_missing_drive_is_listed(tmp_path):
    write_tone(tmp_path / "Tug/a.wav", seconds=1)
    (tmp_path / "Cargo").symlink_to(tmp_path / "unplugged")
    assert [remark.path for remark in listing_of(tmp_path).skipped] == [str(tmp_path / "Cargo")]


def test_merged_cells_fill_down_and_formulas_need_their_results(tmp_path):
    book = openpyxl.Workbook()
    for row in (["path", "vessel"], ["a.wav", "Rada"], ["b.wav"], ["c.wav"]):
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "list.xlsx")
    assert [item.vessel for item in listing_of(tmp_path / "list.xlsx").recordings] == [
        "Rada",
        "Rada",
        "",
    ]
    book.active["B4"] = "=B2"
    book.save(tmp_path / "list.xlsx")
    with pytest.raises(UserError, match="formulas without results"):
        listing_of(tmp_path / "list.xlsx")


def test_a_vessel_is_known_by_its_name_however_spaced_and_by_its_mmsi(tmp_path):
    rows = ["Mar de Onza,", "MarDeOnza,224000001", ",224000001", "Rada Uno,"]
    table = "".join(
        f"{write_tone(tmp_path / f'{n}.wav', seconds=1)},{row}\n" for n, row in enumerate(rows)
    )
    (tmp_path / "manifest.csv").write_text(f"File name,Vessel name,MMSI\n{table}")
    assert summary_of(tmp_path)["sides"]["train"]["unlabelled"]["groups"] == 2


def test_split_folders_count_in_every_layout_and_may_not_mix_with_classes(tmp_path):
    for name in ("train/Cargo/20171110-1/1.wav", "dev/Cargo/20171111-2/2.wav"):
        write_tone(tmp_path / name, seconds=1)
    listing = listing_of(tmp_path)
    assert (listing.layout, [item.split for item in listing.recordings]) == (
        "deepship",
        ["val", "train"],
    )
    write_tone(tmp_path / "Tug/1.wav", seconds=1)
    with pytest.raises(UserError, match="folders for splits, and also Tug"):
        listing_of(tmp_path)
