"""One labelled recording of a corpus."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from timbrel.audio.samples import RATE, Audio
from timbrel.audio.sources import read, stream
from timbrel.errors import AudioError
from timbrel.places import located

# Segments of one file follow each other, so each file is decoded about once.
_whole = lru_cache(maxsize=1)(lambda path, modified, channel: read(path, channel))


@dataclass(frozen=True)
class Clip:
    label: str
    path: Path
    session: str = ""
    span: tuple[float, float] | None = None  # seconds

    def source(self, channel: int | None = None) -> tuple[Path | Audio, int | None]:
        """What to read, and from which of its channels."""
        if self.span is None or not (file := located(self.path)).is_file():
            return self.path, channel
        samples = _whole(self.path, file.stat().st_mtime, channel)
        start, end = self.span
        length = len(samples) / RATE
        if start >= length or length + 0.5 < end < float("inf"):
            raise AudioError(f"{self.label}: it runs past the end of {self.path} ({length:.2f} s)")
        return Audio(samples[round(start * RATE) : round(min(end, length) * RATE)], RATE), None


def landmarks(speakers: Iterable[Sequence[Clip]]) -> Iterator[str]:
    """A digest of the first second of each speaker's first recording, where it can be read."""
    for clips in speakers:
        with suppress(AudioError, OSError):
            if clips[0].span is None:
                opening = next(stream(clips[0].path), np.zeros(0))[:RATE]
                if opening.any():
                    yield hashlib.sha256(opening.tobytes()).hexdigest()[:16]


type Clips = dict[str, list[Clip]]  # by speaker
