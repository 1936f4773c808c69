"""Running a system over a corpus, through the same extractor and gallery as a store does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.errors import AudioError, InvalidArgumentError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.trials import Design, Scored
from timbrel.extractor import Extractor, Source, Voice
from timbrel.hearing import Hearing, settle
from timbrel.progress import Item, Track
from timbrel.scoring.closed_set import a_posteriori, against_best_other
from timbrel.scoring.gallery import Gallery
from timbrel.system import System

Normalisation = Literal["calibrated", "none", "best-other", "posterior", "cohort"]

PROBES_AT_ONCE = 256
LISTED_PROBES_AT_ONCE = 32  # each brings its own models, so a batch scores pairs no one asked for


def each_readable(
    read: Callable[[Source, int | None], Item],
    clips: Sequence[Clip],
    channel: int | None,
    track: Track,
    on_error: Callable[[Clip, AudioError], object],
) -> dict[Clip, Item]:
    results = {}
    # In file order, so that the segments of a file come together.
    unique = sorted(dict.fromkeys(clips), key=lambda clip: str(clip.path))
    for clip in track(unique, "Listening", len(unique)):
        try:
            results[clip] = read(*clip.source(channel))
        except AudioError as error:
            on_error(clip, error)
    return results


@dataclass(frozen=True)
class Run:
    """A design's models and probes as one system heard them."""

    system: System
    design: Design
    voices: Sequence[Voice]
    probes: Sequence[Hearing]

    def _batches(self) -> Iterator[tuple[Integers, Integers, Gallery]]:
        """Trial numbers, the models that they claim, and a gallery of those."""
        design = self.design
        heard = np.array([probe.quality.speech_seconds > 0 for probe in self.probes])
        trials = np.flatnonzero(heard[design.probe])
        trials = trials[np.argsort(design.probe[trials], kind="stable")]
        dense = 4 * len(design.target) > len(design.models) * len(design.probes)
        batch = design.probe[trials] // (PROBES_AT_ONCE if dense else LISTED_PROBES_AT_ONCE)
        models, gallery = np.zeros(0, int), self.system.gallery()
        for chosen in np.split(trials, np.flatnonzero(np.diff(batch)) + 1) if len(trials) else ():
            if not np.isin(design.model[chosen], models).all():
                models = np.unique(design.model[chosen])
                gallery = self.system.gallery({str(i): self.voices[i] for i in models})
            yield chosen, models, gallery

    def scored(self, far: float, normalisation: Normalisation, track: Track) -> Scored:
        design, extractor = self.design, self.system.extractor
        count = len(design.target)
        # A probe without speech is no evidence either way, and is never accepted.
        raw, normalised = np.full((2, count), -np.inf)
        score = np.zeros((2, count))  # for verify, and for identify
        bars, changed = np.full((2, count), np.inf), np.zeros((2, count), bool)
        batches = -(-len(design.probes) // PROBES_AT_ONCE)
        for trials, models, gallery in track(self._batches(), "Scoring", batches):
            numbers, rows = np.unique(design.probe[trials], return_inverse=True)
            where = rows, np.searchsorted(models, design.model[trials])
            hearings = [self.probes[i] for i in numbers]
            both = settle(gallery, len(models), hearings, far, far / len(design.models))
            raw[trials], normalised[trials] = both[0].raw[where], both[0].normalised[where]
            for task, verdicts in enumerate(both):
                score[task, trials], bars[task, trials] = (
                    verdicts.score[where],
                    verdicts.threshold[where],
                )
                changed[task, trials] = verdicts.other_voice[where]

        short = np.array([bool(extractor.shortfall(probe.quality)) for probe in self.probes])
        inconclusive = short[design.probe]
        calibrated = bool(np.isfinite(bars[0][np.isfinite(raw)]).all() and self.system.scorers)
        if normalisation != "calibrated" or not calibrated:
            other = self._normalised(normalisation, raw, normalised)
            return Scored(self.system.name, design, other, raw, False, inconclusive=inconclusive)
        accepted, named = (score > bars) & ~inconclusive & ~changed
        if design.grid is not None:
            named &= score[1] == score[1][design.grid].max(axis=1)[design.probe]
        return Scored(self.system.name, design, score[0], raw, True, accepted, named, inconclusive)

    def _normalised(self, normalisation: Normalisation, raw: Floats, by_cohort: Floats) -> Floats:
        if normalisation == "cohort" and not self.system.scorers:
            raise InvalidArgumentError(f"{self.system.name} has no cohort: run timbrel calibrate")
        if normalisation not in ("best-other", "posterior"):
            return by_cohort if normalisation == "cohort" else raw
        grid = self.design.grid
        if grid is None or grid.shape[1] < 2:
            raise InvalidArgumentError(
                f"{normalisation} needs every probe tried against every speaker"
            )
        scores = np.empty(len(raw))
        if normalisation == "best-other":
            scores[grid] = against_best_other(raw[grid])
        else:
            scores[grid] = a_posteriori(
                log_likelihoods(self.system.extractor, raw[grid], self.probes)
            )
        return scores


def log_likelihoods(extractor: Extractor, raw: Floats, probes: Sequence[Hearing]) -> Floats:
    """Raw scores, (probes, speakers), as log-likelihoods up to a constant for each probe."""
    heard = [probe.recordings[-1].statistics for probe in probes]
    scales = [extractor.method.evidence(each) if each.size else 1 for each in heard]
    return raw * np.array(scales, np.float64)[:, None]
