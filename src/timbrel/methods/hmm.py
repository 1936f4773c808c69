"""Griffin, Matsui and Furui's baseline: an ergodic continuous HMM for each speaker.

Every stretch of speech is a sequence of its own, so no transition crosses a pause or joins two
recordings. The raw score is the mean log-likelihood of a frame.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.features.frames import Frames
from timbrel.methods.base import Method
from timbrel.methods.gaussians import (
    COUNT_FLOOR,
    Gaussians,
    blocks,
    cluster_sums,
    converged,
    expanded,
    joined,
    nearest_of_clusters,
    scaled_densities,
)
from timbrel.settings import check_range


class Chain(NamedTuple):
    initial: Floats  # (states,)
    transitions: Floats  # (from, to)
    gaussians: Gaussians  # state by state


def _shares(counts: Floats) -> Floats:
    floored = counts + COUNT_FLOOR  # every move stays possible
    shares: Floats = floored / floored.sum(axis=-1, keepdims=True)
    return shares


def _densities(coefficients: Floats, terms: Floats, states: int) -> tuple[Floats, Floats]:
    """Scaled densities as (states, mixtures, frames), and the log of each frame's scale."""
    densities, peaks = scaled_densities(coefficients @ terms)
    return densities.reshape(states, -1, terms.shape[1]), peaks


def _emissions(coefficients: Floats, terms: Floats, states: int) -> tuple[Floats, float, Floats]:
    """(frames, states), the log of all their scales, and the last block's densities."""
    emissions, log_scale = np.empty((terms.shape[1], states)), 0.0
    for block in blocks(terms.shape[1]):
        densities, peaks = _densities(coefficients, terms[:, block], states)
        emissions[block] = densities.sum(axis=1).T
        log_scale += float(peaks.sum())
    return emissions, log_scale, densities


def baum_welch_step(chain: Chain, terms: Floats, starts: Flags) -> tuple[Chain, float]:
    """The next model, and this one's log-likelihood a frame."""
    from timbrel.methods.hmm_kernel import backward, forward

    states, coefficients = len(chain.initial), chain.gaussians.coefficients()
    emissions, log_scale, densities = _emissions(coefficients, terms, states)
    alphas, scales = forward(emissions, starts, chain.initial, chain.transitions)
    posteriors, moves = backward(emissions, starts, chain.transitions, alphas, scales)
    # Under float32's range a share is no share, and only slows the product below.
    gains = np.where(posteriors > 1e-10, posteriors / emissions, 0).T.astype(np.float32)
    sums = np.zeros(coefficients.shape)
    for later, block in enumerate(reversed(list(blocks(len(starts))))):
        if later:  # computed again, so that memory does not grow with the speech
            densities, _ = _densities(coefficients, terms[:, block], states)
        densities *= gains[:, None, block]
        sums += densities.reshape(len(sums), -1) @ terms[:, block].T
    gaussians = Gaussians.from_sums(sums, len(sums) // states)
    following = Chain(_shares(posteriors[starts].sum(axis=0)), _shares(moves), gaussians)
    return following, (log_scale + float(np.log(scales).sum())) / len(starts)


@dataclass(frozen=True)
class Hmm(Method):
    states: int = 8
    mixtures: int = 8  # Gaussians a state
    iterations: int = 20
    tolerance: float = 1e-3

    cohort_size = 24
    costly = True

    def __post_init__(self) -> None:
        check_range("states", self.states, 1, 256)
        check_range("mixtures", self.mixtures, 1, max(1, 2048 // self.states))
        check_range("iterations", self.iterations, 1, 1000)
        check_range("tolerance", self.tolerance, 0.0, 1.0)

    def accumulate(self, frames: Frames) -> Floats:
        """The speech frames, each followed by 1 if it starts a sequence."""
        starts = ~np.append(False, frames.speech[:-1])
        marked = frames._replace(values=np.column_stack([frames.values, starts]))
        return marked.counted().astype(np.float32)

    def merge(self, stretches: Sequence[Floats]) -> Floats:
        return joined(stretches)

    def probe(self, statistics: Floats) -> Floats:
        return statistics

    def seed(self, frames: Floats, terms: Floats) -> Chain:
        """States by k-means, then each state's mixtures by k-means within it."""
        state = nearest_of_clusters(frames, self.states)
        component = state * self.mixtures
        for each in np.unique(state):
            component[state == each] += nearest_of_clusters(frames[state == each], self.mixtures)
        sums = cluster_sums(terms, component, self.states * self.mixtures)
        moves = np.bincount(state[:-1] * self.states + state[1:], minlength=self.states**2)
        transitions = _shares(moves.reshape(self.states, -1) + 1.0)
        return Chain(
            _shares(np.ones(self.states)), transitions, Gaussians.from_sums(sums, self.mixtures)
        )

    def template(self, recordings: Sequence[Floats]) -> Floats:
        marked = joined(recordings)
        frames, starts = np.ascontiguousarray(marked[:, :-1]), marked[:, -1] > 0
        terms = expanded(frames)
        chain = converged(
            self.seed(frames, terms),
            lambda chain: baum_welch_step(chain, terms, starts),
            self.iterations,
            self.tolerance,
        )
        return self.packed(chain)

    def packed(self, chain: Chain) -> Floats:
        """A row a state: its initial probability, its transitions, and its Gaussians."""
        gaussians = chain.gaussians.packed().reshape(self.states, -1)
        return np.column_stack([chain.initial, chain.transitions, gaussians]).astype(np.float32)

    def gallery(self, templates: Sequence[Floats]) -> Floats:
        """The templates, with coefficients in place of the Gaussians."""
        rows = np.array(templates)
        for row in rows:
            table = row[:, 1 + self.states :]
            gaussians = Gaussians.unpacked(table.reshape(self.states * self.mixtures, -1))
            table[:] = gaussians.coefficients().reshape(self.states, -1)
        return rows

    def score(self, probes: Sequence[Floats], gallery: Floats) -> Floats:
        from timbrel.methods.hmm_kernel import forward

        initial = gallery[:, :, 0].astype(np.float64)
        transitions = gallery[:, :, 1 : 1 + self.states].astype(np.float64)
        coefficients = gallery[:, :, 1 + self.states :].reshape(
            len(gallery), self.states * self.mixtures, -1
        )
        scores = np.empty((len(probes), len(gallery)))
        for row, marked in zip(scores, probes, strict=True):
            terms, starts = expanded(marked[:, :-1]), marked[:, -1] > 0
            for column in range(len(gallery)):
                emissions, log_scale, _ = _emissions(coefficients[column], terms, self.states)
                _, scales = forward(emissions, starts, initial[column], transitions[column])
                row[column] = (log_scale + np.log(scales).sum()) / len(marked)
        return scores

    def evidence(self, statistics: Floats) -> float:
        return len(statistics)
