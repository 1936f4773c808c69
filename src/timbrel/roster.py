"""The speakers that a probe is judged against, and the judging."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from timbrel.audio.sources import label
from timbrel.extractor import Source, Voiceprint
from timbrel.hearing import Hearing, hear, settle
from timbrel.scoring.decision import Decision, Verdicts, decide
from timbrel.scoring.gallery import Gallery
from timbrel.system import System


class Roster(NamedTuple):
    system: System
    size: int
    # All of them, or where they are too many, a search for those nearest to a probe.
    voices: Gallery | Callable[[Voiceprint, int], Gallery]

    def near(self, probe: Callable[[], Voiceprint], top: int) -> tuple[Gallery, int]:
        """A gallery that holds the best `top` speakers, and how many of its first ones count."""
        if isinstance(self.voices, Gallery):
            return self.voices, self.size
        gallery = self.voices(probe(), top)
        return gallery, len(gallery.names)

    def decide(self, far: float, top: int | None, channel: int | None, audio: Source) -> Decision:
        with hear(self.system, audio, channel) as hearing:
            return self.judge(hearing, label(audio), far, top)

    def judge(self, hearing: Hearing, audio: str, far: float, top: int | None) -> Decision:
        """As `identify` with a `top`, and as `verify` without."""
        undecided = Decision(
            audio,
            "inconclusive",
            round(hearing.quality.speech_seconds, 2),
            reason=self.system.extractor.shortfall(hearing.quality),
            candidates=() if top else None,
        )
        if hearing.quality.speech_seconds:
            gallery, count = self.near(lambda: hearing.look(hearing.looks - 1), top or 1)
            if count:
                # A stranger has one chance against each speaker.
                (verdicts,) = settle(gallery, count, [hearing], far / max(self.size, count))
                row = Verdicts._make(part[0] for part in verdicts)
                return decide(undecided, gallery.names, row, hearing.quality, top)
        if undecided.reason:
            return undecided
        return replace(undecided, decision="reject", reason="no one is enrolled")
