import csv
from datetime import UTC, datetime
from math import cos, radians, sin

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyais import encode_dict

from helpers import hydrofleet, json_lines, summary_of, write_tone
from hydrofleet.ais.labelling import write_labels
from hydrofleet.ais.sightings import Distances, Lookout
from hydrofleet.ais.traffic import read_traffic
from hydrofleet.ais.vicinity import Vicinity
from hydrofleet.errors import UserError
from hydrofleet.simulation.survey import Survey, simulate
from hydrofleet.tables.tracks import Track, read_tracks
from hydrofleet.timestamps.parsing import parse_time, parse_times

NOON = int(datetime(2024, 5, 20, 12, tzinfo=UTC).timestamp())
TANKER, TUG, DISTANT = 244_000_001, 244_000_002, 244_000_003
TYPES = {TANKER: 80, TUG: 52, DISTANT: 70}
ALL_ALONG = range(-1_200, 1_800, 10)
HOURS_BEFORE = range(-7_200, -7_000, 10)


def reports(mmsi, km, seconds=ALL_ALONG):
    """(time, MMSI, lat, lon) of a vessel `km` north of the USV; `km` may depend on the second."""
    return [
        (NOON + at, mmsi, 50 + (km(at) if callable(km) else km) / 111.195, 4.0) for at in seconds
    ]


def iso(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def as_export(fixes):
    rows = (
        f"{mmsi},{iso(time)},{lat},{lon},{TYPES.get(mmsi, 0)}" for time, mmsi, lat, lon in fixes
    )
    return "\n".join(["MMSI,BaseDateTime,LAT,LON,VesselType", *rows])


def as_nmea(fixes, line="\\s:x,c:{time}*00\\{sentence}", kind="VDM"):
    messages = [
        (fixes[0][0], {"type": 5, "mmsi": mmsi, "ship_type": code}) for mmsi, code in TYPES.items()
    ]
    messages += [
        (time, {"type": 1, "mmsi": mmsi, "lat": lat, "lon": lon}) for time, mmsi, lat, lon in fixes
    ]
    return "".join(
        line.format(time=time, iso=iso(time), sentence=sentence) + "\n"
        for time, message in messages
        for sentence in encode_dict(message, sentence_type=kind)
    )


def labelled(folder, log, track=ALL_ALONG, name="usv_20240520T120000Z.wav", fleet=()):
    """The manifest's rows for a ten-minute recording that starts at noon."""
    write_tone(folder / name, seconds=600, rate=1_000)
    (folder / "ais.log").write_text(log)
    (folder / "usv.csv").write_text(
        "\n".join(["time,lat,lon", *(f"{NOON + at},50,4" for at in track)])
    )
    tracks = read_tracks([folder / "usv.csv"], None)
    vicinity = Vicinity(tracks.values(), 10)
    traffic = read_traffic([folder / "ais.log"], own=fleet, order=None, vicinity=vicinity)
    write_labels(folder, Lookout(traffic, Distances(2, 4, 10)), tracks, folder / "manifest.csv")
    return list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))


def spans(rows):
    return [
        (row["label"], row["vessel"] or row["nearby"], float(row["start"]), float(row["end"]))
        for row in rows
    ]


@pytest.mark.parametrize(
    "write_log",
    [
        as_export,
        as_nmea,
        lambda fixes: (
            as_nmea(fixes, "{iso}Z {sentence}") + f"{NOON} !AIVDM,1,1,,A,13aDo8,0*00\n\xff\n"
        ),
        lambda fixes: as_nmea(fixes, "{sentence},r003669,{time}"),
    ],
    ids=["export", "tag blocks", "time first, with damage", "time last"],
)
def test_a_ship_gives_its_label_while_it_is_in_range(tmp_path, write_log):
    passing = reports(TANKER, lambda second: (second - 302) / 100)
    assert spans(labelled(tmp_path, write_log(passing))) == [
        ("", str(TANKER), 0, 105),
        ("Tanker", str(TANKER), 105, 500),
        ("", str(TANKER), 500, 600),
    ]


@pytest.mark.parametrize(
    ("fixes", "label", "note"),
    [
        (reports(TANKER, 1) + reports(TUG, 5), "Tanker", ""),
        (reports(TANKER, 1) + reports(TUG, 3), "", "several vessels"),
        (reports(244_999_999, 1), "", "unknown type"),
        (reports(TANKER, 6), "", "out of range"),
        (reports(DISTANT, 30) + reports(TANKER, 3, HOURS_BEFORE), "Background", ""),
        (reports(DISTANT, 30) + reports(992_441_234, 1), "Background", ""),
        (reports(DISTANT, 900), "", "gap in the AIS log"),
        (reports(DISTANT, 30, [-900, -890, 1_500, 1_510]), "", "gap in the AIS log"),
        (reports(DISTANT, 30, range(-1_200, -600, 10)), "", "gap in the AIS log"),
        (reports(DISTANT, 30) + reports(TANKER, 1, [-900, 1_500]), "", "not reporting"),
        (reports(TUG, 1) + reports(TANKER, 1, [-900, 1_500]), "", "several vessels"),
    ],
    ids=[
        "other far",
        "other near",
        "no type",
        "too far",
        "empty sea",
        "a buoy",
        "other waters",
        "log gap",
        "log over",
        "gone quiet",
        "other quiet",
    ],
)
def test_only_what_ais_leaves_certain_is_labelled(tmp_path, fixes, label, note):
    rows = labelled(tmp_path, as_export(fixes))
    assert {row["label"] for row in rows} == {label}
    assert all(note in row["note"] for row in rows)


