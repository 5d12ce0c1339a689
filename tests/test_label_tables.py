import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import listing_of, write_tone
from hydrofleet.data.layouts.label_tables import Selection, stretches
from hydrofleet.data.recording import Listing, Recording
from hydrofleet.errors import UserError

RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tAnnotation\n"
    "1\tWaveform 1\t1\t10.5\t20\t0\tTug\n"
    "1\tSpectrogram 1\t1\t10.5\t20\t0\tTug\n"
    "2\tSpectrogram 1\t1\t22\t30\t0\tCargo ship\n"
)
AUDACITY = "10.500000\t20.000000\tTug\n\\\t50.0\t900.0\n22.000000\t30.000000\tCargo ship\n"
EXPECTED = [("", 0, 10.5), ("Tug", 10.5, 20), ("Cargo ship", 22, 30), ("", 30, 40)]


def spans(listing, name="a.wav"):
    return [(own.label, own.start, own.end) for own in listing.recordings if own.path.name == name]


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
    ],
    ids=["raven", "raven elsewhere", "audacity", "on windows", "from a spreadsheet", "typed"],
)
def test_a_table_labels_its_stretches_and_the_rest_is_unlabelled(folder, name, content):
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
    assert [own.reason for own in listing.skipped] == [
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
    pieces = list(stretches(Recording("a.wav"), table, 60, Listing("", "")))
    for second in range(60):
        said = {own.label for own in table if own.start <= second < own.end}
        got = [own.label for own in pieces if own.start <= second < own.end and own.label]
        assert got == (list(said) if len(said) == 1 else [])


@pytest.mark.parametrize("start", ["O.5", "", "-0.02x"])
def test_a_first_label_with_a_mistyped_time_is_no_title(tmp_path, start):
    write_tone(tmp_path / "a.wav", seconds=10)
    (tmp_path / "a.txt").write_text(f"{start}\t2.5\tTug\n3\t6\tCargo\n")
    with pytest.raises(UserError, match="row 1"):
        listing_of(tmp_path)
