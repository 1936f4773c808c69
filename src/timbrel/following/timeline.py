"""Who speaks when. The voices of a recording are told apart first, then each is named."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from timbrel.audio.samples import RATE
from timbrel.audio.sources import label, naming, stream
from timbrel.errors import AudioError, ModelError
from timbrel.extractor import Source
from timbrel.features.mel import TICK_SECONDS
from timbrel.features.ready_made import Features
from timbrel.features.windows import windows
from timbrel.following import clustering
from timbrel.following.slices import SLICE_SECONDS, Slice, Tracker
from timbrel.roster import Roster

BLOCK_SLICES = 1250  # five minutes of speech are clustered at once, which bounds time and memory
LONGEST_PAUSE = 1.5  # seconds, within a turn
MARGIN = 0.2  # seconds round a turn's speech, for breaths and soft sounds


@dataclass(frozen=True)
class Turn:
    start: float  # seconds
    end: float
    speaker: str | None  # None for an unknown voice


def _blocks(slices: Iterable[Slice]) -> Iterator[list[Slice]]:
    """The last is never a scrap, whose voices would have too little speech to be named."""
    held: list[Slice] = []
    for each in slices:
        held.append(each)
        if 2 * len(held) > 3 * BLOCK_SLICES:
            yield held[:BLOCK_SLICES]
            del held[:BLOCK_SLICES]
    if held:
        yield held


def _named(roster: Roster, tracker: Tracker, block: list[Slice], far: float) -> Iterator[Turn]:
    labels = clustering.voices(tracker, block)
    voices = {voice: [*compress(block, labels == voice)] for voice in np.unique(labels)}
    names = {v: roster.judge(tracker.hearing(own), "", far, 1).speaker for v, own in voices.items()}
    for each, voice in zip(block, labels, strict=True):
        yield Turn(each.number * SLICE_SECONDS, (each.number + 1) * SLICE_SECONDS, names[voice])


def _joined(pieces: Iterable[Turn]) -> list[Turn]:
    turns: list[Turn] = []
    for piece in pieces:
        last = turns[-1] if turns else None
        if last and last.speaker == piece.speaker and piece.start - last.end <= LONGEST_PAUSE:
            turns[-1] = replace(last, end=piece.end)
        else:
            turns.append(piece)
    return turns


def _widened(turns: list[Turn], seconds: float) -> list[Turn]:
    limits = [0.0, *((one.end + other.start) / 2 for one, other in pairwise(turns)), seconds]
    return [
        Turn(
            round(max(turn.start - MARGIN, earliest), 2),
            round(min(turn.end + MARGIN, latest), 2),
            turn.speaker,
        )
        for turn, (earliest, latest) in zip(turns, pairwise(limits), strict=False)
    ]


def timeline(roster: Roster, audio: Source, far: float, channel: int | None) -> list[Turn]:
    if isinstance(audio, Features):
        raise AudioError(f"{label(audio)}: a timeline needs audio")
    tracker, seconds = Tracker(roster.system), 0.0
    if not roster.system.scorers:
        raise ModelError(f"{roster.system.name} can name no one: run timbrel calibrate")

    def slices() -> Iterator[Slice]:
        nonlocal seconds
        for window in windows(stream(audio, channel)):
            seconds = window.start * TICK_SECONDS + len(window.samples) / RATE
            yield from tracker.slices(window)

    with naming(audio):
        turns = _joined(
            piece for block in _blocks(slices()) for piece in _named(roster, tracker, block, far)
        )
    return _widened(turns, seconds)
