"""Listening to a probe for as long as the answer is in doubt.

A cheap system takes one look, at everything. A costly one looks at the first 1.5, 6 and 18 s of
speech, and a trial ends at the first look that is clear. The looks share the false-accept rate
between them, so it holds for the whole procedure.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.sources import naming, stream
from timbrel.extractor import Extractor, Recording, Source, Voiceprint
from timbrel.features.frames import Frames, MelFrontEnd
from timbrel.features.mel import TICK_SECONDS
from timbrel.features.quality import Quality
from timbrel.features.ready_made import Features
from timbrel.scoring.decision import Verdicts
from timbrel.scoring.gallery import Gallery
from timbrel.settings import DEFAULT_FAR
from timbrel.system import System

LOOK_TICKS = (38, 150, 450)
WORTH_A_LOOK = 1.3  # with less than this many times its speech to come, a look is skipped
EARLY_SHARE = 0.1  # of the false-accept rate, for each look but the last
CLEAR = 4.0  # a log-likelihood ratio past this, either way, ends a trial
STRETCH_TICKS = 50  # the watcher's unit; a stretch under half of this is too short to judge
MOST_STRETCHES = 3
WATCHER_CONTENT = 2.0  # from this ratio up, its word is taken that a stretch is the same voice
OTHER_VOICE = 0.0  # under this, a stretch is more likely someone else's than not


class Hearing:
    """What each look at a recording heard. Without speech, there is no probe."""

    def __init__(
        self,
        quality: Quality,
        recordings: list[Recording],
        probes: list[Voiceprint],
        odd: list[Voiceprint] | None = None,
    ) -> None:
        self.quality, self.recordings, self._probes, self._odd = quality, recordings, probes, odd
        self.looks = len(recordings)

    @classmethod
    def whole(cls, extractor: Extractor, recording: Recording) -> Hearing:
        """One look, at everything."""
        probes = [extractor.probe(recording)] if recording.statistics.size else []
        return Hearing(recording.quality, [recording], probes)

    def look(self, number: int) -> Voiceprint:
        return self._probes[number]

    def odd_stretches(self) -> list[Voiceprint]:
        """Of the speech after the first look, the stretches most likely to be someone else's."""
        return self._odd or []

    def heard_out(self) -> Hearing:
        """With all that needs the audio or the models done."""
        return self


class _Sequential(Hearing):
    """Embeds only what is asked for, and holds only the speech that the looks cover."""

    def __init__(self, extractor: Extractor, watcher: System, blocks: Iterable[Floats]) -> None:
        self.extractor, self._watcher = extractor, watcher
        self._rest = ((frames.counted(), quality) for frames, quality in extractor.frames(blocks))
        self._head: list[Floats] = []
        self.quality = Quality()
        for ticks, quality in self._rest:
            self._head.append(ticks)
            self.quality = Quality.total([self.quality, quality])
            if sum(map(len, self._head)) >= LOOK_TICKS[-1]:
                break
        last = min(sum(map(len, self._head)), LOOK_TICKS[-1])
        self._lengths = [*(ticks for ticks in LOOK_TICKS if ticks * WORTH_A_LOOK < last), last]
        self.looks = len(self._lengths)
        self.recordings = [] if last else [Recording(np.zeros(0, np.float32), self.quality)]
        self._probes, self._odd = [], None

    def _embedded(self, ticks: Floats) -> Recording:
        statistics = self.extractor.method.accumulate(Frames.whole(ticks)).astype(np.float32)
        return Recording(statistics, self.quality.part(len(ticks) * TICK_SECONDS))

    def look(self, number: int) -> Voiceprint:
        for index in range(len(self.recordings), number + 1):
            speech = np.concatenate(self._head)[: self._lengths[index]]
            if index < 2:
                self.recordings.append(self._embedded(speech))
            else:  # the look before was a whole window, so it is kept and added to
                parts = self.recordings[-1], self._embedded(speech[self._lengths[index - 1] :])
                self.recordings.append(self.extractor.joined(parts))
            self._probes.append(self.extractor.probe(self.recordings[-1]))
        return super().look(number)

    def odd_stretches(self) -> list[Voiceprint]:
        if self._odd is None:
            stretches = self._least_like_the_opening() if self.looks > 1 else []
            self._odd = [self.extractor.probe(self._embedded(ticks)) for ticks in stretches]
        return self._odd

    def _least_like_the_opening(self) -> list[Floats]:
        cheap = self._watcher.extractor
        opening, later = np.split(np.concatenate(self._head), [self._lengths[0]])
        gallery = None
        oddest: list[tuple[float, Floats]] = []
        for speech in chain([later], (ticks for ticks, _ in self._rest)):
            for ticks in np.array_split(speech, max(1, round(len(speech) / STRETCH_TICKS))):
                if 2 * len(ticks) < STRETCH_TICKS:
                    continue
                gallery = gallery or self._watcher.gallery(
                    {"": cheap.voice([self._cheaply(opening)])}
                )
                ratio = gallery.score([cheap.probe(self._cheaply(ticks))], DEFAULT_FAR).score[0, 0]
                if ratio < WATCHER_CONTENT:
                    oddest = sorted([*oddest, (ratio, ticks)], key=itemgetter(0))[:MOST_STRETCHES]
        # The oddest may be half one voice and half the other, so real doubts get more checks.
        return [ticks for i, (ratio, ticks) in enumerate(oddest) if not i or ratio < OTHER_VOICE]

    def _cheaply(self, ticks: Floats) -> Recording:
        statistics = self._watcher.extractor.method.accumulate(MelFrontEnd.of_speech(ticks.ravel()))
        return Recording(statistics, self.quality.part(len(ticks) * TICK_SECONDS))

    def heard_out(self) -> Hearing:
        if self.quality.speech_seconds:
            self.look(self.looks - 1)
        return Hearing(self.quality, self.recordings, self._probes, self.odd_stretches())


