"""Raw, normalised and calibrated scores for one pairing of bandwidths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.extractor import Voiceprint
from timbrel.methods.base import Method
from timbrel.scoring.calibration import Calibration, conditions, ratios
from timbrel.scoring.cohort import Cohort


class Scores(NamedTuple):
    """Each is (probes, speakers)."""

    raw: Floats
    normalised: Floats  # by the cohort
    score: Floats  # natural-log likelihood ratio; without calibration, the raw score
    threshold: Floats  # (probes, speakers, rates); infinite without calibration
    lowest_rate: Floats  # that was measured; under it, a threshold is extrapolated
    across_bands: Flags  # one side is narrow-band and the other is not

    def first(self, speakers: int) -> Scores:
        return Scores._make(part[:, :speakers] for part in self)


class Panel(NamedTuple):
    """Templates made ready for one scorer."""

    rows: Floats  # the method's gallery: the cohort's rows, then the speakers'
    summaries: Floats  # of each speaker's scores against the cohort
    conditions: Floats

    def changed(self, kept: Flags, added: Panel) -> Panel:
        """With only the `kept` speakers, followed by those of `added`."""
        cohort = len(self.rows) - len(kept)
        return Panel(
            np.concatenate([self.rows[np.r_[np.ones(cohort, bool), kept]], added.rows[cohort:]]),
            np.concatenate([self.summaries[kept], added.summaries]),
            np.concatenate([self.conditions[kept], added.conditions]),
        )


@dataclass(frozen=True, eq=False)
class Scorer:
    method: Method  # tuned
    cohort: Cohort | None = None
    calibration: Calibration | None = None

    @cached_property
    def _cohort_rows(self) -> list[Floats]:
        return [self.method.gallery(self.cohort.templates)] if self.cohort else []

    @cached_property
    def _by_the_cohort(self) -> Callable[[Floats], Floats]:
        assert self.cohort
        return self.method.scoring(self.cohort.probes)

    @cached_property
    def sketch_units(self) -> tuple[Floats, Floats]:
        """The cohort's centre and spread in each rough part, in which 8 bits lose the least."""
        if not self.cohort:
            return np.zeros(1, np.float32), np.ones(1, np.float32)
        rough, _ = self.method.sketch(self._cohort_rows[0])
        spread = rough.std(axis=0)
        return rough.mean(axis=0), spread + 0.1 * spread.mean() + 1e-12

    def panel(self, templates: Sequence[Voiceprint]) -> Panel:
        vectors, qualities = zip(*templates, strict=True)
        rows = self.method.gallery(vectors)
        summaries: Floats = np.zeros((len(rows), 2))
        if self.cohort:
            summaries = self.cohort.of_templates(self._by_the_cohort(rows))
        return Panel(np.concatenate([*self._cohort_rows, rows]), summaries, conditions(qualities))

    def normalise(self, probes: Sequence[Voiceprint], panel: Panel) -> tuple[Floats, Floats]:
        """Raw and normalised scores. Cohort and speakers are scored in one batch."""
        scores = self.method.score([probe.vector for probe in probes], panel.rows)
        if not self.cohort:
            return scores, scores
        members = len(self.cohort.templates)
        strangers, raw = scores[:, :members], scores[:, members:]
        return raw, self.cohort.normalised(raw, self.cohort.of_probes(strangers), panel.summaries)

    def score(
        self, probes: Sequence[Voiceprint], panel: Panel, rates: Sequence[float], across_bands: bool
    ) -> Scores:
        raw, scores = self.normalise(probes, panel)
        across = np.full(raw.shape, across_bands)
        if not self.calibration:
            never = np.full((*raw.shape, len(rates)), np.inf)
            return Scores(raw, scores, raw, never, np.zeros(raw.shape), across)
        heard = conditions([probe.quality for probe in probes])
        calibrated, thresholds = self.calibration.apply(scores, heard, panel.conditions, rates)
        lowest = np.full(raw.shape, self.calibration.tail.lowest_rate)
        return Scores(raw, scores, calibrated, thresholds, lowest, across)

    def estimator(self, probe: Voiceprint) -> Callable[[Floats, Floats, Floats], Floats]:
        """One probe's scores in float32, from raw ones, summaries and conditions within range."""
        if not (cohort := self.cohort) or not self.calibration:
            return lambda raw, *_: raw
        strangers = self.method.score([probe.vector], self._cohort_rows[0])
        summary = cohort.of_probes(strangers).astype(np.float32)
        weights = self.calibration.weights(conditions([probe.quality]))[2:, 0].astype(np.float32)
        return lambda raw, summaries, enrolments: ratios(
            cohort.normalised(raw, summary, summaries)[0], *(weights @ enrolments.T)
        )
