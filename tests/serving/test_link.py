"""The link's messages, and nodes that talk through real Zenoh sessions on loopback."""

import asyncio
import socket
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import REGISTRY

from fleets import free_udp_ports, write_fleet
from hydrofleet.config.settings import EventSettings
from hydrofleet.errors import UserError
from hydrofleet.fleet.file import read_fleet
from hydrofleet.fleet.keys import PrivateKey
from hydrofleet_serving.link.envelopes import Envelopes
from hydrofleet_serving.link.matching import Matcher
from hydrofleet_serving.link.membership import membership_of
from hydrofleet_serving.link.messages import (
    Dropped,
    ViewMessage,
    WindowContext,
    decode,
    encode,
    vector_bytes,
)
from hydrofleet_serving.link.node import Node

KEYS = {name: PrivateKey() for name in "abc"}
EVENT, OTHER_EVENT = b"an event", b"another event"


def envelopes(name, model="1", fleet="abc"):
    return Envelopes(KEYS[name], {usv: KEYS[usv].public for usv in fleet}, model)


def sealed(sender, recipient, content=b"a secret vector"):
    return sender.seal(sender.greeted(recipient.greeting()), content)


def refusal(action, *arguments, **options):
    with pytest.raises(Dropped) as caught:
        action(*arguments, **options)
    return caught.value.reason


def view(values=(1, 2), *, index=0, windows=1, request=None, km=None, **context):
    return ViewMessage(
        request=request or np.random.bytes(8),
        index=index,
        windows=windows,
        context=WindowContext(**context, point=None if km is None else (km, 0, 0)),
        vector=None if values is None else vector_bytes(np.array(values)),
        novel=False,
    )


def test_the_context_travels_only_under_the_protocols_name():
    fields = msgpack.unpackb(encode(view(event=EVENT)))
    fields["context"] = fields.pop("moment")
    assert refusal(decode, msgpack.packb(fields), width=2) == "malformed"


def test_only_the_recipient_can_read_a_message_and_only_once():
    a, b, c = map(envelopes, "abc")
    envelope = sealed(a, b)
    assert b"secret" not in envelope
    assert refusal(c.open, envelope) == "altered"
    peer, content = b.open(envelope)
    assert (peer.name, content) == ("a", b"a secret vector")
    assert refusal(b.open, envelope) == "replayed"
    assert refusal(envelopes("b").open, envelope) == "replayed"  # after a restart


def test_a_change_to_any_byte_is_noticed():
    a, b = map(envelopes, "ab")
    envelope = sealed(a, b)
    changed = (
        envelope[:at] + bytes([byte ^ 1]) + envelope[at + 1 :] for at, byte in enumerate(envelope)
    )
    assert {refusal(b.open, altered) for altered in changed} == {"stranger", "altered"}
    assert b.open(envelope)


@given(st.lists(st.integers(0, 29), max_size=60))
def test_in_any_order_each_message_is_accepted_exactly_once(order):
    a, b = map(envelopes, "ab")
    peer = a.greeted(b.greeting())
    sent, accepted = [a.seal(peer, bytes([number])) for number in range(30)], []
    for number in order:
        with suppress(Dropped):
            accepted += b.open(sent[number])[1]
    assert accepted == list(dict.fromkeys(order))


@given(st.binary(max_size=200), st.integers(0, 200))
def test_arbitrary_bytes_are_dropped_and_raise_nothing_else(junk, length):
    a, b = map(envelopes, "ab")
    assert refusal(b.open, sealed(a, b)[: min(length, 150)] + junk)
    assert refusal(b.greeted, a.greeting()[: min(length, 90)] + junk)
    with suppress(Dropped):
        assert decode(encode(view(event=EVENT))[:length] + junk, width=2).request


@pytest.mark.parametrize("values", [[1], [1, 2, 3], [], [1, np.nan], [np.inf, 1], [1e30, 1]])
def test_a_bad_vector_is_dropped(values):
    assert refusal(decode, encode(view(values)), width=2) == "bad_vector"


