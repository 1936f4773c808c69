"""Diagonal Gaussians, shared by the GMM and the HMM.

Frames are expanded to [x^2, x, 1]. Log densities are then one matrix product, and so are the sums
that re-estimate the Gaussians. Components run down the rows, so that NumPy vectorises over time.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.errors import LimitError

VARIANCE_FLOOR = 1e-6  # added to every variance
COUNT_FLOOR = 1e-6  # frames; keeps a component that was never visited finite
LOWEST_EXPONENT = -60.0  # float32 slows to a crawl near underflow
BLOCK_FRAMES = 2048  # a block's densities stay in cache
SEEDING_ROUNDS = 10
MOST_FRAMES = 1_000_000


def joined(parts: Sequence[Floats]) -> Floats:
    """These methods keep frames, not sums, so their memory needs a limit."""
    if sum(map(len, parts)) > MOST_FRAMES:
        raise LimitError(
            f"gmm and hmm take at most {MOST_FRAMES} frames of speech a speaker or probe"
        )
    return np.concatenate(parts, dtype=np.float32)


def expanded(frames: Floats) -> Floats:
    """(2 dimension + 1, frames)."""
    size = frames.shape[1]
    terms = np.ones((2 * size + 1, len(frames)), np.float32)
    terms[size:-1] = frames.T
    np.square(terms[size:-1], out=terms[:size])
    return terms


def blocks(count: int) -> Iterator[slice]:
    return (slice(start, start + BLOCK_FRAMES) for start in range(0, count, BLOCK_FRAMES))


def scaled_densities(log_densities: Floats) -> tuple[Floats, Floats]:
    """In place: densities over each frame's largest, and the log of that; (components, frames)."""
    peaks = log_densities.max(axis=0)
    log_densities -= peaks
    np.maximum(log_densities, LOWEST_EXPONENT, out=log_densities)
    return np.exp(log_densities, out=log_densities), peaks


class Gaussians(NamedTuple):
    weights: Floats  # (components,)
    means: Floats  # (components, dimension)
    variances: Floats

    @classmethod
    def from_sums(cls, sums: Floats, mixtures: int) -> Gaussians:
        """The M step. Weights sum to 1 in each run of `mixtures` components."""
        counts = sums[:, -1:].astype(np.float64) + COUNT_FLOOR
        squares, means = np.split(sums[:, :-1] / counts, 2, axis=1)
        shares = counts.reshape(-1, mixtures)
        variances = np.maximum(squares - means * means, 0) + VARIANCE_FLOOR * (1 + 10 * squares)
        return cls((shares / shares.sum(axis=1, keepdims=True)).ravel(), means, variances)

    @classmethod
    def unpacked(cls, table: Floats) -> Gaussians:
        return cls(table[:, 0], *np.split(table[:, 1:], 2, axis=1))

    def packed(self) -> Floats:
        """A row a component: its weight, means and variances."""
        return np.column_stack(self).astype(np.float32)

    def coefficients(self) -> Floats:
        """Times `expanded` frames, this gives each component's log of weight times density."""
        precisions = 1 / self.variances.astype(np.float64)
        spreads = np.log(2 * np.pi / precisions) + self.means**2 * precisions
        constants = np.log(self.weights) - spreads.sum(axis=1) / 2
        return np.column_stack([-precisions / 2, self.means * precisions, constants]).astype(
            np.float32
        )


def nearest_of_clusters(frames: Floats, count: int) -> Integers:
    """Each frame's cluster, by k-means from frames spread evenly through the speech."""
    centres = frames[np.arange(count) * len(frames) // count].astype(np.float32)
    nearest = np.zeros(len(frames), np.intp)
    for _ in range(SEEDING_ROUNDS):
        half_norms = np.vecdot(centres, centres) / 2
        for block in blocks(len(frames)):
            nearest[block] = (frames[block] @ centres.T - half_norms).argmax(axis=1)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        sums = cluster_sums(frames.T, nearest, count)
        centres = np.where(sizes, sums / np.maximum(sizes, 1), centres).astype(np.float32)
    return nearest


def cluster_sums(terms: Floats, cluster: Integers, count: int) -> Floats:
    """(clusters, terms), from terms as (terms, frames)."""
    return np.stack([np.bincount(cluster, row, count) for row in terms], axis=1, dtype=np.float64)


def converged[Model](
    model: Model, step: Callable[[Model], tuple[Model, float]], iterations: int, tolerance: float
) -> Model:
    """Repeat an EM step until the log-likelihood a frame moves by less than `tolerance`."""
    before = -np.inf
    for _ in range(iterations):
        model, log_likelihood = step(model)
        if abs(log_likelihood - before) < tolerance:
            break
        before = log_likelihood
    return model
