"""log(det D^YA / det D^YB) for many pairs, without filtering a frame.

B is Y's own least-squares model, so D^YA = D^YB + E E', where E = (A - B) L and L L' is the
covariance of Y's past. That is a third of the work of A G A', and cannot cancel in float32.
The matrices are too small to vectorise, so the vector lanes run across models.
"""

import numpy as np

from timbrel.arrays import Floats
from timbrel.compiled import kernel

LANES = 64
GROUP = 8  # products summed in registers before a store


@kernel
def _add_products(total: Floats, left: Floats, right: Floats) -> None:
    """total[lane] += sum over k of left[k, lane] right[k, lane]."""
    for k in range(0, len(left), GROUP):
        a, b = left[k : k + GROUP], right[k : k + GROUP]
        for lane in range(LANES):
            partial = total[lane]
            for g in range(GROUP):
                partial += a[g, lane] * b[g, lane]
            total[lane] = partial


@kernel
def _log_determinants(matrices: Floats, smallest_pivots: Floats, logs: Floats) -> None:
    """By elimination on the lower triangles, (size, size, LANES), in place."""
    size = len(matrices)
    product = np.ones(LANES)
    factor = np.empty(LANES, np.float32)
    logs[:] = 0
    for k in range(size):
        pivot, smallest = matrices[k, k], smallest_pivots[k]
        for lane in range(LANES):
            pivot[lane] = max(pivot[lane], smallest)
            product[lane] *= pivot[lane] / smallest
        if k % 16 == 15 or k == size - 1:  # before the product can overflow
            for lane in range(len(logs)):
                logs[lane] += np.log(max(product[lane], 1.0))
            product[:] = 1
        for i in range(k + 1, size):
            for lane in range(LANES):
                factor[lane] = matrices[i, k, lane] / pivot[lane]
            for j in range(k + 1, i + 1):
                for lane in range(LANES):
                    matrices[i, j, lane] -= factor[lane] * matrices[j, k, lane]


@kernel
def _ratios(subjects: Floats, pivots: Floats, models: Floats) -> Floats:
    size, past = pivots.shape[1], subjects.shape[2]
    padded = -(-past // GROUP) * GROUP
    ratios = np.empty((len(subjects), len(models)))
    coefficients = np.zeros((size, padded, LANES), np.float32)
    root = np.zeros((padded, padded), np.float32)
    difference = np.zeros((padded, LANES), np.float32)
    excess = np.zeros((size, padded, LANES), np.float32)
    residual = np.zeros((size, size, LANES), np.float32)
    for first in range(0, len(models), LANES):
        lanes = min(LANES, len(models) - first)
        for i in range(size):  # outermost, so that what is written stays in cache
            for lane in range(lanes):
                for k in range(past):
                    coefficients[i, k, lane] = models[first + lane, i, k]
        for number, subject in enumerate(subjects):
            for k in range(past):
                for j in range(k + 1):
                    root[j, k] = subject[size + k, j]
            for i in range(size):
                for k in range(past):
                    own = subject[i, k]
                    for lane in range(LANES):
                        difference[k, lane] = coefficients[i, k, lane] - own
                for j in range(past):
                    total = excess[i, j]
                    total[:] = 0
                    for k in range(j // GROUP * GROUP, padded, GROUP):
                        rows, weights = difference[k : k + GROUP], root[j, k : k + GROUP]
                        for lane in range(LANES):
                            partial = total[lane]
                            for g in range(GROUP):
                                partial += rows[g, lane] * weights[g]
                            total[lane] = partial
                for j in range(i + 1):
                    residual[i, j] = subject[size + past + i, j]
                    _add_products(residual[i, j], excess[i], excess[j])
            _log_determinants(residual, pivots[number], ratios[number, first : first + lanes])
    return ratios


def log_determinant_ratios(subjects: Floats, models: Floats) -> Floats:
    """(subjects, models), for rows of `Mar.gallery`. No pivot of D^YA is under D^YB's."""
    size = (subjects.shape[1] - subjects.shape[2]) // 2
    if models.shape[1:] != subjects.shape[1:]:  # the kernel checks no bounds
        raise ValueError(f"expected models of shape {subjects.shape[1:]}, got {models.shape[1:]}")
    roots = np.linalg.cholesky(subjects[:, -size:, :size].astype(np.float64))
    return _ratios(subjects, (roots.diagonal(0, 1, 2) ** 2).astype(np.float32), models)
