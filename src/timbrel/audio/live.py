"""Sound that arrives in chunks of any size."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE, Audio
from timbrel.errors import AudioError

type Chunk = bytes | bytearray | memoryview | ArrayLike | Audio

SIGNATURES = (b"RIFF", b"RF64", b"OggS", b"fLaC", b"ID3\x03", b"ID3\x04", b"\x1a\x45\xdf\xa3")


class LiveAudio:
    """Mono chunks in, 16 kHz samples out. Bytes are 16-bit little-endian, and may part anywhere."""

    def __init__(self, rate: int) -> None:
        self._rate = Audio([], rate).rate
        self._resampler = soxr.ResampleStream(rate, RATE, 1) if rate != RATE else None
        self._opening = self._odd_byte = b""

    def push(self, chunk: Chunk) -> Floats:
        if isinstance(chunk, bytes | bytearray | memoryview):
            chunk = self._decoded(bytes(chunk))
        audio = chunk if isinstance(chunk, Audio) else Audio(chunk, self._rate)
        if audio.rate != self._rate:
            raise AudioError(f"expected a chunk at {self._rate} Hz, got {audio.rate} Hz")
        if len(audio.samples) > 1:
            raise AudioError(f"live audio must be mono, got {len(audio.samples)} channels")
        samples: Floats = audio.samples[0]
        return self._resampler.resample_chunk(samples) if self._resampler else samples

    def flush(self) -> Floats:
        nothing = np.zeros(0, np.float32)
        return self._resampler.resample_chunk(nothing, last=True) if self._resampler else nothing

    def _decoded(self, data: bytes) -> ArrayLike:
        self._opening = (self._opening + data[:8])[:8]
        if self._opening.startswith(SIGNATURES) or self._opening[4:] == b"ftyp":
            raise AudioError(
                "this is an audio file, but live audio is raw 16-bit mono samples: "
                "convert it with ffmpeg -i FILE -f s16le -ac 1 -ar 16000 -"
            )
        data = self._odd_byte + data
        self._odd_byte = data[len(data) // 2 * 2 :]
        return np.frombuffer(data, "<i2", len(data) // 2)
