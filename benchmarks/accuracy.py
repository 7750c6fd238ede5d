"""Prints the accuracy table of docs/training.md.

    python -m benchmarks.accuracy [--mnist FOLDER] [--fashion FOLDER] [--retrain] [--seeds N]

The shipped networks are measured on their test sets, or first trained again from their
recipes. The built-in recipes are trained on mnist-5k, once for each seed.
"""

import argparse
import statistics
import time

import numpy as np

from benchmarks.tables import spread
from bnn.api.network import load, shipped_networks
from bnn.api.training import train_network
from bnn.data import held_out, load_data

SMALL_RECIPES = {
    "quickstart": "quickstart",
    "default": None,
    "ternary": "ternary",
    "majority": "majority",
}


def shipped_rows(sources: dict[str, str], retrain: bool) -> None:
    sets = {name: load_data(source) for name, source in sources.items()}
    for name in sorted(shipped_networks(), key=lambda name: load(name).graph.macs):
        data = sets[source := load(name).graph.notes["data"]["name"]]
        start = time.process_time()
        network = train_network(name, data=data).network if retrain else load(name)
        minutes = f" {(time.process_time() - start) / 60:.0f} minutes" if retrain else ""
        test, notes = held_out(data, network.graph), network.graph.notes
        accuracy = np.mean(network.predict(test.x) == test.y)
        real = notes["real_accuracy"]
        agreement = f"{notes['labels_equal_to_larq']:,} of {len(test):,}"
        print(f"| `{name}` | {source} | {real:.2%} | {accuracy:.2%} | {agreement} |{minutes}")


def recipe_rows(seeds: int) -> None:
    for name, recipe in SMALL_RECIPES.items():
        runs = [train_network(recipe, data="mnist-5k", seed=seed) for seed in range(seeds)]
        real = statistics.mean(run.real_accuracy for run in runs)
        bitwise = spread([run.accuracy for run in runs])
        equal = sum(run.network.graph.notes["labels_equal_to_larq"] for run in runs)
        agreement = f"{equal:,} of {sum(run.count for run in runs):,}"
        print(f"| `{name}` | mnist-5k | {real:.1%} | {bitwise} | {agreement} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mnist", default="mnist", help="a folder of MNIST's IDX files")
    parser.add_argument("--fashion", default="fashion-mnist", help="the same for Fashion-MNIST")
    parser.add_argument("--retrain", action="store_true", help="train the shipped networks again")
    parser.add_argument("--seeds", type=int, default=3, help="0 needs no TensorFlow")
    options = parser.parse_args()
    print("| Recipe | Data | Real-valued step | Bitwise network | Labels equal to Larq's |")
    print("| --- | --- | --- | --- | --- |")
    shipped_rows({"mnist": options.mnist, "fashion-mnist": options.fashion}, options.retrain)
    if options.seeds:
        recipe_rows(options.seeds)


if __name__ == "__main__":
    main()