@contextmanager
def hear(system: System, source: Source, channel: int | None = None) -> Iterator[Hearing]:
    if system.watcher is None or isinstance(source, Features):
        yield Hearing.whole(system.extractor, system.extractor.extract(source, channel))
        return
    with naming(source):
        blocks = stream(source, channel)
        yield _Sequential(system.extractor, system.watcher, blocks)
        for _ in blocks:
            pass  # a file that is cut short, or has two voices, shows only at its end


def hear_out(system: System, source: Source, channel: int | None = None) -> Hearing:
    """With every look taken, so that it can be scored later against anyone."""
    with hear(system, source, channel) as hearing:
        return hearing.heard_out()


def settle(
    gallery: Gallery, count: int, hearings: Sequence[Hearing], *rates: float
) -> list[Verdicts]:
    """Each hearing against the gallery's first `count` speakers, at each false-accept rate."""
    if all(hearing.looks == 1 for hearing in hearings):
        return _verdicts(gallery, count, [hearing.look(0) for hearing in hearings], rates)
    shape = len(hearings), count
    looks = np.array([hearing.looks for hearing in hearings])
    results = [_undecided(shape) for _ in rates]
    in_doubt = np.ones((len(rates), *shape), bool)
    for number in range(looks.max()):
        rows = np.flatnonzero(in_doubt.any(axis=(0, 2)))
        if not len(rows):
            break
        probes = [hearings[row].look(number) for row in rows.tolist()]
        shares = EARLY_SHARE, 1 - EARLY_SHARE * number  # the last look has what early ones leave
        found = _verdicts(gallery, count, probes, [r * share for r in rates for share in shares])
        is_last = looks[rows, None] == number + 1
        for verdicts, doubt, if_early, if_last in zip(
            results, in_doubt, found[::2], found[1::2], strict=True
        ):
            for whole, early, last in zip(verdicts, if_early, if_last, strict=True):
                whole[rows] = np.where(doubt[rows], np.where(is_last, last, early), whole[rows])
            score, bar = if_early.score, if_early.threshold
            clear = ((score < -CLEAR) & np.isfinite(bar)) | (score > np.maximum(CLEAR, bar))
            doubt[rows] &= ~(clear | is_last)
    for row in np.flatnonzero(looks > 1).tolist():
        passed = [verdicts.score[row] > verdicts.threshold[row] for verdicts in results]
        if np.any(passed) and (stretches := hearings[row].odd_stretches()):
            other = gallery.score(stretches, DEFAULT_FAR).score[:, :count].min(axis=0) < OTHER_VOICE
            for verdicts, accepted in zip(results, passed, strict=True):
                verdicts.other_voice[row] = accepted & other
    return results


def _verdicts(
    gallery: Gallery, count: int, probes: Sequence[Voiceprint], rates: Sequence[float]
) -> list[Verdicts]:
    """Of one look, at each rate."""
    raw, normalised, score, bars, lowest, across = gallery.score(probes, *rates).first(count)
    seconds = np.array([[probe.quality.speech_seconds] for probe in probes]).repeat(count, axis=1)
    return [
        Verdicts(
            raw,
            normalised,
            score,
            bars[..., task],
            rate < lowest,
            seconds,
            across,
            np.zeros(raw.shape, bool),
        )
        for task, rate in enumerate(rates)
    ]


def _undecided(shape: tuple[int, int]) -> Verdicts:
    raw, normalised, score, threshold, seconds = np.zeros((5, *shape))
    extrapolated, across, other_voice = np.zeros((3, *shape), bool)
    return Verdicts(raw, normalised, score, threshold, extrapolated, seconds, across, other_voice)
