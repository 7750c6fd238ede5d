"""Land cover from Sentinel-2: a float U-Net teaches a 4-bit student, which runs as VHDL.

    python examples/land_cover.py slovenia.npz -o land-cover [--route]

The .npz holds `bands` (rows, columns, 13), `band_names` and `lulc`, as docs/segmentation.md says.
Each of four strips is held out in turn. `--validate` leaves that strip out altogether and measures
on the next, which is how the settings were chosen.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio

import bnn
from bnn.backend import keras
from bnn.raster.dataset import load_scenes
from bnn.raster.settings import RasterSettings
from bnn.train.recipe import load_recipe
from bnn.train.supply import Cropped

FOLDS = 4
# Cultivated land has 11 pixels, too few to learn or to test.
CLASSES = {2: "forest", 3: "grassland", 4: "shrubland", 8: "artificial"}
# The bands of 10 and 20 m. Those of 60 m describe the air.
BANDS = ("B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12")
STUDENT = replace(
    load_recipe("segment"),
    layers="c12k1,c8,c8k1",
    input_bits=6,
    epochs=80,
    raster=RasterSettings(BANDS, classes=CLASSES, unlabelled=0, patch=24),
)
TEACHER_EPOCHS = 25
# The file gives its zone and pixel size but no corner, so this one is nominal.
CRS, WEST, NORTH = "EPSG:32633", 465_000, 5_080_000


def write_tiff(path, layers, top=0, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width, count = layers.shape
    place = {"crs": CRS, "transform": rasterio.Affine(10, 0, WEST, 0, -10, NORTH - 10 * top)}
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=layers.dtype, **place
    ) as file:
        file.write(np.moveaxis(layers, -1, 0))
        file.descriptions = names or [None] * count


def write_fold(folder, patch, fold, validate):
    """Pairs of image and mask in train/ and test/. Neighbouring strips stay one image."""
    mask = np.where(np.isin(patch["lulc"], list(CLASSES)), patch["lulc"], 0)[..., None]
    edges = np.linspace(0, len(mask), FOLDS + 1).astype(int)
    roles = np.array(["train"] * len(mask))
    roles[edges[fold] : edges[fold + 1]] = "" if validate else "test"
    if validate:
        roles[edges[(fold + 1) % FOLDS] : edges[(fold + 1) % FOLDS + 1]] = "test"
    for rows in np.split(np.arange(len(mask)), np.flatnonzero(roles[1:] != roles[:-1]) + 1):
        if role := roles[top := rows[0]]:
            names = patch["band_names"].tolist()
            write_tiff(folder / role / f"rows{top}.tif", patch["bands"][rows], top, names)
            write_tiff(folder / role / f"rows{top}_mask.tif", mask[rows], top)


def train_teacher(scenes):
    """A U-Net in plain Keras. It normalises its own input, so it takes raw values."""
    layers = keras.layers

    def block(x, channels, size=3):
        x = layers.Conv2D(channels, size, padding="same", use_bias=False)(x)
        return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))

    keras.utils.set_random_seed(0)
    raw = keras.Input((None, None, len(BANDS)))
    normal = layers.Normalization(mean=scenes.pixels.mean(0), variance=scenes.pixels.var(0))(raw)
    fine = block(block(normal, 32, 1), 32)
    coarse = block(block(layers.MaxPooling2D()(fine), 64), 64)
    joined = block(layers.Concatenate()([fine, layers.UpSampling2D()(coarse)]), 32)
    model = keras.Model(raw, layers.Conv2D(scenes.classes, 1)(layers.SpatialDropout2D(0.2)(joined)))

    squares = Cropped(STUDENT, scenes.train, scenes.classes, (24, 24), scenes.record.fill)
    rates = keras.optimizers.schedules.CosineDecay(3e-3, TEACHER_EPOCHS * len(squares) // 16)
    model.compile(
        keras.optimizers.AdamW(rates, weight_decay=0.1, jit_compile=False),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    )
    weights = (squares.counts / squares.counts.max()) ** -STUDENT.balance
    for epoch in range(TEACHER_EPOCHS):
        batch = squares.version(epoch)(np.arange(len(squares)))
        importance = np.where(batch.y >= 0, weights[batch.y], 0)
        model.fit(batch.x, batch.y.clip(0), 16, sample_weight=importance, verbose=0)
    return model


def run_fold(folder, patch, fold, validate):
    write_fold(folder / "data", patch, fold, validate)
    teacher, student = folder / "teacher.h5", folder / "student.bnn"
    if not teacher.exists():
        model = train_teacher(load_scenes(folder / "data", STUDENT.raster))
        model.save(teacher, include_optimizer=False)
    result = bnn.distill(teacher, STUDENT, data=folder / "data", input_scale=1, output=student)
    measured = bnn.evaluate(student, folder / "data")
    figures = [measured.majority_accuracy, result.teacher_accuracy, measured.accuracy]
    figures += [measured.majority_macro_f1, result.teacher_macro_f1, measured.macro_f1]
    return result, [*figures, measured.mean_iou]


def run_hardware(output, patch, route):
    student, scene, design = output / "fold0/student.bnn", output / "scene.tif", output / "design"
    write_tiff(scene, patch["bands"], names=patch["band_names"].tolist())
    found = bnn.segment(student, scene, output, detect="artificial", min_pixels=4)
    print(f"{len(found.detections)} built-up patches; see {found.files[1]}")
    built = bnn.build_design(student, design, tile=64, cycles=5 * 64 * 64)
    run = bnn.simulate(design, image=scene)
    print(
        f"{run.tiling.values:,} scores in {run.simulator}, {run.mismatches} unlike the reference's"
    )
    vhdl = bnn.simulate(design, output / "fold0/data", simulator="ghdl", count=1)
    print(f"One tile of the VHDL in GHDL: {vhdl.mismatches} mismatches")
    if route:
        chip = bnn.synthesise(design, "ecp5-45f", route=True)
        # The 3 x 3 convolution spoils one pixel at each edge of a tile.
        rate = 62 * 62 * chip.fmax_mhz / built.cycles_per_sample
        print(f"{chip.luts:,} LUTs, {chip.ffs:,} flip-flops, {chip.brams} RAMs, {chip.dsps} DSPs")
        print(f"{built.cycles_per_sample:,} cycles a tile at {chip.fmax_mhz} MHz")
        print(f"{rate:.1f} M pixels a second")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("patch", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--validate", action="store_true")
    parser.add_argument("--route", action="store_true", help="place and route for an ECP5")
    options = parser.parse_args()
    patch, rows = dict(np.load(options.patch)), []
    print("| Fold | Majority | Teacher | Student | Their macro F1 | | | The student's IoU |")
    for fold in range(FOLDS):
        name = f"{'validation' if options.validate else 'fold'}{fold}"
        result, figures = run_fold(options.output / name, patch, fold, options.validate)
        rows.append(figures)
        print(f"| {fold + 1} |", *(f"{share:.1%} |" for share in figures), flush=True)
    print("| Mean |", *(f"{share:.1%} |" for share in np.mean(rows, axis=0)))
    print(f"Parameters: {result.parameters:,} against {result.teacher_parameters:,}", flush=True)
    if not options.validate:
        run_hardware(options.output, patch, options.route)


if __name__ == "__main__":
    main()
