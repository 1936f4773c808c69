import hashlib
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from helpers import cli

from timbrel.audio.sources import read
from timbrel.evaluation import librispeech
from timbrel.evaluation.librispeech import CLIP, choose_clips

# Seconds of each utterance, by chapter.
CHAPTERS = {"1-10": [9, 3], "1-11": [13, 17, 9, 9], "1-9": [17], "2-5": [5], "2-6": [9, 45]}
LENGTHS = {
    f"{chapter}-{i:04}": 16000 * s
    for chapter, seconds in CHAPTERS.items()
    for i, s in enumerate(seconds)
}


def test_the_rule():
    chosen = choose_clips(LENGTHS)
    parts = {
        part: [f"{u}-{k}" for (u, k), where in chosen.items() if where == part]
        for part in chosen.values()
    }
    assert parts["enroll"] == [
        f"1-11-000{i}-{k}" for k, count in enumerate((4, 4, 2)) for i in range(count)
    ]
    assert parts["test"] == [
        "1-10-0000-0",
        "1-9-0000-0",
        "1-10-0000-1",
        *(f"1-9-0000-{k}" for k in (1, 2, 3)),
    ]
    assert parts["strangers"] == [
        "2-6-0000-0",
        "2-6-0001-0",
        "2-6-0000-1",
        "2-6-0001-1",
        "2-6-0001-2",
    ]


def test_the_rule_keeps_every_clip_of_the_real_set_in_its_part(speech):
    real, lengths = {}, {}
    for path in speech.glob("dev/*/*/*.flac"):
        utterance, k = path.stem.rsplit("-", 1)
        real[utterance, int(k)] = path.parent.parent.name
        lengths[utterance] = max(lengths.get(utterance, 0), (int(k) + 1) * CLIP)
    assert choose_clips(lengths) == real


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    served = tmp_path / "served"
    for utterance, length in LENGTHS.items():
        librispeech.write_flac(
            served / "LibriSpeech" / f"{utterance}.flac", (np.arange(length) // 50).astype("i2")
        )
    with tarfile.open(served / "dev-clean.tar.gz", "w:gz") as archive:
        archive.add(served / "LibriSpeech", "LibriSpeech")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield (
            f"http://127.0.0.1:{server.server_port}",
            hashlib.md5((served / "dev-clean.tar.gz").read_bytes()),
        )
        server.shutdown()


def test_download_cuts_exact_samples(mirror, tmp_path, monkeypatch):
    url, digest = mirror
    monkeypatch.setattr(librispeech, "ARCHIVES", {"dev-clean.tar.gz": f"md5:{digest.hexdigest()}"})
    assert "wrote 21 clips" in cli("download", tmp_path / "dev", "--mirror", url).out
    assert sorted(path.name for path in (tmp_path / "dev").iterdir()) == [
        "enroll",
        "strangers",
        "test",
    ]
    samples = read(tmp_path / "dev" / "test" / "1" / "1-9-0000-2.flac") * 2**15
    np.testing.assert_array_equal(samples, np.arange(2 * CLIP, 3 * CLIP) // 50)
    assert "already exists" in cli("download", tmp_path / "dev", "--mirror", url).err


def test_a_wrong_or_missing_archive_writes_nothing(mirror, tmp_path):
    for url, cause in ((mirror[0], "checksum"), (f"{mirror[0]}/missing", "404")):
        ran = cli("download", tmp_path / "dev", "--mirror", url)
        assert ran.status == 2
        assert cause in ran.err
    assert not (tmp_path / "dev").exists()
