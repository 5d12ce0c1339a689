import shutil

import numpy as np
import pytest
import soundfile
import torch

from helpers import cut, snapshot, tone, tone_folders, write_tone
from hydrofleet.data.dataset import build_dataset
from hydrofleet.data.intake import inspect, take_in
from hydrofleet.data.layouts import list_recordings
from hydrofleet.data.shards import read_shard
from hydrofleet.errors import UserError
from hydrofleet.features import TriFusion
from hydrofleet.features.cache import FeatureCache
from hydrofleet.settings import FrontEnd, Recipe
from hydrofleet.store import FORMAT, Store, read_json, write_json

CPU = torch.device("cpu")


def cache_of(data, **front_end):
    intake = take_in(list_recordings(data), Store(), Recipe())
    dataset = build_dataset(intake.stored, intake.split, usvs=1)
    return FeatureCache(Store(), dataset.clips, FrontEnd(**front_end))


def test_a_failed_write_leaves_nothing(home):
    def fail_halfway():
        with Store().writing("entry") as path:
            path.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail_halfway()
    assert snapshot(home) == {}


def test_a_newer_format_is_refused(tmp_path):
    write_json(tmp_path / "a.json", {"format": FORMAT + 1})
    with pytest.raises(UserError, match="Upgrade hydrofleet"):
        read_json(tmp_path / "a.json")


def test_long_recordings_fill_several_shards_that_keep_the_audio(tmp_path):
    path = write_tone(tmp_path / "data/Tug/long.wav", seconds=330, rate=4_000)
    (item,) = take_in(list_recordings(tmp_path / "data"), Store(), Recipe()).stored
    assert [len(starts) for _, starts in item.receipt.shards] == [64, 2]
    last = read_shard(Store(), item.receipt.shards[1][0])[1]
    np.testing.assert_allclose(last, cut(path.read_bytes())[-1].samples, atol=1e-3)


def test_only_new_or_changed_audio_is_featurised(tmp_path):
    data = tone_folders(tmp_path / "data", Tug=3, Cargo=3)
    assert cache_of(data).fill(CPU) == 6
    assert cache_of(data).fill(CPU) == 0
    assert cache_of(shutil.copytree(data, tmp_path / "moved")).fill(CPU) == 0
    write_tone(data / "Tug/new.wav", seconds=10)
    write_tone(data / "Tug/0.wav", hertz=999)
    assert cache_of(data).fill(CPU) == 3
    assert cache_of(data, cqt_fmin=16).fill(CPU) == 8


def test_cached_features_are_those_that_serving_computes(tmp_path):
    path = write_tone(tmp_path / "data/Tug/a.wav", seconds=10)
    cache = cache_of(tmp_path / "data")
    cache.fill(CPU)
    direct = TriFusion()(torch.from_numpy(cut(path.read_bytes())[1].samples)[None])
    error = (cache[np.array([1, 0])].float() - direct).abs()
    assert error[0].quantile(0.99) < 0.1 < error[1].median()


def test_ingest_lists_what_it_skips_and_finds_copies(tmp_path):
    data = tone_folders(tmp_path / "data", Tug=2)
    (data / "Tug/broken.wav").write_text("not audio")
    soundfile.write(data / "Tug/silent.wav", np.zeros(16_000), 8_000)
    soundfile.write(data / "Tug/blip.wav", tone(300, 0.2), 8_000)
    soundfile.write(data / "Tug/copy.flac", *soundfile.read(data / "Tug/0.wav", dtype="int16"))
    summary = inspect(data, Store(), Recipe())
    reasons = {item["path"].rsplit("/", 1)[1]: item["reason"] for item in summary["skipped"]}
    assert reasons.keys() == {"broken.wav", "silent.wav", "blip.wav"}
    assert reasons["silent.wav"] == "silent"
    assert (summary["recordings"], summary["classes"]) == (3, {"Tug": 3})
    assert summary["sides"]["train"]["Tug"]["groups"] == 2
    assert "two classes" in summary["problem"]
