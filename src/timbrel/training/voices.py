"""Augmented clips of labelled speakers. A voice played faster or slower counts as a new one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from timbrel.arrays import Floats, Integers
from timbrel.training import sounds
from timbrel.training.augment import Augmenter

SPEEDS = (1.0, 0.92, 1.08, 0.85, 1.17)
LOWEST_SNR = 3.0
BABBLE_SHARE = 0.08
EQUALISER_DECIBELS = 3.5


@dataclass(frozen=True)
class Voices:
    """Voice `v` is speaker `v // len(SPEEDS)` at speed `SPEEDS[v % len(SPEEDS)]`."""

    speakers: Sequence[Sequence[Floats]]  # each speaker's recordings

    def __len__(self) -> int:
        return len(self.speakers) * len(SPEEDS)

    @cached_property
    def _chances(self) -> Floats:
        # More speech earns more clips, but one talkative speaker must not swamp the rest.
        lengths = [sum(map(len, recordings)) for recordings in self.speakers]
        weights: Floats = np.repeat(np.sqrt(lengths), len(SPEEDS))
        return weights / float(weights.sum())

    def draw(self, rng: np.random.Generator, count: int) -> Integers:
        return rng.choice(len(self), count, p=self._chances)

    def clip(self, augmenter: Augmenter, voice: int) -> Floats:
        rng = augmenter.rng
        speaker, speed = divmod(voice, len(SPEEDS))
        spectrum = augmenter.spectrum(sounds.pick(rng, self.speakers[speaker]), SPEEDS[speed])
        if rng.random() < BABBLE_SHARE:
            other = augmenter.spectrum(sounds.pick(rng, sounds.pick(rng, self.speakers)))
            spectrum = spectrum + other * np.float32(10 ** (-rng.uniform(13, 25) / 20))
        spectrum, _ = augmenter.with_noise(augmenter.in_room(spectrum), LOWEST_SNR)
        return augmenter.recorded(spectrum, EQUALISER_DECIBELS)
