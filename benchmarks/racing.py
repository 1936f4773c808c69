"""Timing Timbrel and a peer in turns, within one run."""

import subprocess
import sys
import time

import numpy as np
from tables import print_table
from threadpoolctl import threadpool_limits

WITH_PEAK_MEMORY = """
import os, sys
status = os.waitpid(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[1]
import resource
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""
TIMBREL = [sys.executable, "-m", "timbrel"]


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def ratio(value):
    return f"{float(f'{value:.3g}'):g}x"


def race(work, peer, ours, theirs, rounds=7, count=1, clock=time.process_time):
    """A row of median times on one thread. `count` is how many items one call works through."""
    times = []
    with threadpool_limits(1):
        for _ in range(rounds + 1):
            times.append([])
            for run in (ours, theirs):
                start = clock()
                run()
                times[-1].append((clock() - start) / count)
    mine, other = np.median(times[1:], axis=0)
    return [work, duration(mine), peer, duration(other), ratio(other / mine)]


def print_races(title, rows):
    print_table(title, ["Work", "Timbrel", "Peer", "Its time", "Speed-up"], rows)


def each(function, items):
    return lambda: [function(item) for item in items]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert done.returncode in (0, 1), done.stderr
    assert b"Traceback" not in done.stderr, done.stderr
    return done.stdout


def megabytes(*command, **options):
    """The peak of its largest process. A small one starts it, as a child inherits peaks."""
    peak = run(sys.executable, "-c", WITH_PEAK_MEMORY, *command, **options).split()[-1]
    return f"{int(peak) / 1024:.0f} MB"
