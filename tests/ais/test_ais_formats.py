"""AIS as providers deliver it. Every format holds one tanker, moored at 55.5 N, 11.25 W."""

import json
import zipfile
from compression import bz2, gzip, zstd
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyais import encode_dict

from hydrofleet.ais import logs
from hydrofleet.ais.formats.payloads import decode
from hydrofleet.ais.ship_types import CLASSES, class_index
from hydrofleet.ais.traffic import read_traffic
from hydrofleet.errors import UserError

MMSI = 219_000_111
TIMES = [datetime(2024, 5, 6, 12, 0, second, tzinfo=UTC) for second in (0, 20, 40)]


def lines(header, row):
    rows = (row.format(t=time, unix=int(time.timestamp()), mmsi=MMSI) for time in TIMES)
    return "\n".join([header, *rows, ""])


def payload_of(**message):
    return "".join(part.split(",")[5] for part in encode_dict({"mmsi": MMSI, **message}))


def sentence(payload, fragment="1,1,"):
    body = f"AIVDM,{fragment},A,{payload},0"
    return f"!{body}*{reduce(xor, body.encode()):02X}"


def aisstream(kind, body, time, lat=55.5):
    timestamp = f"{time:%F %T}.000000000 +0000 UTC"
    meta = {"MMSI": MMSI, "latitude": lat, "longitude": -11.25, "time_utc": timestamp}
    return json.dumps({"Message": {kind: body}, "MessageType": kind, "MetaData": meta})


def aishub(time):
    ship = {"MMSI": MMSI, "TIME": f"{time:%F %T} GMT", "LONGITUDE": -11.25, "LATITUDE": 55.5}
    return ship | {"NAVSTAT": 5, "TYPE": 80}


STATIC = payload_of(type=5, ship_type=80)
POSITION = payload_of(type=1, lat=55.5, lon=-11.25)
STATIC_LINES = f"{sentence(STATIC[:36], '2,1,3')}\n{sentence(STATIC[36:], '2,2,3')}"
CSV = lines(
    "MMSI,BaseDateTime,LAT,LON,VesselName,VesselType", "{mmsi},{t:%FT%T},55.5,-11.25,A,1024"
)
NMEA = lines(STATIC_LINES, "{unix} " + sentence(POSITION))
FORMS = {
    "MarineCadastre": CSV,
    "MarineCadastre since 2025": lines(
        "mmsi,base_date_time,longitude,latitude,vessel_type", "{mmsi},{t:%F %T},-11.25,55.5,80.0"
    ),
    "Danish": lines(
        "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,Ship type,Cargo type",
        "{t:%d/%m/%Y %T},Class A,{mmsi},55.5,-11.25,Tanker,Category X",
    ),
    "Danish, decimal commas": lines(
        "# Timestamp;Type of mobile;MMSI;Latitude;Longitude;Ship type",
        "{t:%d/%m/%Y %T};Class A;{mmsi};55,5;-11,25;Tanker",
    ),
    "Spire messages": lines(
        "created_at,timestamp,mmsi,msg_type,latitude,longitude,ship_and_cargo_type,nmea",
        f'2024-05-07 00:00:00,{{t:%F %T}} UTC,{{mmsi}},1,55.5,-11.25,,"{sentence(POSITION)}"',
    )
    + f",,{MMSI},5,,,80,\n",
    "Spire web services": lines(
        "mmsi,vessel_type,longitude,latitude,ts_pos_utc",
        "{mmsi},Tanker,-11.25,55.5,{t:%Y%m%d%H%M%S}",
    ),
    "Spire GraphQL": json.dumps(
        {
            "nodes": [
                {
                    "staticData": {"mmsi": MMSI, "shipType": "GAS_CARRIER", "timestamp": "2020"},
                    "lastPositionUpdate": {
                        "timestamp": f"{time:%FT%T}.000Z",
                        "latitude": 55.5,
                        "longitude": -11.25,
                    },
                }
                for time in TIMES
            ]
        },
        indent=1,
    ),
    "AISHub CSV": lines(
        '"MMSI","TSTAMP","LATITUDE","LONGITUDE","NAVSTAT","TYPE"',
        "{mmsi},{unix},33300000,-6750000,5,80",
    ),
    "AISHub JSON": json.dumps([{"ERROR": False}, list(map(aishub, TIMES))]),
    "AISHub JSON, polled": "\n".join(json.dumps([{}, [aishub(time)]]) for time in TIMES),
    "AISHub XML": lines(
        '<?xml version="1.0"?><VESSELS>',
        '<vessel MMSI="{mmsi}" TIME="{unix}" LONGITUDE="-6750000" LATITUDE="33300000" '
        'NAVSTAT="5" TYPE="80"/>',
    )
    + "</VESSELS>",
    "aisstream": "\n".join(
        [
            aisstream("PositionReport", {"Latitude": 55.5, "Longitude": -11.25}, time)
            for time in TIMES
        ]
        + [aisstream("ShipStaticData", {"Type": 80}, TIMES[0], lat=55.4)]
    ),
    "NMEA": NMEA,
    "Gatehouse": lines(
        STATIC_LINES,
        "$PGHP,1,2024,5,6,12,0,{t.second},0,219,,2190047,1,00*13\n" + sentence(POSITION),
    ),
    "joined files": CSV + CSV.splitlines()[0] + "\n\n,,,,,\n",
    "a quote in a name": CSV.replace(",A,", ',"A,', 2),
    "a comma in a name": CSV.replace(",A,", ",A,70,", 1),
}


