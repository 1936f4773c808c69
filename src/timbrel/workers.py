"""Doing the same work for many items: here, on every core, or on a Dask cluster."""

import gc
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from timbrel import places
from timbrel.errors import MissingExtraError, WorkerError
from timbrel.settings import check_range

if TYPE_CHECKING:
    from concurrent.futures import Future

type Submit = Callable[[Sequence[Any]], Future[tuple[list[Any], float]]]

# Forking takes milliseconds, and hands over loaded models. It is safe only on Linux.
START_METHOD, START_SECONDS = ("fork", 0.05) if sys.platform == "linux" else ("spawn", 2.0)
BATCH_SECONDS = 0.05
CLUSTER_BATCH_SECONDS = 0.5
MOST_IN_BATCH = 128
BATCHES_AHEAD = 4  # for each worker; bounds the memory of results that wait their turn
CLUSTER_WAIT_SECONDS = 60


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Workers:
    """`jobs` processes on this machine, one a core by default; or a Dask scheduler's workers."""

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_range("jobs", self.jobs, 1, 4096)

    def map[Item, Result](
        self, work: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """Results in the items' order. `work` is sent to each worker once."""
        if self.scheduler:
            with _cluster(self.scheduler, work) as (submit, count):
                yield from _in_batches(submit, count, items, CLUSTER_BATCH_SECONDS)
            return
        count, spent = self.jobs or cores(), 0.0
        for done, item in enumerate(items):
            left = len(items) - done
            # The first items load what the work needs, and show whether processes would pay.
            if min(count, left) > 1 and spent * left > 2 * START_SECONDS * done:
                with _processes(min(count, left), work) as submit:
                    yield from _in_batches(submit, count, items[done:], BATCH_SECONDS)
                return
            result, seconds = _timed(work, [item])
            spent += seconds
            yield result[0]


ALONE = Workers(1)


def _timed[Item, Result](
    work: Callable[[Item], Result], batch: Sequence[Item]
) -> tuple[list[Result], float]:
    start = time.perf_counter()
    return [work(item) for item in batch], time.perf_counter() - start


def _in_batches(submit: Submit, count: int, items: Sequence[Any], seconds: float) -> Iterator[Any]:
    """Batches are sized by what the last one took, and shrink towards the end."""
    pending: deque[Future[tuple[list[Any], float]]] = deque()
    sent, size = 0, 1
    while pending or sent < len(items):
        while sent < len(items) and len(pending) < BATCHES_AHEAD * count:
            size = max(1, min(size, MOST_IN_BATCH, (len(items) - sent) // (2 * count)))
            pending.append(submit(items[sent : sent + size]))
            sent += size
        results, took = pending.popleft().result()
        size = int(seconds * len(results) / (took + 1e-9))
        yield from results


_installed: list[Callable[[Any], Any]] = []


def _install(work: Callable[[Any], Any]) -> None:
    from multiprocessing import parent_process

    def follow_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent reports it, once
    threading.Thread(target=follow_parent, daemon=True).start()
    gc.freeze()  # or each search for garbage would copy the pages shared with the parent
    _installed.append(work)


def _run_installed(batch: Sequence[Any]) -> tuple[list[Any], float]:
    return _timed(_installed[-1], batch)


@contextmanager
def _processes(count: int, work: Callable[[Any], Any]) -> Iterator[Submit]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    pool = ProcessPoolExecutor(count, get_context(START_METHOD), _install, (work,))
    try:
        yield lambda batch: pool.submit(_run_installed, batch)
    except BrokenProcessPool:
        raise WorkerError("a worker process died, perhaps out of memory: try --jobs 1") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _run_from(folder: str, work: Callable[[Any], Any], batch: bytes) -> tuple[list[Any], float]:
    with places.relative_to(folder):
        return _timed(work, pickle.loads(batch))


@contextmanager
def _cluster(address: str, work: Callable[[Any], Any]) -> Iterator[tuple[Submit, int]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise MissingExtraError.naming("cluster") from None
    from concurrent.futures import CancelledError

    try:
        client = Client(address, set_as_default=False)
        client.wait_for_workers(1, CLUSTER_WAIT_SECONDS)
    except (OSError, ValueError) as error:
        raise WorkerError(f"{address}: cannot reach a scheduler with workers: {error}") from None
    with client:
        # A task, not scattered data, so that the scheduler can make it again if its worker dies.
        # Everything goes as bytes, which Dask does not search for tasks of its own.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = client.submit(pickle.loads, pickle.dumps(work), pure=False)

        def submit(batch: Sequence[Any]) -> Any:
            return client.submit(_run_from, os.getcwd(), shared, pickle.dumps(batch), pure=False)

        try:
            yield submit, sum(client.nthreads().values())
        except (KilledWorker, CancelledError) as error:
            raise WorkerError(f"{address}: the cluster gave up: {type(error).__name__}") from None
