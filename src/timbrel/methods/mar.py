"""Griffin, Matsui and Furui's distances between multivariate auto-regressions (MAR).

X is the enrolled speech and A its model; Y is the probe and B its model. D^YA is the covariance
of what is left of Y after filtering by A.

    d1       = det D^YA / det D^YB
    d2       = det D^XB / det D^XA
    llr      = log10 d1                  (eq. 8)
    slr      = d1 + d2                   (eq. 9)
    weighted = (1 - w) d1 + w d2         (section 7.1)

The raw score is minus the LLR, or minus log10 of any other distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Method
from timbrel.methods.moments import centred, lagged_moments
from timbrel.settings import check_choice, check_range

Distance = Literal["llr", "d1", "d2", "slr", "weighted"]

# Added to the diagonal, so that a few frames, or one repeated frame, still give a model.
RELATIVE_RIDGE = 1e-6
ABSOLUTE_RIDGE = 1e-12


def whittle(autocovariances: Floats) -> tuple[Floats, Floats]:
    """Solve eq. 2 by eqs. 3 to 6 and their mirror image, for a batch (..., p + 1, m, m).

    Returns A_1..A_p, (..., p, m, m), and the residual covariance, (..., m, m).
    """
    gammas = np.moveaxis(autocovariances, -3, 0)
    forward: list[Floats] = []
    backward: list[Floats] = []
    forward_error = backward_error = gammas[0]
    for p in range(len(gammas) - 1):
        delta = gammas[p + 1] + sum(a @ gammas[p - k] for k, a in enumerate(forward))
        ahead: Floats = -np.linalg.solve(backward_error, delta.mT).mT
        behind: Floats = -np.linalg.solve(forward_error, delta).mT
        forward, backward = (
            [*(a + ahead @ b for a, b in zip(forward, backward[::-1], strict=True)), ahead],
            [*(b + behind @ a for b, a in zip(backward, forward[::-1], strict=True)), behind],
        )
        forward_error = forward_error + ahead @ delta.mT
        backward_error = backward_error + behind @ delta
    return np.stack(forward, axis=-3), forward_error


def past_covariance(autocovariances: Floats) -> Floats:
    """The block-Toeplitz covariance of [x[t-1], ..., x[t-p]], (batch, p m, p m)."""
    batch, order, size = (
        len(autocovariances),
        autocovariances.shape[1] - 1,
        autocovariances.shape[2],
    )
    blocks = np.empty((batch, order, size, order, size))
    for i in range(order):
        for j in range(order):
            gamma = autocovariances[:, abs(j - i)]
            blocks[:, i, :, j] = gamma if j >= i else gamma.mT
    return blocks.reshape(batch, order * size, order * size)


@dataclass(frozen=True)
class Mar(Method):
    order: int = 2
    distance: Distance = "llr"
    weight: float = 0.5  # w, for the weighted distance

    cohort_size = 64

    def __post_init__(self) -> None:
        check_range("order", self.order, 1, 32)
        check_choice("distance", self.distance, get_args(Distance))
        check_range("weight", self.weight, 0.0, 1.0)

    def accumulate(self, frames: Frames) -> Floats:
        return lagged_moments(frames, self.order)

    def template(self, recordings: Sequence[Floats]) -> Floats:
        """Biased autocovariances, each recording about its own mean: (order + 1, m, m)."""
        counts, means, products = zip(*map(centred, recordings), strict=True)
        gammas: Floats = np.sum(products, axis=0) / sum(counts)
        size = gammas.shape[1]
        # Rounding in the stored sums grows with the mean, so the ridge must too.
        power = abs(gammas[0].trace()) + max(mean @ mean for mean in means)
        gammas[0].flat[:: size + 1] += RELATIVE_RIDGE * power + ABSOLUTE_RIDGE
        return gammas.astype(np.float32)

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        """A row is three matrices, one over the other: (speakers, (p + 2) m, p m).

        They are [A_1 ... A_p], a lower root of the past's covariance, and the residual covariance.
        """
        gammas = np.array(templates, np.float64)
        coefficients, residual = whittle(gammas)
        batch, order, size, _ = coefficients.shape
        rows = np.zeros((batch, (order + 2) * size, order * size), np.float32)
        rows[:, :size] = coefficients.swapaxes(1, 2).reshape(batch, size, -1)
        rows[:, size:-size] = np.linalg.cholesky(past_covariance(gammas))
        rows[:, -size:, :size] = residual
        return rows

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        from timbrel.methods.mar_kernel import log_determinant_ratios

        fitted = self.gallery(probes)
        weight = {"d2": 1.0, "slr": 0.5, "weighted": self.weight}.get(self.distance, 0.0)
        terms = []
        if weight < 1:
            terms.append(np.log(1 - weight) + log_determinant_ratios(fitted, gallery))
        if weight > 0:
            terms.append(np.log(weight) + log_determinant_ratios(gallery, fitted).T)
        log_distance: Floats = np.logaddexp.reduce(terms)
        if self.distance == "slr":
            log_distance += np.log(2)
        return log_distance / -float(np.log(10))

    def evidence(self, statistics: Floats) -> float:
        """The log-likelihood is -(N / 2) ln det D^YA."""
        return centred(statistics)[0] / 2 * float(np.log(10))

    def distances(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        """The chosen distance on the paper's own scale, (probes, speakers)."""
        logs = -self.score(probes, gallery)
        return logs if self.distance == "llr" else 10**logs
