"""Running jobs on Dask, and remembering each result by the content of its job."""

from __future__ import annotations

import heapq
import operator
import pickle
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import dask
from distributed import Client, Future, KilledWorker, wait
from toolz import compose

from bnn.errors import BnnError
from bnn.files import digest, recall, remember
from bnn.progress import note
from bnn.sweep.cluster import cause_of

_SHELF = "explore"
_KEPT_RESULTS = 5000
_QUIET_SECONDS = 30
# A job travels as bytes that only its worker opens, so the scheduler needs no bnn-kit.
_OPEN_AND_RUN = compose(operator.call, pickle.loads)


@dataclass(frozen=True, order=True)
class Job:
    """`key` stands for all that can change what `run` returns. The lowest `rank` starts first."""

    rank: float
    key: str
    run: Callable[[], bytes] = field(compare=False)


@dataclass(frozen=True)
class Finished:
    """A job that raised has a `fault` in place of its `content`, and is not remembered."""

    key: str
    content: bytes = b""
    fault: str | None = None
    reused: bool = False


class Queue:
    """Jobs may be added while `results` is read. It connects only if one is not remembered.

    Each worker is sent one job at a time, with its data, so a lost worker loses nothing. The
    scheduler holds each result until we have stored it, even if this process is killed.
    """

    def __init__(self, connect: Callable[[], Client]) -> None:
        self._client = cache(connect)
        self._remembered: deque[Finished] = deque()
        self._waiting: list[Job] = []
        self._running: dict[Future, str] = {}

    def add(self, job: Job) -> None:
        checksum, _, content = (recall(_SHELF, job.key) or b"").partition(b"\n")
        if checksum == digest(content).encode():
            self._remembered.append(Finished(job.key, content, reused=True))
        else:
            heapq.heappush(self._waiting, job)

    def remembered(self) -> Iterator[Finished]:
        while self._remembered:
            yield self._remembered.popleft()

    def results(self) -> Iterator[Finished]:
        while True:
            yield from self.remembered()
            if not (self._waiting or self._running):
                return
            client = self._client()
            try:
                self._send(client)
                finished = self._receive(client)
            except (CancelledError, OSError) as error:
                self._running.clear()
                raise BnnError(
                    "The scheduler went away. Run the command again: finished points are kept."
                ) from error
            yield from finished

    def withdraw(self) -> None:
        """Of an interrupted sweep, the jobs that have not begun never do."""
        with suppress(OSError):
            while self._running:
                self._client().unpublish_dataset(self._running.popitem()[0].key)

    def _send(self, client: Client) -> None:
        places = max(1, len(client.nthreads()))
        while self._waiting and len(self._running) < places:
            job = heapq.heappop(self._waiting)
            name = f"bnn-{job.key}"
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
                future = client.submit(_OPEN_AND_RUN, pickle.dumps(job.run), key=name)
            client.publish_dataset(future, name=name, override=True)
            self._running[future] = job.key

    def _receive(self, client: Client) -> list[Finished]:
        try:
            with client.as_current():
                wait(list(self._running), _QUIET_SECONDS, "FIRST_COMPLETED")
        except TimeoutError:
            left = len(self._running) + len(self._waiting)
            note(f"Still working. Jobs left: {left}. Workers: {len(client.nthreads())}.")
        finished = []
        for future in [future for future in self._running if future.done()]:
            finished.append(_stored(self._running.pop(future), future))
            client.unpublish_dataset(future.key)
        return finished


def _stored(key: str, future: Future) -> Finished:
    if future.status != "error":
        content = future.result()
        remember(_SHELF, key, digest(content).encode() + b"\n" + content, _KEPT_RESULTS)
        return Finished(key, content)
    if isinstance(error := future.exception(), KilledWorker):
        return Finished(key, fault="Every worker that ran it died, perhaps for lack of memory.")
    return Finished(key, fault=cause_of(error))
