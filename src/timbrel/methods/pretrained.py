"""An encoder round a pretrained network, which is not additive and so runs on fixed windows."""

from dataclasses import dataclass

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.features.fbank import Fbank
from timbrel.features.frames import Frames
from timbrel.features.network import Network
from timbrel.methods.embedding import unit

WINDOW_TICKS = 150  # at most; 6 s of speech


@dataclass(frozen=True, eq=False)
class PretrainedEncoder:
    network: Network
    fbank: Fbank

    hears_microphones = False

    def of_samples(self, samples: Floats) -> Floats:
        samples = np.resize(samples, max(len(samples), RATE // 2))  # pooling needs some frames
        # At one level, quiet speech stays clear of the filter bank's floor.
        return unit(self.network(self.fbank(samples * (0.5 / (np.abs(samples).max() + 1e-12)))))

    def accumulate(self, frames: Frames) -> Floats:
        """The windows' embeddings, each weighed by its length. Pauses are cut out first."""
        speech = frames.counted()
        windows = np.array_split(speech, -(-len(speech) // WINDOW_TICKS))
        total: Floats = np.sum(
            [len(each) * self.of_samples(each.ravel()) for each in windows], axis=0
        )
        return total

    def embed(self, statistics: Floats) -> Floats:
        return unit(statistics)
