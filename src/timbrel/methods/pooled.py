"""The default system's encoder: the papers' statistics, made discriminant against other speakers.

Two streams are pooled over the speech of a recording:

- a network's frame features, by their mean (static) and deviation (dynamic);
- mel cepstra and their differences, by their mean and the matrix logarithm of their covariance,
  which holds the speaker's eigenspace and the lagged products of an auto-regression.

Each is projected onto the directions that tell speakers apart, and the two are joined.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.features.frames import Frames
from timbrel.features.mel import BANDS, FRAMES_PER_TICK
from timbrel.features.network import Network
from timbrel.methods.embedding import Projection, unit
from timbrel.methods.moments import centred

VARIANCE_FLOOR = 1e-3  # of a learned feature, as in training
EIGENVALUE_FLOOR = 0.2  # of the whitened covariance: short clips cannot fill every direction
DIFFERENCE_REACH = 2  # frames on each side
NETWORK_REACH = 12  # ticks on each side; `training.networks.FrameNetwork` must stay within it
NETWORK_SHARE = 0.5  # of the cosine


@cache
def _cosines(cepstra: int) -> Floats:
    angles = np.outer(np.arange(BANDS) + 0.5, np.arange(cepstra)) * np.pi / BANDS
    return np.asarray(np.cos(angles) * np.sqrt(2 / BANDS), np.float32)


@cache
def _triangle(size: int) -> Integers:
    """Where a square matrix's upper triangle lies in the flattened matrix."""
    return np.flatnonzero(np.triu(np.ones((size, size))))


def _grouped(rows: Floats, size: int) -> Floats:
    """As (groups, size, width), with zeros to fill the last group."""
    filling = np.zeros((-len(rows) % size, rows.shape[1]), rows.dtype)
    return np.concatenate([rows, filling]).reshape(-1, size, rows.shape[1])


@dataclass(frozen=True, eq=False)
class Pooling:
    """Frames to additive statistics: the cepstra's moments, then the features' sums and squares."""

    network: Network
    cepstra: int
    differences: int

    @property
    def _size(self) -> int:
        return self.cepstra + self.differences + 1

    def _cepstral_terms(self, frames: Frames, times: Integers) -> Floats:
        """For each of those frames: its cepstra, their differences, and 1."""
        cepstra = frames.values @ _cosines(self.cepstra)
        later, earlier = (
            cepstra[:, : self.differences].take(times + step, axis=0, mode="clip")
            for step in (DIFFERENCE_REACH, -DIFFERENCE_REACH)
        )
        return np.hstack([cepstra[times], later - earlier, np.ones((len(times), 1), np.float32)])

    def cepstral_products(self, frames: Frames) -> Floats:
        counted = np.flatnonzero(frames.speech[frames.core]) + frames.core.start
        terms = self._cepstral_terms(frames, counted)
        products: Floats = (terms.T @ terms).take(_triangle(self._size))
        return products

    def _features(self, frames: Frames) -> Floats:
        """A row for each tick of the core, of zeros where there is no speech."""
        start, stop = (edge // FRAMES_PER_TICK for edge in (frames.core.start, frames.core.stop))
        first = max(0, start - NETWORK_REACH)
        needed = slice(first * FRAMES_PER_TICK, (stop + NETWORK_REACH) * FRAMES_PER_TICK)
        rows = self.network(frames.values[needed])[start - first : stop - first]
        rows[~frames.speech[frames.core][::FRAMES_PER_TICK]] = 0
        return rows

    def accumulate(self, frames: Frames) -> Floats:
        rows = self._features(frames)
        ones = np.ones(len(rows), np.float32)
        return np.concatenate([self.cepstral_products(frames), ones @ rows, ones @ (rows * rows)])

    def in_parts(self, frames: Frames, ticks: int) -> Floats:
        """`accumulate` for each part of the core, a row a part. The network runs once."""
        rows = _grouped(self._features(frames), ticks)
        terms = self._cepstral_terms(frames, np.arange(frames.core.start, frames.core.stop))
        terms = _grouped(terms * frames.speech[frames.core, None], ticks * FRAMES_PER_TICK)
        products = (terms.mT.copy() @ terms).reshape(len(terms), -1).take(_triangle(self._size), 1)
        return np.hstack([products, rows.sum(axis=1), (rows * rows).sum(axis=1)])

    def cepstral_moments(self, statistics: Floats) -> tuple[float, Floats, Floats]:
        """The frame count, and the cepstra's mean and covariance."""
        triangle = _triangle(self._size)
        upper = np.zeros((self._size, self._size))
        upper.put(triangle, statistics[: len(triangle)])
        count, mean, products = centred((upper + upper.T - np.diag(upper.diagonal()))[None])
        return count, mean, products[0] / count

    def feature_moments(self, statistics: Floats, count: float) -> Floats:
        """The learned features' means, then their deviations."""
        sums = statistics[len(_triangle(self._size)) :].reshape(2, -1)
        means, squares = sums * (FRAMES_PER_TICK / count)
        deviations = np.sqrt(np.maximum(squares - means * means, 0) + VARIANCE_FLOOR)
        return np.concatenate([means, deviations])


def log_covariance(mean: Floats, covariance: Floats, whitening: Floats) -> Floats:
    """The mean and the covariance as one vector, in a space where straight lines make sense."""
    values, vectors = np.linalg.eigh(whitening @ covariance @ whitening)
    logarithm = (vectors * np.log(np.maximum(values, 0) + EIGENVALUE_FLOOR)) @ vectors.T
    return np.concatenate([whitening @ mean, logarithm.take(_triangle(len(mean)))])


@dataclass(frozen=True, eq=False)
class PooledEncoder:
    pooling: Pooling
    learned: Projection
    whitening: Floats  # symmetric; makes the typical cepstral covariance the identity
    cepstral: Projection

    hears_microphones = True

    def accumulate(self, frames: Frames) -> Floats:
        return self.pooling.accumulate(frames)

    def embed(self, statistics: Floats) -> Floats:
        count, mean, covariance = self.pooling.cepstral_moments(statistics)
        learned = unit(self.learned(self.pooling.feature_moments(statistics, count)))
        cepstral = unit(self.cepstral(log_covariance(mean, covariance, self.whitening)))
        return np.concatenate([learned * NETWORK_SHARE**0.5, cepstral * (1 - NETWORK_SHARE) ** 0.5])
