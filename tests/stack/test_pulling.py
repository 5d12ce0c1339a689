"""USVs that pull their models, as real `serve` processes on MinIO. The tests run in order."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from clusters import register_broken_version, use
from fleets import fetch, free_udp_ports, wait_until, write_fleet
from helpers import BROAD, command, environment, run_steps, tone_folders, write_tone
from hydrofleet.errors import UserError
from hydrofleet.registry.versions import find_version
from hydrofleet.storage.s3 import S3Path
from hydrofleet.storage.store import open_store
from hydrofleet_serving.deployment.channel import Channel
from hydrofleet_serving.deployment.releases import deploy_version
from hydrofleet_serving.deployment.targets import RolloutFailed
from hydrofleet_serving.pulling import Puller
from servers import free_ports, minio, s3_server, start, stop

pytestmark = pytest.mark.xdist_group("pulling")
STORE = "s3://fleet/store"
CHANNEL = Channel.of(S3Path.parse(STORE))


class Boat:
    def __init__(self, stack, root, name):
        self.stack, self.root, self.name, (self.port,) = stack, root, name, free_ports(1)
        self.process = None

    def boot(self, *options, **variables):
        self.halt()
        options += f"--usv={self.name}", f"--key={self.root}/keys/{self.name}.key"
        serve = command("serve", f"--pull={STORE}", "--pull-seconds=0.3", *options)
        variables = environment(self.root / self.name) | variables
        log = self.root / f"{self.name}.log"
        self.process = start(self.stack, [*serve, f"--port={self.port}"], log, env=variables)

    def halt(self):
        if self.process:
            stop(self.process)

    def classes(self):
        _, text, _ = fetch(self.port, "/v1/models/hydrofleet:predict", self.root / "asked.wav")
        return len(json.loads(text)["predictions"][0]["scores"])

    def state(self):
        report = CHANNEL.report(self.name)
        current = report and report.announcement == CHANNEL.announcement().id
        return current and (report.state, report.serving)


@pytest.fixture(scope="module")
def sea(tmp_path_factory):
    """Version 1 knows two classes and version 2 three, which tells them apart."""
    root = tmp_path_factory.mktemp("sea")
    (root / "s3").mkdir()
    with ExitStack() as stack:
        stack.enter_context(s3_server(minio, root / "s3"))
        variables = {"HYDROFLEET_STORE": STORE, "HYDROFLEET_HOME": str(root / "shore")}
        use(variables, stack.enter_context(pytest.MonkeyPatch.context()))
        fleet = write_fleet(root / "fleet.yaml", extras={n: {"pull": True} for n in (1, 2, 3)})
        for counts in {"Cargo": 20, "Tug": 20}, {"Cargo": 20, "Tug": 20, "Tanker": 20}:
            data = tone_folders(root / "data", **counts)
            run_steps(data, root / "shore", *BROAD, f"fleet.file={fleet}")
        write_tone(root / "asked.wav", 60)
        boats = [Boat(stack, root, name) for name in ("usv-1", "usv-2")]
        yield SimpleNamespace(root=root, fleet=str(fleet), boats=boats, variables=variables)


@pytest.fixture
def deploy(sea, home, monkeypatch):
    use(sea.variables, monkeypatch)

    def deploy(version):
        store = open_store()
        return list(
            deploy_version(store, find_version(store, str(version)), sea.fleet, 60).values()
        )

    return deploy


def test_with_every_boat_silent_the_others_wait_for_the_canary(sea, deploy):
    canary, other = sea.boats
    assert deploy(1) == ["pending"] * 3
    other.boot()
    wait_until(lambda: other.state() == ("waiting", None))
    canary.boot()
    wait_until(lambda: canary.state() == other.state() == ("ready", 1))


def test_a_switch_drops_no_request(sea, deploy):
    boat, answers, done = sea.boats[1], [], threading.Event()
    wait_until(lambda: "Serving" in (sea.root / "usv-2.log").read_text())

    def ask():
        while not done.wait(0.05):
            answers.append(None)  # It stays if the request fails.
            answers[-1] = boat.classes()

    asker = threading.Thread(target=ask)
    wait_until(lambda: fetch(boat.port, "/v2/health/ready")[0] == 200)
    asker.start()
    try:
        assert deploy(2) == ["ready", "ready", "pending"]
        wait_until(lambda: 3 in answers)
    finally:
        done.set()
        asker.join()
    assert (answers[0], sorted(answers)) == (2, answers)
    wait_until(lambda: "hydrofleet_link_peers 1.0" in fetch(boat.port, "/metrics")[1])


def test_a_change_of_addresses_is_followed_and_one_that_cannot_work_is_refused(sea, deploy):
    fleet, boat = Path(sea.fleet), sea.boats[0]
    document = yaml.safe_load(fleet.read_text())
    for address, outcome in [
        (f"127.0.0.1:{free_udp_ports(1)[0]}", nullcontext()),
        ("192.0.2.1:7447", pytest.raises(RolloutFailed, match="Cannot listen")),
    ]:
        working, document["usvs"][0]["address"] = fleet.read_text(), address
        fleet.write_text(yaml.safe_dump(document))
        with outcome:
            deploy(2)
        wait_until(lambda: "hydrofleet_link_peers 1.0" in fetch(boat.port, "/metrics")[1])
    fleet.write_text(working)


def test_a_broken_version_stops_at_the_canary_which_keeps_its_model(sea, deploy):
    with pytest.raises(RolloutFailed, match=r"usv-1 refused version 3, and has version 2.*damaged"):
        deploy(register_broken_version())
    assert CHANNEL.announcement().version == 2
    assert [boat.classes() for boat in sea.boats] == [3, 3]
    assert "Version 3: failed" not in (sea.root / "usv-2.log").read_text()


def test_a_boat_reboots_with_no_link_and_follows_a_rollback_later(sea, deploy):
    boat, log = sea.boats[1], sea.root / "usv-2.log"
    boat.boot(AWS_ENDPOINT_URL=f"http://127.0.0.1:{free_ports(1)[0]}", AWS_MAX_ATTEMPTS="1")
    wait_until(lambda: "No word from shore" in log.read_text())
    assert boat.classes() == 3
    boat.boot()
    assert deploy(1)[:2] == ["ready", "ready"]
    assert boat.classes() == 2


def test_a_deployment_that_another_overtakes_fails_and_leaves_the_other_in_force(sea, deploy):
    for boat in sea.boats:
        boat.halt()
    earlier = CHANNEL.announcement()
    with ThreadPoolExecutor() as pool:
        overtaken = pool.submit(deploy, 2)
        wait_until(lambda: CHANNEL.announcement().version == 2)
        CHANNEL.announce(other := earlier.model_copy(update={"id": "other"}))
        with pytest.raises(UserError, match="Another deployment"):
            overtaken.result()
    assert CHANNEL.announcement() == other


def test_a_boat_whose_link_cannot_open_is_not_ready_and_serves_what_it_has(sea, deploy):
    new, old = Boat(sea.boats[0].stack, sea.root, "usv-3"), sea.boats[0]
    for boat in new, old:
        boat.boot("--listen=192.0.2.1:7447")  # It has no such address.
    wait_until(lambda: new.state() == ("failed", None) and old.state() == ("ready", 1))
    wait_until(lambda: "Serving alone" in (sea.root / "usv-1.log").read_text())
    assert old.classes() == 2
    new.halt()


def test_a_version_that_killed_the_endpoint_is_not_tried_again(sea, deploy, monkeypatch):
    for boat in sea.boats:
        boat.halt()
    CHANNEL.announce(CHANNEL.announcement().model_copy(update={"id": "new", "version": 9}))
    monkeypatch.setenv("HYDROFLEET_HOME", str(sea.root / "usv-1"))

    def die(*_):
        raise SystemExit

    arguments = STORE, "usv-1", sea.root / "keys/usv-1.key", (), 1, print
    with pytest.raises(SystemExit):
        Puller(*arguments).poll(die)
    Puller(*arguments).poll(die)
    assert sea.boats[0].state() == ("failed", 1)
