"""Each speaker of a corpus, heard in all the conditions that a calibration must cover."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.audio.sources import naming, stream
from timbrel.errors import AudioError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.corpus import Corpus
from timbrel.extractor import Extractor, Recording, Voiceprint
from timbrel.features.quality import Band
from timbrel.features.ready_made import ReadyMade
from timbrel.methods.base import Sample
from timbrel.progress import Track
from timbrel.training import degrade, sounds

PIECE_SECONDS = 4
MOST_PIECES = 12  # a speaker, for enrolment and again for probes
COSTLY_PIECES = 3
MOST_SPEAKERS = 300
LINES: tuple[Callable[[Floats], Floats], ...] = (np.asarray, degrade.telephone, degrade.half_rate)


class Rendition(NamedTuple):
    voiceprint: Voiceprint
    line: int  # index into LINES


@dataclass(frozen=True)
class Speaker:
    name: str
    population: int  # impostors are drawn from the same one, as they would be in use
    tested: bool  # whether its probes are from other recordings than its enrolments
    enrolments: list[Rendition]  # the fullest first
    probes: list[Rendition]  # the whole, clean ones first
    samples: list[tuple[Band, Sample]]  # whole pieces, to tune a method on


def render(
    extractor: Extractor,
    corpora: Sequence[Corpus],
    track: Track,
    on_error: Callable[[AudioError], object],
) -> list[Speaker]:
    people = [
        (population, name, clips, corpus.test.get(name))
        for population, corpus in enumerate(corpora)
        for name, clips in {**corpus.enroll, **corpus.strangers}.items()
    ]
    if len(people) > MOST_SPEAKERS:
        people = [people[i * len(people) // MOST_SPEAKERS] for i in range(MOST_SPEAKERS)]
    renderer = _Renderer(extractor, on_error)
    speakers = (renderer.speaker(*person) for person in track(people, "Listening", len(people)))
    return [speaker for speaker in speakers if speaker.enrolments and speaker.probes]


class _Renderer:
    def __init__(self, extractor: Extractor, on_error: Callable[[AudioError], object]) -> None:
        self.extractor, self.on_error = extractor, on_error
        self.rng = np.random.default_rng(0)
        self.is_audio = not isinstance(extractor.front_end, ReadyMade)
        # Few, so that impostors often share the enrolment's noise, as they do in one room.
        self.hisses = [sounds.hiss(self.rng, PIECE_SECONDS * RATE) for _ in range(4)]

    def _pieces_of(self, clip: Clip) -> Iterator[Floats]:
        try:
            source, _ = clip.source()
            with naming(source):
                if isinstance(self.extractor.front_end, ReadyMade):
                    yield self.extractor.front_end.read(source)
                    return
                for block in stream(source):
                    if len(block) >= RATE // 2:
                        yield from np.array_split(
                            block, max(1, len(block) // (PIECE_SECONDS * RATE))
                        )
        except AudioError as error:
            self.on_error(error)

    def _pieces(self, clips: Sequence[Clip]) -> list[Floats]:
        """Taken in turn from files spread over the list, to hear as many sessions as possible."""
        count = min(len(clips), MOST_PIECES)
        files = [self._pieces_of(clips[i * len(clips) // count]) for i in range(count)]
        in_turn = (piece for piece in chain.from_iterable(zip_longest(*files)) if piece is not None)
        return list(islice(in_turn, MOST_PIECES))

    def _noisy(self, piece: Floats, kind: int, snr: float) -> Floats:
        steady = kind < len(self.hisses)
        noise = self.hisses[kind] if steady else sounds.non_speech(self.rng, len(piece))
        return degrade.with_noise(piece, noise, snr)

    def _noise(self) -> tuple[int, float]:
        return int(self.rng.integers(2 * len(self.hisses))), self.rng.uniform(3, 20)

    def _cut(self, piece: Floats, low: float, high: float) -> Floats:
        length = int(len(piece) * self.rng.uniform(low, high))
        start = self.rng.integers(len(piece) - length + 1)
        return piece[start : start + length]

    def _heard(self, pieces: Sequence[Floats], line: int) -> list[Recording]:
        recordings = (self.extractor.extract_array(LINES[line](piece)) for piece in pieces)
        return [r for r in recordings if not self.extractor.shortfall(r.quality)]

    def speaker(
        self, population: int, name: str, enrol: Sequence[Clip], test: Sequence[Clip] | None
    ) -> Speaker:
        speaker = Speaker(name, population, bool(test), [], [], [])
        enrolment = self._pieces(enrol)
        probes = self._pieces(test) if test else enrolment
        if self.extractor.method.costly:
            probes = probes[:: -(-len(probes) // COSTLY_PIECES) or 1]
        lines = range(len(LINES) if self.is_audio else 1)
        for line in lines if enrolment and probes else ():
            self._enrol(speaker, enrolment, line)
            # The two narrow lines share the probes, to make as many narrow ones as wide.
            self._probe(speaker, probes[line - 1 :: 2] if line else probes, line)
        return speaker

    def _whole(
        self, speaker: Speaker, pieces: Sequence[Floats], line: int, *, keep: bool
    ) -> list[Recording]:
        """Uncut pieces; with `keep`, they also become samples to tune on."""
        method, recordings = self.extractor.method, []
        for piece in pieces:
            recordings += (heard := self._heard([piece], line))
            if heard and keep:
                moved = []
                if method.tunes_on_microphones:
                    moved = self._heard([degrade.elsewhere(self.rng, piece)], line)
                probe, *other = (method.probe(each.statistics) for each in heard + moved)
                sample = Sample(heard[0].statistics, probe, speaker.population, *other)
                speaker.samples.append((heard[0].quality.band, sample))
        return recordings

    def _enrol(self, speaker: Speaker, pieces: Sequence[Floats], line: int) -> None:
        whole = self._whole(speaker, pieces, line, keep=True)
        sets = [whole, whole[-3:], whole[:1], self._heard([self._cut(pieces[-1], 0.2, 0.5)], line)]
        if self.is_audio:
            noise = self._noise()
            chosen = pieces[: sounds.pick(self.rng, [1, 3, 6])]
            sets.append(self._heard([self._noisy(piece, *noise) for piece in chosen], line))
        for recordings in sets:
            voice = self.extractor.voice(recordings)
            speaker.enrolments.extend(Rendition(template, line) for template in voice.values())

    def _probe(self, speaker: Speaker, pieces: Sequence[Floats], line: int) -> None:
        whole = self._whole(speaker, pieces, line, keep=speaker.tested)
        harder = [self._cut(piece, 0.15, 0.6) for piece in pieces]
        if self.is_audio:
            harder += [self._noisy(self._cut(piece, 0.3, 1), *self._noise()) for piece in pieces]
        recordings = whole + self._heard(harder, line)
        for size in (3, 6):  # long probes, by joining pieces
            if len(whole) >= size:
                recordings.append(self.extractor.joined(whole[-size:]))
        speaker.probes.extend(Rendition(self.extractor.probe(r), line) for r in recordings)
