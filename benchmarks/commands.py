"""CPU time and peak memory of each command and public function: docs/figures.md.

From the repository root: python -m benchmarks.commands [WORD ...] [--folder DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.command_rows import INPUTS, ROWS, SIZES
from benchmarks.tables import row

PRELUDE = "import numpy as np, bnn; from bnn import data\n"
ONE_THREAD = ("OMP", "OPENBLAS", "NUMBA", "TF")


def measure(arguments, folder):
    """CPU seconds, its children's too, and the peak MB of its largest process.

    A child starts with its parent's peak, so this module imports nothing large.
    """
    settings = {f"{library}_NUM_THREADS": "1" for library in ONE_THREAD}
    settings |= {"PYTHONPATH": str(Path(__file__).parents[1])}
    settings |= {"BNN_CACHE": str(folder.parent / "cache")}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=folder,
            env=os.environ | settings,
            stdout=subprocess.DEVNULL,
            stderr=log,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            print(*arguments[:9], log.read()[-1500:], file=sys.stderr)
            return "failed", "failed"
    return round(usage.ru_utime + usage.ru_stime, 1), usage.ru_maxrss >> 10


def run(line, folder):
    if not line.startswith("bnn "):
        return measure(["-c", PRELUDE + line], folder)
    expanded = (sorted(folder.glob(word)) if "*" in word else [word] for word in line.split())
    return measure(["-m", *(word for words in expanded for word in words)], folder)


def input_folder(root, size):
    if not (folder := root / size).exists():
        folder.mkdir(parents=True)
        if "failed" in measure(["-m", "benchmarks.command_inputs", size], folder):
            sys.exit(f"Could not write the inputs. Remove {folder}.")
    return folder


def main(words, root):
    chosen = [each for each in ROWS if not words or any(word in each.name for word in words)]
    needed = {each.needs for each in chosen}
    sizes = {key: f"{small:,} or {large:,}" for key, (small, large) in SIZES.items()}
    folders = [input_folder(root, size) for size in ("small", "large")]
    row("Command or function", "Input", "Small: s", "MB", "Large: s", "MB")
    row("---", "---", *["---:"] * 4)
    for each in ROWS:
        output = folders[-1] / each.line.split()[-1]
        if each in chosen or (each.name in needed and not output.exists()):
            used = folders[:1] if each.input == "none" else folders
            figures = [figure for folder in used for figure in run(each.line, folder)]
            row(each.title, INPUTS[each.input].format_map(sizes), *[*figures, "", ""][:4])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose names hold one of these")
    parser.add_argument("--folder", type=Path, help="keep the inputs and caches here, for reuse")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        main(given.words, (given.folder or Path(temporary)).resolve())
