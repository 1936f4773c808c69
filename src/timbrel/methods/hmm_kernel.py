"""The forward and backward recursions, on scaled probabilities.

`emissions` is (frames, states), each frame on any scale; `starts` marks where a sequence begins.
"""

import numpy as np

from timbrel.arrays import Flags, Floats
from timbrel.compiled import kernel


@kernel
def forward(
    emissions: Floats, starts: Flags, initial: Floats, transitions: Floats
) -> tuple[Floats, Floats]:
    """Each frame's state probabilities given the past, and the likelihood that scales them."""
    count, states = emissions.shape
    alphas, scales = np.empty((count, states)), np.empty(count)
    for t in range(count):
        total = 0.0
        for j in range(states):
            reach = 0.0
            if t == 0 or starts[t]:
                reach = initial[j]
            else:
                for i in range(states):
                    reach += alphas[t - 1, i] * transitions[i, j]
            alphas[t, j] = reach * emissions[t, j]
            total += alphas[t, j]
        scales[t] = total
        for j in range(states):
            alphas[t, j] /= total
    return alphas, scales


@kernel
def backward(
    emissions: Floats, starts: Flags, transitions: Floats, alphas: Floats, scales: Floats
) -> tuple[Floats, Floats]:
    """Each frame's state posteriors, and the expected count of each transition."""
    count, states = emissions.shape
    posteriors, moves = np.empty((count, states)), np.zeros((states, states))
    beta, ahead = np.ones(states), np.empty(states)
    for t in range(count - 1, -1, -1):
        if t == count - 1 or starts[t + 1]:
            beta[:] = 1
        else:
            for j in range(states):
                ahead[j] = beta[j] * emissions[t + 1, j] / scales[t + 1]
            for i in range(states):
                total = 0.0
                for j in range(states):
                    move = transitions[i, j] * ahead[j]
                    moves[i, j] += alphas[t, i] * move
                    total += move
                beta[i] = total
        for i in range(states):
            posteriors[t, i] = alphas[t, i] * beta[i]
    return posteriors, moves
