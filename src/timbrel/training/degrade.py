"""What a telephone line or a lossy codec does to 16 kHz speech."""

from typing import NamedTuple, cast

import av
import numpy as np
import soxr
from scipy.fft import irfft, next_fast_len, rfft

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.training import sounds

TELEPHONE_RATE = 8000


class Codec(NamedTuple):
    encoder: str
    decoder: str
    narrow: bool
    bit_rate: int


CODECS = {
    "g711": Codec("pcm_mulaw", "pcm_mulaw", narrow=True, bit_rate=64_000),
    "opus-narrow": Codec("libopus", "libopus", narrow=True, bit_rate=8_000),
    "mp3-narrow": Codec("libmp3lame", "mp3float", narrow=True, bit_rate=16_000),
    "opus": Codec("libopus", "libopus", narrow=False, bit_rate=12_000),
    "mp3": Codec("libmp3lame", "mp3float", narrow=False, bit_rate=24_000),
}


def through_codec(samples: Floats, name: str) -> Floats:
    """Encode and decode; the length stays the same."""
    codec = CODECS[name]
    rate = TELEPHONE_RATE if codec.narrow else RATE
    encoder = cast(av.AudioCodecContext, av.CodecContext.create(codec.encoder, "w"))
    decoder = cast(av.AudioCodecContext, av.CodecContext.create(codec.decoder, "r"))
    encoder.sample_rate = decoder.sample_rate = rate
    encoder.layout = decoder.layout = "mono"
    encoder.format = (encoder.codec.audio_formats or [])[0]
    encoder.bit_rate = codec.bit_rate
    encoder.options = {"compression_level": "0" if codec.encoder == "libopus" else "9"}
    source = soxr.resample(samples.astype(np.float32), RATE, rate).clip(-1, 1)
    frame = av.AudioFrame.from_ndarray(source[None], format="flt", layout="mono")
    frame.sample_rate = rate
    packets = [*encoder.encode(frame), *encoder.encode(None)]
    frames = [frame for packet in packets for frame in decoder.decode(packet)]
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    scale = 2.0**-15 if decoded.dtype == np.int16 else 1.0
    restored = soxr.resample(decoded.astype(np.float32) * scale, frames[0].sample_rate, RATE)
    return np.resize(restored, len(samples))


def telephone(samples: Floats) -> Floats:
    """300 to 3400 Hz, then G.711."""
    hertz = np.fft.rfftfreq(len(samples), 1 / RATE)
    band = irfft(
        rfft(samples) * np.interp(hertz, [150, 300, 3400, 3700], [0, 1, 1, 0]), len(samples)
    )
    return through_codec(band * (0.5 / (np.abs(band).max() + 1e-12)), "g711")


def elsewhere(rng: np.random.Generator, samples: Floats) -> Floats:
    """Through another microphone with its own faint hiss, half the time in another room."""
    length = next_fast_len(len(samples), real=True)
    spectrum = rfft(samples, length)
    spectrum *= sounds.random_gains(rng, len(spectrum), decibels=3)
    if rng.random() < 0.5:
        spectrum *= rfft(sounds.room(rng).astype(np.float32), length)
    moved = irfft(spectrum, length)[: len(samples)]
    return with_noise(moved, sounds.hiss(rng, RATE), snr=rng.uniform(20, 45))


def with_noise(samples: Floats, noise: Floats, snr: float) -> Floats:
    """Add `noise`, looped to length, `snr` dB under the samples."""
    noise = np.resize(noise, len(samples))
    gain = samples.std() / (noise.std() + 1e-12) * 10 ** (-snr / 20)
    return np.asarray(samples + gain * noise, np.float32)


def half_rate(samples: Floats) -> Floats:
    """As if recorded at 8 kHz, with all of the low end kept."""
    restored: Floats = soxr.resample(
        soxr.resample(samples, RATE, TELEPHONE_RATE), TELEPHONE_RATE, RATE
    )
    return restored
