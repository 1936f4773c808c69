"""Nishida and Ariki's baseline: a diagonal Gaussian mixture for each speaker.

The raw score is the mean log-likelihood of a frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Method
from timbrel.methods.gaussians import (
    Gaussians,
    blocks,
    cluster_sums,
    converged,
    expanded,
    joined,
    nearest_of_clusters,
    scaled_densities,
)
from timbrel.settings import check_choice, check_range


def em_step(model: Gaussians, terms: Floats) -> tuple[Gaussians, float]:
    """The next model, and this one's log-likelihood a frame."""
    coefficients = model.coefficients()
    sums, log_likelihood = np.zeros(coefficients.shape), 0.0
    for block in blocks(terms.shape[1]):
        densities, peaks = scaled_densities(coefficients @ terms[:, block])
        totals = densities.sum(axis=0)
        sums += densities @ (terms[:, block] / totals).T
        log_likelihood += float((peaks + np.log(totals)).sum())
    return Gaussians.from_sums(sums, len(sums)), log_likelihood / terms.shape[1]


@dataclass(frozen=True)
class Gmm(Method):
    components: int = 64
    cmn: bool = False  # remove each recording's mean cepstrum
    iterations: int = 100
    tolerance: float = 1e-3

    cohort_size = 24
    costly = True

    def __post_init__(self) -> None:
        check_range("components", self.components, 1, 2048)
        check_choice("cmn", self.cmn, (True, False))
        check_range("iterations", self.iterations, 1, 1000)
        check_range("tolerance", self.tolerance, 0.0, 1.0)

    def accumulate(self, frames: Frames) -> Floats:
        return frames.counted().astype(np.float32)

    def merge(self, stretches: Sequence[Floats]) -> Floats:
        return joined(stretches)

    def probe(self, statistics: Floats) -> Floats:
        return statistics - statistics.mean(axis=0) if self.cmn else statistics

    def template(self, recordings: Sequence[Floats]) -> Floats:
        frames = joined([self.probe(recording) for recording in recordings])
        terms = expanded(frames)
        sums = cluster_sums(terms, nearest_of_clusters(frames, self.components), self.components)
        start = Gaussians.from_sums(sums, self.components)
        fitted = converged(
            start, lambda model: em_step(model, terms), self.iterations, self.tolerance
        )
        return fitted.packed()

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        return np.array([Gaussians.unpacked(table).coefficients() for table in templates])

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        scores = np.zeros((len(probes), len(gallery)))
        for row, frames in zip(scores, probes, strict=True):
            for block in blocks(len(frames)):
                terms = expanded(frames[block])
                for column, coefficients in enumerate(gallery):
                    densities, peaks = scaled_densities(coefficients @ terms)
                    row[column] += (peaks + np.log(densities.sum(axis=0))).sum() / len(frames)
        return scores

    def evidence(self, statistics: Floats) -> float:
        return len(statistics)
