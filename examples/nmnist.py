"""Digits from an event camera: a spiking network is trained, and runs as event-driven hardware.

    python examples/nmnist.py RECORDINGS -o nmnist

RECORDINGS is a folder of N-MNIST (G. Orchard and others, 2015): its own Train and Test folders, or
the subset of 1,000 and 100 recordings that docs/spiking-training.md names.
"""

from spiking_steps import main

# A frame of 30 ms then takes about 0.1 ms at 100 MHz.
CYCLES = 10_000

if __name__ == "__main__":
    raise SystemExit(bool(main(__doc__, "spiking", "nmnist", CYCLES)))