def participants(local, **others):
    matcher = Matcher(EventSettings())
    for usv, views in others.items():
        for remote in views if isinstance(views, list) else [views]:
            matcher.add(usv, remote)
    return {
        usv: int(remote.floats()[0])
        for usv, remote in matcher.match([local], time.monotonic())[0].items()
    }


@pytest.mark.parametrize(
    ("local", "remote", "fused"),
    [
        ({"event": EVENT}, {"event": EVENT}, True),
        ({"event": EVENT}, {"event": EVENT, "index": 1, "windows": 2}, False),
        ({"event": EVENT}, {"event": EVENT, "values": None}, False),
        ({"event": EVENT}, {"time": 0, "km": 0}, False),
        ({"event": EVENT, "time": 0}, {"event": EVENT, "time": 60}, False),
        ({"event": EVENT, "km": 0}, {"event": EVENT, "km": 50}, False),
        ({"event": EVENT, "time": 0, "km": 0}, {"event": OTHER_EVENT, "time": 0, "km": 0}, False),
        ({"event": EVENT, "time": 0, "km": 0}, {"time": 3, "km": 9}, True),
        ({"event": EVENT, "time": 0}, {"time": 0, "km": 0}, False),
        ({"time": 0, "km": 0}, {"time": 4, "km": 0}, False),
        ({"time": 0, "km": 0}, {"time": 0, "km": 11}, False),
    ],
)
def test_all_that_two_views_say_must_agree(local, remote, fused):
    assert bool(participants(view(**local), b=view(**remote))) == fused


def test_the_nearest_window_in_time_is_taken():
    starts = enumerate([2, 7, 12, 13])  # the last covers the recording's end
    windows = [view([at, 0], time=at, km=0, index=n, windows=4, request=EVENT) for n, at in starts]
    assert [participants(view(time=at, km=0), b=windows) for at in (10, 16)] == [
        {"b": 12},
        {"b": 13},
    ]


@given(st.lists(st.integers(-25, 25), max_size=6))
def test_participants_never_span_more_than_the_hearing_range(places):
    others = {f"usv-{n}": view([km, 0], time=0, km=km) for n, km in enumerate(places)}
    joined = [0, *participants(view(time=0, km=0), **others).values()]
    assert max(joined) - min(joined) <= 10
    assert (len(joined) > 1) == any(abs(km) <= 10 for km in places)


def test_two_events_are_not_joined_through_a_usv_that_names_none():
    b, c = (view(event=event, time=0, km=km) for km, event in enumerate([EVENT, OTHER_EVENT]))
    assert list(participants(view(time=0, km=0), b=b, c=c)) == ["b"]


@pytest.mark.parametrize("times", [(None, None), (0, 2.5)])
def test_the_next_clip_waits_for_the_others_next_clip(times):
    matcher, now = Matcher(EventSettings()), time.monotonic()
    first, second = (view(event=EVENT, time=start) for start in times)
    for index, at in enumerate([times[0], times[1] and 50]):
        assert not matcher.has_finished("b", first, now)
        matcher.add("b", view(event=EVENT, time=at, index=index, windows=2, request=EVENT))
    assert matcher.has_finished("b", first, now)
    assert matcher.match([first], now)[0]
    assert not matcher.has_finished("b", second, now)
    # An id that is used again may be of another ship. A time cannot be.
    assert bool(matcher.match([second], now)[0]) == bool(times[1])
    matcher.add("b", view([7, 0], event=EVENT, time=times[1]))
    assert matcher.has_finished("b", second, now)
    assert matcher.match([second], now)[0]["b"].floats()[0] == 7


def test_a_view_is_stale_after_a_minute():
    matcher, now = Matcher(EventSettings()), time.monotonic()
    matcher.add("b", view(event=EVENT))
    assert matcher.match([view(event=EVENT)], now + 90) == [{}]


@pytest.fixture
def join(tmp_path):
    """Starts a node, inside a running event loop."""
    default_fleet, nodes = read_fleet(write_fleet(tmp_path / "fleet.yaml")), []

    def start(name, *, model="1", fleet=default_fleet, **changes):
        membership = replace(membership_of(fleet, name), **changes)
        nodes.append(Node(membership, EventSettings(), model=model, width=2))
        return nodes[-1]

    yield start
    for node in nodes:
        node.transport.close()


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.01)


