from dataclasses import replace

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import bnn
from bnn.raster.dataset import holds_scenes, load_scenes
from bnn.raster.scenes import Scene, covering
from bnn.raster.settings import RasterSettings
from bnn.train.recipe import Recipe, load_recipe
from bnn.train.supply import Cropped
from tests.raster import files
from tests.raster.files import NAMES, landscape, write

LAYOUTS = {
    "suffix": ("{part}/{n}.tif", "{part}/{n}_mask.tif"),
    "folders": ("{part}/images/{n}.TIF", "{part}/Masks/{n}.tiff"),
    "folders first": ("images/{part}/{n}_image.tif", "labels/{part}/{n}_label.tif"),
}


def write_pair(folder, seed, image, mask, size=(24, 30), **options):
    pixels, codes = landscape(*size, seed)
    write(folder / image, pixels, NAMES)
    write(folder / mask, codes, **options)
    return pixels, codes


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts_give_the_same_scenes(tmp_path, layout):
    parts = ("train", "train", "test")
    pairs = [
        write_pair(tmp_path, n, *(name.format(part=part, n=n) for name in layout))
        for n, part in enumerate(parts)
    ]
    (tmp_path / "notes.txt").write_text("stray")
    data = load_scenes(tmp_path)
    assert (len(data.train), data.class_names) == (2, ("1", "4", "7"))
    for scene, (pixels, codes) in zip([*data.train, *data.test], pairs, strict=True):
        assert_array_equal(scene.x, pixels)
        assert_array_equal(np.take(data.record.codes, scene.y), codes)


def test_maridas_layout_with_its_lists_gaps_and_confidence(tmp_path):
    (tmp_path / "splits").mkdir()
    for n, part in enumerate(("train", "val", "test")):
        stem = tmp_path / f"patches/S2_{n}-1-20_48MYU/S2_{n}-1-20_48MYU_0"
        pixels, codes = (
            np.full((8, 8, 11), 0.05 + n / 100, np.float32),
            np.zeros((8, 8), np.float32),
        )
        pixels[0, 0, 3], codes[0, :3] = np.nan, (1, 1, 7)
        for end, values in (("", pixels), ("_cl", codes), ("_conf", codes * 0)):
            write(stem.with_name(f"{stem.name}{end}.tif"), values)
        (tmp_path / f"splits/{part}_X.txt").write_bytes(f"\ufeff{stem.name[3:]}\r\n\r\n".encode())
    data = load_scenes(tmp_path, RasterSettings("red,B8A,1610nm", "sentinel-2"))
    assert [band.number for band in data.record.bands] == [4, 9, 10]
    assert [s[0].x[1, 1, 0] for s in (data.train, data.validation, data.test)] == pytest.approx(
        [0.05, 0.06, 0.07]
    )
    assert data.train[0].y[0, :4].tolist() == [-1, 0, 1, -1] and data.record.codes == (1, 7)


@pytest.mark.parametrize("count", [1, 4])
def test_what_is_held_out_is_an_area_that_training_never_sees(tmp_path, count):
    for n in range(count):
        write_pair(tmp_path, n, f"{n}.tif", f"{n}_gt.tif", (60, 90))
    data, seen = load_scenes(tmp_path, validation=0.2), {}
    for scene in (*data.train, *data.test, *data.validation):
        top, bottom, left, right = scene.box
        seen.setdefault(scene.source, np.zeros((60, 90), int))[top:bottom, left:right] += 1
        assert scene.y.shape == (bottom - top, right - left) and min(scene.y.shape) >= 12
    assert data.test and data.validation and len(seen) == count
    assert all((each == 1).all() for each in seen.values())


def test_eval_counts_only_unseen_pixels(tmp_path):
    pixels, codes = write_pair(tmp_path, 0, "a.tif", "a_mask.tif", (60, 90))
    data, graph = load_scenes(tmp_path), files.u_network().graph
    (top, bottom, left, right), *others = (scene.box for scene in data.test)
    assert not others
    area = np.s_[top:bottom, left:right]
    found, true = files.expected_mask(bnn.Network(graph), pixels[area]), codes[area]
    result = bnn.evaluate(
        bnn.Network(replace(graph, notes={"scenes": data.provenance()})), tmp_path
    )
    assert (result.count, result.accuracy) == (true.size, np.mean(found == true))
    for figures, code in zip(result.classes, files.CODES, strict=True):
        ours, theirs = found == code, true == code
        assert figures.iou == pytest.approx((ours & theirs).sum() / (ours | theirs).sum())
    share = np.mean(true == 1)
    assert result.majority_macro_f1 == pytest.approx(2 * share / (1 + share) / len(np.unique(true)))
    trained_on_all = replace(graph, notes={"scenes": {data.train[0].source: []}})
    with pytest.raises(bnn.BnnError, match="trained on all"):
        bnn.evaluate(bnn.Network(trained_on_all), tmp_path)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda f, c: write(f / "a_mask.tif", c[1:]), "not on the grid"),
        (
            lambda f, c: write(
                f / "a_mask.tif", c, transform=rasterio.Affine(10, 0, 500_010, 0, -10, 0)
            ),
            "not on the grid",
        ),
        (lambda f, c: write(f / "a_mask.tif", np.dstack([c] * 3)), "one band"),
        (lambda f, c: write(f / "a_mask.tif", c / 2), "value 0.5"),
        (lambda f, c: write(f / "a_mask.tif", c * 0), "two classes"),
        (lambda f, c: write(f / "b_mask.tif", c), "without an image: b_mask.tif"),
        (lambda f, c: write(f / "a_gt.tif", c), "one role"),
        (lambda f, c: (f / "test.txt").write_text("z"), "names none"),
    ],
)
def test_bad_pairs_are_refused(tmp_path, spoil, message):
    spoil(tmp_path, write_pair(tmp_path, 0, "a.tif", "a_mask.tif")[1])
    with pytest.raises(bnn.BnnError, match=message):
        load_scenes(tmp_path)


