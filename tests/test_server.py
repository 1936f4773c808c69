"""The HTTP service and its WebSocket."""

import contextlib
import io
import json
import socket as sockets
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
from helpers import EXAMPLES, call, cli, clips, conversation, pcm, samples_of, write_wav
from serving import served
from websockets.exceptions import ConnectionClosed

from timbrel import Recognizer
from timbrel.server import ledger
from timbrel.store import access
from timbrel.store.store import Store

ADA, BEN, STRANGER = (call(name).read_bytes() for name in ("ada", "ben", "stranger"))
SCORES = {"score", "threshold", "candidates"}


def enrolled(location):
    assert cli("enroll", "--from", EXAMPLES / "voices", "--store", location).status == 0
    return location


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return enrolled(tmp_path_factory.mktemp("served") / "voices.db")


@pytest.fixture(scope="module")
def service(store):
    with served(store, "--upload-mb", "2", "--minutes", "0.6", "--attempts", "999") as running:
        yield running


def verify(client, audio, speaker="ada"):
    return client.post("/verify", params={"speaker": speaker}, content=audio)


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def messages(socket, *sent):
    received = []
    with contextlib.suppress(ConnectionClosed):
        for each in sent:
            socket.send(each)
    with contextlib.suppress(ConnectionClosed):
        while True:
            received.append(json.loads(socket.recv(60)))
    return received


def test_it_starts_on_loopback_and_keeps_no_token(service, store):
    assert service.url.startswith("http://127.0.0.1:")
    assert not any(token.encode() in store.read_bytes() for token in service.tokens.values())
    assert "in use" in cli("serve", "--port", service.url.rpartition(":")[2]).err


def test_every_route_but_health_wants_a_token_and_managing_its_own(service):
    with service.client() as nobody, service.client("check") as checker:
        paths = nobody.get("/openapi.json").json()["paths"]
        routes = [(method, path) for path in paths for method in paths[path] if path != "/health"]
        assert len(routes) == 9
        for method, path in routes:
            assert refusal(nobody.request(method, path)) == (401, "bad_token")
            wrong = {"Authorization": f"Bearer {service.tokens['manage'][:-1]}"}
            assert nobody.request(method, path, headers=wrong).status_code == 401
            is_open = path in ("/verify", "/identify", "/about")
            assert (checker.request(method, path).status_code == 403) != is_open
    with service.stream("nobody") as (_, answer):
        assert answer["error"]["code"] == "bad_token"


def test_scores_are_the_librarys_and_only_for_the_manager(service, store):
    with Recognizer(store) as voices:
        expected = voices.verify("ada", ADA).score, voices.identify(BEN, 2).to_dict()
    with service.client("manage") as manager, service.client("check") as checker:
        assert verify(manager, ADA).json()["score"] == expected[0]
        answer = manager.post("/identify?top=2", files={"audio": ("b.wav", BEN)}).json()
        assert answer == {**expected[1], "audio": "b.wav"}
        for response, speaker in (
            (verify(checker, ADA), "ada"),
            (verify(checker, BEN), None),
            (checker.post("/identify", content=BEN), "ben"),
        ):
            assert response.json()["speaker"] == speaker
            assert not SCORES & response.json().keys()


@pytest.mark.parametrize("name", ["Zoë", "007", "../x", "..", "=1+1", "<b>", "a&b?c#d"])
def test_speakers_come_and_go_under_any_name(service, name):
    who = {"speaker": name}
    with service.client("manage") as manager:
        files = [("audio", (path.name, path.read_bytes())) for path in clips("cleo")]
        added = manager.post("/recordings", params=who, files=files).json()["added"]
        assert [each["audio"] for each in added] == [path.name for path in clips("cleo")]
        assert refusal(manager.post("/recordings", params=who, content=BEN)) == (
            409,
            "voice_mismatch",
        )
        assert manager.delete("/recordings", params={**who, "id": added[0]["id"]}).is_success
        assert manager.get("/recordings", params=who).json()["recordings"] == added[1:]
        assert name in [each["speaker"] for each in manager.get("/speakers").json()]
        assert manager.delete("/speakers", params=who).status_code == 204
        assert refusal(verify(manager, ADA, name)) == (404, "not_found")
        assert [s["speaker"] for s in manager.get("/speakers?after=ada&limit=1").json()] == ["ben"]


def test_a_timeline(service, tmp_path):
    audio = write_wav(tmp_path / "a.wav", conversation("ada", "stranger", "ben")[0]).read_bytes()
    with service.client("manage") as manager:
        turns = manager.post("/timeline", content=audio).json()
    assert [turn["speaker"] for turn in turns] == ["ada", None, "ben"]


