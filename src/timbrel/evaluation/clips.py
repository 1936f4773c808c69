"""One labelled recording of a corpus."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from timbrel.audio.samples import RATE, Audio
from timbrel.audio.sources import read
from timbrel.errors import AudioError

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
        if self.span is None or not self.path.is_file():
            return self.path, channel
        samples = _whole(self.path, self.path.stat().st_mtime_ns, channel)
        start, end = self.span
        length = len(samples) / RATE
        if start >= length or length + 0.5 < end < float("inf"):
            raise AudioError(f"{self.label}: it runs past the end of {self.path} ({length:.2f} s)")
        return Audio(samples[round(start * RATE) : round(min(end, length) * RATE)], RATE), None


Clips = dict[str, list[Clip]]  # by speaker
