"""Pretrained models, and stopping early."""

import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import kaldi_native_fbank as knf
import numpy as np
import onnx
import pytest
from helpers import CAMPPLUS, available, call, cli, clips, samples_of, write_wav

from timbrel import Audio, Recognizer, evaluate, load_system
from timbrel.audio.sources import read
from timbrel.errors import AudioError, ModelError
from timbrel.features.fbank import Fbank
from timbrel.hearing import CLEAR
from timbrel.methods.pretrained import PretrainedEncoder


@pytest.mark.parametrize(("bands", "taper", "scale"), [(80, "povey", 1), (40, "hamming", 2**15)])
def test_the_filter_bank_agrees_with_kaldi(bands, taper, scale):
    samples = samples_of("ada")[:32123]
    options = knf.FbankOptions()
    options.frame_opts.dither, options.frame_opts.window_type = 0, taper
    options.mel_opts.num_bins, options.mel_opts.high_freq = bands, 0
    kaldi = knf.OnlineFbank(options)
    kaldi.accept_waveform(16000, (samples * scale).tolist())
    expected = [kaldi.get_frame(i) for i in range(kaldi.num_frames_ready)]
    np.testing.assert_allclose(Fbank(bands, taper, scale, False)(samples), expected, atol=5e-3)


def tiny_model(path, **metadata):
    """Its embedding is each band's mean magnitude."""
    model = onnx.parser.parse_model(
        """<ir_version: 8, opset_import: ["" : 13]>
        tiny (float[B, T, 24] feats) => (float[B, 24] embs) {
            sizes = Abs(feats)
            embs = ReduceMean<axes = [1], keepdims = 0>(sizes)
        }"""
    )
    onnx.helper.set_model_props(
        model, {"framework": "wespeaker", "sample_rate": "16000", **metadata}
    )
    onnx.save(model, path)
    return path


def test_any_model_ranks_but_accepts_no_one_until_calibrated(small_corpus, tmp_path):
    with Recognizer(system=tiny_model(tmp_path / "tiny.onnx")) as voices:
        assert voices.system.extractor.method.encoder.fbank == Fbank(24, "hamming", 2**15, True)
        (tmp_path / "tiny.onnx").unlink()  # the store has its own copy
        for name in ("ada", "ben"):
            voices.enroll(name, call(name))
        decision = voices.identify(call("ada"))
        assert (decision.decision, decision.candidates[0].speaker) == ("inconclusive", "ada")
        assert "timbrel calibrate" in decision.reason
        assert cli("calibrate", small_corpus).status == 0
        assert voices.identify(call("ada")).threshold is not None


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [
        ({"framework": "nemo"}, "wespeaker or 3d-speaker"),
        ({"sample_rate": "8000"}, "16000 Hz, got 8000"),
        ({"feature_normalize_type": "per_feature"}, "not supported"),
    ],
)
def test_other_models_are_refused_by_name(tmp_path, metadata, cause):
    with pytest.raises(ModelError, match=cause):
        load_system(tiny_model(tmp_path / "tiny.onnx", **metadata))


def test_campplus_checks_its_weights(tmp_path, monkeypatch):
    available("campplus")
    model = onnx.load(CAMPPLUS)
    largest = max(model.graph.initializer, key=lambda tensor: len(tensor.raw_data))
    largest.raw_data = np.frombuffer(largest.raw_data, np.float32)[::-1].tobytes()
    onnx.save(model, tmp_path / "changed.onnx")
    for path in (tmp_path / "changed.onnx", tiny_model(tmp_path / "tiny.onnx")):
        monkeypatch.setenv("TIMBREL_CAMPPLUS", str(path))
        with pytest.raises(ModelError, match="does not embed like"):
            load_system("campplus")


@pytest.fixture
def hub(tmp_path):
    """Runs a command against a hub of our own, which serves `files`."""
    files, requests = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.path)
            data = files.get(self.path.partition("/resolve/main/")[2], b"")
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", len(data))
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", "1" * 40)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        environment = {
            **{key: value for key, value in os.environ.items() if not key.startswith("HF_")},
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path / "hub"),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "NO_PROXY": "127.0.0.1",
            "TIMBREL_CAMPPLUS": "",
        }

        def run(*arguments, **extra):
            command = [sys.executable, "-m", "timbrel", *map(str, arguments)]
            return subprocess.run(
                command, env=environment | extra, capture_output=True, text=True, cwd=tmp_path
            )

        threading.Thread(target=server.serve_forever).start()
        yield run, files, requests
        server.shutdown()