def test_it_takes_audio_and_never_a_path(service):
    path = str(call("ada"))
    with service.client("check") as checker:
        for body in ({"content": path}, {"json": {"audio": path}}, {"data": {"audio": path}}, {}):
            assert refusal(checker.post("/identify", **body)) == (422, "bad_audio")
        for files in ({"audio": (None, path)}, [("audio", ADA), ("audio", ADA)]):
            assert refusal(checker.post("/identify", files=files)) == (400, "invalid_argument")
        assert refusal(checker.post("/verify", content=ADA)) == (400, "invalid_argument")


def silence(seconds, rate, layout):
    file = io.BytesIO()
    with av.open(file, "w", "matroska") as container:  # no length in a header to go by
        stream = container.add_stream("flac", rate, layout=layout)
        zeros = np.zeros((1, rate * av.AudioLayout(layout).nb_channels), np.int16)
        for second in range(seconds):
            frame = av.AudioFrame.from_ndarray(zeros, "s16", layout)
            frame.sample_rate, frame.pts = rate, second * rate
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def test_size_and_length_are_limited(service):
    with service.client("check") as checker:
        assert verify(checker, silence(30, 8000, "mono")).json()["decision"] == "inconclusive"
        in_chunks = (bytes(1 << 16) for _ in range(33))
        for body in (
            bytes(3 << 20),
            in_chunks,
            silence(40, 8000, "mono"),
            silence(9, 192_000, "7.1"),
        ):
            assert refusal(verify(checker, body)) == (413, "over_limit")
    with service.stream("check") as (socket, _):
        assert messages(socket, *[bytes(32_000)] * 37)[-1]["error"]["code"] == "over_limit"


def test_a_stream_gives_the_librarys_updates(service, store):
    data = pcm(conversation("ada", "ben")[0])
    chunks = [data[start : start + 3333] for start in range(0, len(data), 3333)]
    with Recognizer(store) as voices:
        listener = voices.listen(rate=16_000)
        expected = [u.to_dict() for u in listener.updates(data) + listener.last_updates()]
    with service.stream("manage") as (socket, answer):
        assert answer == {"ready": True}
        updates = messages(socket, *chunks, "end")
    assert [each.pop("final") for each in updates] == [False] * (len(expected) - 1) + [True]
    assert updates == expected
    with service.stream("check", speaker="ben") as (socket, _):
        updates = messages(socket, data, "end")
    assert updates[-1]["speaker"] == "ben"
    assert not any(SCORES & each.keys() for each in updates)


