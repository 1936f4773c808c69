"""Speakers as unit vectors, from our own network or a pretrained one.

The score is a cosine, once the directions in which one speaker's recordings differ are damped.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol, Self

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Estimator, Method, Speakers

SHRINKAGE = 0.6  # of the within-speaker covariance towards a sphere, in mean eigenvalues
SHRINKAGE_SPEAKERS = 30  # with fewer speakers than this, it is trusted less still
POPULATION_WEIGHT = 4.0  # the gap between two equal populations then counts once


def _scatter(rows: Floats) -> Floats:
    return rows.T @ rows / len(rows)


def unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.sqrt(np.vecdot(vectors, vectors) + 1e-20)[..., None]
    return scaled


@dataclass(frozen=True, eq=False)
class Projection:
    """An affine map. The matrix is stored as int8, with a scale for each output."""

    matrix: Floats
    scales: Floats
    centre: Floats

    @classmethod
    def of(cls, matrix: Floats, centre: Floats) -> Projection:
        scales = np.abs(matrix).max(axis=0) / 127 + 1e-20
        rounded = np.round(matrix / scales).astype(np.int8)
        return cls(rounded, scales.astype(np.float32), centre.astype(np.float32))

    @cached_property
    def _matrix(self) -> Floats:
        return self.matrix * self.scales

    def __call__(self, vectors: Floats) -> Floats:
        return (vectors - self.centre).astype(np.float32) @ self._matrix


class Encoder(Protocol):
    @property
    def hears_microphones(self) -> bool:
        """Whether it keeps the mean spectrum, which a microphone changes."""

    def accumulate(self, frames: Frames) -> Floats:
        """Sums, so that they add over stretches and recordings."""

    def embed(self, statistics: Floats) -> Floats:
        """A unit vector."""


@dataclass(frozen=True, eq=False)
class Embedding(Method):
    encoder: Encoder
    damping: Projection | None = None  # set by tuning

    decisive = True
    side_effect = 0.5
    least_speech = 0.5

    def accumulate(self, frames: Frames) -> Floats:
        return self.encoder.accumulate(frames)

    def template(self, recordings: Sequence[Floats]) -> Floats:
        return self.encoder.embed(self.merge(recordings)).astype(np.float16)

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        vectors = np.array(templates, np.float32)
        return unit(self.damping(vectors) if self.damping else vectors)

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        return self.scoring(probes)(gallery)

    def scoring(self, probes: Sequence[Floats]) -> Callable[[Floats], Floats]:
        return partial(np.inner, self.gallery(probes))

    @property
    def is_sketched(self) -> bool:
        return True

    def sketch(self, gallery: Floats) -> tuple[Floats, Floats]:
        return gallery, gallery[:, :0]

    def estimator(self, probe: Floats) -> Estimator:
        return self.gallery([probe])[0], lambda products, _: products

    @property
    def tunes_on_microphones(self) -> bool:
        return self.encoder.hears_microphones

    def tuned(self, speakers: Speakers) -> Self:
        """Centre, and whiten by the shrunk covariance of all that is not the voice.

        That is how one speaker's recordings differ, what another microphone does to them, and what
        sets whole populations apart, which would make any two members of one look alike.
        """
        speakers = [own for own in speakers if own]
        groups = [np.array([each.probe for each in own], np.float32) for own in speakers]
        means = np.array([group.mean(axis=0) for group in groups])
        centre = means.mean(axis=0)
        within = _scatter(
            np.vstack([group - mean for group, mean in zip(groups, means, strict=True)])
        )
        moved = [
            each.elsewhere - each.probe
            for own in speakers
            for each in own
            if each.elsewhere is not None
        ]
        if moved:
            within += _scatter(np.array(moved, np.float32))
        populations = np.array([own[0].population for own in speakers])
        apart = np.array([means[populations == each].mean(axis=0) - centre for each in populations])
        values, vectors = np.linalg.eigh(within + POPULATION_WEIGHT * _scatter(apart))
        varied = max(1, sum(len(group) > 1 for group in groups))
        floor = SHRINKAGE * max(1, SHRINKAGE_SPEAKERS / varied) * values.mean() + 1e-12
        return replace(self, damping=Projection.of(vectors / np.sqrt(values / floor + 1), centre))
