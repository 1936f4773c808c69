"""One channel out of several.

Channels are never mixed: a mix cancels inverted stereo and comb-filters spaced microphones.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import Audio
from timbrel.errors import ChannelError

ENVELOPE_RATE = 25
FAINT = 10 ** (-20 / 10)  # a channel this far under the chosen one is bleed or an idle input
SAME_SOUND = 0.6  # correlation of loudness; two microphones on one voice are well above it


def one_channel(blocks: Iterable[Audio], channel: int | None) -> Iterator[Audio]:
    """Channel number `channel`, from 1, or else the one sound that all channels carry."""
    chosen = None if channel is None else channel - 1
    swings: Floats = np.zeros((1, 1))
    for block in blocks:
        count = len(block.samples)
        if chosen is not None and not 0 <= chosen < count:
            raise ChannelError(f"there is no channel {channel}: it has {count}, numbered from 1")
        if channel is None and count > 1:
            swings = swings + _loudness_scatter(block)
            chosen = _liveliest(swings, chosen)
        yield Audio.channels_first(block.samples[chosen or 0][None], block.rate)
    if channel is None and chosen is not None:
        _check_one_sound(swings, chosen)


def _loudness_scatter(block: Audio) -> Floats:
    """How the channels' loudness moves together. Steady hiss or hum counts for nothing."""
    hop = block.rate // ENVELOPE_RATE
    count, length = block.samples.shape
    if length < hop:
        return np.zeros((count, count))
    loudness = block.samples[:, : length - length % hop].reshape(count, -1, hop).std(axis=2)
    centred = loudness - loudness.mean(axis=1, keepdims=True, dtype=np.float64)
    scatter: Floats = centred @ centred.T
    return scatter


def _liveliest(swings: Floats, chosen: int | None) -> int:
    """Stay with the chosen channel unless it has turned out to be idle."""
    power = np.diag(swings)
    if chosen is None or power[chosen] < FAINT * power.max():
        return int(power.argmax())
    return chosen


def _check_one_sound(swings: Floats, chosen: int) -> None:
    power = np.diag(swings)
    unrelated = swings[chosen] < SAME_SOUND * np.sqrt(power * power[chosen])
    others = np.flatnonzero(unrelated & (power > FAINT * power[chosen]))
    if len(others):
        first, second = sorted((chosen + 1, others[0] + 1))
        raise ChannelError(
            f"channels {first} and {second} hold different sounds; choose one with --channel"
        )
