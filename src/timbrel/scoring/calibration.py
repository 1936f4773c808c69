"""Normalised scores to log-likelihood ratios, and false-accept rates to thresholds.

Both depend on how much speech each side has and how noisy it is. Each side is described by
c = [1, 1 / sqrt(seconds), noise], and each parameter of a trial is a form c_probe' W c_enrolment.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.quality import Quality


def conditions(qualities: Sequence[Quality]) -> Floats:
    return np.array([(1, quality.speech_seconds**-0.5, quality.noise) for quality in qualities])


def _clipped(values: Floats, bounds: Floats) -> Floats:
    clipped: Floats = np.minimum(np.maximum(values, bounds[0]), bounds[1])
    return clipped


@dataclass(frozen=True, eq=False)
class Tail:
    """The upper confidence bound on false accepts, against the standardised impostor score."""

    scores: Floats  # rising
    rates: Floats  # falling
    decay: float  # of the log rate a unit of score, beyond the last measured point

    @property
    def lowest_rate(self) -> float:
        return float(self.rates[-1])

    def score_at(self, rate: float) -> float:
        # An exponential tail is heavier than a Gaussian one, so this errs towards rejecting.
        beyond = max(0.0, np.log(self.lowest_rate / rate)) / self.decay
        return float(np.interp(-np.log(rate), -np.log(self.rates), self.scores) + beyond)


@dataclass(frozen=True, eq=False)
class Calibration:
    forms: Floats  # (4, 3, 3): the start and log reach of the impostors' tail; log slope; offset
    probe_range: Floats  # (2, 3): the conditions it was fitted on, which it never extrapolates
    enrolment_range: Floats
    tail: Tail

    def within_range(self, enrolments: Floats) -> Floats:
        return _clipped(enrolments, self.enrolment_range)

    def weights(self, probes: Floats) -> Floats:
        """What each form multiplies an enrolment's conditions by, (4, probes, 3)."""
        return _clipped(probes, self.probe_range) @ self.forms

    def apply(
        self, scores: Floats, probes: Floats, enrolments: Floats, rates: Sequence[float]
    ) -> tuple[Floats, Floats]:
        """Log-likelihood ratios, and the ratio that an impostor passes at most at each rate."""
        start, log_reach, log_slope, offset = self.weights(probes) @ self.within_range(enrolments).T
        tails = np.array([self.tail.score_at(rate) for rate in rates])
        bars = ratios(start + np.exp(log_reach) * tails[:, None, None], log_slope, offset)
        return ratios(scores, log_slope, offset), bars.transpose(1, 2, 0)


def ratios(scores: Floats, log_slope: Floats, offset: Floats) -> Floats:
    calibrated: Floats = np.exp(log_slope) * scores + offset
    return calibrated
