"""Statistics for every quarter of a second. Those of any stretch are then a sum.

Telling voices apart within a recording takes a cheap embedding whose statistics add. A store's
system does that job if it is of the default kind. For any other, the default system tracks the
voices and the store's own names them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, cast

import numpy as np

from timbrel.arrays import Floats
from timbrel.catalogue import load_system
from timbrel.errors import AudioError
from timbrel.extractor import Recording
from timbrel.features.mel import TICK, TICK_SECONDS
from timbrel.features.quality import Quality
from timbrel.features.ready_made import ReadyMade
from timbrel.features.windows import Window
from timbrel.hearing import Hearing
from timbrel.methods.pooled import Pooling
from timbrel.settings import DEFAULT_FAR
from timbrel.system import System

SLICE_TICKS = 6
SLICE_SECONDS = SLICE_TICKS * TICK_SECONDS
NAMING_SLICES = 90  # at most, where a system must hear the samples again


class Slice(NamedTuple):
    number: int  # from the start of the recording
    recording: Recording
    samples: Floats | None  # kept only for a system that is not its own tracker

    @property
    def seconds(self) -> float:
        return self.recording.quality.speech_seconds


def speech_in(slices: Iterable[Slice]) -> float:
    return sum(each.seconds for each in slices)


def _pooling(system: System) -> Pooling | None:
    return getattr(getattr(system.extractor.method, "encoder", None), "pooling", None)


class Tracker:
    def __init__(self, system: System) -> None:
        if isinstance(system.extractor.front_end, ReadyMade):
            raise AudioError(f"{system.name} takes features, and this needs audio")
        self._naming = system.extractor
        is_able = _pooling(system) and {"wide/wide", "narrow/narrow"} <= system.scorers.keys()
        self.system = system if is_able else load_system()
        self.pooling = cast(Pooling, _pooling(self.system))

    def slices(self, window: Window) -> Iterator[Slice]:
        """Those of the window's core that hold speech. The core starts on a slice's edge."""
        frames, ticks = self.system.extractor.analyse(window)
        if frames:
            yield from self.cut(window, self.pooling.in_parts(frames, SLICE_TICKS), ticks)

    def cut(self, window: Window, parts: Floats, ticks: Floats) -> Iterator[Slice]:
        """From the statistics of each slice of the core, and the quality of each tick."""
        edges = np.arange(0, len(ticks), SLICE_TICKS)
        first = (window.start + window.core.start) // SLICE_TICKS
        samples = window.samples[window.core.start * TICK :]
        keep = self.system.extractor is not self._naming
        for i, (statistics, counts) in enumerate(
            zip(parts, np.add.reduceat(ticks, edges), strict=True)
        ):
            if counts[0]:
                own = samples[edges[i] * TICK :][: SLICE_TICKS * TICK].copy() if keep else None
                yield Slice(first + i, Recording(statistics.copy(), Quality.of(counts)), own)

    def joined(self, slices: Sequence[Slice]) -> Recording:
        return self.system.extractor.joined([each.recording for each in slices])

    def likeness(self, some: Sequence[Slice], others: Sequence[Slice]) -> float:
        """The log-likelihood ratio of their being one voice."""
        extractor = self.system.extractor
        gallery = self.system.gallery({"": extractor.voice([self.joined(others)])})
        return float(gallery.score([extractor.probe(self.joined(some))], DEFAULT_FAR).score[0, 0])

    def hearing(self, slices: Sequence[Slice]) -> Hearing:
        """By the store's own system."""
        if slices[0].samples is None:
            return Hearing.whole(self._naming, self.joined(slices))
        samples = np.concatenate([each.samples for each in slices[:NAMING_SLICES]])
        return Hearing.whole(self._naming, self._naming.extract_array(samples))
