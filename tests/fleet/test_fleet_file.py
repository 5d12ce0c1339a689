import json
import stat
from itertools import product

import pytest

from fleets import write_fleet
from helpers import BROAD, hydrofleet, listing_of, request_for, run_steps, tone_folders, write_tone
from hydrofleet.data.shards import read_clip
from hydrofleet.errors import UserError
from hydrofleet.fleet.enrol import enrol
from hydrofleet.fleet.file import read_fleet
from hydrofleet.fleet.keys import PrivateKey
from hydrofleet.runs.notes import data_notes
from hydrofleet.steps.ingest import ingest
from hydrofleet_serving.link.membership import membership_of

ABC = "usvs: [a, b, c]\n"
KEY = str(PrivateKey().public)


@pytest.fixture
def fleet(tmp_path):
    def read(text):
        (tmp_path / "fleet.yaml").write_text(text)
        return read_fleet(tmp_path / "fleet.yaml")

    return read


def placed(*latitudes):
    usvs = (f"{name}: {{position: [{lat}, 0]}}" for name, lat in zip("abc", latitudes, strict=True))
    return f"radio_range_km: 12\nusvs: {{{', '.join(usvs)}}}"


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        (ABC, "ab ac ba bc ca cb"),
        (ABC + "Links: Ring", "ab bc ca"),
        (ABC + "links: line", "ab ba bc cb"),
        (ABC + "links: star", "ab ac ba ca"),
        (ABC + "links: [A->b, c <-> b]", "ab bc cb"),
        (ABC + "links: a <- b -> c", "ba bc"),
        (ABC + "links: [[c, a], [a, b]]", "ab ca"),
        (placed(0, 0.1, 0.2), "ab ba bc cb"),
    ],
)
def test_links(fleet, text, edges):
    assert " ".join("abc"[source] + "abc"[to] for source, to in fleet(text).edges) == edges


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ABC + "links: [a <-> b]", "Cut off from a: c. Add links"),
        (ABC + "links: [a -> b, c -> b]", "Cut off from a: c"),
        (ABC + "links: []", "Cut off from a: b, c"),
        (placed(1, 0, 0.1), "Cut off from b: a. Raise radio_range_km"),
        (ABC + "radio_range_km: 5", "needs a position for a, b, c"),
        (ABC + "links: [a -> d]", "'d' is not among the usvs"),
        (ABC + "links: mesh", "Use ring, line, star, complete"),
        (ABC + "link: ring", "'link' is not known"),
        ("usvs: [a, A]", "a and A have the same name"),
        ("usvs:\n- name: a\n  name: b", "line 3 gives name a second time"),
        (f"usvs: {{a: {{key: {KEY}}}, b: {{key: {KEY}}}}}", "a and b have the same key"),
        (f"usvs: {{a: {{key: {KEY[:9]}{KEY[10:]}A}}}}", "number 1, key: it is cut short"),
        ("usvs: {a: {address: '224.0.0.224:7446'}}", "one host and its port"),
        ("usvs: {a: {address: 'h:1#iface=eth0'}}", "one host and its port"),
        ("usvs: {a: {position: [91, 0]}}", "position"),
        ("usvs: [" + ", ".join(map(str, range(257))) + "]", "at most 256"),
        ("", "'key: value' lines"),
    ],
)
def test_a_mistake_is_named(fleet, text, message):
    with pytest.raises(UserError, match=message):
        fleet(text)


@pytest.mark.parametrize(
    "usvs",
    ["[007, no, a/b]", "\n  007:\n  no: {Key: }\n  a/b:", "\n- Name: 007\n- no\n- name: a/b"],
)
def test_keys_are_made_once_for_their_owner_alone_and_comments_stay(fleet, usvs):
    before = fleet(f"# Spring survey\nusvs: {usvs}")
    assert enrol(before) == dict.fromkeys(["007", "no", "a/b"], True)
    after, text = read_fleet(before.path), before.path.read_text()
    for usv in after.usvs:
        assert PrivateKey.load(after.key_file(usv.name)).public == usv.key
        assert stat.S_IMODE(after.key_file(usv.name).stat().st_mode) == 0o600
    assert (after.names, text.startswith("# Spring survey")) == (before.names, True)
    assert (enrol(after), before.path.read_text()) == ({}, text)
    assert not any(enrol(fleet(f"usvs: {usvs}")).values())
    assert (before.path.parent / "keys/.gitignore").read_text().split() == ["*.key"]
    assert read_fleet(before.path).usvs == after.usvs


