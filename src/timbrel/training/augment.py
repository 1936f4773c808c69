"""Fresh rooms, noise, microphones and codecs for every training example.

Speed, room, noise and microphone are all applied between one FFT and its inverse. The room wraps
round the end of the clip, which does a network no harm.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.fft import irfft, next_fast_len, rfft

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.features.quality import CLEAN_SNR
from timbrel.training import sounds
from timbrel.training.degrade import CODECS, through_codec

type Spectrum = NDArray[np.complex64]

BANK_SIZE = 600


def excerpt(rng: Generator, samples: NDArray[Any], length: int) -> Floats:
    """A random stretch, looped if the recording is shorter."""
    if len(samples) < length:
        samples = np.tile(samples, length // len(samples) + 2)
    start = rng.integers(len(samples) - length + 1)
    return np.asarray(samples[start : start + length], np.float32)


def _unit(spectrum: Spectrum) -> Spectrum:
    scaled: Spectrum = spectrum * np.float32(1 / (np.linalg.norm(spectrum) + 1e-12))
    return scaled


class Augmenter:
    """Makes clips of one length, from banks of rooms and noises that slowly renew."""

    def __init__(
        self, rng: Generator, length: int, noises: Sequence[Floats], rooms: Sequence[Floats]
    ) -> None:
        self.rng, self.length = rng, length
        self._recorded_noises, self._recorded_rooms = noises, rooms
        self._hertz = np.fft.rfftfreq(length, 1 / RATE).astype(np.float32)
        self._noises = [self.new_noise() for _ in range(BANK_SIZE)]
        self._rooms = [self._new_room() for _ in range(BANK_SIZE)]

    def spectrum(self, samples: NDArray[Any], speed: float = 1.0) -> Spectrum:
        """A random excerpt played at about `speed`, with unit energy."""
        length = next_fast_len(round(self.length * speed))
        spectrum = rfft(excerpt(self.rng, samples, length))
        spectrum[0] = 0
        missing = len(self._hertz) - len(spectrum)
        if missing > 0:  # an empty top band would give the slowed copies away
            spectrum = np.pad(spectrum, (0, missing), "reflect")
        return _unit(spectrum[: len(self._hertz)])

    def new_noise(self) -> Spectrum:
        rng = self.rng
        if self._recorded_noises and rng.random() < 0.5:
            recorded = sounds.pick(rng, self._recorded_noises)
            speed = sounds.log_uniform(rng, 0.6, 1.5) if rng.random() < 0.7 else 1
            return self.spectrum(recorded[:: rng.choice([1, 1, 1, -1])], speed)
        return self.spectrum(sounds.non_speech(rng, self.length))

    def _new_room(self) -> Spectrum:
        rng = self.rng
        if self._recorded_rooms and rng.random() < 0.15:
            response = sounds.pick(rng, self._recorded_rooms)
            response = response[np.abs(response).argmax() :][:RATE]
            response = response * np.exp(-np.arange(len(response)) * rng.uniform(0, 20) / RATE)
        else:
            response = sounds.room(rng)
        spectrum: Spectrum = rfft(response.astype(np.float32), self.length)
        return spectrum

    def renew(self) -> None:
        self._noises[self.rng.integers(BANK_SIZE)] = self.new_noise()
        self._rooms[self.rng.integers(BANK_SIZE)] = self._new_room()

    def noise(self) -> Spectrum:
        return self._noises[self.rng.integers(BANK_SIZE)]

    def in_room(self, spectrum: Spectrum) -> Spectrum:
        if self.rng.random() < 0.5:
            return _unit(spectrum * self._rooms[self.rng.integers(BANK_SIZE)])
        return spectrum

    def with_noise(self, spectrum: Spectrum, lowest_snr: float) -> tuple[Spectrum, float]:
        """The noisy spectrum and its signal-to-noise ratio in dB."""
        if self.rng.random() < 0.3:
            return spectrum, CLEAN_SNR
        snr = self.rng.uniform(lowest_snr, CLEAN_SNR + 5)
        return spectrum + self.noise() * np.float32(10 ** (-snr / 20)), min(snr, CLEAN_SNR)

    def recorded(self, spectrum: Spectrum, equaliser_decibels: float) -> Floats:
        """Samples as a random microphone and line would deliver them."""
        rng = self.rng
        gains = sounds.random_gains(rng, len(spectrum), rng.uniform(0, equaliser_decibels))
        telephone = rng.random() < 0.15
        if telephone or rng.random() < 0.3:
            corner = rng.uniform(30, 350) if telephone else sounds.log_uniform(rng, 40, 250)
            rising = (self._hertz / np.float32(corner)) ** int(rng.choice([1, 2, 4]))
            gains *= rising / np.sqrt(1 + rising * rising)
        if telephone or rng.random() < 0.1:
            top = rng.uniform(3500, 4000) if telephone else rng.uniform(5000, 8000)
            gains *= ((np.float32(top) - self._hertz) / 200).clip(0, 1)
        samples: Floats = irfft(spectrum * gains, self.length)
        samples *= 0.5 / (np.abs(samples).max() + 1e-12)
        if rng.random() < 0.03:
            samples = (samples * np.float32(rng.uniform(2, 10))).clip(-1, 1)
        if rng.random() < (0.25 if telephone else 0.01):
            codecs = [name for name, codec in CODECS.items() if codec.narrow == telephone]
            samples = through_codec(samples, sounds.pick(rng, codecs))
        return samples
