"""The service under load, on loopback. The load shares the machine with it.

Usage: python benchmarks/service.py SPEECH [postgresql://...]
"""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import numpy as np
import psutil
from racing import TIMBREL, duration, ratio, run
from tables import print_table

from timbrel.audio.sources import read

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from serving import served

CLIENTS = 8
REQUESTS = 20_000
STREAMS, STREAM_SECONDS, CHUNK_SECONDS = 100, 40, 0.08


async def load(url, token, requests, count, clients=CLIENTS):
    """Requests a second, and each one's seconds. A request is a method, a path and a body."""
    numbers, latencies = iter(range(count)), []
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/octet-stream"}

    async def client(session):
        for number in numbers:
            method, path, body = requests[number % len(requests)]
            start = time.perf_counter()
            async with session.request(method, url + path, data=body) as response:
                assert response.status == 200, await response.text()
                await response.read()
            latencies.append(time.perf_counter() - start)

    async with aiohttp.ClientSession(headers=headers) as session:
        start = time.perf_counter()
        await asyncio.gather(*(client(session) for _ in range(clients)))
        return count / (time.perf_counter() - start), latencies


def processes(service):
    parent = psutil.Process(service.pid)
    return [parent, *parent.children(recursive=True)]


def memory(service):
    return f"{sum(each.memory_info().rss for each in processes(service)) / 2**20:.0f} MB"


def cpu_seconds(service):
    return sum(sum(each.cpu_times()[:2]) for each in processes(service))


@contextlib.contextmanager
def resemblyzer_served(workers):
    """Each worker is its own server, since the plain wrapper keeps its voices in memory."""
    with contextlib.ExitStack() as stack:
        urls = []
        for _ in range(workers):
            bound = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
            bound.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            command = "uvicorn peers:resemblyzer_service --factory --log-level error --fd"
            process = subprocess.Popen(
                [sys.executable, "-m", *command.split(), str(bound.fileno())],
                cwd=Path(__file__).parent,
                pass_fds=[bound.fileno()],
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            )
            stack.callback(process.terminate)
            urls.append(f"http://127.0.0.1:{bound.getsockname()[1]}")
        yield urls


async def resemblyzer_load(urls, enrolments, claims):
    await asyncio.gather(*(load(url, "", enrolments, len(enrolments), 1) for url in urls))
    results = await asyncio.gather(*(load(u, "", claims, 400, CLIENTS // len(urls)) for u in urls))
    return sum(rate for rate, _ in results), [each for _, times in results for each in times]


async def stream(session, service, sound, delay):
    """How long after its audio was due each update came."""
    await asyncio.sleep(delay)
    lags, size = [], 2 * round(16_000 * CHUNK_SECONDS)
    async with session.ws_connect(f"{service.url}/live") as connection:
        await connection.send_json({"token": service.tokens["check"], "rate": 16_000})
        assert (await connection.receive_json())["ready"]
        start = time.perf_counter()

        async def speak():
            for number, first in enumerate(range(0, len(sound), size), 1):
                await asyncio.sleep(start + number * CHUNK_SECONDS - time.perf_counter())
                await connection.send_bytes(sound[first : first + size])
            await connection.send_str("end")

        speaking = asyncio.create_task(speak())
        async for message in connection:
            update = json.loads(message.data)
            lags.append(time.perf_counter() - start - update["seconds"])
        await speaking
    assert update["final"]
    return lags


async def streams(service, sounds):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        every = (
            stream(session, service, sounds[i % len(sounds)], i / STREAMS) for i in range(STREAMS)
        )
        return np.concatenate(await asyncio.gather(*every))


def latency(seconds):
    return [duration(each) for each in np.quantile(seconds, [0.5, 0.99])]


def main(dev, store):
    run(*TIMBREL, "enroll", "--from", dev / "enroll", "--store", store)
    names = sorted(path.name for path in (dev / "enroll").iterdir())
    files = sorted(dev.glob("test/*/*"))
    claims = [
        (
            "POST",
            f"/verify?speaker={names[names.index(path.parent.name) - i % 2]}",
            path.read_bytes(),
        )
        for i, path in enumerate(files)
    ]
    enrolments = [
        ("POST", f"/recordings?speaker={name}", min((dev / "enroll" / name).iterdir()).read_bytes())
        for name in names
    ]
    samples = [
        np.concatenate([read(path) for path in sorted(dev.glob(f"test/{n}/*"))]) for n in names
    ]
    sounds = [
        (np.resize(x, 16_000 * STREAM_SECONDS) * 32767).astype("<i2").tobytes() for x in samples
    ]
    meeting = run(
        "ffmpeg",
        "-f",
        "s16le",
        "-ar",
        16_000,
        "-i",
        "-",
        "-f",
        "wav",
        "-",
        input=b"".join(sounds[:15]),
    )
    rows, live, tokens = [], [], None
    for workers in (1, 2):
        with resemblyzer_served(workers) as urls:
            peer, times = asyncio.run(resemblyzer_load(urls, enrolments, claims))
        rows.append(["Resemblyzer: verify", str(workers), f"{peer:.0f}", "", *latency(times)])
        with served(store, "--workers", workers, "--attempts", 10**9, tokens=tokens) as service:
            tokens = service.tokens
            jobs = {
                "verify, checking token": ("check", claims, 2000),
                "verify, managing token": ("manage", claims, 2000),
                "identify among 59": ("check", [("POST", "/identify", c[2]) for c in claims], 1000),
                "timeline of 10 minutes": ("manage", [("POST", "/timeline", meeting)], 4),
                "list 59 speakers": ("manage", [("GET", "/speakers", None)], 300),
            }
            asyncio.run(load(service.url, tokens["check"], claims, 300))
            for job, (role, requests, count) in jobs.items():
                clients = CLIENTS if count > CLIENTS else workers
                rate, times = asyncio.run(load(service.url, tokens[role], requests, count, clients))
                faster = ratio(rate / peer) if job.startswith("verify") else ""
                rows.append([job, str(workers), f"{rate:.3g}", faster, *latency(times)])
            before = cpu_seconds(service)
            lags = asyncio.run(streams(service, sounds))
            cores = (cpu_seconds(service) - before) / STREAM_SECONDS
            live.append(
                [
                    str(workers),
                    f"{cores:.2f}",
                    *latency(lags),
                    duration(lags.max()),
                    memory(service),
                ]
            )
    with served(store, "--attempts", 10**9, tokens=tokens) as service:
        sizes = []
        for _ in range(5):
            asyncio.run(load(service.url, tokens["check"], claims, REQUESTS // 5))
            sizes.append(memory(service))
        new = [("POST", f"/recordings?speaker=new{i}", c[2]) for i, c in enumerate(claims)]
        rate, times = asyncio.run(load(service.url, tokens["manage"], new, len(new)))
        rows.append(["enrol a speaker from 4 s", "1", f"{rate:.3g}", "", *latency(times)])
    print_table("Requests", ["Request", "Workers", "A second", "Speed-up", "Median", "p99"], rows)
    print_table(
        f"{STREAMS} live streams, identifying among 59",
        ["Workers", "Cores used", "Median lag", "p99", "Worst", "Memory"],
        live,
    )
    print(f"Memory after each {REQUESTS // 5} verifications:", ", ".join(sizes), "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1], "dev"), sys.argv[2] if sys.argv[2:] else f"{folder}/v.db")
