import os
import select
import socket
import socketserver
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import torch

from helpers import (
    TINY_OPTIONS,
    encoded,
    hydrofleet,
    json_lines,
    listing_of,
    summary_of,
    tone,
    write_tone,
)
from hydrofleet.data.splitting.ledger import read_ledger, write_ledger
from hydrofleet.errors import StorageError
from hydrofleet.registry.tracking import connect
from hydrofleet.runs.history import StoredCheckpoints
from hydrofleet.simulation.survey import Survey, simulate
from hydrofleet.storage import s3
from hydrofleet.storage.store import open_store
from servers import minio


def upload(folder, prefix):
    for path in filter(Path.is_file, folder.rglob("*")):
        (prefix / str(path.relative_to(folder))).upload(path)


def keys(prefix):
    return {path.key.removeprefix(f"{prefix.key}/") for path in prefix.objects()}


# tests/node runs a pipeline on SeaweedFS.
@pytest.mark.xdist_group("minio")
@pytest.mark.parametrize("server", [minio], indirect=True)
def test_the_pipeline_runs_from_a_bucket_into_a_bucket(prefix, tmp_path, monkeypatch):
    survey = Survey(usvs=2, vessels=5, seconds=5, labelled=0.8, images=5)
    data, store = prefix / "Ría de Vigo", prefix / "store"
    upload(simulate(tmp_path / "sim", survey).parent, data)
    monkeypatch.setenv("HYDROFLEET_STORE", str(store))
    arguments = "run", data, "--sonar", data / "sonar", *TINY_OPTIONS, "--json"
    (outcome,) = json_lines(hydrofleet(*arguments))
    assert outcome["metrics"]["fleet"]["groups"] == 5
    assert {"clips", "features", "bundles", "ledger"} <= {key.split("/")[0] for key in keys(store)}
    assert f"artifacts/{outcome['run_id']}/artifacts/report.html" in keys(store)
    client = connect(open_store())
    assert client.get_model_version("hydrofleet", "1").source.startswith(f"{store}/bundles/")

    windows = json_lines(hydrofleet("predict", data / "audio", "--model", "latest", "--json"))
    assert [window["path"] for window in windows] == sorted(map(str, (data / "audio").objects()))
    hydrofleet("predict", data / "audio", "--model", "latest", "--out", prefix / "windows.csv")
    assert len((prefix / "windows.csv").read_bytes().splitlines()) == 1 + len(windows)

    # The copies on this machine are only a cache.
    file = next((data / "audio").objects())
    output = hydrofleet("predict", file, "--model", "latest", "--json").stdout
    (cached,) = open_store().root.glob("bundles/*")
    cached.rename(tmp_path / "gone")
    assert hydrofleet("predict", file, "--model", "latest", "--json").stdout == output != ""

    # Another machine finds the work done, and the same split.
    again = hydrofleet(*arguments, home=tmp_path / "another")
    assert " 0 clips computed" in again.stderr
    assert again.stderr.count("reused") == 5  # pre-training, labels only, shared, two USVs
    assert json_lines(again)[0]["metrics"] == outcome["metrics"]


def test_listings_go_past_a_thousand_objects(prefix):
    names = [f"{'Tug' if number % 2 else 'Cargo'}/{number}.wav" for number in range(1_100)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: (prefix / name).write_bytes(b"x"), [*names, "Tug/._1.wav"]))
    s3.S3Path(prefix.bucket, f"{prefix.key}-sibling/Tug/1.wav").write_bytes(b"x")
    assert {recording.path for recording in listing_of(prefix).recordings} == {
        prefix / name for name in names
    }


def test_a_listed_object_costs_only_the_ranges_that_are_read(prefix):
    content = os.urandom(1 << 22)
    (prefix / "a.wav").write_bytes(content)
    requests = []
    s3.client().meta.events.register(
        "after-call.s3",
        lambda model, parsed, **_: requests.append((model.name, parsed.get("ContentLength"))),
    )
    (listed,) = prefix.objects()
    with listed.open() as stream:
        for start in 3_000_000, 3_000_100, 3_000_000:
            stream.seek(start)
            assert stream.read(10) == content[start : start + 10]
    assert requests == [("ListObjectsV2", None), ("GetObject", 1 << 16)]


def test_an_object_that_changes_during_a_read_is_an_error(prefix):
    (path := prefix / "a.wav").write_bytes(bytes(1 << 20))
    stream = path.open()
    stream.read(10)
    path.write_bytes(b"x" * (1 << 20))
    assert b"x" not in stream.read()
    with pytest.raises(StorageError, match="PreconditionFailed"):
        stream.close()