def around(km, bearings):
    """Vessels at anchor, `km` from the USV."""
    return [
        (time, DISTANT + 1 + bearing, lat, 4 + km * sin(radians(bearing)) / 71.5)
        for bearing in bearings
        for time, _, lat, _ in reports(0, km * cos(radians(bearing)))
    ]


@pytest.mark.parametrize(
    ("evidence", "covered"),
    [
        pytest.param([], False, id="one distant sender"),
        pytest.param(around(20, [0, 120, 240]), True, id="all round"),
        pytest.param(around(20, [0, 60, 300]), False, id="all on one side"),
        pytest.param(around(50, [0, 120, 240]), False, id="a hole between receivers"),
        pytest.param(reports(TUG, 3, HOURS_BEFORE), True, id="a ship passed"),
        pytest.param(reports(TUG, 3, range(-90_000, -89_000, 10)), False, id="yesterday"),
        pytest.param([(NOON - 7_200, DISTANT, 50.0, 4.0)], False, id="a wild fix"),
        pytest.param(reports(992_446_234, 1), False, id="a virtual buoy"),
        pytest.param(reports(111_244_001, 1), False, id="an aircraft"),
        pytest.param(reports(244_000_009, 0), True, id="the USV itself"),
    ],
)
def test_silence_is_background_only_where_the_receiver_reaches(tmp_path, evidence, covered):
    (row,) = labelled(tmp_path, as_export(reports(DISTANT, 44) + evidence), fleet=["244000009"])
    assert row["label"] == ("Background" if covered else "")
    assert ("covers the USV" in row["note"]) != covered


def test_a_receiver_on_board_covers_its_own_usv_only(tmp_path):
    for km, label in (0, "Background"), (40, ""):
        on_board = as_nmea(reports(244_000_009, km), kind="VDO").splitlines()[2 * len(TYPES) :]
        log = as_nmea(reports(DISTANT, 44)) + "\n".join(on_board)
        assert [row["label"] for row in labelled(tmp_path / str(km), log)] == [label]


def test_only_reports_that_bear_on_the_fleet_are_kept(tmp_path):
    fixes = reports(TANKER, 1) + reports(TUG, 40) + reports(DISTANT, 150)
    (tmp_path / "ais.csv").write_text(as_export(fixes + reports(TANKER, 1, [86_400])))
    usv = Track.of(np.array([float(NOON)]), np.array([50.0]), np.array([4.0]))
    traffic = read_traffic([tmp_path / "ais.csv"], own=(), order=None, vicinity=Vicinity([usv], 10))
    counts = {int(mmsi): len(track.times) for mmsi, track in traffic.vessels.items()}
    assert counts == {TANKER: len(ALL_ALONG), TUG: len(ALL_ALONG) / 6}


def test_one_bad_fix_in_a_track_is_skipped(tmp_path):
    rows = [f"{NOON + at},{lat},4" for at, lat in enumerate([50, -104.3, 50, "5O", 50])]
    (tmp_path / "usv.csv").write_text("\n".join(["time,lat,lon", *rows]))
    (track,) = read_tracks([tmp_path / "usv.csv"], None).values()
    assert (track.times - NOON).tolist() == [0, 2, 4]


def test_the_fleets_own_ais_is_no_ship(tmp_path):
    own_ship = as_nmea(reports(DISTANT, 0, [0]), kind="VDO").splitlines()[-1]
    log = as_nmea(reports(TANKER, 1) + reports(TUG, 0.5) + reports(DISTANT, 0)) + own_ship
    assert spans(labelled(tmp_path, log, fleet=[str(TUG)])) == [("Tanker", str(TANKER), 0, 600)]


