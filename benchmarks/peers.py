"""What Timbrel is measured against."""

import hashlib
import warnings
from functools import cache, partial
from pathlib import Path
from unittest import mock

import av
import numpy as np

CACHE = Path(__file__).parent.parent / "build" / "resemblyzer"


@cache
def resemblyzer_encoder():
    with warnings.catch_warnings(action="ignore"):
        import torch
        from resemblyzer import VoiceEncoder

    torch.set_num_threads(1)
    # The weights in its package predate the format that torch can load without unpickling.
    with mock.patch.object(torch, "load", partial(torch.load, weights_only=False)):
        return VoiceEncoder("cpu", verbose=False)


def resemblyzer():
    """A function from 16 kHz samples to an embedding, as Resemblyzer's README has it."""
    encoder = resemblyzer_encoder()
    from resemblyzer import preprocess_wav

    return lambda samples: encoder.embed_utterance(preprocess_wav(samples))


def resemblyzer_embedding(samples):
    """Kept on disk, so that a second accuracy run need not wait for it."""
    path = CACHE / f"{hashlib.sha256(samples.tobytes()).hexdigest()}.npy"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, resemblyzer()(samples))
    return np.load(path)


def resemblyzer_service():
    """The plain wrapper that anyone would write."""
    import io

    import soundfile
    from fastapi import Body, FastAPI

    app, embed, voices = FastAPI(), resemblyzer(), {}

    def embedding(audio):
        return embed(soundfile.read(io.BytesIO(audio), dtype="float32")[0])

    @app.post("/recordings")
    def enroll(speaker: str, audio: bytes = Body(media_type="application/octet-stream")):
        voices[speaker] = embedding(audio)

    @app.post("/verify")
    def verify(speaker: str, audio: bytes = Body(media_type="application/octet-stream")):
        return {"score": float(embedding(audio) @ voices[speaker])}

    return app


SHERPA_SCRIPT = """
import sys, sherpa_onnx, soundfile
config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=sys.argv[1], num_threads=1)
extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
for path in sys.argv[2:]:
    samples, rate = soundfile.read(path, dtype="float32")
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    extractor.compute(stream)
"""


def sherpa(model):
    import sherpa_onnx

    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=model, num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embed(samples):
        stream = extractor.create_stream()
        stream.accept_waveform(16000, samples)
        stream.input_finished()
        return extractor.compute(stream)

    return embed


def only_decode(path):
    with path.open("rb") as file, av.open(file) as container:
        return np.concatenate([frame.to_ndarray() for frame in container.decode(audio=0)], axis=1)


def numpy_cepstra(samples, taper, hop, order=16):
    """LPC cepstra with every loop over frames vectorised."""
    emphasised = np.append(0, samples[1:] - 0.97 * samples[:-1].astype(float))
    frames = np.lib.stride_tricks.sliding_window_view(emphasised, len(taper))[::hop]
    frames = (frames - frames.mean(axis=1, keepdims=True)) * taper
    lags = np.fft.irfft(np.abs(np.fft.rfft(frames, 512)) ** 2)[:, : order + 1]
    predictors, error = np.zeros((len(frames), order)), lags[:, 0] * (1 + 1e-5) + 1e-11
    for m in range(order):
        reflection = (lags[:, m + 1] - (predictors[:, :m] * lags[:, m:0:-1]).sum(axis=1)) / error
        predictors[:, :m] -= reflection[:, None] * predictors[:, :m][:, ::-1]
        predictors[:, m], error = reflection, error * (1 - reflection**2)
    cepstra = predictors.copy()
    for m in range(1, order):
        cepstra[:, m] += (
            (cepstra[:, :m] * predictors[:, m - 1 :: -1]) @ np.arange(1, m + 1) / (m + 1)
        )
    return cepstra


def numpy_llr(models, covariance, own_log_determinant):
    """One probe against many MAR models [I, A_1, ..., A_p], batched."""
    return np.linalg.slogdet(models @ covariance @ models.mT).logabsdet - own_log_determinant
