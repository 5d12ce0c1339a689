"""Files as recorders leave them."""

import io
import struct

import numpy as np
import pytest
import soundfile
import soxr

from helpers import cut, encoded, remarks, summary_of, tone, tone_folders, write_tone
from hydrofleet.errors import UnusableFile
from hydrofleet.media.audio_file import open_audio

WAVS = [("WAV", kind) for kind in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
OTHERS = [("WAVEX", "PCM_24"), ("RF64", "PCM_16"), ("AIFF", "PCM_16"), ("FLAC", "PCM_24")]
LOSSY = [("OGG", "VORBIS"), ("MP3", "MPEG_LAYER_III")]
SAMPLES = tone(300, 45)


def read(content):
    with open_audio(io.BytesIO(bytes(content))) as audio:
        return np.concatenate(list(audio.blocks())), audio.faults


@pytest.mark.parametrize(("kind", "subtype"), WAVS + OTHERS + LOSSY)
def test_blocks_join_up_to_what_one_read_gives(kind, subtype):
    content = encoded(SAMPLES, 8_000, kind, subtype)
    samples, faults = read(content)
    np.testing.assert_allclose(
        samples, soundfile.read(io.BytesIO(content), dtype="float32")[0], atol=1e-6
    )
    assert (len(samples), faults) == (len(SAMPLES), [])


@pytest.mark.parametrize(("kind", "subtype"), [WAVS[2], *OTHERS, *LOSSY])
def test_a_file_cut_short_yields_what_it_holds(kind, subtype):
    content = encoded(SAMPLES, 8_000, kind, subtype)
    samples, faults = read(content[: len(content) * 2 // 3 + 1])
    assert len(samples) / 8_000 == pytest.approx(30, abs=2)
    np.testing.assert_allclose(samples, read(content)[0][: len(samples)], atol=1e-6)
    # An OGG file states no length to fall short of.
    assert kind == "OGG" or "cut short" in faults[0]


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("length", [0, 0xFFFF_FFFF])
def test_a_wav_header_without_a_length_is_read_past(subtype, length):
    whole = encoded(np.stack([SAMPLES, -SAMPLES], axis=1), 8_000, "WAV", subtype)
    content = bytearray(whole)
    for offset in (4, content.find(b"data") + 4):
        content[offset : offset + 4] = struct.pack("<I", length)
    samples, faults = read(content)
    np.testing.assert_array_equal(samples, read(whole)[0])
    assert "no length" in faults[0]
    assert cut(bytes(content), start=40)[0].samples.any()


def test_rf64_and_flac_without_a_length_are_read_too():
    rf64, flac = (bytearray(encoded(SAMPLES, 8_000, kind, "PCM_16")) for kind in ("RF64", "FLAC"))
    rf64[20:44], flac[22:26] = bytes(24), bytes(4)
    assert len(read(rf64)[0]) == len(read(flac)[0]) == len(SAMPLES)


def test_aiff_without_a_length_is_listed_with_that_cause():
    content = bytearray(encoded(SAMPLES, 8_000, "AIFF"))
    offset = content.find(b"SSND") + 4
    content[offset : offset + 4] = struct.pack(">I", 8)
    with pytest.raises(UnusableFile, match="no length"):
        read(content)


def test_bytes_past_a_stale_length_are_reported_and_metadata_is_not():
    whole = encoded(SAMPLES, 8_000, "WAV", "PCM_16")
    samples, (fault,) = read(whole[:40] + struct.pack("<I", 160_000) + whole[44:])
    assert (len(samples), "560,000 bytes past the end" in fault) == (80_000, True)
    assert read(whole + b"iXML" + struct.pack("<I", 30_000) + bytes(30_000))[1] == []


def test_the_end_of_an_rf64_file_above_4_gb_is_reached(tmp_path):
    rate, seconds = 576_000, 4_000
    content = bytearray(encoded(tone(700, 5, rate), rate, "RF64", "PCM_16"))
    start, size = content.find(b"data") + 8, 2 * rate * seconds
    content[20:44] = struct.pack("<3Q", start + size - 8, size, size // 2)
    with (tmp_path / "long.wav").open("wb") as sparse:
        sparse.write(content[:start])
        sparse.seek(size - 10 * rate, 1)
        sparse.write(content[start:])
    (tmp_path / "manifest.csv").write_text("path,start\nlong.wav,3990\n")
    summary = summary_of(tmp_path)
    assert (summary["clips"], summary["flagged"]) == (1, [])


@pytest.mark.parametrize("rate", [8_000, 44_100, 48_000])
def test_silence_is_known_at_any_rate_and_offset(rate):
    samples = np.concatenate([tone(300, 5, rate), np.zeros(7 * rate)]) + 0.1
    windows = cut(encoded(samples, rate), cover_end=True)
    assert [window.silent for window in windows] == [False, True, True]


@pytest.mark.parametrize(
    ("shape", "rate", "message"),
    [((9_000, 65), 8_000, "limit is 64"), (9_000, 2_000_000, "limit is 1,536,000")],
)
def test_files_past_the_limits_are_refused(shape, rate, message):
    with pytest.raises(UnusableFile, match=message):
        read(encoded(np.ones(shape), rate))


def test_narrow_recordings_are_flagged_even_when_resampled_up(tmp_path):
    rng = np.random.default_rng(0)
    for name in "abcde":
        soundfile.write(tmp_path / f"{name}.wav", 0.1 * rng.standard_normal(64_000), 32_000)
    write_tone(tmp_path / "whine.wav", 1_000, 2, 32_000)
    write_tone(tmp_path / "slow.wav", 300, 2, 4_000)
    soundfile.write(
        tmp_path / "upsampled.wav", soxr.resample(tone(300, 2, 4_000), 4_000, 32_000), 32_000
    )
    flagged = remarks(summary_of(tmp_path), "flagged")
    assert flagged.keys() == {"slow.wav", "upsampled.wav"}
    assert "about 1.9 kHz" in flagged["upsampled.wav"]


def test_too_many_unreadable_files_stop_a_run_and_short_ones_do_not(tmp_path):
    data = tone_folders(tmp_path / "data", Tug=3, Cargo=3)
    for name in "abc":
        write_tone(data / f"Tug/short-{name}.wav", seconds=0.2)
    assert summary_of(data)["problem"] is None
    for name in "abc":
        (data / f"Tug/{name}.wav").touch()
    assert "3 of 9 files cannot be read" in summary_of(data)["problem"]
    assert summary_of(data, "data.max_unreadable=0.5")["problem"] is None


def test_an_excerpt_is_grouped_with_its_source_wherever_it_was_cut(tmp_path):
    samples, rate = soundfile.read(write_tone(tmp_path / "long.wav", seconds=60), dtype="int16")
    soundfile.write(tmp_path / "excerpt.flac", samples[123_457:170_000], rate)
    write_tone(tmp_path / "other.wav", seconds=60)
    assert summary_of(tmp_path)["sides"]["train"]["unlabelled"]["groups"] == 2


@pytest.mark.parametrize("kind", ["MP3", "OGG"])
def test_joined_files_that_are_only_partly_read_are_flagged(kind):
    _, (fault,) = read(encoded(SAMPLES[:80_000], 8_000, kind) + encoded(SAMPLES, 8_000, kind))
    assert "reading stops at 10" in fault


def test_the_same_audio_under_two_labels_is_flagged(tmp_path):
    data = tone_folders(tmp_path, Cargo=1, Tug=1)
    (data / "Tug/copy.wav").write_bytes((data / "Cargo/0.wav").read_bytes())
    summary = summary_of(data)
    assert "labelled Cargo" in remarks(summary, "flagged")["copy.wav"]
    assert summary["unlabelled"] == 2
