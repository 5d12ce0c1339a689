"""Times and zones in file names."""

from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hydrofleet.data.recording import Recording, with_name_conventions
from hydrofleet.errors import UserError
from hydrofleet.timestamps.file_names import read_timestamp


def starts(names, zones=()):
    """Each file's start in UTC, or None where it is not certain."""
    recordings = with_name_conventions((Recording(Path(f"{name}.wav")) for name in names), zones)
    return [
        f"{datetime.fromtimestamp(start.time, UTC):%F %T}" if start and start.certain else None
        for start in (recording.timestamp for recording in recordings)
    ]


@pytest.mark.parametrize(
    "time",
    [
        "20240520_120000-0700",
        "20240520T120000-0700",
        "20240520T120000-07",
        "20240520T120000-0700-01",
        "20240520_210000+02_ch1",
        "2024-05-20_19-00-00-12-30-00",
        "2024-05-20T12-00-00-07",
        "2024-05-20_12-00-00-07:00",
        "20240520_120000(-0700)",
        "20240520_120000 \N{MINUS SIGN}0700",
        "20240520_120000_UTC-7",
        "20240520_120000_PDT",
        "240520_120000-0700",
        "20240520_163000-0230",
        "2024-05-20T09-30-00-09-30",
        "20240521_003000+0530",
        "20240521_004500 GMT+5:45",
        "20240520_190000Z",
        "20240520_190000-0003",
        "20240520_190000-200000",
        "20240520_190000_PM01",
        "20240520$190000",
        "2024-05-20_19h00m00s",
        "20240520_070000PM",
        "20240520_0700pm",
        "240520_070000_PM",
        "2024-05-20 at 7.00.00\N{NARROW NO-BREAK SPACE}PM",
        "2024-05-20 7-00 p.m.",
        "2024-05-20_12-00-00 PM -0700",
        "2024-05-21_12-00-00 AM +0500",
        "20-May-2024_19-00-00",
        "2024May20_190000",
        "May 20, 2024 7.00 PM",
        "20.05.2024 19.00.00",
        "5-20-2024 7-00-00 PM",
    ],
)
def test_spellings_of_one_time(time):
    assert starts([f"bow_{time}"]) == ["2024-05-20 19:00:00"]
    assert read_timestamp(f"bow_{time}").recorder == "bow"


def test_an_early_audiomoths_name_is_hexadecimal():
    assert starts(["5E90A4D4", "5e90a4d4", "67670025"]) == ["2020-04-10 16:54:44", None, None]


@given(
    st.datetimes(datetime(2001, 1, 1), datetime(2098, 1, 1)),
    st.sampled_from([-11, -9.5, -7, -3.5, -1, 0, 1, 5.5, 5.75, 13]),
    st.sampled_from(["%Y%m%d_%H%M%S%z", "%Y-%m-%dT%H-%M-%S%:z", "%Y-%m-%d %I.%M.%S %p %z"]),
)
def test_any_local_time_comes_back(time, hours, style):
    local = time.replace(tzinfo=UTC).astimezone(timezone(timedelta(hours=hours)))
    assert starts([f"bow_{local:{style}}"]) == [f"{time:%F %T}"]


@pytest.mark.parametrize(
    "endings", [("-0099", "-0100"), ("-0100", "-0200", "-0300"), ("-01", "-02"), ("", "-02")]
)
def test_a_counter_is_no_zone(endings):
    names = [f"bow_20240520T120000{ending}" for ending in endings]
    assert set(starts(names)) == {"2024-05-20 12:00:00"}


@pytest.mark.parametrize("ending", ["-07", "_CST"])
def test_an_ambiguous_ending_gives_no_time_until_the_zone_is_stated(ending):
    name = f"bow_20240520_120000{ending}"
    assert starts([name]) == [None]
    assert starts([name], "UTC-7") == ["2024-05-20 19:00:00"]


def test_a_recorders_other_names_tell_the_day_from_the_month():
    names = ["bow_05-06-2024_120000", "bow_05-20-2024_120000", "aft_05-06-2024_120000"]
    assert starts(names) == ["2024-05-06 12:00:00", "2024-05-20 12:00:00", None]


def test_each_recorder_or_folder_has_its_zone_unless_the_name_states_one():
    expected = {
        "bow_20240120_120000": "2024-01-20 20:00:00",
        "bow_20240520_120000": "2024-05-20 19:00:00",
        "bow_20241103_013000": None,  # came twice
        "bow_20240310_023000": None,  # never came
        "bow_20240520_120000Z": "2024-05-20 12:00:00",
        "goa/7025.240520120000": "2024-05-20 06:30:00",
        "aft_20240520_120000": "2024-05-20 15:30:00",
    }
    zones = ["BOW=america/vancouver", "goa = Asia/Kolkata", "-03:30"]
    assert starts(expected, zones) == list(expected.values())


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ("Vancouver", "not a time zone"),
        ("bwo=UTC-7", "no recorder or folder"),
        (["UTC-7", "UTC-8"], "Two zones"),
    ],
)
def test_a_mistaken_zone_is_refused(zones, message):
    with pytest.raises(UserError, match=message):
        starts(["bow_20240520_120000"], zones)
