"""Mel spectra, scaled by the local speech level so that gain does not matter.

Time is counted in ticks of 40 ms. A tick holds four mel frames, and the third is centred on it.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import as_strided

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE

BANDS = 80
TICK = 640
TICK_SECONDS = TICK / RATE
FRAMES_PER_TICK = 4
CENTRE_FRAME = 2
WINDOW = 512
BLOCK_FRAMES = 100  # their spectra stay in cache
LEVEL_REACH = 25  # ticks on each side: long enough to span a pause between words
LEVEL_FLOOR = 1e-10  # under the dither of 16-bit audio; keeps digital silence finite
DYNAMIC_RANGE = 1e6  # what lies further under the level is the recorder, not the voice

_EDGES = 700 * (np.geomspace(1 + 40 / 700, 1 + 7600 / 700, BANDS + 2) - 1)
CENTRES = _EDGES[1:-1]
_HANN = np.hanning(WINDOW + 2)[1:-1].astype(np.float32) * WINDOW


def bands_between(low: float, high: float) -> slice:
    return slice(int(np.searchsorted(CENTRES, low)), int(np.searchsorted(CENTRES, high)))


TELEPHONE_BANDS = bands_between(300, 3400)


def triangles(bins: Floats, edges: Floats) -> Floats:
    """Filters as (bins, bands), each rising and falling over three neighbouring edges."""
    rising = (bins[:, None] - edges[:-2]) / np.diff(edges)[:-1]
    falling = (edges[2:] - bins[:, None]) / np.diff(edges)[1:]
    return np.asarray(np.minimum(rising, falling).clip(0), np.float32)


@cache
def filter_bank() -> Floats:
    return triangles(np.fft.rfftfreq(WINDOW, 1 / RATE), _EDGES)


@cache
def _bank_in_groups() -> list[tuple[slice, slice, Floats]]:
    """Most of the bank is zeros, so each group of bands takes only its own bins."""
    groups = []
    for bands in (slice(0, 48), slice(48, 64), slice(64, BANDS)):
        used = np.flatnonzero(filter_bank()[:, bands].any(axis=1))
        bins = slice(used[0], used[-1] + 1)
        groups.append((bins, bands, filter_bank()[bins, bands].copy()))
    return groups


def magnitudes(frames: Floats) -> Floats:
    """Of the spectra of rows padded to WINDOW samples, over WINDOW."""
    # Unscaled, NumPy works in float64, at a seventh of the speed. SciPy is slow to import.
    return np.abs(np.fft.rfft(frames, WINDOW, norm="forward"))


def mel_power(samples: Floats, frames_per_tick: int) -> Floats:
    """Band powers, (ticks, frames_per_tick, BANDS): all of a tick's frames, or 1 for its centre."""
    ticks = len(samples) // TICK
    hop = TICK // frames_per_tick
    # The first difference flattens the spectrum and removes any DC offset exactly.
    padded = np.zeros(len(samples) + WINDOW, np.float32)
    np.subtract(samples[1:], samples[:-1], out=padded[WINDOW // 2 + 1 : -WINDOW // 2])
    first = TICK // 2 % hop
    frames = as_strided(padded[first:], (ticks * frames_per_tick, WINDOW), (4 * hop, 4))
    bands = np.empty((len(frames), BANDS), np.float32)
    for start in range(0, len(frames), BLOCK_FRAMES):
        block = slice(start, start + BLOCK_FRAMES)
        power = magnitudes(frames[block] * _HANN)
        power *= power
        for bins, group, weights in _bank_in_groups():
            np.matmul(power[:, bins], weights, out=bands[block, group])
    return bands.reshape(ticks, frames_per_tick, BANDS)


def centre_frames(frames: Floats) -> Floats:
    return frames[:, frames.shape[1] * CENTRE_FRAME // FRAMES_PER_TICK]


def neighbourhoods(values: Floats, reach: int) -> Floats:
    """Each value among its neighbours, (len(values), 2 reach + 1), with zeros past the ends."""
    padded = np.zeros(len(values) + 2 * reach, values.dtype)
    padded[reach : reach + len(values)] = values
    return as_strided(padded, (len(values), 2 * reach + 1), padded.strides * 2)


def log_mel(power: Floats) -> Floats:
    """Log power relative to the loudest tick nearby: 0 is silence, and the loudest is near 14."""
    energy = centre_frames(power)[:, TELEPHONE_BANDS].sum(axis=1)
    level = neighbourhoods(energy, LEVEL_REACH).max(axis=1, initial=LEVEL_FLOOR)
    scaled = power * (DYNAMIC_RANGE / level)[:, None, None]
    scaled += 1
    logs: Floats = np.log(scaled, out=scaled)
    return logs
