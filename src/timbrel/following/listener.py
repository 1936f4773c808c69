"""A running decision on live audio.

The stream is cut into turns where the voice changes, and a turn is looked at a few times as its
speech grows. Each look spends a share of the false-accept rate, and only an accept restores it. So
the rate holds however long strangers talk.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.live import Chunk, LiveAudio
from timbrel.audio.samples import RATE
from timbrel.errors import InvalidArgumentError
from timbrel.features.quality import Quality
from timbrel.following.live_slices import STEP, LiveSlices
from timbrel.following.slices import Slice, Tracker, speech_in
from timbrel.hearing import CLEAR
from timbrel.methods.embedding import Embedding
from timbrel.roster import Roster
from timbrel.scoring.decision import Decision

LOOK_SECONDS = (1.0, 2.0, 3.0, 4.5, 8.0, 16.0)  # of a turn's speech
LOOK_WEIGHTS = (1, 1, 1, 1, 1, 10)
SPREAD = 5  # the weight of the looks that spend half the rate
RECENT_SECONDS = 1.5  # of speech, in which a change of speaker is sought
# Log-likelihood ratios under which that speech starts a new turn:
STILL_ACCEPTED = 1.5  # against the accepted speaker's enrolment
STILL_ONE_VOICE = 0.5  # against the turn before it
LABEL = "<live>"


class Update(NamedTuple):
    seconds: float  # of the stream so far
    speech_heard: float  # seconds, over all turns
    decision: Decision  # about the voice that is speaking now

    def to_dict(self) -> dict[str, Any]:
        return {**self._asdict(), **self.decision.to_dict()}


def unspent(weight: float) -> float:
    """The share of the false-accept rate that is left after looks of this total weight."""
    return SPREAD / (weight + SPREAD)


def _spanning(slices: Sequence[Slice], seconds: float) -> int:
    """How many of the first slices hold that much speech; all, if they hold less."""
    totals = accumulate(each.seconds for each in slices)
    return next((i + 1 for i, total in enumerate(totals) if total > seconds - 1e-6), len(slices))


class Listener:
    """Made by `Recognizer.listen`. One thread at a time may use it."""

    def __init__(
        self, roster: Callable[[], Roster], rate: int, far: float, top: int | None
    ) -> None:
        self._roster, self._far, self._top = roster, far, top
        self._audio = LiveAudio(rate)
        self._judged_by = roster()
        self._system = self._judged_by.system
        self._tracker = Tracker(self._system)
        self._slices = LiveSlices(self._tracker)
        self._waiting: Floats = np.zeros(0, np.float32)
        self._turn: list[Slice] = []  # its opening, and its latest slices
        self._turn_start = self._turn_looks = 0
        self._speech = self._spent = 0.0
        self._unsettled: list[Slice] = []
        self._finished = False
        self.decision = self._undecided(self._system.extractor.shortfall(Quality()))

    def push(self, chunk: Chunk) -> Decision:
        """The running decision, once this chunk is heard too."""
        self.updates(chunk)
        return self.decision

    def updates(self, chunk: Chunk) -> list[Update]:
        """As `push`, but with the state after each 0.48 s that the chunk completes."""
        self._check_open()
        return self._steps(self._audio.push(chunk))

    def finish(self) -> Decision:
        """End the stream. The last turn gets a last look, with all that is left of the rate."""
        self.last_updates()
        return self.decision

    def last_updates(self) -> list[Update]:
        self._check_open()
        self._finished = True
        updates = self._steps(self._audio.flush())
        self._hear(self._waiting)
        if self._turn:
            self._look(np.inf, is_last=True)
        return [*updates, self._update()]

    def _check_open(self) -> None:
        if self._finished:
            raise InvalidArgumentError("this stream has finished; call listen for another")

    def _steps(self, samples: Floats) -> list[Update]:
        samples = np.concatenate([self._waiting, samples])
        whole = len(samples) // STEP * STEP
        self._waiting = samples[whole:].copy()
        return [self._step(samples[start : start + STEP]) for start in range(0, whole, STEP)]

    def _step(self, samples: Floats) -> Update:
        self._hear(samples)
        due = sum(seconds - 1e-6 < speech_in(self._turn) for seconds in LOOK_SECONDS)
        is_stale = self.decision and self._roster() is not self._judged_by  # they may be gone
        if self._turn and (due > self._turn_looks or is_stale):
            self._turn_looks = due
            self._look(LOOK_WEIGHTS[due - 1], is_last=due == len(LOOK_SECONDS))
        return self._update()

    def _update(self) -> Update:
        seconds = round(self._slices.heard / RATE, 2)
        return Update(seconds, round(self._speech, 2), self.decision)

    def _hear(self, samples: Floats) -> None:
        first, fresh = self._slices.step(samples)
        before = self._speech
        self._speech += speech_in(fresh) - speech_in(
            [s for s in self._unsettled if s.number >= first]
        )
        self._unsettled = fresh
        turn = [each for each in self._turn if each.number < first]
        turn += [each for each in fresh if each.number >= self._turn_start]
        opening = _spanning(turn, LOOK_SECONDS[-1])
        recent = len(turn) - _spanning(turn[::-1], RECENT_SECONDS)
        self._turn = turn[:opening] + turn[max(opening, recent - len(fresh)) :]
        if self._speech > before + 1e-6 and self._changes(turn[:recent], turn[recent:]):
            self._turn = turn[-_spanning(turn[::-1], LOOK_SECONDS[0]) :]
            self._turn_start, self._turn_looks = self._turn[0].number, 0
            self.decision = self._undecided("the speaker has changed")

    def _changes(self, earlier: Sequence[Slice], recent: Sequence[Slice]) -> bool:
        # The papers' methods cannot tell from so little speech whether it is still the speaker's.
        if self.decision and isinstance(self._system.extractor.method, Embedding):
            check = self._judge(self._roster(), recent, 1)
            scores = {each.speaker: each.score for each in check.candidates or ()}
            score = scores.get(self.decision.speaker or "") if self._top else check.score
            return bool(earlier) and (score is None or score < STILL_ACCEPTED)
        is_enough = speech_in(earlier) >= LOOK_SECONDS[0]
        return is_enough and self._tracker.likeness(recent, earlier) < STILL_ONE_VOICE

    def _look(self, weight: float, *, is_last: bool) -> None:
        self._judged_by = self._roster()
        # A voice that is accepted has only to stay so, as it would in a file.
        share = 1 if self.decision else unspent(self._spent) - unspent(self._spent + weight)
        decision = self._judge(self._judged_by, self._turn, share)
        self._spent = 0 if decision else self._spent + weight
        is_clear = decision.score is None or decision.score < -CLEAR
        if decision.decision == "reject" and not (is_last or is_clear):
            decision = replace(decision, decision="inconclusive", reason="it needs more speech")
        self.decision = decision

    def _judge(self, roster: Roster, slices: Sequence[Slice], share: float) -> Decision:
        roster.system.require_extractor(self._system, "the store")
        return roster.judge(self._tracker.hearing(slices), LABEL, self._far * share, self._top)

    def _undecided(self, reason: str | None) -> Decision:
        return Decision(
            LABEL, "inconclusive", 0.0, reason=reason, candidates=() if self._top else None
        )
