"""Three real `serve` processes on loopback, with two backbones between them."""

import threading
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
import soundfile

from fleets import Usv, ask_all, evaluated, fetch, wait_for_peers, wait_until, write_fleet
from helpers import hydrofleet, trained_fleet
from hydrofleet.bundle.loading import Bundle
from hydrofleet.fleet.file import read_fleet
from hydrofleet.registry.lookup import find_bundle

pytestmark = pytest.mark.xdist_group("fleet")
ALL = ["usv-1", "usv-2", "usv-3"]
PATIENT = 60_000


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleet")
    (root / "usvs.yaml").write_text("usvs: [usv-1, {name: usv-2, backbone: compact}, usv-3]")
    settings = "model.head=broad", "model.landmarks=32", f"fleet.file={root / 'usvs.yaml'}"
    return trained_fleet(root, *settings)


@pytest.fixture(scope="module")
def fleet(job):
    return write_fleet(job.store.home.parent / "fleet.yaml", links="line", patience_s=0)


@pytest.fixture(scope="module")
def usvs(job, fleet):
    with ExitStack() as stack:
        started = [Usv(stack, fleet, name, job.home) for name in ALL]
        wait_for_peers(started, 2)
        yield started


@pytest.fixture(scope="module")
def passages(job):
    return evaluated(job.store.path(job.folder))


@pytest.fixture
def files(passages):
    return next(iter(passages))


def participants(responses):
    return [windows[0]["usvs"] for windows, _ in responses]


def test_each_usv_has_the_backbone_that_the_fleet_file_gives_it(job):
    metadata = Bundle.open(find_bundle(job.store, "latest")).metadata
    assert list(map(metadata.backbone_of, metadata.usvs)) == ["dart", "compact", "dart"]


def test_every_usv_gives_the_scores_that_evaluation_computed(usvs, passages):
    for number, (files, rows) in enumerate(passages.items()):
        responses = ask_all(usvs, files, event=f"passage {number}", deadline_ms=PATIENT)
        for usv, file, (windows, _) in zip(usvs, files, responses, strict=True):
            alone = usv.ask(file)[0]
            for window, row, unfused in zip(windows, rows, alone, strict=True):
                assert window["scores"] == pytest.approx(row["scores"], abs=1e-4)
                assert window["scores"] != pytest.approx(unfused["scores"], abs=1e-4)
                assert window["own"] == {"label": unfused["label"], "scores": unfused["scores"]}
                assert (window["usvs"], len(unfused["usvs"])) == (ALL, 1)


def test_ships_heard_at_once_and_far_apart_are_not_mixed_or_waited_for(usvs, files):
    places = [{"lat": 49, "lon": 179.99}, {"lat": 49, "lon": -179.99}, {"lat": 49.5, "lon": 180}]
    responses = ask_all(usvs, files, places, time="2024-05-01T12:00:00+02:00", deadline_ms=PATIENT)
    assert participants(responses) == [ALL[:2], ALL[:2], ALL[2:]]
    assert max(seconds for _, seconds in responses) < 30
    (window, _), _ = responses[2]
    assert window["scores"] == window["own"]["scores"]


def test_a_usv_whose_hydrophone_is_dead_gets_the_others_prediction(usvs, files, tmp_path):
    soundfile.write(tmp_path / "dead.wav", np.zeros(80_000), 8_000)
    responses = ask_all(
        usvs, [tmp_path / "dead.wav", *files[1:]], event="dead", deadline_ms=PATIENT
    )
    deaf, hearing = (windows[0] for windows, _ in responses[:2])
    assert (deaf["own"]["label"], deaf["usvs"]) == ("unknown", ALL[1:])
    assert deaf["scores"] == hearing["scores"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("evnt=1", "evnt"),
        ("time=2024-05-01T12:00:00Z", "all of time, lat and lon"),
        ("time=01/05/2024+12:00&lat=1&lon=1", "time: "),
        ("time=20241301120000&lat=1&lon=1", "time: "),
        ("event=", "event: "),
        ("event=1&lat=nan&lon=1", "lat: "),
        ("event=1&deadline_ms=1e9", "deadline_ms: "),
    ],
)
def test_a_mistake_in_the_query_is_refused(usvs, files, query, message):
    status, text, _ = fetch(usvs[0].port, f"/v1/models/hydrofleet:predict?{query}", files[0])
    assert (status, message in text) == (400, True)


def test_nothing_is_bound_beyond_the_addresses_given(usvs, fleet):
    for usv, member in zip(usvs, read_fleet(fleet).usvs, strict=True):
        bound = {connection.laddr for connection in psutil.Process(usv.process.pid).connections()}
        assert {address.ip for address in bound} == {"127.0.0.1"}
        assert member.address in {f"{address.ip}:{address.port}" for address in bound}


def test_another_usvs_key_is_refused(job, fleet):
    key = fleet.parent / "keys/usv-2.key"
    refused = hydrofleet("serve", "--fleet", fleet, "--usv", "usv-1", "--key", key, status=2)
    assert "is not the key" in refused.stderr


def test_the_rest_answer_when_one_is_killed_in_mid_request_and_the_last_alone(usvs, files):
    sent = usvs[0].metric("sent_bytes_total")

    def kill_once_it_is_waited_for():
        wait_until(lambda: usvs[0].metric("sent_bytes_total") > sent)
        usvs[2].process.kill()

    threading.Thread(target=kill_once_it_is_waited_for).start()
    responses = ask_all(usvs[:2], files, event="killed", deadline_ms=PATIENT)
    assert participants(responses) == [ALL[:2]] * 2
    assert max(seconds for _, seconds in responses) < 30
    usvs[1].process.terminate()
    wait_for_peers(usvs[:1], 0)
    windows, seconds = usvs[0].ask(files[0], event="alone", deadline_ms=PATIENT)
    assert (windows[0]["usvs"], seconds < 30) == (ALL[:1], True)