def test_campplus_is_downloaded_once_or_explained(hub):
    run, files, requests = hub
    embed = ("embed", call("ada"), "--system", available("campplus"))
    offline = run(*embed, HF_HUB_OFFLINE="1")
    assert (offline.returncode, offline.stderr.count("\n")) == (2, 1)
    assert "huggingface.co" in offline.stderr
    assert "TIMBREL_CAMPPLUS" in offline.stderr
    name = "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx"
    files[name] = CAMPPLUS.read_bytes()
    assert run(*embed).returncode == 0
    assert f"/csukuangfj/speaker-embedding-models/resolve/main/{name}" in requests
    requests.clear()
    assert run(*embed).returncode == 0
    assert not requests


def test_any_model_can_come_from_the_hub(hub, tmp_path):
    run, files, _ = hub
    files["models/tiny.onnx"] = tiny_model(tmp_path / "source").read_bytes()
    assert run("embed", call("ada"), "--system", "hf://me/mine/models/tiny.onnx").returncode == 0
    assert np.load(tmp_path / "embeddings.npy").shape == (1, 24)
    assert "cannot download" in run("embed", call("ada"), "--system", "hf://me/mine/no.onnx").stderr


@pytest.fixture
def costly(monkeypatch):
    """Ada enrolled under campplus, and the seconds that the network has been given since."""
    with Recognizer(system=available("campplus")) as voices:
        voices.enroll("ada", clips("ada"))
        seconds, embed = [], PretrainedEncoder.of_samples

        def counted(self, samples):
            seconds.append(len(samples) / 16000)
            return embed(self, samples)

        monkeypatch.setattr(PretrainedEncoder, "of_samples", counted)
        yield voices, seconds


def test_a_clear_answer_rests_on_the_first_look(costly):
    voices, seconds = costly
    for name, verdict, most_seconds in (("ben", "reject", 1.52), ("ada", "accept", 4.6)):
        decision = voices.verify("ada", Audio(np.tile(samples_of(name), 15), 16000))
        assert (decision.decision, decision.speech_seconds) == (verdict, 1.52)
        assert abs(decision.score) > CLEAR
        assert sum(seconds) <= most_seconds
        seconds.clear()


def test_a_stricter_rate_listens_longer(costly):
    voices, _ = costly
    long = Audio(np.tile(samples_of("ada"), 6), 16000)
    assert voices.verify("ada", long, far=1e-12).speech_seconds > 1.52


@pytest.mark.parametrize("repeats", [1, 14])
def test_a_change_of_speaker_does_not_pass(costly, repeats):
    voices, _ = costly
    own = np.tile(samples_of("ada"), repeats)
    decision = voices.verify("ada", Audio(np.r_[own, samples_of("cleo"), own], 16000))
    assert (decision.decision, decision.speaker) == ("inconclusive", None)
    assert "speaker changes" in decision.reason


def test_stopping_early_still_finds_a_second_channel(costly):
    ben, ada = (np.tile(samples_of(name)[:64000], 20) for name in ("ben", "ada"))
    with pytest.raises(AudioError, match="--channel"):
        costly[0].verify("ada", Audio([ben, ada], 16000))


def test_evaluate_stops_where_verify_does(small_corpus):
    scored = evaluate(small_corpus, available("campplus")).scored[0]
    design, seconds = scored.design, set()
    with Recognizer(system="campplus") as voices:
        for name in design.models:
            voices.enroll(name, sorted((small_corpus / "enroll" / name).iterdir()))
        for i in np.argsort(abs(scored.score))[[*range(8), -1, 100, 300]]:
            decision = voices.verify(design.models[design.model[i]], design.probes[design.probe[i]])
            assert (bool(decision), decision.score) == (
                scored.accepted[i],
                pytest.approx(scored.score[i], abs=1e-3),
            )
            seconds.add(decision.speech_seconds == 1.52)
    assert seconds == {True, False}


def test_embed_writes_a_row_for_each_usable_file(tmp_path):
    silence = write_wav(tmp_path / "silence.wav", np.zeros(16000))
    ran = cli(
        "embed",
        call("ada"),
        silence,
        clips("ada")[0],
        call("ben"),
        "-o",
        tmp_path / "e.npy",
        "--json",
    )
    assert ran.status == 2
    assert [line.get("row") for line in ran.json] == [0, None, 1, 2]
    rows = np.load(tmp_path / "e.npy")
    np.testing.assert_allclose(rows[2], load_system().embed(Audio(read(call("ben")), 16000)))
    assert rows[0] @ rows[0] == pytest.approx(1, abs=1e-5)
    assert rows[0] @ rows[1] > rows[0] @ rows[2] + 0.3
    assert (
        "no embeddings"
        in cli("embed", call("ada"), "--system", "mar", "-o", tmp_path / "e.npy").err
    )
