"""Training of the speech detector. Labels come from the energy of speech before noise is added."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from scipy.fft import irfft
from scipy.ndimage import binary_closing, binary_dilation
from torch.nn import functional

from timbrel.arrays import Flags, Floats
from timbrel.features.mel import TICK, bands_between, log_mel, mel_power
from timbrel.features.network import Network
from timbrel.features.quality import CLEAN_SNR
from timbrel.progress import Track
from timbrel.training import sounds
from timbrel.training.augment import Augmenter, excerpt
from timbrel.training.loop import export, optimise
from timbrel.training.networks import Detector

TICKS = 64
LENGTH = TICKS * TICK
BATCH = 96
FRESH_EACH_STEP = 16  # making an example costs more than learning from it, so each is reused
POOL = 12_000
NON_SPEECH_SHARE = 0.4
FALSE_SPEECH_COST = 2.0  # noise taken for speech does more harm than a lost syllable


def _loud_ticks(clean: Floats) -> Flags:
    energy = mel_power(clean, 1)[:, 0, bands_between(100, 4500)].sum(axis=1)
    floor = min(4 * np.quantile(energy, 0.08), energy.max() / 20)
    loud = np.pad(energy > max(floor, energy.max() * 10**-3.2), 4)
    joined: Flags = binary_dilation(binary_closing(loud, np.ones(4)), [0, 1, 1])[4:-4]
    return joined


def _partly_silenced(rng: np.random.Generator, samples: Floats, chance: float) -> Floats:
    if rng.random() < chance:
        kept = int(rng.uniform(0.15, 0.9) * len(samples))
        start = rng.integers(len(samples) - kept)
        samples = np.pad(samples[start : start + kept], (start, len(samples) - start - kept))
    return samples


def _example(augmenter: Augmenter, speech: Sequence[Floats]) -> Floats:
    """A row a tick: the mel frame, whether it is speech, and the noise level."""
    rng = augmenter.rng
    if rng.random() < NON_SPEECH_SHARE:
        spectrum, snr = augmenter.with_noise(augmenter.in_room(augmenter.new_noise()), 5)
        samples = _partly_silenced(rng, augmenter.recorded(spectrum, 7), 0.25)
        labels = np.zeros(TICKS, bool)
    else:
        voice = excerpt(rng, sounds.pick(rng, speech), LENGTH * 5 // 4)
        spectrum = augmenter.spectrum(_partly_silenced(rng, voice, 0.3), rng.uniform(0.88, 1.22))
        labels = _loud_ticks(irfft(spectrum, LENGTH))
        spectrum, snr = augmenter.with_noise(augmenter.in_room(spectrum), 0)
        samples = augmenter.recorded(spectrum, 7)
    if rng.random() < 0.15:  # quiet recordings lose their faint parts to rounding
        steps = sounds.log_uniform(rng, 60, 2000)
        samples = np.round(samples * steps) / steps
    frames = log_mel(mel_power(samples, 1))[:, 0]
    return np.column_stack([frames, labels, np.full(TICKS, 1 - snr / CLEAN_SNR)])


def train_detector(
    speech: Sequence[Floats],
    noises: Sequence[Floats],
    rooms: Sequence[Floats],
    *,
    steps: int,
    checkpoint: Path,
    track: Track,
) -> Network:
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    augmenter = Augmenter(rng, LENGTH, noises, rooms)
    model = Detector()
    pool: list[Floats] = []

    def loss_at(step: int) -> torch.Tensor:
        augmenter.renew()
        pool.extend(_example(augmenter, speech).astype(np.float32) for _ in range(FRESH_EACH_STEP))
        del pool[:-POOL]
        batch = torch.from_numpy(np.stack([pool[i] for i in rng.integers(len(pool), size=BATCH)]))
        # Short clips too, where the edges of the context show.
        batch = batch[:, : rng.choice([20, 32, TICKS, TICKS, TICKS])]
        labels, noise = batch[..., -2], batch[..., -1]
        logits, estimate = model(batch[..., :-2]).unbind(2)
        no_speech = labels.amax(1, keepdim=True) == 0
        detection = functional.binary_cross_entropy_with_logits(
            logits, labels, weight=torch.where(no_speech, FALSE_SPEECH_COST, 1.0)
        )
        return detection + 2 * functional.mse_loss(labels * estimate, labels * noise)

    optimise(model, loss_at, steps, checkpoint, track)
    return export(model)
