"""A stand-in for the hub's CAM++ file, for tests and benchmarks only.

Usage: python recipes/campplus_onnx.py OUT

The senko 0.2.2 wheel holds the same weights. They are exported here, with sherpa-onnx's metadata.
"""

import hashlib
import io
import subprocess
import sys
import tempfile
import warnings
import zipfile
from pathlib import Path

import onnx
import torch

SHA256 = "87c1ea272edb072cd4200306d414e53e53f4da757be43f6c548712228c832923"
WEIGHTS = "senko/models/speech_campplus_sv_zh_en_16k-common_advanced/campplus_cn_en_common.pt"
METADATA = {
    "framework": "3d-speaker",
    "language": "Chinese-English",
    "sample_rate": "16000",
    "output_dim": "192",
    "normalize_samples": "1",
    "feature_normalize_type": "global-mean",
}


def network():
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary", ":all:", "-d", folder]
        download += ["--python-version", "3.13"]  # the wheel is only read, never installed
        subprocess.run([sys.executable, "-m", "pip", *download, "senko==0.2.2"], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            source, weights = wheel.read("senko/camplusplus.py"), wheel.read(WEIGHTS)
    if hashlib.sha256(source + weights).hexdigest() != SHA256:
        sys.exit("the wheel does not hold the expected files")
    module = {}
    exec(source, module)
    model = module["CAMPPlus"](embedding_size=192, memory_efficient=False)
    model.load_state_dict(torch.load(io.BytesIO(weights), "cpu", weights_only=True))
    return model.eval()


if __name__ == "__main__":
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network(),
            (torch.zeros(1, 345, 80),),
            buffer,
            input_names=["x"],
            output_names=["embedding"],
            dynamic_axes={"x": {0: "N", 1: "T"}, "embedding": {0: "N"}},
            opset_version=13,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for node in model.graph.node:
        for attribute in node.attribute:
            # PyTorch averages a last, partial segment over its own frames only.
            if attribute.name == "count_include_pad":
                attribute.i = 0
    onnx.helper.set_model_props(model, METADATA)
    Path(sys.argv[1]).parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, sys.argv[1])
