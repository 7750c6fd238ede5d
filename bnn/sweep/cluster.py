"""Reaching Dask's workers: those of the user's scheduler, or a cluster of our own on loopback."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import metadata
from types import ModuleType
from typing import Any
from unittest import mock

from distributed import Client, LocalCluster
from distributed.comm.addressing import get_address_host_port
from distributed.versions import VersionMismatchWarning

from bnn.errors import BnnError, briefly
from bnn.progress import note
from bnn.tools import end_children

CONNECT_SECONDS = 5
WORKER_SECONDS = 120
_LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(workers: int) -> Iterator[Client]:
    """A process for each worker, as MyHDL and Keras keep global state."""
    with (
        # Dask sets variables for its workers in our own environment.
        mock.patch.dict(os.environ),
        _main_hidden(),
        _dask_silenced(),
        tempfile.TemporaryDirectory(prefix="bnn-explore-", ignore_cleanup_errors=True) as scratch,
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=_LOOPBACK,
            # The scheduler serves HTTP even with no dashboard, by default on every interface.
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,
            local_directory=scratch,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        try:
            with Client(cluster, set_as_default=False) as client:
                yield client
        finally:
            # A closing worker would leave its Yosys running.
            for nanny in cluster.workers.values():
                if nanny.pid:
                    end_children(nanny.pid)


@contextmanager
def scheduler_at(address: str) -> Iterator[Client]:
    with _dask_silenced(), _connected(address) as client:
        yield client


def ask_workers(client: Client, question: Callable[[], dict[str, str]]) -> dict[str, str]:
    """The tool versions on which all workers agree."""
    if not client.nthreads():
        note(f"The scheduler has no workers. Waiting up to {WORKER_SECONDS} seconds for one.")
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise BnnError("No worker joined. Start some with `dask worker ADDRESS`.") from error
    if max(client.nthreads().values(), default=1) > 1:
        note("A worker runs one point at a time. Start them with --nworkers N --nthreads 1.")
    # Asked first and apart, as another release may not understand our question.
    ours = metadata.version("bnn-kit")
    for worker, theirs in client.run(metadata.version, "bnn-kit", on_error="return").items():
        if theirs != ours:
            found = f"bnn-kit {theirs}" if isinstance(theirs, str) else "no bnn-kit"
            raise BnnError(f"The worker {worker} has {found}. Install bnn-kit {ours} there.")
    answers: dict[str, Any] = client.run(question, on_error="return")
    for worker, answer in answers.items():
        if isinstance(answer, Exception):
            raise BnnError(f"On the worker {worker}: {cause_of(answer)}")
    (first, tools), *others = answers.items()
    for worker, answer in others:
        if difference := differing(answer, tools):
            raise BnnError(f"The workers {worker} and {first} differ: {difference}. Match them.")
    return tools


def differing(found: dict[str, str], wanted: dict[str, str]) -> str | None:
    names = (name for name in found | wanted if found.get(name) != wanted.get(name))
    return next(
        (f"{n} is {found.get(n, 'unused')}, not {wanted.get(n, 'unused')}" for n in names), None
    )


def cause_of(error: Exception) -> str:
    own = isinstance(error, BnnError)
    return str(error) if own else f"{type(error).__name__}: {briefly(error)}"


def _connected(address: str) -> Client:
    remedy = "Give the address that `dask scheduler` prints, like tcp://10.0.0.5:8786."
    try:
        host, port = get_address_host_port(address)
        if not host or not 0 < port < 2**16:
            raise ValueError(address)
    except (AssertionError, NotImplementedError, ValueError) as error:
        raise BnnError(f"{address!r} is not a scheduler's address. {remedy}") from error
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # what listens there may answer anything
        cause = briefly(error.__cause__ or error)  # type: ignore[arg-type]
        raise BnnError(f"No Dask scheduler answers at {address} ({cause}). {remedy}") from error


@contextmanager
def _main_hidden() -> Iterator[None]:
    """Each worker would otherwise run the user's script again, unless that guards itself."""
    main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main


@contextmanager
def _dask_silenced() -> Iterator[None]:
    """It logs tracebacks of the faults that we report in one line."""
    logger = logging.getLogger("distributed")
    with mock.patch.object(logger, "handlers", [logging.NullHandler()]):
        yield
