"""Training of the frame network, by telling augmented voices apart with a margin softmax."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from timbrel.arrays import Floats
from timbrel.features.mel import BANDS, FRAMES_PER_TICK, TICK, centre_frames, log_mel, mel_power
from timbrel.features.network import Network
from timbrel.methods.pooled import VARIANCE_FLOOR
from timbrel.progress import Track
from timbrel.training.augment import Augmenter
from timbrel.training.loop import export, mixed_precision, optimise
from timbrel.training.networks import FrameNetwork
from timbrel.training.voices import Voices

TICKS = 48
BATCH = 64
DIMENSION = 256
MARGIN = 0.25
SCALE = 30.0
WIDEST_MASK = 8  # bands
DROPOUT = 0.1


class Classifier(nn.Module):
    def __init__(self, voices: int) -> None:
        super().__init__()
        self.frames = FrameNetwork()
        pooled = 2 * self.frames.width
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled),
            nn.Dropout(DROPOUT),
            nn.Linear(pooled, DIMENSION, bias=False),
            nn.BatchNorm1d(DIMENSION, affine=False),
        )
        self.centres = nn.Parameter(torch.randn(voices, DIMENSION) * 0.05)

    def forward(self, mel: Tensor, speech: Tensor) -> Tensor:
        """The cosine of each clip with each voice."""
        with mixed_precision(mel.device):
            rows = self.frames(mel)
        rows = rows.float()
        weights = functional.normalize(speech + 0.01, p=1).unsqueeze(1)  # a clip may be all pause
        means, squares = (weights @ rows)[:, 0], (weights @ (rows * rows))[:, 0]
        deviations = ((squares - means * means).clamp(min=0) + VARIANCE_FLOOR).sqrt()
        embeddings = self.head(torch.cat([means, deviations], dim=1))
        return functional.normalize(embeddings) @ functional.normalize(self.centres).T

    def head_map(self) -> tuple[Floats, Floats]:
        """The head as a matrix, and the input that it takes to zero."""
        with torch.no_grad():
            size = 2 * self.frames.width
            offset = self.head(torch.zeros(1, size)).double().numpy()[0]
            matrix = self.head(torch.eye(size)).double().numpy() - offset
        return matrix, np.linalg.lstsq(matrix.T, -offset)[0]


def _example(
    voices: Voices, voice: int, augmenter: Augmenter, detector: Network
) -> tuple[Floats, Floats]:
    rng = augmenter.rng
    mel = log_mel(mel_power(voices.clip(augmenter, voice), FRAMES_PER_TICK))
    speech = detector(centre_frames(mel))[:, 0] > 0
    frames = mel.reshape(-1, BANDS)
    if rng.random() < 0.5:
        width = rng.integers(1, WIDEST_MASK + 1)
        masked = frames[:, rng.integers(BANDS - width) :][:, :width]
        masked[:] = masked.mean()
    return frames, speech.astype(np.float32)


def train_network(
    voices: Voices,
    noises: Sequence[Floats],
    rooms: Sequence[Floats],
    detector: Network,
    *,
    steps: int,
    checkpoint: Path,
    track: Track,
) -> tuple[Network, Floats, Floats]:
    """The frame network, and its head as `Classifier.head_map` gives it."""
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = Classifier(len(voices)).to(device)
    augmenter = Augmenter(np.random.default_rng(0), TICKS * TICK, noises, rooms)

    def loss_at(step: int) -> Tensor:
        augmenter.rng = np.random.default_rng([1, step])  # a resumed run repeats no batch
        augmenter.renew()
        drawn = voices.draw(augmenter.rng, BATCH)
        examples = [_example(voices, voice, augmenter, detector) for voice in drawn]
        mel, speech = (
            torch.from_numpy(np.stack(part)).to(device) for part in zip(*examples, strict=True)
        )
        labels = torch.from_numpy(drawn).to(device)
        margins = functional.one_hot(labels, len(voices)) * (MARGIN * min(1, 3 * step / steps))
        return functional.cross_entropy(SCALE * (model(mel, speech) - margins), labels)

    optimise(model, loss_at, steps, checkpoint, track)
    return export(model.frames), *model.cpu().head_map()
