"""Running a system over a corpus, through the same extractor and gallery as a store does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.errors import AudioError, InvalidArgumentError
from timbrel.evaluation.clips import Clip
from timbrel.evaluation.trials import Design, Scored
from timbrel.extractor import Extractor, Source, Voice
from timbrel.hearing import Hearing, settle
from timbrel.progress import Track
from timbrel.scoring.closed_set import a_posteriori, against_best_other
from timbrel.scoring.decision import Verdicts
from timbrel.scoring.gallery import Gallery
from timbrel.system import System
from timbrel.workers import ALONE, Workers

Normalisation = Literal["calibrated", "none", "best-other", "posterior", "cohort"]

PROBES_AT_ONCE = 256
FEW_PROBES = 32  # where they are costly, or each brings models that the others were not to meet


def _read[Item](
    read: Callable[[Source, int | None], Item], channel: int | None, clip: Clip
) -> Item | AudioError:
    try:
        return read(*clip.source(channel))
    except AudioError as error:
        return error


def each_readable[Item](
    read: Callable[[Source, int | None], Item],
    clips: Iterable[Clip],
    channel: int | None,
    workers: Workers,
    track: Track,
    on_error: Callable[[Clip, AudioError], object],
) -> dict[Clip, Item]:
    results = {}
    # In file order, so that the segments of a file come together.
    unique = sorted(dict.fromkeys(clips), key=lambda clip: str(clip.path))
    heard = workers.map(partial(_read, read, channel), unique)
    for clip, result in zip(unique, track(heard, "Listening", len(unique)), strict=True):
        if isinstance(result, AudioError):
            on_error(clip, result)
        else:
            results[clip] = result
    return results


class _Batch(NamedTuple):
    models: Integers
    hearings: list[Hearing]
    where: tuple[Integers, Integers]  # each trial's place among those hearings and models


class _Scoring:
    """Keeps its gallery for as long as the batches claim the same models."""

    def __init__(self, system: System, voices: Sequence[Voice], rates: tuple[float, ...]) -> None:
        self._system, self._voices, self._rates = system, voices, rates
        self._last: tuple[Integers, Gallery] = np.zeros(0, int), system.gallery()

    def __call__(self, batch: _Batch) -> list[Verdicts]:
        """At each rate, with one value a trial."""
        models, gallery = self._last
        if not np.array_equal(models, batch.models):
            gallery = self._system.gallery({str(i): self._voices[i] for i in batch.models})
            self._last = batch.models, gallery
        settled = settle(gallery, len(batch.models), batch.hearings, *self._rates)
        return [Verdicts._make(part[batch.where] for part in each) for each in settled]


@dataclass(frozen=True)
class Run:
    """A design's models and probes as one system heard them."""

    system: System
    design: Design
    voices: Sequence[Voice]
    probes: Sequence[Hearing]

    def _trial_groups(self) -> list[Integers]:
        design = self.design
        heard = np.array([probe.quality.speech_seconds > 0 for probe in self.probes])
        trials = np.flatnonzero(heard[design.probe])
        trials = trials[np.argsort(design.probe[trials], kind="stable")]
        dense = 4 * len(design.target) > len(design.models) * len(design.probes)
        many = dense and not self.system.extractor.method.costly
        group = design.probe[trials] // (PROBES_AT_ONCE if many else FEW_PROBES)
        return np.split(trials, np.flatnonzero(np.diff(group)) + 1) if len(trials) else []

    def _batch(self, trials: Integers) -> _Batch:
        models, columns = np.unique(self.design.model[trials], return_inverse=True)
        numbers, rows = np.unique(self.design.probe[trials], return_inverse=True)
        return _Batch(models, [self.probes[i] for i in numbers], (rows, columns))

    def scored(
        self, far: float, normalisation: Normalisation, track: Track, workers: Workers = ALONE
    ) -> Scored:
        design, extractor = self.design, self.system.extractor
        count = len(design.target)
        # A probe without speech is no evidence either way, and is never accepted.
        raw, normalised = np.full((2, count), -np.inf)
        score = np.zeros((2, count))  # for verify, and for identify
        bars, changed = np.full((2, count), np.inf), np.zeros((2, count), bool)
        groups = self._trial_groups()
        scoring = _Scoring(self.system, self.voices, (far, far / len(design.models)))
        settled = track(workers.map(scoring, [*map(self._batch, groups)]), "Scoring", len(groups))
        for trials, both in zip(groups, settled, strict=True):
            raw[trials], normalised[trials] = both[0].raw, both[0].normalised
            for task, verdicts in enumerate(both):
                score[task, trials], bars[task, trials] = verdicts.score, verdicts.threshold
                changed[task, trials] = verdicts.other_voice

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
