"""Failed attempts, written to the store at once, or together when they come thick and fast."""

import threading
import time
from collections import Counter
from contextlib import suppress

from timbrel.errors import StoreError
from timbrel.store.access import PERIOD_SECONDS, Access, Failures

WRITE_SECONDS = 0.05  # between writes, each of which holds up all of SQLite's readers


class Ledger:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lock = threading.RLock()
        self._unwritten: Counter[str] = Counter()
        self._written_at = -WRITE_SECONDS

    def failures(self, name: str) -> Failures:
        with self._lock:
            number, seconds = self._access.failures(name)
            return Failures(number + self._unwritten[name], seconds or PERIOD_SECONDS)

    def add(self, name: str) -> None:
        with self._lock:
            is_first = not self._unwritten
            self._unwritten[name] += 1
            if time.monotonic() > self._written_at + WRITE_SECONDS:
                self._write()
            elif is_first:
                threading.Timer(WRITE_SECONDS, self.flush).start()

    def forgive(self, name: str) -> None:
        with self._lock:
            self._write()
            self._access.forgive_failure(name)

    def flush(self) -> None:
        with self._lock, suppress(StoreError):  # they are kept, for the next write
            self._write()

    def _write(self) -> None:
        if self._unwritten:
            self._access.add_failures(self._unwritten)
            self._unwritten.clear()
            self._written_at = time.monotonic()
