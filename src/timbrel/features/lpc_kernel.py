"""LPC cepstra. Levinson's recursion is serial within a frame, so it runs across frames."""

import numpy as np

from timbrel.arrays import Floats
from timbrel.compiled import kernel

LANES = 64
SILENCE = 1e-11  # frame energy; over a resampler's rounding, far under 16-bit dither


@kernel
def _autocorrelate(frame: Floats, length: int, lags: Floats, lane: int) -> None:
    """Six lags a pass, to load each sample less often. `frame` ends in zeros."""
    for lag in range(0, len(lags), 6):
        ahead = frame[lag:]
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = 0.0
        for n in range(length):
            sample = frame[n]
            sum0 += sample * ahead[n]
            sum1 += sample * ahead[n + 1]
            sum2 += sample * ahead[n + 2]
            sum3 += sample * ahead[n + 3]
            sum4 += sample * ahead[n + 4]
            sum5 += sample * ahead[n + 5]
        for offset, total in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
            lags[lag + offset, lane] = total


@kernel
def _levinson(lags: Floats, order: int, noise_floor: float) -> Floats:
    """Predictors a[1..order], with x[n] close to the sum of a[k] x[n - k]."""
    predictors = np.zeros((order + 1, LANES))
    earlier = np.zeros((order + 1, LANES))
    error = lags[0] * (1 + noise_floor) + SILENCE
    for m in range(1, order + 1):
        reflection = predictors[m]
        for lane in range(LANES):
            reflection[lane] = lags[m, lane]
        for k in range(1, m):
            for lane in range(LANES):
                earlier[k, lane] = predictors[k, lane]
                reflection[lane] -= earlier[k, lane] * lags[m - k, lane]
        for lane in range(LANES):
            reflection[lane] /= error[lane]
            error[lane] = max(error[lane] * (1 - reflection[lane] ** 2), SILENCE)
        for k in range(1, m):
            for lane in range(LANES):
                predictors[k, lane] -= reflection[lane] * earlier[m - k, lane]
    return predictors


@kernel
def lpc_cepstra(
    samples: Floats, window: Floats, hop: int, order: int, emphasis: float, noise_floor: float
) -> Floats:
    """c1..c_order of every whole frame, (frames, order). Digital silence gives zeros."""
    length = len(window)
    count = max(0, (len(samples) - length) // hop + 1)
    signal = np.zeros(len(samples))
    for n in range(len(samples) - 1):
        signal[n + 1] = samples[n + 1] - emphasis * samples[n]
    cepstra = np.empty((count, order))
    lags = np.zeros((order // 6 * 6 + 6, LANES))
    frame = np.zeros(length + len(lags))
    block = np.empty((order + 1, LANES))
    for first in range(0, count, LANES):
        lanes = min(LANES, count - first)
        for lane in range(lanes):
            piece = signal[(first + lane) * hop :]
            offset = 0.0
            for n in range(length):
                offset += piece[n]
            offset /= length
            for n in range(length):
                frame[n] = (piece[n] - offset) * window[n]
            _autocorrelate(frame, length, lags, lane)
        predictors = _levinson(lags, order, noise_floor)
        for m in range(1, order + 1):
            for lane in range(LANES):
                block[m, lane] = predictors[m, lane]
            for k in range(1, m):
                for lane in range(LANES):
                    block[m, lane] += k / m * block[k, lane] * predictors[m - k, lane]
            for lane in range(lanes):
                cepstra[first + lane, m - 1] = block[m, lane]
    return cepstra
