"""Adaptive s-norm: a score counts by how far it stands above those of similar strangers.

The cohort is fixed and ships with the system. Unlike the papers' normalisation by the other
enrolled speakers, it works with one speaker enrolled, and no one wins by default.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.arrays import Floats
from timbrel.methods.base import Method

NEAREST_SHARE = 0.3
FEWEST_NEAREST = 12
PRIOR_COUNT = 6  # how many scores the typical variance is worth; steadies a small cohort


def _nearest(scores: Floats, skipped: int = 0) -> Floats:
    count = max(FEWEST_NEAREST, round(NEAREST_SHARE * scores.shape[1]))
    return np.sort(scores, axis=1)[:, ::-1][:, skipped : skipped + count]


@dataclass(frozen=True, eq=False)
class Cohort:
    """Strangers, each as a template and as a probe."""

    templates: tuple[Floats, ...]
    probes: tuple[Floats, ...]
    # What each member adds to all its scores, (2, members): as a template, and as a probe.
    biases: Floats
    typical_mean: float
    typical_variance: float
    # Plain s-norm averages the two sides' corrections (0.5). Where a short recording shifts every
    # score it takes part in, as with distances, both must be made in full (1).
    strength: float
    # A user may be in the cohort too. Where their own score would dwarf the rest, and so hide
    # their true claims, the best score is left out.
    skipped: int = 0

    @classmethod
    def of(cls, method: Method, templates: Sequence[Floats], probes: Sequence[Floats]) -> Cohort:
        scores = method.score(probes, method.gallery(templates))
        count, skipped = len(scores), int(method.decisive)

        def of_others(matrix: Floats) -> Floats:
            return _nearest(matrix[~np.eye(count, dtype=bool)].reshape(count, -1), skipped)

        as_probe = of_others(scores).mean(axis=1)
        as_template = of_others(scores.T - as_probe).mean(axis=1)
        biases = np.array([as_template - as_template.mean(), as_probe - as_probe.mean()])
        biases *= 2 * method.side_effect - 1
        nearest = of_others(scores - biases[0])
        variance = max(float(nearest.var(axis=1).mean()), 1e-12)
        return cls(
            tuple(templates),
            tuple(probes),
            biases,
            float(nearest.mean()),
            variance,
            method.side_effect,
            skipped,
        )

    def _summary(self, scores: Floats) -> Floats:
        """How the mean and the variance of each row's best scores differ from the typical."""
        nearest = _nearest(scores, self.skipped)
        count = nearest.shape[1]
        variance = (count * nearest.var(axis=1) / self.typical_variance + PRIOR_COUNT) / (
            count + PRIOR_COUNT
        )
        return np.stack([nearest.mean(axis=1) - self.typical_mean, variance], axis=1)

    def of_probes(self, scores: Floats) -> Floats:
        """From (probes, the cohort's templates)."""
        return self._summary(scores - self.biases[0])

    def of_templates(self, scores: Floats) -> Floats:
        """From (the cohort's probes, templates)."""
        return self._summary(scores.T - self.biases[1])

    def normalised(self, raw: Floats, of_probes: Floats, of_templates: Floats) -> Floats:
        shift = self.typical_mean + self.strength * (of_probes[:, :1] + of_templates[:, 0])
        variance = self.typical_variance * (of_probes[:, 1:] * of_templates[:, 1]) ** self.strength
        scores: Floats = (raw - shift) / np.sqrt(variance)
        return scores