def test_class_folders_of_tiffs_are_no_scenes(tmp_path):
    for name in ("mask", "no_mask"):
        write(tmp_path / name / "1.tif", np.zeros((4, 4), np.uint8))
    assert not holds_scenes(tmp_path)


def numbered(height, width):
    """Each pixel's label can be worked out from its value."""
    x = np.arange(height * width, dtype=np.float32).reshape(height, width, 1)
    return Scene(x, x[..., 0].astype(np.int16) % 3 - 1, "", "", (0, height, 0, width))


@given(st.integers(2, 40), st.integers(1, 40), st.integers(4, 16), st.integers(4, 16))
def test_squares_hold_each_label_once_and_keep_it_with_its_pixel(height, width, rows, columns):
    scene, fill = numbered(height, width), np.array([-3], np.float32)
    test = covering([scene], (rows, columns), fill).take(slice(None))
    assert sorted(test.x[test.y >= 0, 0]) == sorted(scene.x[scene.y >= 0, 0])
    crops = Cropped(Recipe(mirror=True), [scene], 2, (rows, columns), fill).version(0)(
        np.arange(30)
    )
    for split in (test, crops):
        assert_array_equal(split.y[split.y >= 0], split.x[split.y >= 0, 0] % 3 - 1)
    assert (crops.y >= 0).any(axis=(1, 2)).all()


def test_balance_brings_a_rare_class_into_more_squares():
    y = np.zeros((100, 100), np.int16)
    y[50, 50] = 1
    scene = Scene(np.zeros((100, 100, 1), np.float32), y, "", "", (0, 100, 0, 100))
    for balance, share in ((0, 0), (1, 0.5)):
        squares = Cropped(Recipe(balance=balance), [scene], 2, (4, 4), np.zeros(1, np.float32))
        found = squares.version(0)(np.arange(256)).y.max(axis=(1, 2))
        assert found.mean() == pytest.approx(share, abs=0.08)


def test_lists_keep_their_folders_and_never_move_a_test_image(tmp_path):
    for seed, place in enumerate(("train/north", "train/south", "test/north")):
        write_pair(tmp_path, seed, f"{place}/img_0.tif", f"{place}/mask_0.tif")
    (tmp_path / "val.txt").write_text("north\\img_0.TIF\n")
    data = load_scenes(tmp_path)
    groups = [[scene.group for scene in part] for part in (data.train, data.validation, data.test)]
    assert groups == [["train/south"], ["train/north"], ["test/north"]]
    (tmp_path / "val.txt").write_text("0")
    with pytest.raises(bnn.BnnError, match="Several images could be"):
        load_scenes(tmp_path)


def test_copies_stay_on_one_side_and_most_images_train(tmp_path):
    for seed in range(8):
        write_pair(tmp_path, seed, f"big/{seed}.tif", f"big/{seed}_gt.tif")
    write_pair(tmp_path, 0, "copy/0.tif", "copy/0_gt.tif")
    data = load_scenes(tmp_path)
    assert len(data.train) > 5
    assert not {scene.source for scene in data.train} & {scene.source for scene in data.test}
    other_bands = load_scenes(tmp_path, RasterSettings("B8,B3"))
    assert other_bands.provenance() == data.provenance()


def test_images_and_masks_that_do_not_pair_are_not_two_classes(tmp_path):
    for name in ("images/a", "images/b", "masks/c", "masks/d"):
        write(tmp_path / f"{name}.tif", np.full((8, 8), ord(name[-1]), np.uint8))
    with pytest.raises(bnn.BnnError, match="hold no pairs"):
        bnn.train_network(data=tmp_path)


def test_a_recipe_of_only_a_section_changes_the_usual_one(tmp_path):
    (tmp_path / "r.toml").write_text('bits = 2\n[raster]\nclasses = {1 = "sea"}')
    expected = replace(load_recipe("segment"), weight_bits=2, activation_bits=2)
    raster = RasterSettings(classes={1: "sea"})
    assert load_recipe(tmp_path / "r.toml", "segment") == replace(expected, raster=raster)
