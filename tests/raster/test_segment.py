import json
from dataclasses import replace

import numpy as np
import pytest
import rasterio
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image
from scipy import ndimage

import bnn
from bnn.cli import main
from bnn.data import TableSettings, front_end
from bnn.network import Dense, Input, chain_graph
from bnn.plan import tiles
from bnn.raster.bands import describe, matched
from bnn.raster.detections import Patches
from tests.raster import files
from tests.raster.files import NAMES, expected_mask, landscape, read_mask, write

NETWORK = files.u_network()
PIXELS = landscape(30, 41)[0]
MASK = expected_mask(NETWORK, PIXELS)


@pytest.mark.parametrize(("size", "dilation"), [((1, 1), 1), ((75, 301), 1), ((203, 90), 3)])
def test_the_mask_is_the_untiled_references(tmp_path, monkeypatch, size, dilation):
    monkeypatch.setattr(tiles, "_SCENE_TILE", 16)
    network, pixels = files.u_network(dilation), landscape(*size)[0]
    valid = np.random.default_rng(1).random(size) < 0.97
    pixels[~valid, 2] = 0
    result = bnn.segment(network, write(tmp_path / "a.tif", pixels, NAMES, nodata=0), tmp_path)
    expected = expected_mask(network, pixels, valid)
    assert_array_equal(read_mask(result), expected)
    assert [*result.scores, result.no_data] == [(expected == n).sum() for n in (1, 4, 7, 255)]


def test_the_mask_lies_where_the_scene_does_and_the_preview_shows_both(tmp_path):
    result = bnn.segment(NETWORK, write(tmp_path / "a.TIFF", PIXELS, NAMES), tmp_path / "out")
    with rasterio.open(result.files[0]) as mask:
        assert (mask.crs, mask.transform, mask.nodata) == ("EPSG:32633", files.GRID, 255)
        assert mask.tags(1)["CLASS_4"] == "=reed"
        colours = np.array([mask.colormap(1)[code][:3] for code in range(8)])
    assert len(np.unique(MASK)) == 3
    assert_array_equal(np.array(Image.open(result.files[1]))[::12, ::12][:30, 41:82], colours[MASK])


LANDSAT = np.dstack([PIXELS[..., :1] * 0, PIXELS, PIXELS[..., :2] * 0])
OTHER_FORMS = {
    "reordered": (PIXELS[..., ::-1], {"names": ("b08", "B04", "SR_B3", "B2, blue")}, {}),
    "colours": (PIXELS[..., ::-1], {"names": ("NIR", "Red", "Green", "Blue")}, {}),
    # Names must yield to wavelengths: this B4 is near infrared.
    "wavelengths": (
        PIXELS,
        {"names": ("B1", "B2", "B3", "B4"), "nanometres": (0.48, 0.56, 0.655, 0.865)},
        {},
    ),
    "landsat": (LANDSAT, {}, {"sensor": "Landsat 8"}),
    "numbers": (LANDSAT, {}, {"bands": "2, 3,4,5"}),
    "scale in the file": (PIXELS * 2 + 1000, {"names": NAMES, "line": (0.5, -500)}, {}),
    "scale given": (PIXELS / 4096, {"names": NAMES}, {"input_scale": 4096}),
    "tiled": (PIXELS, {"names": NAMES, "tiled": True, "compress": "lzw", "crs": None}, {}),
}


@pytest.mark.parametrize(("pixels", "form", "options"), OTHER_FORMS.values(), ids=OTHER_FORMS)
def test_other_sensors_and_forms_give_the_same_mask(tmp_path, pixels, form, options):
    result = bnn.segment(NETWORK, write(tmp_path / "a.tif", pixels, **form), tmp_path, **options)
    assert_array_equal(read_mask(result), MASK)


