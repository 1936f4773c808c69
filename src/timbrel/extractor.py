"""Recordings to statistics to voiceprints: the half of a system that a store is tied to."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import Audio
from timbrel.audio.sources import File, naming, stream
from timbrel.errors import AudioError, TooLittleSpeechError
from timbrel.features.frames import Frames, FrontEnd
from timbrel.features.mel import log_mel, mel_power
from timbrel.features.network import Network
from timbrel.features.quality import BANDWIDTHS, Band, Quality, detect
from timbrel.features.ready_made import Features, ReadyMade
from timbrel.features.windows import CORE, Window, windows
from timbrel.methods.base import Method

type Source = File | Audio | Features

LEAST_FEATURE_FRAMES = 2


class Recording(NamedTuple):
    """All that is kept of one recording."""

    statistics: Floats  # float32; empty if it holds no speech
    quality: Quality


class Voiceprint(NamedTuple):
    """A template, or a probe, and the speech that it rests on."""

    vector: Floats
    quality: Quality


# Telephone and wide-band speech are never pooled: each bandwidth has its own calibration.
type Voice = dict[Band, Voiceprint]


@dataclass(frozen=True)
class Extractor:
    detector: Network
    front_end: FrontEnd | ReadyMade
    method: Method

    @property
    def least_speech(self) -> float:
        """Seconds of speech under which a recording is neither enrolled nor decided."""
        if isinstance(self.front_end, ReadyMade):
            return LEAST_FEATURE_FRAMES * self.front_end.hop_ms / 1000
        return self.method.least_speech

    def shortfall(self, quality: Quality) -> str | None:
        """Why this is too little speech, if it is."""
        found = quality.speech_seconds
        if found >= self.least_speech:
            return None
        problem = "too little speech" if found else "no speech"
        return f"{problem}: found {found:.2f} s, need {self.least_speech:.2g} s"

    def require_speech(self, quality: Quality, called: str) -> None:
        if shortfall := self.shortfall(quality):
            raise TooLittleSpeechError(f"{called}: {shortfall}")

    def extract(
        self,
        source: Source,
        channel: int | None = None,
        observe: Callable[[Floats], object] = lambda block: None,
        called: str = "",
    ) -> Recording:
        """`observe` sees each block of samples, or the features, on the way in."""
        with naming(called or source):
            if isinstance(self.front_end, ReadyMade):
                values = self.front_end.read(source)
                observe(values)
                return self.extract_array(values)
            if isinstance(source, Features):
                raise AudioError(
                    "this system takes audio; one that takes features is named like "
                    f"'mar:features={source.values.shape[1]}'"
                )
            return self.extract_blocks(_observed(stream(source, channel), observe))

    def extract_array(self, values: Floats) -> Recording:
        """From 16 kHz samples, or from features if this system takes features."""
        if not isinstance(self.front_end, ReadyMade):
            return self.extract_blocks([values])
        seconds = len(values) * self.front_end.hop_ms / 1000
        parts = [self.method.accumulate(Frames.whole(values))] if len(values) else []
        return self._merged(parts, Quality(speech_seconds=seconds))

    def extract_blocks(self, blocks: Iterable[Floats], core_ticks: int = CORE) -> Recording:
        """From 16 kHz samples. How they are cut into blocks changes nothing."""
        parts: list[Floats] = []
        total = Quality()
        for frames, quality in self.frames(blocks, core_ticks):
            total = Quality.total([total, quality])
            parts.append(self.method.accumulate(frames))
            if len(parts) == 64:
                parts = [self.method.merge(parts)]
        return self._merged(parts, total)

    def frames(
        self, blocks: Iterable[Floats], core_ticks: int = CORE
    ) -> Iterator[tuple[Frames, Quality]]:
        """Window by window, leaving out those with nothing to count."""
        assert not isinstance(self.front_end, ReadyMade)
        for window in windows(blocks, core_ticks):
            frames, ticks = self.analyse(window)
            if frames:
                yield frames, Quality.of(ticks.sum(axis=0))

    def analyse(self, window: Window, power: Floats | None = None) -> tuple[Frames | None, Floats]:
        """Its frames, unless there is nothing to count, and the quality of its core by tick.

        `power` is its `mel_power`, for a caller who has that already.
        """
        assert not isinstance(self.front_end, ReadyMade)
        mel = log_mel(
            mel_power(window.samples, self.front_end.mel_frames) if power is None else power
        )
        speech, ticks = detect(self.detector, window, mel)
        counts = speech[window.core].any() or not self.front_end.detect_speech
        return self.front_end.frames(window, mel, speech) if counts else None, ticks

    def _merged(self, parts: Sequence[Floats], quality: Quality) -> Recording:
        statistics = self.method.merge(parts) if quality.speech_seconds else np.zeros(0)
        return Recording(statistics.astype(np.float32), quality)

    def joined(self, recordings: Sequence[Recording]) -> Recording:
        """As if they were one."""
        statistics, qualities = zip(*recordings, strict=True)
        return self._merged(statistics, Quality.total(qualities))

    def probe(self, recording: Recording) -> Voiceprint:
        return Voiceprint(self.method.probe(recording.statistics), recording.quality)

    def voice(self, recordings: Sequence[Recording]) -> Voice:
        voice: Voice = {}
        for band in BANDWIDTHS:
            if alike := [recording for recording in recordings if recording.quality.band == band]:
                statistics, qualities = zip(*alike, strict=True)
                voice[band] = Voiceprint(self.method.template(statistics), Quality.total(qualities))
        return voice


def _observed(blocks: Iterable[Floats], observe: Callable[[Floats], object]) -> Iterable[Floats]:
    for block in blocks:
        observe(block)
        yield block
