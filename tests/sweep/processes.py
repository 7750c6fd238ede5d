"""A Dask scheduler and its workers as real processes on loopback, each in a folder of its own."""

import contextlib
import os
import subprocess
import sys
import time

import psutil
from distributed import Client

_LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


@contextlib.contextmanager
def process(folder, module, *arguments):
    folder.mkdir()
    (folder / "tmp").mkdir()
    own = {"BNN_CACHE": str(folder / "cache"), "TMPDIR": str(folder / "tmp")}
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", module, *map(str, arguments)]
        started = psutil.Popen(
            command, cwd=folder, env=os.environ | own, stdout=log, stderr=subprocess.STDOUT
        )
    try:
        yield started
    finally:
        kill(started)


def kill(started):
    """With the tools that it runs, as if its machine were gone."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for each in [started, *started.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
    started.wait()


@contextlib.contextmanager
def cluster(folder, workers):
    """Gives a client, and the workers' processes."""
    card = folder / "scheduler.json"
    shared = (*_LOOPBACK, "--scheduler-file", card)
    scheduler = ("distributed.cli.dask_scheduler", *shared, "--port", 0)
    worker = ("distributed.cli.dask_worker", *shared, "--no-nanny", "--nthreads", 1)
    with contextlib.ExitStack() as stack:
        stack.enter_context(process(folder / "scheduler", *scheduler))
        started = [
            stack.enter_context(process(folder / f"worker{n}", *worker)) for n in range(workers)
        ]
        wait_until(card.exists)
        with Client(scheduler_file=str(card), set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=300)
            yield client, started
