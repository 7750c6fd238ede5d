"""Files of events, written word by word from the formats' descriptions."""

import struct

import numpy as np


def nmnist(events):
    return b"".join(
        bytes([x, y]) + (on << 23 | t % 2**23).to_bytes(3, "big") for t, x, y, on in events
    )


def dat(events, header=b"% Version 2\n% Height 240\n% Width 304\n"):
    words = (struct.pack("<II", t % 2**32, on << 28 | y << 14 | x) for t, x, y, on in events)
    return header + b"\0\x08" + b"".join(words)


def evt2(events, header=b"% evt 2.0\n"):
    words = []
    for t, x, y, on in events:
        words += [8 << 28 | (t >> 6) % 2**28, on << 28 | t % 64 << 22 | x << 11 | y]
    return header + np.array(words, "<u4").tobytes()


def evt3(events, header=b"% evt 3.0\n"):
    words = []
    for t, x, y, on in events:
        words += [0x8000 | (t >> 12) % 4096, 0x6000 | t % 4096, y, 0x2000 | on << 11 | x]
    return header + np.array(words, "<u2").tobytes()


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path