def test_no_label_without_the_usvs_position_or_the_files_time(tmp_path):
    log = as_export(reports(TANKER, 1))
    rows = labelled(tmp_path / "a", log, track=range(0, 301, 60))
    assert [(label, end) for label, _, _, end in spans(rows)] == [("Tanker", 315), ("", 600)]
    (row,) = labelled(tmp_path / "b", log, name="=cmd.wav")
    assert (row["path"], row["label"]) == ("./=cmd.wav", "")
    assert row["note"] == "no start time in its name"


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (as_nmea(reports(TUG, 1, [0]), "{sentence}"), "gives no time"),
        ("MMSI,time,lat,lon\n2.44E+08,1716206400,50,4\n", "row 2: MMSI is '2.44E"),
        ("MMSI,time,lat,lon\n244000001,noon,50,4\n", "row 2: 'noon' is not a time"),
        ("MMSI,time,lat,lon\n244000001,1716206400,5000.1,400\n", "row 2: .* not a latitude"),
        ("MMSI,time,lat,lon\n244000001,01/05/2024 12:00,50,4\n", "day or the month first"),
        ("MMSI,time,lat,lon\n", "holds no AIS positions"),
    ],
    ids=range(6),
)
def test_a_bad_log_names_the_cause(tmp_path, log, message):
    with pytest.raises(UserError, match=message):
        labelled(tmp_path, log)
    assert not (tmp_path / "manifest.csv").exists()


@given(
    st.datetimes(datetime(2002, 1, 1), datetime(2060, 1, 1)),
    st.sampled_from(
        [
            ("%Y-%m-%dT%H:%M:%SZ", None),
            ("%Y/%m/%d %H:%M:%S UTC", None),
            ("%Y%m%dT%H%M%S", None),
            ("%Y%m%d_%H%M%S", None),
            ("%Y%m%d%H%M%S", None),
            ("%Y-%m-%d %H:%M:%S GMT", None),
            ("%Y-%m-%d %H:%M:%S.000000000 +0000 UTC", None),
            ("%d.%m.%Y %H:%M:%S", None),
            ("%d/%m/%Y %H:%M:%S", "day-first"),
            ("%m/%d/%Y %I:%M:%S %p", "month-first"),
        ]
    ),
)
def test_every_spelling_of_a_time_is_that_time(time, spelling):
    form, order = spelling
    expected = time.replace(microsecond=0, tzinfo=UTC).timestamp()
    assert parse_times([time.strftime(form)], [1], "log", order).tolist() == [expected]


def test_zones_count_and_one_clear_date_settles_the_order():
    assert parse_time("2024-05-20 14:00:00+02:00") == parse_time(f"{NOON}000") == NOON
    assert parse_time("2024-05-20 14:00:00 +0200 CEST") == parse_time(f"{NOON}000000") == NOON
    times = parse_times(["05/06/2024 12:00", "20/05/2024 12:00"], [1, 2], "log", None)
    assert times.tolist() == [NOON + 16 * 86_400, NOON]


def test_the_simulators_logs_give_back_its_labels(tmp_path):
    data = simulate(tmp_path / "sim", Survey(vessels=3, seconds=5, labelled=1, images=1)).parent
    arguments = "label", data / "audio", "--ais", data / "ais.nmea", "--track", data / "tracks.csv"
    (summary,) = json_lines(hydrofleet(*arguments, "--json"))
    truth = {
        row["path"]: row for row in csv.DictReader((data / "manifest.csv").read_text().splitlines())
    }
    rows = list(csv.DictReader((data / "audio/manifest.csv").read_text().splitlines()))
    assert len(rows) == len(truth)
    for row in rows:
        true = truth[f"audio/{row['path']}"]
        assert (row["vessel"] or row["nearby"], row["usv"]) == (true["vessel"], true["usv"])
        if abs((metres := float(true["range_m"] or 0)) - 2_000) > 40:
            assert row["label"] == (true["label"] if metres < 2_000 else "")
    assert len(summary["labelled_seconds"]) == 5
    assert summary_of(data / "audio")["shared_moments"] == len(rows) / 3
    assert "left alone" in hydrofleet(*arguments, status=2).stderr


def test_a_log_of_only_the_fleet_itself_shows_no_empty_sea(tmp_path):
    (row,) = labelled(tmp_path, as_export(reports(TUG, 0)), fleet=[str(TUG)])
    assert (row["label"], row["note"]) == ("", "a gap in the AIS log")


@pytest.mark.parametrize("glitch", [(0, 0), (20, 4)])
def test_a_wild_fix_does_not_turn_a_ship_into_background(tmp_path, glitch):
    fixes = [(*fix[:2], *glitch) if fix[0] == NOON + 300 else fix for fix in reports(TANKER, 1)]
    assert {row["label"] for row in labelled(tmp_path, as_nmea(fixes))} - {""} == {"Tanker"}


def test_a_loggers_time_zone_counts(tmp_path):
    local = [(time + 7_200, *rest) for time, *rest in reports(TANKER, 1)]
    (row,) = labelled(tmp_path, as_nmea(local, "{iso},000 +0200 {sentence}"))
    assert row["label"] == "Tanker"


def test_one_usvs_track_is_not_lent_to_another_nor_a_counter_taken_for_a_time(tmp_path):
    for name in ("other_20240520T120000Z.wav", "usv_20240520_1200.wav"):
        write_tone(tmp_path / name, rate=1_000)
    rows = labelled(tmp_path, as_export(reports(TANKER, 1)))
    assert [row["path"] for row in rows if row["label"]] == ["usv_20240520T120000Z.wav"]
