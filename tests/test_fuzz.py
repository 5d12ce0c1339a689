"""Each of our parsers gives a result or a clear error for mangled copies of a good input.

HYDROFLEET_FUZZ sets the number of copies, for a longer run than CI's.
"""

import io
import math
import os
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import encoded, listing_of, tone, write_tone
from hydrofleet.ais.traffic import read_traffic
from hydrofleet.errors import UserError
from hydrofleet.fleet.file import read_fleet
from hydrofleet.media.audio_file import open_audio
from hydrofleet.media.windowing import cut_windows
from hydrofleet.simulation.logs import Logs
from hydrofleet.tables.tracks import read_tracks
from hydrofleet.timestamps.file_names import read_timestamp
from hydrofleet.timestamps.parsing import parse_times
from hydrofleet_serving.link.messages import (
    Dropped,
    ViewMessage,
    WindowContext,
    decode,
    encode,
    vector_bytes,
)

fuzzed = settings(max_examples=int(os.environ.get("HYDROFLEET_FUZZ", 150)))
AWKWARD = [
    *(character.encode() for character in '\0\t\n\r",;.-:/\\*[{&é'),
    b"\xff",
    b"1e999",
    b"nan",
    b"9" * 30,
    b"-1",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 9_999), st.integers(0, 6), st.sampled_from(AWKWARD) | st.binary(max_size=4)
    ),
    min_size=1,
    max_size=4,
)
TABLES = {
    "manifest.csv": "path,label,vessel,start,end,split\nTanker/1.wav,Tug,Ada,0,2.5,train\n",
    "Tanker/tanker-metafile": "1,80,ADA ,20171116,002044,6,1200\n2,80,BO,20171117,012044,6,900\n",
    "Tanker/1.txt": "0.000000\t2.500000\tTug\n\\\t10.0\t900.0\n3\t6\tCargo\n",
    "a.selections.txt": (
        "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\tAnnotation\n"
        "1\t0.5\t3\t1.wav\t0.5\tTug\n2\t7\t9\t2.wav\t1\tCargo\n"
    ),
}


def mangled(content, edits):
    for place, removed, added in edits:
        at = place % (len(content) + 1)
        content = content[:at] + added + content[at + removed :]
    return content


@pytest.fixture(scope="module", params=TABLES)
def table(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("fuzz")
    for name in "1.wav", "2.wav":
        write_tone(root / "Tanker" / name, seconds=6, rate=2_000)
    plain = listing_of(root).recordings
    (root / request.param).write_text(TABLES[request.param])
    assert listing_of(root).recordings != plain
    return root, request.param


@fuzzed
@given(EDITS)
def test_manifests_metafiles_and_label_tables(table, edits):
    root, name = table
    (root / name).write_bytes(mangled(TABLES[name].encode(), edits))
    with suppress(UserError):
        for recording in listing_of(root).recordings:
            assert 0 <= recording.start < (math.inf if recording.end is None else recording.end)


@fuzzed
@given(EDITS)
def test_tracks(tmp_path_factory, edits):
    good = (
        b"usv,time,lat,lon\na,2024-05-01T12:30:00Z,49.07,-123.3\na,20/05/2024 1:30 PM,49.1,-123.4\n"
    )
    (path := tmp_path_factory.getbasetemp() / "tracks.csv").write_bytes(mangled(good, edits))
    with suppress(UserError):
        for track in read_tracks([path], None).values():
            assert np.isfinite(track.at(track.times)).all()


@fuzzed
@given(EDITS)
def test_ais_logs(tmp_path_factory, edits):
    logs = Logs()
    logs._send(1.7e9, type=5, mmsi=316_001_234, ship_type=70)
    logs._send(1.7e9, type=1, mmsi=316_001_234, lat=49, lon=-123, speed=9)
    path = tmp_path_factory.getbasetemp() / "ais.nmea"
    path.write_bytes(mangled("\n".join(logs.ais).encode(), edits))
    with suppress(UserError):
        assert read_traffic([path], own=(), order=None).damaged <= len(logs.ais) + 4 * len(edits)


@fuzzed
@given(EDITS)
def test_fleet_files(tmp_path_factory, edits):
    good = b"usvs:\n  - name: a\n    address: 127.0.0.1:7447\n  - name: b\ndeadline_ms: 500\n"
    (path := tmp_path_factory.getbasetemp() / "fleet.yaml").write_bytes(mangled(good, edits))
    with suppress(UserError):
        names = read_fleet(path).names
        assert 0 < len(names) == len(set(names))


@fuzzed
@given(EDITS)
def test_wav_headers(edits):
    content = encoded(tone(300, 2, 2_000), 2_000, subtype="PCM_16")
    stream = io.BytesIO(mangled(content[:44], edits) + content[44:])
    with suppress(UserError), open_audio(stream) as sound:
        assert all(len(window.samples) == 110_250 for window in cut_windows(sound))


@fuzzed
@given(
    st.sampled_from(["A.20240501T123005.25+02:00", "7025.240501123005", "5/20/2024 1:30 PM"]), EDITS
)
def test_timestamps(good, edits):
    text = os.fsdecode(mangled(good.encode(), edits))
    if timestamp := read_timestamp(text):
        assert 1_899 <= datetime.fromtimestamp(timestamp.time, UTC).year <= 2_100
    with suppress(UserError):
        assert np.isfinite(parse_times([text], [1], "", None)).all()


@given(
    st.datetimes(datetime(2000, 1, 1), datetime(2099, 1, 1)),
    st.sampled_from(["bow_%Y%m%dT%H%M%SZ", "6767.%y%m%d%H%M%S", "%Y-%m-%d_%H-%M-%S"]),
)
def test_any_time_comes_back_from_a_files_name(time, style):
    assert (
        read_timestamp(f"{time:{style}}").time
        == time.replace(microsecond=0, tzinfo=UTC).timestamp()
    )


@given(
    st.lists(
        st.tuples(st.integers(1, 99), st.text("ab =é", min_size=1).filter(str.strip)),
        min_size=1,
        max_size=5,
    )
)
def test_any_labels_come_back_from_an_audacity_table(tmp_path_factory, parts):
    folder = tmp_path_factory.getbasetemp() / "audacity"
    write_tone(folder / "a.wav", seconds=6, rate=2_000)
    ends = np.cumsum([length for length, _ in parts]) / 100
    rows = [
        (round(end - length / 100, 2), end, f"{name.strip()}{n}")
        for n, (end, (length, name)) in enumerate(zip(ends, parts, strict=True))
    ]
    (folder / "a.txt").write_text("".join(f"{start}\t{end}\t{name}\n" for start, end, name in rows))
    labelled = [recording for recording in listing_of(folder).recordings if recording.label]
    segments = [(recording.start, recording.end, recording.label) for recording in labelled]
    assert segments == [(start, end, " ".join(name.split())) for start, end, name in rows]


@fuzzed
@given(EDITS)
def test_link_messages(edits):
    context, vector = WindowContext(time=1.5, point=(1, 2, 3)), vector_bytes(np.ones(4))
    view = ViewMessage(
        request=bytes(8), index=1, windows=2, context=context, vector=vector, novel=False
    )
    assert decode(encode(view), width=4) == view
    with suppress(Dropped):
        message = decode(mangled(encode(view), edits), width=4)
        assert decode(encode(message), width=4) == message
        assert not isinstance(message, ViewMessage) or np.isfinite(message.floats()).all()
