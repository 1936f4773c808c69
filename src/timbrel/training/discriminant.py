"""The directions of cepstral covariance that tell speakers apart: shrunk linear discriminants."""

import numpy as np
import scipy.linalg

from timbrel.arrays import Floats
from timbrel.features.frames import Frames
from timbrel.features.mel import BANDS, FRAMES_PER_TICK, centre_frames, log_mel, mel_power
from timbrel.features.network import Network
from timbrel.features.quality import speech_ticks
from timbrel.methods.embedding import Projection
from timbrel.methods.pooled import Pooling, log_covariance
from timbrel.progress import Track
from timbrel.training.augment import Augmenter
from timbrel.training.voices import Voices

DIMENSION = 240  # with the network's 256, a template of 992 bytes
CLIPS_A_VOICE = 8
MOST_VOICES = 8000
SHRINKAGE = 3.0  # of the within-voice covariance towards a sphere, in mean eigenvalues


def fit_cepstral(
    pooling: Pooling, voices: Voices, augmenter: Augmenter, detector: Network, track: Track
) -> tuple[Floats, Projection]:
    """The whitening and the projection of `PooledEncoder`."""

    def moments_of(voice: int) -> tuple[Floats, Floats]:
        mel = log_mel(mel_power(voices.clip(augmenter, voice), FRAMES_PER_TICK))
        speech = speech_ticks(detector(centre_frames(mel))[:, 0])
        speech |= not speech.any()
        frames = Frames(mel.reshape(-1, BANDS), speech.repeat(FRAMES_PER_TICK), slice(0, None))
        return pooling.cepstral_moments(pooling.cepstral_products(frames))[1:]

    typical = np.mean([moments_of(voice)[1] for voice in voices.draw(augmenter.rng, 500)], axis=0)
    values, vectors = np.linalg.eigh(typical)
    whitening = (vectors / np.sqrt(values + 1e-6 * values.mean())) @ vectors.T

    chosen = augmenter.rng.permutation(len(voices))[:MOST_VOICES]
    means, spreads = [], []
    for voice in track(chosen, "Fitting discriminants", len(chosen)):
        augmenter.renew()
        clips = [log_covariance(*moments_of(voice), whitening) for _ in range(CLIPS_A_VOICE)]
        means.append(np.mean(clips, axis=0))
        spreads.append(np.array(clips - means[-1], np.float32))
    spread, centre = np.vstack(spreads), np.mean(means, axis=0)
    within = (spread.T @ spread).astype(np.float64) / len(spread)
    within += SHRINKAGE * within.diagonal().mean() * np.eye(len(within))
    top = [len(within) - min(DIMENSION, len(means) - 1), len(within) - 1]
    _, directions = scipy.linalg.eigh(np.cov(means, rowvar=False), within, subset_by_index=top)
    return whitening, Projection.of(directions, centre)
