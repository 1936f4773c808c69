"""The papers' normalisations, by the other enrolled speakers.

They are for evaluation only. Someone is always the nearest, so they would let a stranger in.
"""

import numpy as np

from timbrel.arrays import Floats

POSTERIOR_SPEAKERS = 5


def _against_rivals(scores: Floats, rivals: int) -> Floats:
    """Each score less the log-sum-exp of the best `rivals` others in its row."""
    rivals = min(rivals, scores.shape[1] - 1)
    heard = np.isfinite(scores)
    scores = np.where(heard, scores.astype(np.float64), -1e300)
    order = np.argsort(-scores, axis=1)[:, : rivals + 1]
    best = np.take_along_axis(scores, order, axis=1)
    others = np.logaddexp.reduce(best[:, :-1], axis=1, keepdims=True).repeat(scores.shape[1], 1)
    for place in range(rivals):
        without = np.logaddexp.reduce(np.delete(best, place, axis=1), axis=1)
        others[np.arange(len(scores)), order[:, place]] = without
    return np.where(heard, scores - others, -np.inf)


def against_best_other(scores: Floats) -> Floats:
    """Nishida and Ariki's eqs. 3, 8 and 9, on log scores, (probes, speakers)."""
    return _against_rivals(scores, 1)


def a_posteriori(log_likelihoods: Floats) -> Floats:
    """The log odds of the claimed speaker among itself and the best four others.

    It orders trials as the probability does, but never rounds to certainty.
    """
    return _against_rivals(log_likelihoods, POSTERIOR_SPEAKERS - 1)
