"""Processes that write to one store. Run as a script, so that it can fork safely.

Usage: writers.py killed|together|full LOCATION; prints the acknowledged names.
"""

import os
import resource
import signal
import sys
import time
import traceback

import numpy as np

from timbrel import Features, Recognizer
from timbrel.errors import StoreError

SYSTEM = "eigenspace:features=16"
RECORDINGS = 3


def features(name):
    rng = np.random.default_rng(list(name.encode()))
    return [Features(rng.normal(size=(40, 16))) for _ in range(RECORDINGS)]


def write(voices, prefix, count):
    for number in range(count):
        name = f"{prefix}-{number}"
        voices.enroll(name, features(name))
        os.write(1, f"{name}\n".encode())


def fork(work, *arguments):
    if child := os.fork():
        return child
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def killed(location):
    def work(prefix, ready):
        voices = Recognizer(location)
        os.write(ready, b".")
        write(voices, prefix, 1000)

    Recognizer(location, SYSTEM).close()
    rng = np.random.default_rng(0)
    wait, ready = os.pipe()
    for number in range(200):
        child = fork(work, number, ready)
        os.read(wait, 1)
        time.sleep(rng.uniform(0, 0.05))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1])


def together(location):
    def read():
        voices = Recognizer(location, SYSTEM)
        for _ in range(30):
            assert all(len(each.recordings) == RECORDINGS for each in voices.speakers())
            voices.identify(features("probe")[0])

    import alembic.command  # noqa: F401  (once, before the forks, which all race to create the store)

    children = [fork(lambda n: write(Recognizer(location, SYSTEM), n, 5), n) for n in range(20)]
    children += [fork(read) for _ in range(4)]
    assert not any(os.waitpid(child, 0)[1] for child in children)


def full(location):
    voices = Recognizer(location, SYSTEM)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(location) + 40_000,) * 2)
    try:
        write(voices, "full", 1000)
    except StoreError as error:
        print(error, file=sys.stderr)


if __name__ == "__main__":
    {"killed": killed, "together": together, "full": full}[sys.argv[1]](sys.argv[2])
