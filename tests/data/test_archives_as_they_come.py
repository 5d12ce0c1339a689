"""Zones, duty cycles and duplicates in `label` and `ingest`."""

import csv
from datetime import timedelta

import pytest

from helpers import hydrofleet, listing_of, remarks, request_for, summary_of
from hydrofleet.config.settings import Recipe
from hydrofleet.data.intake import import_recordings
from hydrofleet.data.splitting.ledger import write_ledger
from hydrofleet.steps.new_data import check_new_data
from hydrofleet.storage.store import open_store
from recorders import NOON, noise, write, xwav


def taken(data, *overrides):
    return import_recordings(listing_of(data, *overrides), open_store(), Recipe())


def write_log(path, header, row, minutes):
    times = (f"{NOON + timedelta(minutes=minute):%FT%TZ}" for minute in minutes)
    path.write_text("\n".join([header, *(row.format(time) for time in times)]))
    return path


def test_label_follows_zones_and_pauses_and_counts_a_recording_once(tmp_path):
    folder = tmp_path / "recordings"
    for name in "a_20240520_050000.wav", "a_20240520_050000.flac", "b_20240520_093000-0230.wav":
        write(folder / name, noise(10))
    (folder / "c.x.wav").write_bytes(xwav({0: noise(7), 7_200: noise(8)}))
    track = write_log(tmp_path / "usv.csv", "time,lat,lon", "{},48.5,-123.5", range(-20, 140))
    columns, tanker = "mmsi,time,lat,lon,ship type", "316000111,{},48.505,-123.5,80"
    ais = write_log(tmp_path / "ais.csv", columns, tanker, range(-20, 20))
    far = write_log(tmp_path / "far.csv", columns, "316000222,{},48.9,-123.5,70", range(-20, 20))
    logs = "--ais", ais, "--ais", far, "--track", track
    hydrofleet("label", folder, *logs, "--zone", "a=America/Vancouver")
    rows = csv.DictReader((folder / "manifest.csv").read_text("utf-8-sig").splitlines())
    assert [(row["path"][0], row["label"], row["start"], row["end"]) for row in rows] == [
        ("a", "Tanker", "0", "10.000"),
        ("b", "Tanker", "0", "10.000"),
        ("c", "Tanker", "0", "7.000"),
        ("c", "", "7", "15.000"),
    ]
    assert listing_of(folder).recordings[0].timestamp.time == NOON.timestamp()


def test_usvs_meet_by_their_zones_and_headers(tmp_path):
    write(tmp_path / "a_20240520_051000.wav", noise(5))
    (tmp_path / "b_240520_120000.x.wav").write_bytes(
        xwav({0: noise(5, seed=1), 600: noise(5, seed=2)})
    )
    write_log(tmp_path / "tracks.csv", "usv,time,lat,lon", "a,{0},48,9\nb,{0},48,9", range(20))
    assert taken(tmp_path).multiview_samples == []
    assert taken(tmp_path, "data.zone=a=America/Vancouver").multiview_samples == [[(0, 0), (1, 1)]]


def test_stating_a_zone_moves_no_recording_to_another_split(tmp_path):
    for hour in range(20):
        write(tmp_path / "Tug" / f"bow_20240520_{hour:02}0000.wav", noise(1, seed=hour))
    before = taken(tmp_path).partition
    write_ledger(open_store(), before.changes)
    assert ["test"] in before.splits
    for zone in "America/Vancouver", "UTC+2":
        after = taken(tmp_path, f"data.zone={zone}").partition
        write_ledger(open_store(), after.changes)
        assert after.splits == before.splits


def test_a_duplicate_is_trained_on_once(tmp_path):
    for name in "a.wav", "a.flac":
        write(tmp_path / "Tug" / name, noise(10))
    summary = summary_of(tmp_path)
    assert summary["classes"] == {"Tug": 2}
    assert "the same recording as" in remarks(summary, "skipped")["a.flac"]


@pytest.mark.parametrize(
    ("rows", "kept"),
    [
        (["a.wav,,,", "a.flac,Tug,,"], ["Tug"]),
        (["a.wav,,,", "a.flac,Tug,0,5", "a.flac,,5,10"], ["Tug", ""]),
        (["a.wav,Tug,0,5", "a.flac,Tug,,"], ["Tug", "Tug"]),
        (["a.wav,Tug,0,5", "a.flac,Cargo,5,10"], ["Tug", "Cargo"]),
    ],
)
def test_no_label_is_lost_with_a_duplicate(tmp_path, rows, kept):
    write(tmp_path / "a.wav", noise(10))
    write(tmp_path / "a.flac", noise(10) / 2)
    (tmp_path / "manifest.csv").write_text("\n".join(["path,label,start,end", *rows]))
    intake = taken(tmp_path)
    assert [item.recording.label for item in intake.stored] == kept
    assert set(intake.partition.groups) == {0}
    assert sum(key.startswith("file:") for key in intake.partition.keys[0]) == 2


def test_a_recording_is_not_dropped_for_an_excerpt_of_it(tmp_path):
    write(tmp_path / "Tug/r_20240101_120000.wav", noise(60)[: len(noise(10))])
    write(tmp_path / "unlabelled/r_20240101_120000.flac", noise(60))
    summary = summary_of(tmp_path)
    assert (summary["classes"], summary["unlabelled"]) == ({"Tug": 2}, 12)


def test_a_scheduled_run_sees_a_change_of_zone(tmp_path, home):
    write(tmp_path / "Tug/r_20240101_120000.wav", noise(5))
    zones = "UTC-7", "UTC-7", "America/Vancouver"
    news = [check_new_data(request_for(tmp_path / "Tug", home, f"data.zone={z}")) for z in zones]
    assert news[0] == news[1] != news[2]
