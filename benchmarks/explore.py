"""A sweep on a scheduler with one worker, and with two: docs/explore.md. Needs two idle cores.

Each worker has its own folder and cache, and is held to one core so that the tools' own threads
gain nothing. Another design goes first, untimed, so that Verilator's library is compiled.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import bnn
from benchmarks.tables import row
from tests.sweep.processes import cluster

WARM_UP_SHAPES = ("1x8", "2x4")


def timed_sweep(folder, size, network, lanes, batches, **options):
    os.environ["BNN_CACHE"] = str(folder / "cache")
    with cluster(folder, size) as (client, workers):
        for worker, core in zip(workers, sorted(os.sched_getaffinity(0)), strict=False):
            for thread in worker.threads():
                os.sched_setaffinity(thread.id, {core})
        options |= {"scheduler": client.scheduler.address, "prune": False}
        bnn.explore(network, folder / "warm-up", shapes=WARM_UP_SHAPES[:size], **options)
        start = time.perf_counter()
        result = bnn.explore(network, folder / "sweep", lanes=lanes, batches=batches, **options)
        seconds = time.perf_counter() - start
    assert not result.reused and {point.status for point in result.points} == {"done"}
    return result.points, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", default="mnist-tfc")
    parser.add_argument("--device", default="ice40-hx8k")
    parser.add_argument("--lanes", type=int, nargs="+", default=[16, 32, 64])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--simulator")
    parser.add_argument("--count", type=int)
    options = vars(parser.parse_args())
    row("Workers", "Points", "Seconds", "Speed")
    row(*["---:"] * 4)
    runs = []
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(timed_sweep(Path(folder), workers, **options))
        points, seconds = runs[-1]
        assert points == runs[0][0], "the results depend on the workers"
        row(workers, len(points), f"{seconds:.1f}", f"{runs[0][1] / seconds:.2f}×")


if __name__ == "__main__":
    main()