def test_one_command_makes_a_fleet_that_can_be_joined(tmp_path):
    printed = json.loads(hydrofleet("keys", tmp_path / "fleet.yaml", "--usvs", 4, "--json").stdout)
    fleet = read_fleet(tmp_path / "fleet.yaml")
    member = membership_of(fleet, None, fleet.key_file("usv-2"))
    assert printed["usvs"][1]["guid"].replace("-", "") == member.key.public.guid.hex()
    assert (member.listen, member.dial) == (
        ["127.0.0.1:7448"],
        ["127.0.0.1:7447", "127.0.0.1:7449"],
    )


def test_a_usv_that_nobody_can_dial_or_be_dialled_by_is_named(tmp_path):
    fleet = read_fleet(write_fleet(tmp_path / "fleet.yaml", ["boat", "", ""], links="line"))
    with pytest.raises(UserError, match="no way to reach usv-3"):
        membership_of(fleet, "usv-1")


def test_a_fleet_file_is_data_and_a_usv_without_any_shares_the_network(fleet, tmp_path, home):
    for name in "north", "south":
        tone_folders(tmp_path / name, Cargo=4, Tug=4)
    (tmp_path / "south/Tug/0.wav").write_bytes(b"")
    path = fleet("links: [s -> n -> new]\nusvs: {s: {data: south}, n: {data: north}, new: }").path
    assert {
        (recording.usv, recording.path.parts[-3]) for recording in listing_of(path).recordings
    } == {
        ("n", "north"),
        ("s", "south"),
    }
    job, outcome = run_steps(path, home, *BROAD, "fusion.method=consensus")
    assert (job.data.usvs, job.edges) == (["s", "n", "new"], [(0, 1), (1, 2)])
    assert (outcome["metrics"]["fleet"]["accuracy"], len(outcome["skipped"])) == (1, 1)


@pytest.mark.parametrize(
    ("usvs", "message"),
    [
        ("[a]", "The data names b"),
        ("{a: , b: {backbone: resnett18}}", "b: No backbone 'resnett18'"),
    ],
)
def test_a_fleet_that_does_not_suit_the_run_is_refused_at_once(
    fleet, tmp_path, home, usvs, message
):
    data = tone_folders(tmp_path / "data", Cargo=3, Tug=3)
    rows = (f"{path},{path.parent.name},b" for path in data.glob("*/*.wav"))
    (data / "manifest.csv").write_text("\n".join(["path,label,usv", *rows]))
    with pytest.raises(UserError, match=message):
        ingest(request_for(data, home, f"fleet.file={fleet(f'usvs: {usvs}').path}"))
    assert not home.exists()


def test_usvs_without_tracks_that_record_at_one_time_stay_in_one_split(fleet, tmp_path, home):
    for usv, day in product("ab", range(10, 22)):
        write_tone(tmp_path / usv / ["Cargo", "Tug"][day % 2] / f"{usv}_202405{day}T120000Z.wav")
    job = ingest(request_for(fleet("usvs: {a: {data: a}, b: {data: b}}").path, home))
    days = [job.load("recordings")["paths"][number][-14:] for number in job.data.clips.recording]
    assert len(set(zip(days, job.data.clips.group, strict=True))) == 12
    assert "involves no fusion" in data_notes(job, [])[0]


def test_simulated_channels_differ_between_usvs_and_keep_the_sound_and_the_split(tmp_path, home):
    data = tone_folders(tmp_path / "data", Cargo=5, Tug=5)
    plain = ingest(request_for(data, home, usvs=3)).data
    job, outcome = run_steps(data, home, *BROAD, "fleet.channels=true", usvs=3)
    clips = job.data.clips
    views = job.data.views(job.data.labelled("test"))
    assert (views.shape, views.min()) == ((2, 3), 0)
    assert clips.split.tolist() == plain.clips.split.repeat(3).tolist()
    assert len({read_clip(job.store, shard, 0).tobytes() for shard in clips.shard}) == 30
    assert outcome["metrics"]["fleet"]["accuracy"] == 1
    assert "its own simulated channel" in job.report.read_text()
