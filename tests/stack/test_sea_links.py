"""Three USVs in a line, each in a network namespace, with the kernel dropping their packets."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from fleets import Usv, ask_all, evaluated, wait_for_peers, wait_until, wired, write_fleet
from helpers import BROAD, trained_fleet

pytestmark = pytest.mark.xdist_group("namespaces")
ALL = ["usv-1", "usv-2", "usv-3"]
LONG_DEADLINE_MS = 60_000
EVENTS = count()


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return trained_fleet(tmp_path_factory.mktemp("fleet"), *BROAD)


@pytest.fixture(scope="module")
def started(job):
    addresses = [f"10.0.0.{number}" for number in (1, 2, 3)]
    fleet = write_fleet(job.store.home.parent / "fleet.yaml", addresses, links="line")
    with wired((1, 2), (2, 3)) as hosts, ExitStack() as stack:
        for host in hosts:
            host.lose(30)  # The USVs must also discover each other despite the loss.
        yield [
            Usv(stack, fleet, name, job.home, host=host)
            for name, host in zip(ALL, hosts, strict=True)
        ]


@pytest.fixture
def usvs(started):
    wait_for_peers(started, 2)
    yield started
    for usv in started:
        usv.host.lose(0)


@pytest.fixture(scope="module")
def passages(job):
    return evaluated(job.store.path(job.folder))


def participants(usvs, passages, deadline_ms=LONG_DEADLINE_MS):
    responses = ask_all(usvs, next(iter(passages)), event=next(EVENTS), deadline_ms=deadline_ms)
    return [windows[0]["usvs"] for windows, _ in responses]


def test_with_30_percent_lost_on_each_of_two_hops_the_scores_are_still_exact(usvs, passages):
    for files, rows in [*passages.items()] * 4:
        for windows, _ in ask_all(usvs, files, event=next(EVENTS), deadline_ms=LONG_DEADLINE_MS):
            for window, row in zip(windows, rows, strict=True):
                assert window["scores"] == pytest.approx(row["scores"], abs=1e-4)
    assert min(usv.host.dropped() for usv in usvs) > 50


def test_messages_wait_out_a_short_break(usvs, passages):
    usvs[2].host.lose(100)
    with ThreadPoolExecutor() as pool:
        pending = pool.submit(participants, usvs, passages)
        time.sleep(2)
        assert not pending.done()
        usvs[2].host.lose(0)
        assert pending.result() == [ALL] * 3


def test_a_split_fleet_fuses_in_parts_and_then_heals(usvs, passages):
    usvs[2].host.lose(100)
    usvs[1].host.run("nft add rule inet sea in iifname to3 drop")
    assert participants(usvs, passages) == [ALL[:2], ALL[:2], ALL[2:]]
    for usv in usvs:
        usv.host.lose(0)
    wait_for_peers(usvs, 2)
    assert participants(usvs, passages) == [ALL] * 3


def test_a_usv_is_still_reached_by_name_after_its_address_changes(usvs, passages):
    middle, moving = (usv.host for usv in usvs[1:])
    moving.run("ip address flush dev to2")
    moving.run("ip address add 10.0.9.9 peer 10.0.0.2 dev to2")
    middle.run("ip route add 10.0.9.9 dev to3")
    wait_until(lambda: participants(usvs, passages, 3_000) == [ALL] * 3)
    time.sleep(6)  # The links to its old address expire in this time.
    assert participants(usvs, passages) == [ALL] * 3
