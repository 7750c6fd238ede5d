"""Events a second from a file to frames, on one core: python -m benchmarks.events"""

import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import faery
import numpy as np

from bnn.data import ClipSettings, read_event_frames

COUNT, SECONDS, HEIGHT, WIDTH = 2_000_000, 2, 240, 304
FILES = {"DAT": ("a.dat", "dat2"), "EVT2": ("b.raw", "evt2"), "EVT3": ("c.raw", "evt3")}
FILES["AEDAT4"] = ("d.aedat4", None)


class Packets(faery.EventsStream):
    """Random events, in a packet every 10 ms."""

    def dimensions(self) -> tuple[int, int]:
        return WIDTH, HEIGHT

    def __iter__(self) -> Iterator[np.ndarray]:
        rng, events = np.random.default_rng(0), np.zeros(COUNT, faery.EVENTS_DTYPE)
        events["t"] = np.sort(rng.integers(SECONDS * 10**6, size=COUNT))
        for name, most in (("x", WIDTH), ("y", HEIGHT), ("on", 2)):
            events[name] = rng.integers(most, size=COUNT)
        yield from np.split(events, 100 * SECONDS)


def counted(path: Path) -> int:
    return sum(int(frame.sum()) for frame in read_event_frames(path, ClipSettings(frame_ms=50)))


def main() -> None:
    stream = Packets()
    with tempfile.TemporaryDirectory() as folder:
        for kind, (name, version) in FILES.items():
            path = Path(folder, name)
            stream.to_file(path, version=version, zero_t0=False)
            start = time.process_time()
            assert counted(path) == COUNT
            rate = COUNT / (time.process_time() - start)
            tracemalloc.start()
            counted(path)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            print(f"{kind:7} {rate / 1e6:5.1f} M events a second, {peak / 2**20:4.1f} MB of arrays")


if __name__ == "__main__":
    main()
