"""The speech detector and the frame network. Both are convolutions only, so context is bounded.

Tensors are (batch, channels, time, frequency), held channels-last, which CPUs run fastest.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from timbrel.features.mel import BANDS

type Pair = tuple[int, int]


class Convolution(nn.Module):
    """Convolution and batch norm. The kernel is kept as a matrix, as Muon needs."""

    def __init__(
        self, inputs: int, outputs: int, size: Pair, stride: Pair = (1, 1), dilation: int = 1
    ) -> None:
        super().__init__()
        fan_in = size[0] * size[1] * inputs
        self.weight = nn.Parameter(torch.randn(outputs, fan_in) / fan_in**0.5)
        self.norm = nn.BatchNorm2d(outputs)
        self.shape, self.stride, self.dilation = (outputs, *size, inputs), stride, (dilation, 1)
        self.padding = (size[0] // 2 * dilation, size[1] // 2)

    def forward(self, maps: Tensor) -> Tensor:
        kernel = self.weight.view(self.shape).permute(0, 3, 1, 2)
        convolved = functional.conv2d(maps, kernel, None, self.stride, self.padding, self.dilation)
        normalised: Tensor = self.norm(convolved)
        return normalised


def _layer(inputs: int, outputs: int, size: Pair, stride: Pair = (1, 1)) -> nn.Module:
    return nn.Sequential(Convolution(inputs, outputs, size, stride), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int, size: Pair, dilation: int = 1) -> None:
        super().__init__()
        self.convolution = Convolution(channels, channels, size, dilation=dilation)
        nn.init.constant_(self.convolution.norm.weight, 0.5)

    def forward(self, maps: Tensor) -> Tensor:
        return torch.relu_(self.convolution(maps) + maps)


def _rows(maps: Tensor) -> Tensor:
    """(batch, time, frequency * channels)."""
    return maps.permute(0, 2, 3, 1).flatten(2)


def _maps(rows: Tensor) -> Tensor:
    """Rows as maps one bin high."""
    return rows.unsqueeze(2).permute(0, 3, 1, 2)


class Detector(nn.Module):
    """One mel frame a tick in; a speech logit and a noise level a tick out."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.body = nn.Sequential(
            _layer(BANDS, width, (3, 1)),
            *(Residual(width, (3, 1), dilation) for dilation in (1, 2, 4, 8, 1)),
        )
        self.head = nn.Linear(width, 2)

    def forward(self, frames: Tensor) -> Tensor:
        rows: Tensor = self.head(_rows(self.body(_maps(frames))))
        return rows


class FrameNetwork(nn.Module):
    """Four mel frames a tick in; one row of learned features a tick out."""

    width = 512

    def __init__(self) -> None:
        super().__init__()
        self.spectral = nn.Sequential(
            _layer(1, 32, (5, 5), (2, 2)),
            _layer(32, 32, (3, 3), (2, 1)),
            _layer(32, 48, (3, 3), (1, 2)),
            Residual(48, (3, 3)),
            Residual(48, (3, 3)),
            _layer(48, 64, (3, 3), (1, 2)),
            Residual(64, (3, 3)),
            Residual(64, (3, 3), dilation=2),
            Residual(64, (3, 3)),
        )
        self.temporal = nn.Sequential(_layer(64 * BANDS // 8, self.width, (1, 1)))

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.spectral(frames.unsqueeze(3).permute(0, 3, 1, 2))
        return _rows(self.temporal(_maps(_rows(maps))))
