import shutil

import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers import cut, listing_of, snapshot, summary_of, tone, tone_folders, write_tone
from hydrofleet.config.settings import FrontEnd, Recipe
from hydrofleet.data.dataset import build_dataset
from hydrofleet.data.feature_cache import FeatureCache
from hydrofleet.data.intake import import_recordings
from hydrofleet.data.shards import read_shard
from hydrofleet.data.splitting.ledger import write_ledger
from hydrofleet.errors import UserError
from hydrofleet.features import Extractor
from hydrofleet.storage.store import Store, open_store


def fill(cache):
    return cache.fill(np.arange(len(cache.clips.row)), torch.device("cpu"))


def cache_of(data, **front_end):
    intake = import_recordings(listing_of(data), open_store(), Recipe())
    dataset = build_dataset(intake.stored, intake.partition, usvs=1)
    return FeatureCache(open_store(), dataset.clips, FrontEnd(**front_end))


def test_a_failed_write_leaves_nothing(home):
    def fail_halfway():
        with open_store().writing("entry") as path:
            path.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert snapshot(home) == {}


def test_long_recordings_fill_several_shards_that_keep_the_audio(tmp_path):
    path = write_tone(tmp_path / "data/Tug/long.wav", seconds=330, rate=4_000)
    (item,) = import_recordings(listing_of(tmp_path / "data"), open_store(), Recipe()).stored
    assert [len(starts) for _, starts in item.record.shards] == [64, 2]
    last = read_shard(open_store(), item.record.shards[1][0])[1]
    np.testing.assert_allclose(last, cut(path.read_bytes())[-1].samples, atol=1e-3)


def test_only_new_or_changed_audio_is_featurised(tmp_path):
    data = tone_folders(tmp_path / "data", Tug=3, Cargo=3)
    assert fill(cache_of(data)) == 6
    assert fill(cache_of(data)) == 0
    assert fill(cache_of(shutil.copytree(data, tmp_path / "moved"))) == 0
    write_tone(data / "Tug/new.wav", seconds=10)
    write_tone(data / "Tug/0.wav", hertz=999)
    assert fill(cache_of(data)) == 3
    assert fill(cache_of(data, cqt_fmin=16)) == 8


def test_cached_features_are_those_that_serving_computes(tmp_path):
    path = write_tone(tmp_path / "data/Tug/a.wav", seconds=10)
    cache = cache_of(tmp_path / "data")
    fill(cache)
    direct = Extractor(FrontEnd())(torch.from_numpy(cut(path.read_bytes())[1].samples)[None])
    maps, profiles = cache[np.array([1, 0])]
    torch.testing.assert_close(profiles[:1], direct.profile, atol=0.5, rtol=0)
    error = (maps.float() - direct.maps).abs()
    assert error[0].quantile(0.99) < 0.1 < error[1].median()


def test_ingest_lists_what_it_skips_and_finds_copies(tmp_path):
    data = tone_folders(tmp_path / "data", Tug=2)
    (data / "Tug/broken.wav").write_text("not audio")
    soundfile.write(data / "Tug/silent.wav", np.zeros(16_000), 8_000)
    soundfile.write(data / "Tug/blip.wav", tone(300, 0.2), 8_000)
    soundfile.write(data / "Tug/copy.flac", *soundfile.read(data / "Tug/0.wav", dtype="int16"))
    summary = summary_of(data)
    reasons = {item["path"].rsplit("/", 1)[1]: item["reason"] for item in summary["skipped"]}
    assert reasons.keys() == {"broken.wav", "silent.wav", "blip.wav"}
    assert reasons["silent.wav"] == "silent"
    assert (summary["recordings"], summary["classes"]) == (3, {"Tug": 3})
    assert summary["sides"]["train"]["Tug"]["groups"] == 2
    assert "two classes" in summary["problem"]


@settings(max_examples=3)
@given(st.integers(0, 1_000))
def test_one_per_cent_more_is_all_that_is_featurised_and_moves_no_vessel(tmp_path_factory, seed):
    root, rng = tmp_path_factory.mktemp("growing"), np.random.default_rng(seed)
    store, rows = Store(root / "home"), ["path,label,vessel"]

    def grow(count):
        for vessel in rng.integers(60, size=count):
            path = write_tone(root / f"{len(rows)}.wav", seconds=1, rate=2_000)
            rows.append(f"{path.name},{('Tug', 'Cargo', '')[vessel % 3]},{vessel}")
        (root / "list.csv").write_text("\n".join(rows))
        intake = import_recordings(listing_of(root / "list.csv"), store, Recipe())
        write_ledger(store, intake.partition.changes)
        clips = build_dataset(intake.stored, intake.partition, usvs=1).clips
        sides = {
            item.recording.vessel: side[0]
            for item, side in zip(intake.stored, intake.partition.splits, strict=True)
        }
        return fill(FeatureCache(store, clips, FrontEnd())), sides

    (first, before), (second, after) = grow(100), grow(1)
    assert (first, second) == (100, 1)
    assert before.items() <= after.items()
    assert set(before.values()) == {"train", "val", "test"}


@pytest.mark.parametrize("home", ["s3://bucket/store", "what?", "100%"])
def test_a_home_that_cannot_work_is_refused(home):
    with pytest.raises(UserError, match="HYDROFLEET_HOME"):
        open_store(home)


def test_ingest_writes_only_in_the_store_wherever_a_manifest_points(tmp_path, home):
    write_tone(tmp_path / "elsewhere/a.wav")
    (tmp_path / "data").mkdir()
    rows = "../elsewhere/a.wav,../../x,../../y,../../z\n../../out.wav,A,B,C\n"
    (tmp_path / "data/manifest.csv").write_text(f"path,label,vessel,usv\n{rows}")
    before = snapshot(tmp_path)
    assert summary_of(tmp_path / "data")["classes"] == {"../../x": 1}
    assert {
        path: state for path, state in snapshot(tmp_path).items() if not path.is_relative_to(home)
    } == before
