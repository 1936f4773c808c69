"""A calibration, fitted to scored trials."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import expit

from timbrel.arrays import Flags, Floats, Integers
from timbrel.scoring.calibration import Calibration, Tail

MOST_FITTED = 60_000  # trials of each kind in a regression; the tail uses all
RIDGE = 1e-4
TAIL_SHARE = 0.03
SMOOTHING = 0.05  # rounds the corner of the quantile loss, in normalised scores
CONFIDENCE = 0.95
RESAMPLES = 300
EXCESS_MARGIN = 1.5
FEWEST_PAIRS = 30  # a rate counts as measured if this many pairs of speakers make up its errors


class Trials(NamedTuple):
    score: Floats  # normalised
    probe: Floats  # conditions, (trials, 3)
    enrolment: Floats
    speaking: Integers  # who, by number
    claimed: Integers

    def where(self, chosen: Flags | Integers) -> Trials:
        return Trials(*(column[chosen] for column in self))  # type: ignore[arg-type]

    def terms(self) -> Floats:
        """What a flattened form multiplies."""
        return (self.probe[:, :, None] * self.enrolment[:, None]).reshape(-1, 9)


type Loss = Callable[..., tuple[Floats, ...]]


def _fit_forms(count: int, terms: Floats, weights: Floats | float, loss: Loss) -> Floats:
    """Minimise a weighted loss of `count` forms. `loss` also returns its derivative by each."""
    centre = np.r_[0, terms.mean(axis=0)[1:]]
    terms = terms - centre
    penalty = RIDGE * np.r_[0.01, np.ones(8)]

    def objective(flat: Floats) -> tuple[float, Floats]:
        forms = flat.reshape(count, 9)
        losses, *slopes = loss(*(forms @ terms.T))
        gradient = (np.array(slopes) * weights) @ terms + 2 * penalty * forms
        return float((losses * weights).sum() + (penalty * forms**2).sum()), gradient.ravel()

    fitted = minimize(objective, np.zeros(9 * count), jac=True, method="BFGS", tol=1e-4)
    forms: Floats = fitted.x.reshape(count, 9)
    forms[:, 0] -= forms @ centre
    return forms


def _impostor_forms(impostors: Trials) -> Floats:
    """Where the best impostors begin, and how far past that they reach.

    Most impostors are nothing like the speaker, and their mean and spread say little of the rest.
    """
    terms, scores = impostors.terms(), impostors.score

    def quantile(level: Floats) -> tuple[Floats, Floats]:
        excess = (scores - level) / SMOOTHING
        return level + SMOOTHING * np.logaddexp(0, excess) / TAIL_SHARE, 1 - expit(
            excess
        ) / TAIL_SHARE

    (start,) = _fit_forms(1, terms, 1 / len(terms), quantile)
    above = scores - terms @ start
    over = above >= min(0, above.max())
    excess = abs(above[over]) + 1e-3

    def exponential(log_reach: Floats) -> tuple[Floats, Floats]:
        scaled = excess * np.exp(-log_reach.clip(-20, 20))
        return scaled + log_reach, 1 - scaled

    return np.vstack([start, _fit_forms(1, terms[over], 1 / len(excess), exponential)])


def _ratio_forms(targets: Trials, impostors: Trials) -> Floats:
    scores = np.r_[targets.score, impostors.score]
    sizes = [len(targets.score), len(impostors.score)]
    signs = np.repeat([-1, 1], sizes)

    def logistic(log_slope: Floats, offset: Floats) -> tuple[Floats, Floats, Floats]:
        scaled = np.exp(log_slope.clip(-20, 20)) * scores
        margin = signs * (scaled + offset)
        pull = signs * expit(margin)
        return np.logaddexp(0, margin), pull * scaled, pull

    terms = np.vstack([targets.terms(), impostors.terms()])
    return _fit_forms(2, terms, np.repeat(0.5 / np.array(sizes), sizes), logistic)


def fit_tail(scores: Floats, speaking: Integers, claimed: Integers) -> Tail:
    """Trials that share a speaker are not independent, so the bound resamples speakers."""
    count = int(max(speaking.max(), claimed.max())) + 1
    codes = np.minimum(speaking, claimed) * count + np.maximum(speaking, claimed)
    pairs, pair_of = np.unique(codes, return_inverse=True)
    first, second = np.divmod(pairs, count)
    grid = np.unique(np.quantile(scores, 1 - np.geomspace(0.7, 1 / len(scores), 64)))
    cells = pair_of * (len(grid) + 1) + np.searchsorted(grid, scores)
    counts = np.bincount(cells, minlength=len(pairs) * (len(grid) + 1)).reshape(len(pairs), -1)
    passing = 1 - counts.cumsum(axis=1)[:, :-1] / counts.sum(axis=1, keepdims=True)

    # Every speaker weighs the same, however many others their population offers as impostors.
    partners = np.bincount(np.r_[first, second], minlength=count)
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
    weights = draws[:, first] * draws[:, second] / np.sqrt(partners[first] * partners[second])
    weights = weights[weights.any(axis=1)]
    rates = np.quantile(weights @ passing / weights.sum(axis=1, keepdims=True), CONFIDENCE, axis=0)

    # An easy population must not hide a hard one. Pairs that link up are one population.
    population = connected_components(
        coo_array((np.ones(len(pairs)), (first, second)), (count, count))
    )[1][first]
    for each in np.unique(population):
        rates = np.maximum(rates, passing[population == each].mean(axis=0))

    effective_pairs = passing.sum(axis=0) ** 2 / np.maximum((passing**2).sum(axis=0), 1e-30)
    measured = max(2, int(np.cumprod(effective_pairs >= min(FEWEST_PAIRS, len(pairs) / 5)).sum()))
    grid, rates = grid[:measured], rates[:measured]
    decade = min(int(np.argmax(rates <= 10 * rates[-1])), len(grid) - 2)
    decay = np.log(rates[decade] / rates[-1]) / (grid[-1] - grid[decade])
    # With few speakers that decade lies in the bulk, which falls far more slowly than any tail.
    excess = scores[scores >= grid[-1]].mean() - grid[-1]
    return Tail(grid, rates, max(float(decay), 1 / float(EXCESS_MARGIN * excess + 1e-3)))


def fit_calibration(trials: Trials) -> Calibration:
    same = trials.speaking == trials.claimed
    targets, impostors = trials.where(same), trials.where(~same)
    rng = np.random.default_rng(0)
    some_targets, some_impostors = (
        kind.where(rng.permutation(len(kind.score))[:MOST_FITTED]) for kind in (targets, impostors)
    )
    impostor_forms = _impostor_forms(some_impostors)
    start, log_reach = impostor_forms @ impostors.terms().T
    standardised = (impostors.score - start) * np.exp(-log_reach)
    return Calibration(
        forms=np.vstack([impostor_forms, _ratio_forms(some_targets, some_impostors)]).reshape(
            4, 3, 3
        ),
        probe_range=np.array([trials.probe.min(axis=0), trials.probe.max(axis=0)]),
        enrolment_range=np.array([trials.enrolment.min(axis=0), trials.enrolment.max(axis=0)]),
        tail=fit_tail(standardised, impostors.speaking, impostors.claimed),
    )