def traffic_of(path, content=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_traffic([path], own=(), order=None)


def assert_is_the_tanker(traffic, damaged=0):
    assert traffic.classes == {str(MMSI): "Tanker"}
    (track,) = traffic.vessels.values()
    assert track.times.tolist() == [time.timestamp() for time in TIMES]
    assert np.allclose(np.transpose(track.degrees()), [55.5, -11.25])
    assert traffic.damaged == damaged


@pytest.mark.parametrize("block", [logs.BLOCK, 10])
@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_traffic(tmp_path, monkeypatch, form, block):
    monkeypatch.setattr(logs, "BLOCK", block)
    assert_is_the_tanker(traffic_of(tmp_path / "log", FORMS[form]))


@pytest.mark.parametrize("text", [CSV, NMEA], ids=["CSV", "NMEA"])
@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("zst", zstd), ("bz2", bz2)])
def test_a_compressed_log_is_read_whole_or_refused(tmp_path, text, suffix, codec):
    packed = codec.compress(text.encode("utf-16"))
    assert_is_the_tanker(traffic_of(tmp_path / f"log.{suffix}", packed))
    with pytest.raises(UserError, match=r"Cannot read .*Fetch it again"):
        traffic_of(tmp_path / f"log.{suffix}", packed[:-9])


def test_every_log_in_a_zip_is_read(tmp_path):
    header, first, *rest = CSV.splitlines()
    with zipfile.ZipFile(tmp_path / "day.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.txt", "Terms of use")
        archive.writestr("__MACOSX/._a.csv", b"\0\5\26\7")
        archive.writestr("day/a.csv", f"{header}\n{first}")
        archive.writestr("day/b.csv.gz", gzip.compress("\n".join([header, *rest]).encode()))
    assert_is_the_tanker(traffic_of(tmp_path / "day.zip"))


def test_parquet_and_workbooks(tmp_path):
    times = [time.replace(tzinfo=None) for time in TIMES]
    table = pd.DataFrame(
        {"mmsi": float(MMSI), "time": times, "lat": 55.5, "lon": -11.25, "type": 80}
    )
    table.to_parquet(tmp_path / "log.parquet")
    table.to_excel(tmp_path / "log.xlsx")
    assert_is_the_tanker(traffic_of(tmp_path / "log.parquet"))
    assert_is_the_tanker(traffic_of(tmp_path / "log.xlsx"))


