import contextlib
import io
import json
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from scipy.io import wavfile

from timbrel.audio.sources import read
from timbrel.cli.app import main
from timbrel.features.frames import Frames

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"
EXAMPLES = ROOT / "examples"
DATA = ROOT / "tests" / "data"
CAMPPLUS = ROOT / "build" / "campplus.onnx"


def need(condition, reason):
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def available(system):
    need(system != "campplus" or CAMPPLUS.exists(), "run make build/campplus.onnx")
    return system


def clips(name):
    return sorted((EXAMPLES / "voices" / name).iterdir())


def call(name):
    return EXAMPLES / "calls" / f"{name}.opus"


@cache
def samples_of(name):
    samples = read(call(name))
    samples.flags.writeable = False
    return samples


def conversation(*names):
    """Samples of those example calls in turn, and when each ends."""
    parts = [samples_of(name) for name in names]
    return np.concatenate(parts), np.cumsum([len(part) / 16000 for part in parts])


def pcm(samples):
    return (samples.clip(-1, 1) * 32767).astype("<i2").tobytes()


def write_wav(path, samples, rate=16000):
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, np.asarray(samples, np.float32))
    return path


def coloured_frames(seed, count=200, size=4):
    """Frames with a mean, correlations and memory, like cepstra."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(count, size)) @ (np.eye(size) + 0.3 * rng.normal(size=(size, size)))
    memory = rng.uniform(0.2, 0.8, size)
    for t in range(1, count):
        values[t] += memory * values[t - 1]
    return values + rng.normal(size=size)


def statistics(method, values):
    return method.accumulate(Frames.whole(values))


def raw_score(method, enrolment, probe):
    gallery = method.gallery([method.template([statistics(method, each) for each in enrolment])])
    return method.score([method.probe(statistics(method, probe))], gallery)[0, 0]


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return [json.loads(line) for line in self.out.splitlines()]


def cli(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["timbrel", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as stop,
    ):
        main()
    assert "Traceback" not in err.getvalue(), err.getvalue()
    return Ran(stop.value.code or 0, out.getvalue(), err.getvalue())
