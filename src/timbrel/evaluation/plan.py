"""From a corpus or a trial list to the voices and probes that a system scores."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from timbrel.errors import CorpusError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.corpus import Corpus, resolve
from timbrel.evaluation.lists import read_trials
from timbrel.evaluation.scoring import Run
from timbrel.evaluation.trials import Design
from timbrel.extractor import Recording
from timbrel.system import System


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

    def clips(self) -> list[Clip]:
        """In file order, so that the segments of a file come together."""
        clips = [*(clip for model in self.models for clip in model), *self.probes]
        return sorted(clips, key=lambda clip: str(clip.path))

    def run(self, system: System, heard: Mapping[Clip, Recording], warnings: list[str]) -> Run:
        """Without what could not be read or enrolled, which is added to `warnings`."""
        extractor = system.extractor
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
        design = self.design.only(usable, np.array([clip in heard for clip in self.probes]))
        enrolled = [recordings for recordings in enrolled if recordings]
        probes = [heard[clip] for clip in self.probes if clip in heard]
        pairs = zip(design.model[design.target], design.probe[design.target], strict=True)
        if shared := [p for m, p in pairs if probes[p].statistics.tobytes() in enrolled[m]]:
            warnings.append(
                f"enrolment and test share a file in {len(shared)} trials, such as "
                f"{design.probes[shared[0]]}, which flatters the result"
            )
        return Run(
            system, design, [extractor.voice(list(each.values())) for each in enrolled], probes
        )
