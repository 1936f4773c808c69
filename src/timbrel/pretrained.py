"""Systems round WeSpeaker and 3D-Speaker ONNX files, from a path or the Hugging Face hub."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from timbrel.arrays import Floats
from timbrel.audio.samples import RATE
from timbrel.errors import ModelError
from timbrel.extractor import Extractor
from timbrel.features.fbank import Fbank
from timbrel.features.frames import SampleFrontEnd
from timbrel.features.network import Network
from timbrel.methods.embedding import Embedding
from timbrel.methods.pretrained import PretrainedEncoder
from timbrel.system import LARGEST_FILE, System, pairing

HUB = "hf://"
CAMPPLUS_FILE = (
    f"{HUB}csukuangfj/speaker-embedding-models/"
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
)
CAMPPLUS_CHECK = Path(__file__).parent / "models" / "campplus-check.npy"
SAME_MODEL = 0.995  # cosine


def names_a_model(name: str) -> bool:
    return name.startswith(HUB) or name.lower().endswith(".onnx")


def _download(name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    parts = name.removeprefix(HUB).split("/", 2)
    if len(parts) < 3:
        raise ModelError(f"{name}: expected {HUB}OWNER/REPO/FILE")
    repository, file = "/".join(parts[:2]), parts[2]
    try:
        cached = try_to_load_from_cache(repository, file)
        return cached if isinstance(cached, str) else hf_hub_download(repository, file)
    except Exception as error:  # the hub's and its HTTP client's errors share no base class
        raise ModelError(f"{name}: cannot download it ({type(error).__name__})") from None


def _encoder(name: str) -> PretrainedEncoder:
    path = Path(_download(name) if name.startswith(HUB) else name).expanduser()
    try:
        if path.stat().st_size > LARGEST_FILE // 2:
            raise ModelError(f"it is over the limit of {LARGEST_FILE >> 21} MB")
        network = Network(path.read_bytes())
        return PretrainedEncoder(network, _fbank(network))
    except (OSError, ModelError) as error:
        raise ModelError(f"{name}: {getattr(error, 'strerror', error)}") from None


def _fbank(network: Network) -> Fbank:
    """As sherpa-onnx's metadata describes it."""
    metadata, shape = network.metadata(), network.input_shape()
    framework, rate = metadata.get("framework"), metadata.get("sample_rate", str(RATE))
    if framework not in ("wespeaker", "3d-speaker"):
        raise ModelError(
            f"expected the framework wespeaker or 3d-speaker in its metadata, got {framework}"
        )
    if rate != str(RATE):
        raise ModelError(f"expected a model for {RATE} Hz, got {rate}")
    if len(shape) != 3 or isinstance(shape[1], int) or not isinstance(shape[2], int):
        raise ModelError(f"expected an input of (batch, any frames, bands), got {shape}")
    normalisation = metadata.get("feature_normalize_type", "")
    if normalisation not in ("", "global-mean"):
        raise ModelError(f"its feature normalisation, {normalisation}, is not supported")
    # WeSpeaker always uses a Hamming window and removes the mean, though its files do not say so.
    wespeaker = framework == "wespeaker"
    unit_scale = metadata.get("normalize_samples", "0" if wespeaker else "1") == "1"
    taper: Any = "hamming" if wespeaker else "povey"
    return Fbank(shape[2], taper, 1 if unit_scale else 2**15, wespeaker or bool(normalisation))


def _watching(default: System) -> System:
    """Two stretches of one recording share a bandwidth, so the other scorers are left out."""
    alike = pairing("wide", "wide"), pairing("narrow", "narrow")
    return replace(default, scorers={bands: default.scorers[bands] for bands in alike})


def from_onnx(name: str, default: System) -> System:
    """It ranks and scores, but accepts no one until it is calibrated."""
    extractor = Extractor(default.extractor.detector, SampleFrontEnd(), Embedding(_encoder(name)))
    return System(Path(name).stem, extractor, watcher=_watching(default))


def check_signal() -> Floats:
    """A buzz with a wandering pitch and a moving resonance. Its odd length tries the pooling."""
    time = np.arange(round(2.53 * RATE)) / RATE
    pitch = 130 + 30 * np.sin(2 * np.pi * 0.9 * time)
    harmonics = np.arange(1, 48)[:, None]
    resonance = 900 + 500 * np.sin(2 * np.pi * 2.3 * time)
    gains = 1 / harmonics + 1 / (1 + ((harmonics * pitch - resonance) / 150) ** 2)
    buzz = (gains * np.sin(2 * np.pi * harmonics * pitch.cumsum() / RATE)).sum(axis=0)
    return np.asarray(buzz * (1.2 + np.sin(2 * np.pi * 3.1 * time)), np.float32)


def with_encoder(system: System, encoder: PretrainedEncoder) -> System:
    def swapped(part: Any) -> Any:
        return replace(part, method=replace(part.method, encoder=encoder))

    scorers = {bands: swapped(scorer) for bands, scorer in system.scorers.items()}
    return replace(system, extractor=swapped(system.extractor), scorers=scorers)


def campplus(fitted: System, default: System) -> System:
    """`fitted` holds our cohort and calibration, and no weights."""
    name = os.environ.get("TIMBREL_CAMPPLUS") or CAMPPLUS_FILE
    try:
        encoder = _encoder(name)
    except ModelError as error:
        raise ModelError(
            f"{error}; campplus needs either a connection to huggingface.co, or a copy of "
            f"{Path(CAMPPLUS_FILE).name} named by TIMBREL_CAMPPLUS"
        ) from None
    expected, found = np.load(CAMPPLUS_CHECK), encoder.of_samples(check_signal())
    if found.shape != expected.shape or not found @ expected > SAME_MODEL:
        raise ModelError(
            f"{name}: it does not embed like the CAM++ that campplus was calibrated for; "
            "give it as --system itself, and run timbrel calibrate"
        )
    return replace(with_encoder(fitted, encoder), watcher=_watching(default))
