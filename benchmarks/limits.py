"""How far each kernel is from what one core of this machine can do.

Usage: python benchmarks/limits.py SPEECH

The limits are measured too: the best large matrix product of each type, and a read of 500 MB.
"""

import sys
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import simsimd
import soxr
from onnx import helper
from racing import duration
from speed import cepstra, speaker
from tables import print_table
from threadpoolctl import threadpool_limits

from timbrel import load_system
from timbrel.audio.sources import read
from timbrel.catalogue import GRIFFIN_MATSUI_FURUI, NISHIDA_ARIKI
from timbrel.features.frames import Frames, MelFrontEnd
from timbrel.features.mel import mel_power
from timbrel.features.network import Network
from timbrel.methods.gmm import Gmm
from timbrel.methods.mar import Mar
from timbrel.training.networks import Convolution, FrameNetwork

SIZE = 1024


def best(work, number=20):
    work()
    return min(timeit.repeat(work, number=number, repeat=5)) / number


def onnx_rate(operator, left, right, result):
    """ONNX Runtime picks the widest instructions that the core has, which BLAS may not."""
    kind = lambda dtype: helper.np_dtype_to_tensor_dtype(np.dtype(dtype))  # noqa: E731
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", "w"], ["y"])],
        "product",
        [helper.make_tensor_value_info("x", kind(left), None)],
        [helper.make_tensor_value_info("y", kind(result), None)],
        [onnx.numpy_helper.from_array(np.ones((SIZE, SIZE), right), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    product = partial(Network(model.SerializeToString()), np.ones((SIZE, SIZE), left))
    return 2 * SIZE**3 / best(product, 3)


def network_operations(frames):
    import torch

    network, total = FrameNetwork().eval(), []
    for layer in (each for each in network.modules() if isinstance(each, Convolution)):
        layer.register_forward_hook(
            lambda layer, _, output: total.append(2 * output.numel() * layer.weight.shape[1])
        )
    network(torch.from_numpy(frames[None]))
    return sum(total)


def kernels(dev):
    """A name, what bounds it, how much of that it needs, and a function that runs it."""
    samples = read(speaker(dev)[0])
    frames, pooling = MelFrontEnd.of_speech(samples), load_system().extractor.method.encoder.pooling
    yield (
        "The network, 4 s",
        "int8",
        network_operations(frames.values),
        partial(pooling.network, frames.values),
    )
    yield (
        "Mel spectra, 4 s",
        "float32",
        400 * (2.5 * 512 * 9 + 3 * 512),
        partial(mel_power, samples, 4),
    )
    covariance = pooling.cepstral_moments(pooling.accumulate(frames))[2]
    yield "Eigenvectors of a covariance", "float64", 9 * 64**3, partial(np.linalg.eigh, covariance)
    slower = soxr.resample(samples, 16_000, 12_000)
    yield (
        "LPC cepstra, 4 s",
        "float64",
        797 * (2 * 240 * 17 + 3 * 240 + 3 * 16**2),
        partial(NISHIDA_ARIKI.cepstra_of, slower),
    )
    mar, clips = Mar(), cepstra(dev, GRIFFIN_MATSUI_FURUI)
    probes = [mar.probe(mar.accumulate(Frames.whole(clip))) for clip in clips]
    yield (
        "MAR LLR, 10,000 speakers",
        "float32",
        10_000 * (16 * 32 * 32 + 16 * 16 * 32 + 16**3 / 3),
        partial(mar.score, probes[:1], mar.gallery(probes * 1000)),
    )
    gmm, clips = Gmm(), cepstra(dev, NISHIDA_ARIKI)
    statistics = [gmm.accumulate(Frames.whole(clip)) for clip in clips]
    yield (
        "GMM-64 likelihoods, 100 speakers",
        "float32",
        100 * len(statistics[0]) * 64 * 2 * 33,
        partial(gmm.score, statistics[:1], gmm.gallery([gmm.template(statistics)] * 100)),
    )
    for name, width in (("timbrel", 496), ("eigenspace", 136)):
        rows, out = np.ones((1_000_000, width), np.int8), np.empty(1_000_000, np.float32)
        scan = partial(simsimd.dot, rows, rows[0], out=out)
        yield f"Scan of 1,000,000 `{name}` sketches", "memory", rows.size, scan


if __name__ == "__main__":
    with threadpool_limits(1):
        limits = {
            "int8": onnx_rate("MatMulInteger", np.uint8, np.int8, np.int32),
            "float32": (single := onnx_rate("MatMul", np.float32, np.float32, np.float32)),
            "float64": single / 2,
            "memory": 500e6 / best(np.ones(62_500_000, np.int64).max, 2),
        }
        rows = []
        for name, bound, amount, work in kernels(Path(sys.argv[1], "dev")):
            seconds, limit = best(work), limits[bound]
            unit = "GB/s" if bound == "memory" else f"billion {bound} operations a second"
            rows.append(
                [
                    name,
                    duration(seconds),
                    f"{limit / 1e9:.0f} {unit}",
                    f"{amount / seconds / limit:.0%}",
                ]
            )
    print_table("Kernels", ["Kernel", "Time", "Limit", "Share reached"], rows)
