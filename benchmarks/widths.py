"""Prints the table of widths in docs/training.md.

    python -m benchmarks.widths [--seeds N]

One small dense network is trained on mnist-5k at each width, and then two built-in recipes.
"""

import argparse

import bnn
from benchmarks.tables import spread

SMALL = {"layers": [64, 64], "epochs": 10}
RUNS = {
    "`--bits 1`": SMALL | {"bits": 1},
    "`--bits 1 --input-bits 8`": SMALL | {"bits": 1, "input_bits": 8},
    "`--bits ternary`": SMALL | {"bits": "ternary"},
    "`--activation-bits 2`": SMALL | {"activation_bits": 2},
    "`--bits 2`": SMALL | {"bits": 2},
    "`--bits 4`": SMALL | {"bits": 4},
    "`--bits 8`": SMALL | {"bits": 8},
    "Recipe `low-bit`": {"recipe": "low-bit"},
    "Recipe `conv`": {"recipe": "conv"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=2)
    seeds = range(parser.parse_args().seeds)
    print("| Setting | Accuracy | Labels equal to Larq's |\n| --- | --- | --- |")
    for name, settings in RUNS.items():
        runs = [bnn.train_network(data="mnist-5k", seed=seed, **settings) for seed in seeds]
        accuracy = spread([run.accuracy for run in runs])
        equal = sum(run.network.graph.notes["labels_equal_to_larq"] for run in runs)
        print(f"| {name} | {accuracy} | {equal:,} of {sum(r.count for r in runs):,} |", flush=True)


if __name__ == "__main__":
    main()
