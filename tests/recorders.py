"""Files as particular recorders write them."""

import struct
from datetime import UTC, datetime, timedelta

import numpy as np
import soundfile

from helpers import encoded

NOON = datetime(2024, 5, 20, 12, tzinfo=UTC)


def noise(seconds, rate=8_000, seed=0):
    return 0.02 * np.random.default_rng(seed).standard_normal(round(seconds * rate))


def sine(hertz, seconds, rate=8_000):
    return 0.4 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def write(path, samples, rate=8_000):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate)
    return path


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content


def xwav(parts, rate=8_000, *, version=1, header_rate=None, flac=False):
    """`parts` maps each duty cycle's start, in seconds after noon, to its samples."""
    samples = np.concatenate(list(parts.values()))
    channels = samples[0].size
    extra = bytes(4 * channels * (version == 2))
    harp = bytes([version]) + bytes(35) + struct.pack("<H", len(parts)) + bytes(18) + extra
    for seconds, part in parts.items():
        time = NOON + timedelta(seconds=seconds)
        when = time.year - 2000, *time.timetuple()[1:6], time.microsecond // 1_000
        harp += struct.pack("<6BH4IB7x", *when, 0, 2 * part.size, 1, rate, 1) + extra
    if flac:
        content, block = encoded(samples, rate, "FLAC"), b"riff" + chunk(b"harp", harp)
        return content[:42] + b"\x02" + len(block).to_bytes(3) + block + content[42:]
    content = encoded(samples, header_rate or rate, "WAV", "PCM_16")
    return chunk(b"RIFF", content[8:36] + chunk(b"harp", harp) + content[36:])
