"""Spoken digits: a spiking keyword network is trained, and runs as event-driven hardware.

    python examples/spoken_digits.py RECORDINGS -o spoken

RECORDINGS is the folder of WAV files of the Free Spoken Digit Dataset (Z. Jackson and others).
Their names give the digit and the data set's own test split.
"""

from spiking_steps import main

# A word is two frames, and is to take at most 10,000 cycles.
CYCLES = 4000

if __name__ == "__main__":
    raise SystemExit(bool(main(__doc__, "keyword", "keyword", CYCLES)))
