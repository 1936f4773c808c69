"""From a corpus or a trial list to the voices and probes that a system scores."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from timbrel.errors import AudioError, CorpusError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.corpus import Corpus, resolve
from timbrel.evaluation.lists import read_trials
from timbrel.evaluation.scoring import Run, each_readable
from timbrel.evaluation.trials import Design
from timbrel.extractor import Recording
from timbrel.hearing import Hearing, hear_out
from timbrel.progress import Track
from timbrel.system import System
from timbrel.workers import Workers


class Heard(NamedTuple):
    recordings: Mapping[Clip, Recording]  # to enrol
    hearings: Mapping[Clip, Hearing]  # to test


@dataclass(frozen=True)
class Plan:
    """A design, with the clips behind its models and probes."""

    design: Design
    models: Sequence[Sequence[Clip]]
    probes: Sequence[Clip]
    warnings: tuple[str, ...] = ()

    @classmethod
    def of_corpus(cls, corpus: Corpus) -> Plan:
        tested = [
            (name, clip)
            for part in (corpus.test, corpus.strangers)
            for name in part
            for clip in part[name]
        ]
        if not corpus.test:
            raise CorpusError("no speaker has recordings both to enrol and to test")
        labels, speakers = [clip.label for _, clip in tested], [name for name, _ in tested]
        design = Design.complete(list(corpus.enroll), labels, speakers)
        return cls(
            design, list(corpus.enroll.values()), [clip for _, clip in tested], corpus.warnings
        )

    @classmethod
    def of_list(cls, folder: Path, trials: str | os.PathLike[str]) -> Plan:
        design = read_trials(trials)
        return cls(design, *resolve(folder, design))

    def listen(
        self,
        system: System,
        channel: int | None,
        workers: Workers,
        track: Track,
        on_error: Callable[[Clip, AudioError], object],
    ) -> Heard:
        each = partial(
            each_readable, channel=channel, workers=workers, track=track, on_error=on_error
        )
        hearings = each(partial(hear_out, system), self.probes)
        # A list may name one file on both sides. One look at all of it serves for both.
        known = {} if system.watcher else {c: h.recordings[0] for c, h in hearings.items()}
        others = (clip for model in self.models for clip in model if clip not in known)
        return Heard(known | each(system.extractor.extract, others), hearings)

    def run(self, system: System, listened: Heard, workers: Workers, warnings: list[str]) -> Run:
        """Without what could not be read or enrolled, which is added to `warnings`."""
        extractor, (heard, hearings) = system.extractor, listened
        enrolled: list[dict[bytes, Recording]] = []
        for clips in self.models:
            enrolled.append({})
            for clip in filter(heard.__contains__, clips):
                if shortfall := extractor.shortfall(heard[clip].quality):
                    warnings.append(f"{clip.label}: not enrolled: {shortfall}")
                else:  # a store counts a recording once, too
                    enrolled[-1].setdefault(heard[clip].statistics.tobytes(), heard[clip])
        usable = np.array([bool(recordings) for recordings in enrolled])
        if not usable.any():
            raise CorpusError("no speaker has speech that can be enrolled")
        design = self.design.only(usable, np.array([clip in hearings for clip in self.probes]))
        enrolled = [recordings for recordings in enrolled if recordings]
        probes = [hearings[clip] for clip in self.probes if clip in hearings]
        pairs = zip(design.model[design.target], design.probe[design.target], strict=True)
        if shared := [
            p for m, p in pairs if probes[p].recordings[-1].statistics.tobytes() in enrolled[m]
        ]:
            warnings.append(
                f"enrolment and test share a file in {len(shared)} trials, such as "
                f"{design.probes[shared[0]]}, which flatters the result"
            )
        voices = workers.map(extractor.voice, [list(each.values()) for each in enrolled])
        return Run(system, design, list(voices), probes)
