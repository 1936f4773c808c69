"""Synthetic rooms and non-speech sounds, so that training sees more than a few recorded ones."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.fft import irfft, rfft

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick[Item](rng: Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def wander(rng: Generator, length: int, knots: int) -> Floats:
    """A random line through `knots` standard normal values."""
    return np.interp(np.linspace(0, knots - 1, length), np.arange(knots), rng.normal(size=knots))


def random_gains(rng: Generator, bins: int, decibels: float) -> Floats:
    """A frequency response with tilt, broad humps and fine ripple, even on the mel scale."""
    curve = decibels * (
        0.7 * wander(rng, 128, 2)
        + wander(rng, 128, int(rng.integers(4, 10)))
        + 0.4 * wander(rng, 128, int(rng.integers(12, 40)))
    )
    hertz = 700 * (np.geomspace(1, 1 + RATE / 2 / 700, 128) - 1)
    repeats = np.diff(np.round(hertz / hertz[-1] * bins).astype(int))
    return np.repeat((10 ** (curve[1:] / 20)).astype(np.float32), repeats)


def coloured(rng: Generator, sound: Floats, decibels: float) -> Floats:
    spectrum = rfft(sound)
    shaped: Floats = irfft(spectrum * random_gains(rng, len(spectrum), decibels), len(sound))
    return shaped


def room(rng: Generator) -> Floats:
    """An impulse response: the direct sound, early echoes, and a decaying tail."""
    decay_seconds = log_uniform(rng, 0.1, 0.9)
    time = np.arange(RATE // 2) / RATE
    tail = coloured(rng, rng.normal(size=len(time)), 3) * 10 ** (-3 * time / decay_seconds)
    tail[: rng.integers(16, 160)] = 0
    tail[rng.integers(8, 400, 6)] += rng.normal(size=6) * tail.std() * 20
    tail *= 10 ** (-rng.uniform(-3, 18) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return tail


def hiss(rng: Generator, length: int) -> Floats:
    spectrum = rfft(rng.normal(size=length))
    spectrum *= (1 + np.arange(len(spectrum)) * RATE / length / 50) ** -rng.uniform(0, 1.2)
    return coloured(rng, irfft(spectrum, length), rng.uniform(0, 8))


def _harmonics(rng: Generator, pitch: Floats) -> Floats:
    count = min(pick(rng, [1, 1, 2, 4, 12, 40, 120]), max(1, int(RATE / 2 / pitch.max())))
    cycle = np.zeros(513, complex)
    amplitudes = np.arange(1, count + 1) ** -rng.uniform(0, 2) * np.exp(rng.normal(0, 0.7, count))
    cycle[1 : count + 1] = amplitudes * np.exp(2j * np.pi * rng.random(count))
    wave: Floats = irfft(cycle, 8192)[(np.cumsum(pitch) * (8192 / RATE)).astype(int) % 8192]
    return wave / float(wave.std() + 1e-12)


def _hum(rng: Generator, length: int) -> Floats:
    pitch = rng.choice([50, 60, 100, 120, log_uniform(rng, 40, 400), log_uniform(rng, 100, 6000)])
    return _harmonics(rng, np.full(length, pitch))


def _glide(rng: Generator, length: int) -> Floats:
    """Sirens, sweeps, engines and cries."""
    octaves = wander(rng, length, int(rng.integers(2, 14))) * log_uniform(rng, 0.03, 0.8)
    return _harmonics(rng, (log_uniform(rng, 70, 2500) * 2**octaves).clip(30, 7000))


def _notes(rng: Generator, length: int) -> Floats:
    """Tunes, chords, beeps and dial tones."""
    sound = np.zeros(length)
    for _ in range(rng.integers(1, 4)):
        note = int(log_uniform(rng, 0.08, 0.8) * RATE)
        semitones = np.repeat(rng.integers(-7, 8, length // note + 1), note)[:length]
        since_onset = np.arange(length) % note / note
        envelope = np.exp(-rng.uniform(0, 5) * since_onset) * (since_onset < rng.uniform(0.4, 1.4))
        sound += envelope * _harmonics(rng, log_uniform(rng, 80, 1500) * 2 ** (semitones / 12))
    return sound


def _knocks(rng: Generator, length: int) -> Floats:
    """Clicks, claps, steps and typing."""
    envelope = np.zeros(length)
    for start in rng.integers(0, length, int(log_uniform(rng, 1, 30))):
        ring = np.exp(-np.arange(min(length - start, RATE // 2)) / log_uniform(rng, 10, 2000))
        envelope[start : start + len(ring)] += ring * rng.uniform(0.1, 1)
    return envelope * hiss(rng, length)


def non_speech(rng: Generator, length: int) -> Floats:
    kinds = (hiss, hiss, _hum, _glide, _notes, _knocks)
    sound = pick(rng, kinds)(rng, length)
    if rng.random() < 0.4:  # as restless as syllables, so that rhythm alone is no proof of speech
        knots = 2 + int(length / RATE * log_uniform(rng, 1, 12))
        sound = sound * np.maximum(wander(rng, length, knots) + rng.uniform(0, 1.5), 0.01)
    return sound
