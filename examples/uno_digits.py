"""Handwritten digits of 8 × 8 pixels, from training to an Arduino Uno.

    python examples/uno_digits.py -o uno

The digits are E. Alpaydin and C. Kaynak's (UCI Machine Learning Repository), as scikit-learn ships
them: 1,797 pictures with values from 0 to 16. The last fifth is held out.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

import bnn


def main(folder):
    digits = load_digits()
    x, y, cut = digits.images.astype(np.uint8), digits.target, len(digits.target) * 4 // 5
    folder.mkdir(parents=True, exist_ok=True)
    data = folder / "digits.npz"
    np.savez(data, x_train=x[:cut], y_train=y[:cut], x_test=x[cut:], y_test=y[cut:])
    recipe = folder / "digits.toml"
    recipe.write_text(
        'layers = "c12v,c32v,p,32"\ninput_shape = [8, 8, 1]\n'
        "weight_bits = 2\nactivation_bits = 4\nlearning_rate = 0.02\n"
    )
    trained = bnn.train_network(recipe, data=data, output=folder / "digits.bnn")
    library = folder / "library"
    needs = bnn.export(folder / "digits.bnn", library, to="arduino", chip="uno", data=data).needs
    result = bnn.simulate(library, data, count=trained.count, simulator="avr")
    print(f"{needs.flash:,} bytes of flash and {needs.ram:,} of RAM.")
    print(
        f"On a simulated ATmega328P: {result.accuracy:.1%} of {result.count} held-out digits, "
        f"{result.mismatches} mismatches, {result.instructions_per_sample:,.0f} instructions each."
    )
    print(f"In the Arduino IDE, add {library / 'bnn_digits.zip'} and open its example.")
    return result.mismatches


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", type=Path, required=True)
    raise SystemExit(bool(main(parser.parse_args().output)))
