"""Prints the accuracy tables of docs/vision.md, from the integer model.

BNN_TEST_DATA names a folder with `mnist/`, and with `photos/`, whose names start with their digit.
"""

import os
from pathlib import Path

import numpy as np

import bnn
from bnn.data import load_data
from bnn.vision import find_digit
from bnn.vision.scenes import render_blank, render_card, render_scene

NETWORKS = ("camera-digits", "mnist-lfc", "mnist-sfc", "mnist-tfc")
SCENES = 1000


def reads(network, path):
    try:
        return bnn.predict(network, [path])[0].name == path.name[0]
    except bnn.BnnError:
        return False


def cards(test):
    network = bnn.load(NETWORKS[0])
    print("\n| Synthetic cards | Right digit | Wrong digit | Nothing shown |")
    print("| --- | ---: | ---: | ---: |")
    for name, blank in (("With a digit", False), ("Blank", True)):
        seen = np.stack([find_digit(render_card(test.x[n], n, blank=blank)) for n in range(SCENES)])
        shown = seen.any(axis=(1, 2))
        right = 0 if blank else sum(shown & (network.predict(seen) == test.y[:SCENES]))
        print(f"| {name} | {right} | {sum(shown) - right} | {sum(~shown)} |")


def main():
    folder = Path(os.environ.get("BNN_TEST_DATA", "."))
    test = load_data(folder / "mnist" if (folder / "mnist").is_dir() else "mnist").test
    photos = sorted((folder / "photos").glob("[0-9]_*"))
    scenes = np.stack([find_digit(render_scene(digit, n)) for n, digit in enumerate(test.x)])
    found = scenes.any(axis=(1, 2))

    print("| Network | First synthetic scenes | All scenes | Photographs | Plain test digits |")
    print("| --- | --- | --- | --- | --- |")
    for network in map(bnn.load, NETWORKS):
        right_in_scenes = (network.predict(scenes) == test.y) & found
        results = (
            right_in_scenes[:SCENES],
            right_in_scenes,
            [reads(network, path) for path in photos],
            network.predict(test.x) == test.y,
        )
        counts = (f"{sum(right):,} of {len(right):,}" for right in results)
        print(f"| `{network.name}` | {' | '.join(counts)} |")
    imagined = sum(find_digit(render_blank(seed)).any() for seed in range(SCENES))
    print(f"\nNo digit is found in {sum(~found)} of the {len(found):,} scenes,", end=" ")
    print(f"and one is found in {imagined} of {SCENES:,} blank scenes.")
    cards(test)


if __name__ == "__main__":
    main()
