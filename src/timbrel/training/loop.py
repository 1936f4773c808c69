"""The optimisation loop, with checkpoints, and export of its result to ONNX."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from timbrel.features.mel import BANDS
from timbrel.features.network import Network
from timbrel.progress import Track
from timbrel.training.networks import Convolution

CHECKPOINT_STEPS = 200
WARM_UP = 0.03
LEARNING_RATE = 0.003
WEIGHT_DECAY = 0.1


def optimise(
    model: nn.Module,
    loss_at: Callable[[int], torch.Tensor],
    steps: int,
    checkpoint: Path,
    track: Track,
) -> None:
    """Minimise `loss_at(step)`, going on from `checkpoint` if it exists."""
    # Muon reaches a given loss in far fewer steps than Adam, which matters on a CPU.
    kernels = [layer.weight for layer in model.modules() if isinstance(layer, Convolution)]
    others = [p for p in model.parameters() if all(p is not kernel for kernel in kernels)]
    optimisers = [
        torch.optim.Muon(kernels, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=0.01, fused=True),
    ]
    parts: list[nn.Module | torch.optim.Optimizer] = [model, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    model.train()
    for step in track(range(done, steps), "Training", steps - done):
        fraction = (step + 0.5) / steps
        rate = LEARNING_RATE * min(fraction / WARM_UP, 1, (1 - fraction) / 0.7)
        model.zero_grad()
        torch.autograd.backward(loss_at(step))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = rate
            optimiser.step()
        if (step + 1) % CHECKPOINT_STEPS == 0 or step + 1 == steps:
            partial = checkpoint.with_suffix(".partial")
            torch.save((step + 1, [part.state_dict() for part in parts]), partial)
            partial.replace(checkpoint)
    model.eval()


def mixed_precision(device: torch.device) -> torch.autocast:
    """Bfloat16 where the hardware has it; emulated, it is slower than float32."""
    native = device.type == "cuda" or bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.autocast(device.type, torch.bfloat16, enabled=native)


def export(model: nn.Module) -> Network:
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but it writes no source paths into the file.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model.cpu().eval(),
            (torch.zeros(1, 64, BANDS),),
            buffer,  # type: ignore[arg-type]
            input_names=["frames"],
            output_names=["rows"],
            dynamic_axes={"frames": {1: "frames"}, "rows": {1: "ticks"}},
            opset_version=17,
            dynamo=False,
        )
    return Network(buffer.getvalue())