@pytest.mark.parametrize(
    ("pixels", "form", "options", "message"),
    [
        (PIXELS, {}, {}, "is known to be B2"),
        (PIXELS, {"nanometres": (490, 560, 705, 840)}, {}, r"known to be B4 \(665 nm\)"),
        (PIXELS, {"names": ("B2", "B02", "B4", "B8")}, {}, "Several"),
        (PIXELS, {}, {"bands": "1,2,3"}, "as many"),
        (PIXELS, {}, {"bands": "1,2,3,3"}, "twice"),
        (PIXELS, {}, {"bands": "1,2,3,5"}, "no band '5'"),
        (PIXELS, {}, {"sensor": "sentinel-2"}, "no full stack"),
        (PIXELS / 10_000, {"names": NAMES}, {}, "another unit"),
        (PIXELS, {"names": NAMES}, {"detect": "ship"}, "no class 'ship'"),
    ],
)
def test_what_would_be_a_guess_is_refused(tmp_path, pixels, form, options, message):
    scene = write(tmp_path / "a.tif", pixels, **form)
    with pytest.raises(bnn.BnnError, match=message):
        bnn.segment(NETWORK, scene, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_damaged_and_disguised_files_are_refused_and_others_are_kept(tmp_path):
    scene = write(tmp_path / "a.tif", PIXELS, NAMES)
    (tmp_path / "cut.tif").write_bytes(scene.read_bytes()[:4000])
    (tmp_path / "vrt.tif").write_text('<VRTDataset rasterXSize="4" rasterYSize="4"></VRTDataset>')
    for name in ("cut.tif", "vrt.tif"):
        with pytest.raises(bnn.BnnError, match="damaged or not a GeoTIFF"):
            bnn.segment(NETWORK, tmp_path / name, tmp_path, bands="1,2,3,4")
    (tmp_path / "a.classes.tif").write_text("a survey")
    with pytest.raises(bnn.BnnError, match="would be overwritten"):
        bnn.segment(NETWORK, scene, tmp_path)
    broken = replace(NETWORK.graph, front_end=NETWORK.graph.front_end | {"mask_values": [1]})
    with pytest.raises(bnn.BnnError, match="record of its bands is damaged"):
        bnn.segment(bnn.Network(broken), scene, tmp_path / "out")


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.floats(0, 1), st.integers(1, 4))
def test_patches_across_strips_are_those_of_the_whole(seed, share, least):
    rng = np.random.default_rng(seed)
    present, patches = rng.random((20, 17)) < share * 0.6, Patches(least)
    for strip in np.split(present, np.unique(rng.integers(1, 20, 8))):
        patches.add(strip)
    marks, count = ndimage.label(present, np.ones((3, 3)))
    cells = [np.argwhere(marks == n + 1) for n in range(count)]
    expected = [(len(c), *c.mean(0) + 0.5, [*c.min(0), *c.max(0) + 1]) for c in cells]
    assert sorted(patches.result()) == sorted(each for each in expected if each[0] >= least)


def test_a_network_of_single_pixels_lists_a_raft_with_its_place(tmp_path, capsys, monkeypatch):
    layers = [
        Input("input", (), (2,), [[1500.0]]),
        Dense("scores", (), np.array([[-1, 1], [1, 1]])),
    ]
    record = front_end.describe(TableSettings(label="kind", columns=("B8", "B2")))
    graph = replace(chain_graph(layers), class_names=("sea", "raft"), front_end=record)
    bnn.Network(graph).save(tmp_path / "net.bnn")
    pixels = np.full((9, 9, 4), 1000, np.uint16)
    pixels[2:4, 3:7, 3] = pixels[8, 0, 3] = 2000
    write(tmp_path / "sea.tif", pixels, NAMES)
    monkeypatch.chdir(tmp_path)
    command = ["predict", "net.bnn", "sea.tif", "--detect", "Raft", "--min-pixels", "2"]
    for extra in ([], ["--json"]):
        with pytest.raises(SystemExit, match="0"):
            main(command + extra)
    *text, last = capsys.readouterr().out.splitlines()
    (found,) = json.loads(last)["predictions"][0]["detections"]
    assert (found["pixels"], found["x"], found["y"], found["box"]) == (
        8,
        500_050,
        -30,
        [2, 3, 4, 7],
    )
    # The zone's meridian is at 15° E, with a scale of 0.9996. There a degree has these metres.
    place = [15 + 50 / 0.9996 / 111_319.5, -30 / 0.9996 / 110_574.3]
    listed = json.loads((tmp_path / "predictions/sea.detections.geojson").read_text())
    assert listed["features"][0]["geometry"]["coordinates"] == pytest.approx(place, abs=2e-7)
    assert any("15.000449" in line for line in text)


def named(names, sensor=None):
    return describe(names, [{}] * len(names), sensor)


def test_a_numbered_band_is_never_taken_for_another_sensors():
    landsat = named([f"SR_B{n}" for n in range(2, 8)])
    sentinel = named(["B2", "B3", "B4", "B5", "B6", "B7", "B8", "B8A", "B11", "B12"])
    assert [b.name for b in matched(sentinel, landsat)] == ["B2", "B3", "B4", "B8A", "B11", "B12"]
    unknown = named([f"B{n}" for n in range(1, 9)])
    for scene, needed in ((unknown, landsat), (sentinel, unknown[1:5]), (landsat, sentinel)):
        with pytest.raises(bnn.BnnError, match="is known to be"):
            matched(scene, needed)
    assert matched(unknown[::-1], unknown) == unknown
    stack = named([None] * 11, "sentinel-2")
    assert [band.number for band in matched(named([None] * 11), stack[7:9])] == [8, 9]


def test_undeclared_fill_is_no_data_and_mars_has_no_longitude(tmp_path):
    valid = np.indices(MASK.shape).sum(axis=0) > 9
    scene = write(tmp_path / "a.tif", PIXELS * valid[..., None], NAMES, crs="IAU_2015:49900")
    result = bnn.segment(NETWORK, scene, tmp_path, detect="water")
    assert_array_equal(read_mask(result), expected_mask(NETWORK, PIXELS, valid))
    assert {found.longitude for found in result.detections} == {None}