@pytest.mark.parametrize("rate", [16_000, 11_025, 48_000])
def test_an_update_waits_for_no_more_audio_than_the_librarys(service, store, rate):
    chunk, seconds = bytes(2 * rate // 25), []
    with Recognizer(store) as voices, service.stream("check", rate=rate) as (socket, _):
        listener = voices.listen(rate=rate)
        for _ in range(60):
            socket.send(chunk)
            for update in listener.updates(chunk):
                seconds.append(json.loads(socket.recv(60))["seconds"])
                assert seconds[-1] == update.seconds
    assert seconds[:4] == [0.48, 0.96, 1.44, 1.92]


def test_a_bad_stream_is_told_why(service):
    for opening, code in (
        ({"rate": 10}, "over_limit"),
        ({"rate": None}, "invalid_argument"),
        ({"name": "ada"}, "invalid_argument"),
        ({"speaker": "nobody"}, "not_found"),
        ({"speaker": ""}, "invalid_argument"),
    ):
        with service.stream("check", **opening) as (_, answer):
            assert answer["error"]["code"] == code
    for sent, code in ((ADA, "bad_audio"), ("hello", "invalid_argument")):
        with service.stream("check") as (socket, _):
            assert messages(socket, sent)[-1]["error"]["code"] == code


def test_replicas_share_speakers_tokens_and_failed_attempts(location):
    with (
        served(location, "--attempts", "3", "--workers", "2") as first,
        served(location, "--attempts", "3", tokens=first.tokens) as second,
        first.client("manage") as manager,
        first.client("check") as one,
        second.client("check") as other,
    ):
        assert not any(token in second.printed for token in first.tokens.values())
        assert verify(other, ADA).status_code == 404
        files = [("audio", path.read_bytes()) for path in clips("ada")]
        assert manager.post("/recordings?speaker=ada", files=files).is_success
        for _ in range(4):  # a stream that ends in an accept is no failure
            with second.stream("check") as (socket, _):
                late = pcm(conversation("stranger", "ada")[0])
                assert messages(socket, late, "end")[-1]["speaker"] == "ada"
        assert verify(one, BEN).json()["decision"] == "reject"
        assert not other.post("/identify", content=STRANGER).json()["speaker"]
        assert verify(other, ADA).json()["speaker"] == "ada"
        with second.stream("check", speaker="ada") as (socket, _):
            socket.send(pcm(samples_of("ben")))
            socket.recv(60)  # and it hangs up before the end
        time.sleep(0.3)
        for response in (verify(one, ADA), verify(other, BEN), one.post("/identify", content=ADA)):
            assert refusal(response) == (429, "too_many_attempts")
            assert 0 < int(response.headers["Retry-After"]) <= 900
        with second.stream("check") as (socket, _):
            assert (
                messages(socket, pcm(samples_of("ada")))[-1]["error"]["code"] == "too_many_attempts"
            )
        assert verify(manager, ADA).json()["speaker"] == "ada"
        assert manager.delete("/speakers?speaker=ada").is_success
        assert other.post("/identify", content=ADA).json()["reason"] == "no one is enrolled"
        with served(location, "--new-tokens") as third, third.client("check") as renewed:
            time.sleep(1.1)
            assert verify(other, ADA).status_code == 401
            assert verify(renewed, ADA).status_code == 404


def test_attempts_at_once_do_not_outrun_the_limit(tmp_path):
    with (
        served(enrolled(tmp_path / "v.db"), "--attempts", "3") as service,
        service.client("check") as checker,
        ThreadPoolExecutor(20) as pool,
    ):
        statuses = list(pool.map(lambda _: verify(checker, BEN).status_code, range(40)))
    assert statuses.count(429) >= 36
    assert statuses.count(200) >= 3


def test_failures_are_forgotten_after_their_period(location, monkeypatch):
    with contextlib.closing(Store(enrolled(location))) as store:
        kept, now = access.Access(store.database), time.time()
        for seconds, number in ((0, 1), (800, 2), (901, 1)):
            monkeypatch.setattr(access.time, "time", lambda seconds=seconds: now + seconds)
            kept.add_failures({"ada": 1, "gone": 1})
            assert (kept.failures("ada").number, kept.failures("ben").number) == (number, 0)


def test_failures_that_come_fast_count_at_once_and_are_written_together(location, monkeypatch):
    monkeypatch.setattr(ledger, "WRITE_SECONDS", 1.0)
    with contextlib.closing(Store(enrolled(location))) as store:
        own = ledger.Ledger(kept := access.Access(store.database))
        for _ in range(5):
            own.add("ada")
        assert own.failures("ada").number == 5
        time.sleep(2)
        assert kept.failures("ada").number == own.failures("ada").number == 5


def test_overload_is_refused_and_stalled_work_blocks_no_one(tmp_path):
    store = enrolled(tmp_path / "v.db")
    with (
        served(store, "--requests", "1", "--streams", "1") as service,
        service.client("manage") as manager,
        contextlib.closing(sqlite3.connect(store)) as other_writer,
        ThreadPoolExecutor() as pool,
    ):
        with service.stream("check"), service.stream("check") as (_, answer):
            assert answer["error"]["code"] == "busy"
        other_writer.execute("BEGIN IMMEDIATE")
        stalled = pool.submit(manager.post, "/recordings?speaker=ada", content=ADA)
        time.sleep(1)
        assert refusal(verify(manager, ADA)) == (503, "busy")
        assert manager.get("/health").is_success
        other_writer.rollback()
        assert stalled.result().is_success
        address = service.url.removeprefix("http://").split(":")
        with sockets.create_connection(address) as cut_off:
            head = (
                f"Host: x\r\nAuthorization: Bearer {service.tokens['check']}\r\nContent-Length: 99"
            )
            cut_off.sendall(f"POST /identify HTTP/1.1\r\n{head}\r\n\r\nRIFF".encode())
        time.sleep(0.5)
        assert verify(manager, ADA).is_success
        store.write_bytes(bytes(5000))
        assert refusal(broken := manager.get("/health")) == (503, "bad_store")
        assert "v.db" not in broken.text


def test_schemathesis_finds_no_server_error(location, tmp_path):
    with served(enrolled(location)) as service:
        done = subprocess.run(
            [
                *(Path(sys.executable).with_name("schemathesis"), "run"),
                f"{service.url}/openapi.json",
                *("-H", f"Authorization: Bearer {service.tokens['manage']}"),
                *(
                    "--checks",
                    "not_a_server_error,status_code_conformance,response_schema_conformance",
                ),
                *("--phases", "examples,coverage,fuzzing", "--max-examples", "40", "--seed", "0"),
            ],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Tested: 10" in done.stdout
