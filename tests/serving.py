"""The real service, in processes of its own on loopback."""

import contextlib
import json
import re
import subprocess
import sys
from typing import NamedTuple

import httpx2
from websockets.sync.client import connect


class Served(NamedTuple):
    url: str
    tokens: dict
    printed: str
    pid: int

    def client(self, role=None):
        headers = {"Authorization": f"Bearer {self.tokens[role]}"} if role else {}
        return httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=60)

    @contextlib.contextmanager
    def stream(self, role, **opening):
        """The socket, and the service's first answer."""
        with connect(f"{self.url.replace('http', 'ws')}/live", proxy=None) as socket:
            socket.send(json.dumps({"token": self.tokens.get(role), "rate": 16_000, **opening}))
            yield socket, json.loads(socket.recv(60))


@contextlib.contextmanager
def served(store, *options, tokens=None):
    command = [sys.executable, "-m", "timbrel", "serve", "--port", "0", "--store", store, *options]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = ""
            while "serving at" not in printed:
                printed += (line := process.stdout.readline())
                assert line, printed
            made = dict(re.findall(r"(\w+) token: (\S+)", printed))
            service = Served(printed.split()[-1], made or tokens, printed, process.pid)
            with service.client() as client:
                assert client.get("/health").json() == {"status": "ok"}
            yield service
        finally:
            process.terminate()
