"""Int8 networks: a quarter of the size, and over twice as fast."""

import logging
import tempfile
from collections.abc import Sequence
from pathlib import Path

from timbrel.arrays import Floats
from timbrel.features.frames import MelFrontEnd
from timbrel.features.network import Network


def quantised(network: Network, clips: Sequence[Floats]) -> Network:
    """With int8 weights and activations, whose ranges are read off `clips`."""
    import onnxruntime
    from onnxruntime import quantization

    examples = ({"frames": MelFrontEnd.of_speech(clip).values[None]} for clip in clips)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> dict[str, Floats] | None:
            return next(examples, None)

    with tempfile.TemporaryDirectory() as folder:
        folded, result = Path(folder, "folded.onnx"), Path(folder, "int8.onnx")
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(network.onnx, options, ["CPUExecutionProvider"])
        logging.disable(logging.WARNING)  # it advises the folding that was just done
        try:
            quantization.quantize_static(
                folded,
                result,
                Reader(),
                quant_format=quantization.QuantFormat.QOperator,
                per_channel=True,
                reduce_range=True,  # 7-bit weights cannot saturate on CPUs without VNNI
                activation_type=quantization.QuantType.QUInt8,
                weight_type=quantization.QuantType.QInt8,
            )
        finally:
            logging.disable(logging.NOTSET)
        return Network(result.read_bytes())