def test_a_bucket_gives_what_the_same_folder_does(prefix, tmp_path):
    data = tmp_path / "data"
    write_tone(data / "audio/a+b #1.wav", seconds=300, rate=32_000)
    (data / "audio/a+b #1.txt").write_text("10\t20\tTug\n200\t290\tCargo\n")
    (data / "audio/cut.flac").write_bytes(encoded(tone(300, 30), 8_000, "FLAC")[:200_000])
    (data / "audio/broken.wav").write_text("no audio")
    upload(data, prefix)
    remote, local = summary_of(prefix), summary_of(data)
    assert str(remote).replace(str(prefix), "") == str(local).replace(str(data), "")
    assert (local["classes"], len(local["skipped"])) == ({"Cargo": 18, "Tug": 2}, 1)
    (manifest := prefix / "lists/clips.csv").write_bytes(
        b"path,end\n..\\audio\\a+b #1.wav,10\ngone.wav,\n"
    )
    assert summary_of(manifest)["clips"] == 2
    assert summary_of(prefix)["clips"] == local["clips"]
    (prefix / "audio/cut.flac").write_bytes(encoded(tone(300, 100), 8_000, "FLAC"))
    assert summary_of(prefix)["clips"] > local["clips"]


def test_refused_data_leaves_the_bucket_as_it_was(prefix, tmp_path, monkeypatch):
    for name in ("Tug/a.wav", "Cargo/a.wav"):
        write_tone(tmp_path / "data" / name)
    monkeypatch.setenv("HYDROFLEET_STORE", str(prefix))
    assert "Too few vessels" in hydrofleet("run", tmp_path / "data", status=2).stderr
    assert keys(prefix) == set()


@pytest.mark.parametrize(
    ("bucket", "secret", "cause"),
    [("no-such-bucket", None, "NoSuchBucket"), ("fleet", "wrong", "403")],
)
def test_a_bucket_that_cannot_be_used_gets_one_message(server, monkeypatch, bucket, secret, cause):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret or os.environ["AWS_SECRET_ACCESS_KEY"])
    (line,) = hydrofleet("ingest", f"s3://{bucket}/data", status=2).stderr.splitlines()
    assert cause in line


@contextmanager
def failing_link(port, monkeypatch, budgets):
    """Relays to the server, and drops each connection after the next byte count in `budgets`."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            left = next(budgets, float("inf"))
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                while left > 0 and (ready := select.select([self.request, far], [], [], 5)[0]):
                    if not (content := ready[0].recv(1 << 14)):
                        return
                    (far if ready[0] is self.request else self.request).sendall(content)
                    left -= len(content)

    with (
        socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay,
        monkeypatch.context() as patch,
    ):
        relay.daemon_threads = True
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{relay.server_address[1]}")
        s3.client.cache_clear()
        try:
            yield
        finally:
            relay.shutdown()
            s3.client.cache_clear()


def test_requests_and_bodies_that_break_off_are_tried_again(server, prefix, monkeypatch):
    (prefix / "Tug/a.wav").write_bytes(encoded(tone(300, 200), 8_000))
    budgets = iter([0, 30_000, 400_000, 400_000])
    with failing_link(server, monkeypatch, budgets):
        summary = summary_of(prefix)
    assert (summary["clips"], summary["flagged"], list(budgets)) == (40, [], [])


def test_a_link_that_stays_down_is_an_error_and_not_a_short_recording(server, prefix, monkeypatch):
    (prefix / "Tug/a.wav").write_bytes(encoded(tone(300, 200), 8_000))
    with failing_link(server, monkeypatch, iter([1_500_000] * 99)), pytest.raises(StorageError):
        summary_of(prefix)
    assert summary_of(prefix)["clips"] == 40


def test_a_checkpoint_is_there_for_another_machine_until_it_is_removed(prefix, tmp_path):
    def on(machine):
        return StoredCheckpoints(
            open_store(tmp_path / machine, str(prefix)), "checkpoints/a.safetensors"
        )

    first = on("first")
    for step in 1, 2:
        first.save({"step": torch.tensor(step)})
    assert on("second").load()["step"] == 2
    first.store.remove(first.name)
    assert first.load() is on("third").load() is None


def test_one_machine_at_a_time_holds_the_store_and_a_dead_one_loses_it(prefix, tmp_path):
    inside, holders = [], []

    def hold(machine):
        with open_store(tmp_path / str(machine), str(prefix)).exclusive():
            inside.append(machine)
            time.sleep(0.1)
            holders.append(len(inside))
            inside.remove(machine)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(hold, range(4)))
    assert holders == [1] * 4
    claims = [(prefix / "lock").claim(stale_seconds=age) for age in (60, 60, -1)]
    assert claims == [True, False, True]


def test_a_store_can_be_held_from_an_empty_disk(prefix, tmp_path):
    store = open_store(tmp_path / "new", str(prefix))
    with store.locked(), store.exclusive():
        assert (prefix / "lock").is_file()


def test_a_machine_does_not_hold_out_what_another_has_just_trained_on(prefix, tmp_path):
    first, second = (open_store(tmp_path / name, str(prefix)) for name in "ab")
    assert read_ledger(second) == {}
    write_ledger(first, {"vessel:ada": "train"})
    with pytest.raises(StorageError, match="Another machine"):
        write_ledger(second, {"vessel:ada": "test"})
