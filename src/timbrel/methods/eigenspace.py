"""Nishida and Ariki's speaker eigenspace, with dynamic and static features.

With a speaker's mean mu and top eigenvectors Phi, Q = I - Phi Phi', and a probe's mean m and
covariance C:

    projection (eq. 2)   trace(Q C) + (m - mu)' Q (m - mu)
    dynamic    (eq. 4)   trace(Q C)
    static     (eq. 5)   (m - mu)' (m - mu)
    integrated (eq. 6)   log dynamic + alpha log static

The raw score is minus the log of the distance (of eq. 6, minus the distance). A difference of
scores is then the ratio of distances in eq. 3, and the safe form of eq. 8.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self, get_args

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Estimator, Method, Speakers
from timbrel.methods.moments import centred, lagged_moments
from timbrel.settings import check_choice, check_range

Distance = Literal["projection", "dynamic", "static", "integrated"]

PAPER_ALPHA = 0.06
# Distances are zero when k is the dimension, or the probe is the enrolment. Above float32 rounding.
SMALLEST_DISTANCE = 1e-6


@dataclass(frozen=True)
class Eigenspace(Method):
    k: int = 5
    distance: Distance = "integrated"
    alpha: float | None = None  # None: by eq. 7 once tuned, and the paper's until then
    fitted_alpha: float = PAPER_ALPHA

    def __post_init__(self) -> None:
        check_range("k", self.k, 1, 128)
        check_choice("distance", self.distance, get_args(Distance))
        if self.alpha is not None:
            check_range("alpha", self.alpha, 0.0, 100.0)

    @property
    def _alpha(self) -> float:
        return self.fitted_alpha if self.alpha is None else self.alpha

    def accumulate(self, frames: Frames) -> Floats:
        return lagged_moments(frames, order=0)

    def probe(self, statistics: Floats) -> Floats:
        """The mean, over the covariance: (1 + dimension, dimension)."""
        count, mean, products = centred(statistics)
        return np.concatenate([mean[None], products[0] / count], dtype=np.float32)

    def template(self, recordings: Sequence[Floats]) -> Floats:
        """The mean, over the top eigenvectors (eq. 1): (1 + k, dimension)."""
        pooled = self.probe(self.merge(recordings))
        ascending = np.linalg.eigh(pooled[1:]).eigenvectors
        return np.concatenate([pooled[:1], ascending.T[::-1][: self.k]], dtype=np.float32)

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        """A row is mu, Q mu and Q: (speakers, 2 + dimension, dimension)."""
        stacked = np.array(templates, np.float64)
        means, bases = stacked[:, :1], stacked[:, 1:]
        complements = np.eye(stacked.shape[2]) - bases.swapaxes(1, 2) @ bases
        if bases.shape[1] == bases.shape[2]:
            complements[:] = 0
        return np.concatenate([means, means @ complements, complements], axis=1)

    def distances(
        self, probes: Sequence[Floats] | Floats, gallery: Floats, distance: Distance
    ) -> Floats:
        """One of the paper's distances, (probes, speakers), by matrix products."""
        stacked = np.asarray(probes, np.float64)
        m, products = stacked[:, 0], stacked[:, 1:]
        mu, q_mu, q = gallery[:, 0], gallery[:, 1], gallery[:, 2:].reshape(len(gallery), -1)
        result: Floats
        match distance:
            case "integrated":
                dynamic, static = self._log_distances(stacked, gallery)
                return dynamic + self._alpha * static
            case "dynamic":
                result = products.reshape(len(m), -1) @ q.T
            case "static":
                result = np.vecdot(m, m)[:, None] - 2 * m @ mu.T + np.vecdot(mu, mu)
            case "projection":
                products = products + m[:, :, None] * m[:, None]
                result = products.reshape(len(m), -1) @ q.T - 2 * m @ q_mu.T + np.vecdot(mu, q_mu)
        return np.maximum(result, SMALLEST_DISTANCE)

    def _log_distances(
        self, probes: Sequence[Floats] | Floats, gallery: Floats
    ) -> tuple[Floats, Floats]:
        return (
            np.log(self.distances(probes, gallery, "dynamic")),
            np.log(self.distances(probes, gallery, "static")),
        )

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        distances = self.distances(probes, gallery, self.distance)
        return -distances if self.distance == "integrated" else -np.log(distances)

    @property
    def is_sketched(self) -> bool:
        return self.distance == "integrated"

    def sketch(self, gallery: Floats) -> tuple[Floats, Floats]:
        """Half of Q, which is symmetric; and mu with its square."""
        rows, columns = np.triu_indices(gallery.shape[2])
        mu = gallery[:, 0]
        return gallery[:, 2 + rows, columns], np.c_[mu, np.vecdot(mu, mu)]

    def estimator(self, probe: Floats) -> Estimator:
        m, covariance = probe[0], probe[1:]
        half = (2 * covariance - np.diag(covariance.diagonal()))[np.triu_indices(len(m))]
        weights = np.append(-2 * m, np.float32(1))

        def estimate(dynamic: Floats, exact: Floats) -> Floats:
            static: Floats = weights @ exact
            static += m @ m
            for each in (dynamic, static):
                np.log(np.maximum(each, SMALLEST_DISTANCE, out=each), out=each)
            static *= -self._alpha
            static -= dynamic
            return static

        return half, estimate

    def evidence(self, statistics: Floats) -> float:
        """As if what lies outside the eigenspace were spherical Gaussian noise."""
        count, mean, _ = centred(statistics)
        return count * max(len(mean) - self.k, 1) / 2

    def tuned(self, speakers: Speakers) -> Self:
        """Estimate alpha by eq. 7, scoring each recording against a template without it."""
        logs: list[Floats] = []
        for samples in (own for own in speakers if len(own) > 1):
            total = self.merge([sample.statistics for sample in samples])
            others = self.gallery(
                [self.template([total - sample.statistics]) for sample in samples]
            )
            both = self._log_distances([sample.probe for sample in samples], others)
            logs += list(np.diagonal(both, axis1=1, axis2=2).T)
        dynamic, static = np.var(logs, axis=0) if logs else (0, 0)
        return replace(self, fitted_alpha=float(dynamic / static)) if static else self