@pytest.mark.parametrize(
    ("log", "damage"),
    [
        (CSV, f"{MMSI},2024-05-06T12:01:00,-104.3,11.2,A,80"),
        (CSV, f"{MMSI},2024-05-06T12:01:00,55.5,west,A,80"),
        (CSV, f"{MMSI},2024-05-06T12:01:00,55,5,11,25,A,80"),
        (CSV, f"{MMSI},2024-05-36T12:01:00,55.5,11.2,A,80"),
        (CSV, "?,2024-05-06T12:01:00,55.5,11.2,A,80"),
        (NMEA, f"1714996860 {sentence(POSITION[:17])}"),
        (NMEA, f"1714996860 {sentence(POSITION[:3])}"),
        (NMEA, f"1714996860 {sentence('')}"),
        (NMEA, f"1714996860 {sentence(payload_of(type=5, ship_type=70)[:39])}"),
        (NMEA, f"1714996860 {sentence(STATIC[36:], '2,2,3')}"),
        (NMEA, f"1714996860 {sentence(POSITION)[:30]}"),
        (NMEA, f"1714996860 {sentence(POSITION).replace(',A,', ',B,')}"),
        (NMEA, f"1714996860 {sentence(payload_of(type=1, lat=-104.3, lon=11))}"),
        (FORMS["Gatehouse"], sentence(POSITION)),
        (FORMS["aisstream"], '\n{"Message": {"Posit'),
    ],
    ids=range(15),
)
def test_one_bad_report_is_counted_and_skipped(tmp_path, log, damage):
    assert_is_the_tanker(traffic_of(tmp_path / "log", log + damage), damaged=1)


def test_many_bad_rows_are_refused(tmp_path):
    rows = CSV.partition("\n")[2]
    log = CSV + 9 * rows + 2 * rows.replace("-11.25", "(11.25)")
    with pytest.raises(UserError, match=r"row 32: .*\(11.25\).* in all: 6"):
        traffic_of(tmp_path / "log", log)


def test_a_late_date_settles_the_order_of_earlier_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "BLOCK", 10)
    log = lines("mmsi,time,lat,lon,type", "{mmsi},{t:%d/%m/%Y %T},55.5,-11.25,80")
    assert_is_the_tanker(traffic_of(tmp_path / "log", f"{log}{MMSI},13/05/2024 00:00,91,181,80"))


@pytest.mark.parametrize(
    ("ship_class", "types"),
    {
        "Fishing": ["30", "38", "1001", "Trawler"],
        "Tug": ["1025", "Towing long/wide", "Tug Tow", "Articulated tug and tank barge"],
        "Tanker": ["1024", "GENERAL_TANKER", "Oil Products Tanker", "LNG_CARRIER"],
        "Cargo": ["1004", "DRY_BULK", "CONTAINER", "General Cargo", "ROLL_ON_ROLL_OFF"],
        "Passenger": ["1012", "VEHICLE_PASSENGER", "Ro-Ro/Passenger Ship"],
        "Pleasure": ["1019", "PLEASURE_CRAFT"],
        "High-speed craft": ["HSC", "HIGH_SPEED_CRAFT"],
        "": ["", "0", "39", "86", "1017", "Undefined", "Port tender", "Freight barge"],
    }.items(),
)
def test_ship_types_in_numbers_and_words(ship_class, types):
    assert {CLASSES[class_index(text)] for text in types} == {ship_class}


def test_a_trawler_is_known_in_raw_ais(tmp_path):
    # pyais cannot write type 38. The 40th character holds its low six bits.
    static = payload_of(type=5, ship_type=37)
    trawler = static[:39] + chr(ord(static[39]) + 1) + static[40:]
    log = lines(sentence(trawler), "{unix} " + sentence(POSITION))
    assert traffic_of(tmp_path / "log", log).classes == {str(MMSI): "Fishing"}


@given(
    st.sampled_from([1, 2, 3, 4, 9, 11, 18, 19, 21, 27]),
    st.integers(1, 999_999_999),
    st.floats(1, 89) | st.floats(-89, -1),
    st.floats(-179, 179),
)
def test_positions_come_back_as_pyais_wrote_them(message_type, mmsi, lat, lon):
    (report,), (damaged,) = decode([payload_of(type=message_type, mmsi=mmsi, lat=lat, lon=lon)])
    assert (report["mmsi"], damaged) == (mmsi, False)
    step = 2e-3 if message_type == 27 else 2e-6
    assert (report["lat"], report["lon"]) == pytest.approx((lat, lon), abs=step)


def test_types_come_back_as_pyais_wrote_them():
    messages = [{"type": 5}, {"type": 19}, {"type": 24, "partno": 1}]
    payloads = [payload_of(**message, ship_type=52) for message in messages]
    reports, damaged = decode([*payloads, payload_of(type=24, partno=0, shipname="TUG")])
    assert [CLASSES[index] for index in reports["ship_class"]] == ["Tug", "Tug", "Tug", ""]
    assert not damaged.any()