async def expect_drop(reason, action):
    def dropped():
        return REGISTRY.get_sample_value("hydrofleet_link_dropped_total", {"reason": reason})

    before, result = dropped(), action()
    await until(lambda: dropped() > before)
    return result


async def matched_usvs(node, seconds=30, **context):
    (others,) = await node.exchange([view(**context)], time.monotonic() + seconds)
    return sorted(others)


def test_a_usv_starts_while_names_are_unknown_and_dials_them_later(join, monkeypatch):
    def unknown(*_):
        raise socket.gaierror

    async def scenario():
        monkeypatch.setattr("hydrofleet_serving.link.node._LOOK_UP_SECONDS", 0.1)
        with monkeypatch.context() as patch:
            patch.setattr(socket, "getaddrinfo", unknown)
            first, second = join("usv-1"), join("usv-2", dial=[])
            await asyncio.sleep(0.5)
            assert not first.peers()
        await until(lambda: first.peers() and second.peers())

    asyncio.run(scenario())


def test_bad_messages_are_dropped_and_counted_and_the_fleet_carries_on(join, tmp_path):
    async def scenario():
        one, two = join("usv-1"), join("usv-2")
        await until(lambda: one.peers() and two.peers())
        (peer,) = two.peers()
        good = two.envelopes.seal(peer, encode(view(event=OTHER_EVENT)))
        two.transport.send(peer.guid, peer.instance, good)
        for reason, envelope in [
            ("replayed", good),
            ("altered", good[:-1] + bytes([good[-1] ^ 1])),
            ("malformed", two.envelopes.seal(peer, b"text")),
            ("bad_vector", two.envelopes.seal(peer, encode(view([np.nan, 1], event=EVENT)))),
            ("bad_vector", two.envelopes.seal(peer, encode(view([1], event=EVENT)))),
        ]:
            await expect_drop(
                reason, partial(two.transport.send, peer.guid, peer.instance, envelope)
            )
        stranger = await expect_drop("stranger", lambda: join("usv-3", key=PrivateKey()))
        await until(lambda: len(stranger.peers()) == 2)
        await expect_drop(
            "stranger", lambda: asyncio.create_task(matched_usvs(stranger, 1, event=EVENT))
        )
        assert await matched_usvs(one, 0.3, event=EVENT) == []
        both = await asyncio.gather(
            matched_usvs(one, event=b"the next"), matched_usvs(two, event=b"the next")
        )
        assert both == [["usv-2"], ["usv-1"]]

    asyncio.run(scenario())


def test_a_usv_on_another_model_is_left_out_and_still_passes_messages_on(join, tmp_path):
    line = read_fleet(write_fleet(tmp_path / "line" / "fleet.yaml", links="line"))

    async def scenario():
        ends = [join(name, fleet=line) for name in ("usv-1", "usv-3")]
        middle = await expect_drop("other_model", lambda: join("usv-2", fleet=line, model="2"))
        await until(lambda: all(node.peers() for node in ends))
        async with asyncio.timeout(20):
            matched = await asyncio.gather(
                *(matched_usvs(node, 60, event=EVENT) for node in (*ends, middle))
            )
        assert matched == [["usv-3"], ["usv-1"], []]

    asyncio.run(scenario())


def test_a_usv_that_comes_late_at_a_new_address_gets_a_long_recording_whole(join):
    def windows():
        request = np.random.bytes(8)
        return [
            view([n, 0], event=EVENT, index=n, windows=100, request=request) for n in range(100)
        ]

    async def scenario():
        one = join("usv-1")
        assert await one.exchange(windows(), time.monotonic() + 30) == [{}] * 100
        two = join("usv-2", listen=[f"127.0.0.1:{free_udp_ports(1)[0]}"])
        await until(two.peers)
        others = await two.exchange(windows(), time.monotonic() + 30)
        assert [views["usv-1"].floats()[0] for views in others] == list(range(100))

    asyncio.run(scenario())


def test_an_address_that_is_taken_is_refused(join):
    async def scenario():
        join("usv-1")
        with pytest.raises(UserError, match="--listen"):
            join("usv-1")

    asyncio.run(scenario())
