"""Finding nuclei on the CPU: what is found, at which scale, and that tiles change nothing."""

import os
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from benchmarks import nuclei_accuracy
from benchmarks.nuclei_accuracy import dice_and_f1
from gpu_thyro.compute.device import Device
from gpu_thyro.cytology import find_nuclei, read_image, segmenter
from gpu_thyro.cytology.segmenter import architecture, cpu, runtime
from gpu_thyro.cytology.segmenter.architecture import CONTEXT_PX, DIAMETER_PX, INPUT_OF_LEVEL
from tests.cytology.drawings import drawn_nuclei
from tests.fields import blank_field, simulated_field
from training.scenes import simulate_scene

CPU = Device("cpu", 1)
# In diameters: three nuclei on their own, and three that touch.
PLACES = np.array([(1, 1), (1.2, 4.5), (4.8, 1.3), (3.5, 3.5), (3.5, 4.45), (4.33, 3.97)])


def six_nuclei(diameter, **colours):
    return drawn_nuclei(PLACES * diameter, diameter / 2, 6 * diameter, **colours)


@pytest.mark.parametrize("diameter", [7, 12, 24, 45, 80])
def test_touching_nuclei_are_told_apart_at_any_scale(diameter):
    rgb, truth = six_nuclei(diameter)
    assert segmenter.estimate_scale(rgb) == pytest.approx(diameter / DIAMETER_PX, rel=0.25)
    labels = find_nuclei(rgb)
    assert (labels.shape, labels.dtype) == (truth.shape, np.int32)
    assert np.unique(labels).tolist() == list(range(7))
    dice, f1 = dice_and_f1(labels, truth)
    assert f1 == 1
    assert dice > 0.9


@pytest.mark.parametrize(
    ("colour", "ground"),
    [
        ((60, 70, 110), (150, 200, 210)),
        ((165, 145, 195), (240, 235, 240)),
        ((50, 30, 60), (140, 120, 90)),
        pytest.param(
            (80, 80, 80),
            (220, 220, 220),
            marks=pytest.mark.xfail(
                reason="without colour, smooth bare discs pass for red cells", strict=True
            ),
        ),
    ],
    ids=["papanicolaou", "pale", "dim lamp", "grey"],
)
def test_stains_and_lamps(colour, ground):
    rgb, truth = six_nuclei(20, colour=colour, ground=ground)
    assert dice_and_f1(find_nuclei(rgb), truth)[1] == 1


@pytest.mark.parametrize("blood", [(215, 160, 160), (165, 170, 180), (225, 95, 105)])
def test_red_cells_are_not_nuclei(blood):
    rgb, truth = six_nuclei(20)
    places = np.random.default_rng(0).uniform(0, 120, (70, 2))
    is_clear = np.linalg.norm(places[:, None] - 20 * PLACES, axis=2).min(axis=1) > 19
    cells, _ = drawn_nuclei(places[is_clear], 8, 120, colour=blood, ground=(255, 255, 255))
    assert dice_and_f1(find_nuclei((rgb * (cells / 255)).astype(np.uint8)), truth)[1] == 1
    assert not find_nuclei(cells).any()


def test_simulated_smears_of_another_seed():
    rng = np.random.default_rng(2024)
    scenes = [simulate_scene(200, 16, rng) for _ in range(8)]
    dice, f1 = np.mean([dice_and_f1(find_nuclei(rgb), truth) for rgb, truth in scenes], axis=0)
    assert dice > 0.85
    assert f1 > 0.75


def test_empty_and_noisy_fields_have_no_nuclei():
    fields = [np.full((64, 64), level, np.uint8) for level in (0, 128, 255)]
    fields += [blank_field(deviation=deviation, size=(200, 150)) for deviation in (3, 15, 60)]
    fields.append(np.random.default_rng(0).integers(0, 256, (150, 200, 3), np.uint8))
    assert [find_nuclei(field).max() for field in fields] == [0] * 7


@pytest.mark.parametrize(("level", "spread"), [(0, 80), (30, 15), (60, 80)])
def test_dark_grey_noise_is_not_chromatin_even_at_a_known_scale(level, spread):
    noise = np.random.default_rng(0).normal(level, spread, (200, 200))
    assert not find_nuclei(noise.clip(0, 255).astype(np.uint8), 0.7).any()


def test_a_few_nuclei_set_the_scale_of_a_large_field_with_a_dark_frame():
    rgb = np.full((900, 1200, 3), (235, 225, 235), np.uint8)
    rgb[:70], rgb[:, :130] = 5, 5
    rgb[700:772, 1000:1072] = six_nuclei(12)[0]
    assert segmenter.estimate_scale(rgb) == pytest.approx(12 / DIAMETER_PX, rel=0.2)


def test_empty_fields_have_no_say_in_a_shared_scale():
    rgb, blank = six_nuclei(45)[0], blank_field(size=(100, 100))
    assert segmenter.estimate_shared_scale([blank, rgb, blank]) == segmenter.estimate_scale(rgb)


def test_a_known_pixel_size_is_used_in_place_of_the_estimate(monkeypatch):
    monkeypatch.delattr("gpu_thyro.cytology.segmenter.notebook.estimate_scale")
    rgb, truth = six_nuclei(32)
    assert dice_and_f1(find_nuclei(rgb, 0.25), truth)[1] == 1
    assert [segmenter.scale_for(size) for size in (0.01, 0.25, 0.7, 10)] == [16, 2.75, 1, 0.5]


@pytest.mark.parametrize("scale", [0.5, 1.375, 3.0])
def test_the_input_is_the_image_as_pillow_would_shrink_it(scale):
    rgb = np.random.default_rng(0).integers(0, 256, (132, 264, 3), np.uint8)
    size = round(264 / scale), round(132 / scale)
    expected = np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BILINEAR), int)
    planes = cpu.network_input(rgb, scale)[:, : size[1], : size[0]].transpose(1, 2, 0)
    levels = np.searchsorted(-INPUT_OF_LEVEL, -planes)
    assert abs(levels - expected)[1:-1, 1:-1].max() <= 1


def test_no_output_sees_further_than_the_stated_context():
    planes = np.random.default_rng(0).normal(size=(1, 3, 8, 136)).astype(np.float32).repeat(9, 0)
    for shift in range(8):
        planes[shift, :, :, 64 + shift] = 1000
    *changed, plain = runtime.run_network(planes)
    for shift, maps in enumerate(changed):
        (columns,) = (maps != plain).any(axis=(0, 1)).nonzero()
        assert 24 < abs(columns - 64 - shift).max() <= CONTEXT_PX


def test_the_networks_tiles_and_threads_change_nothing(monkeypatch):
    rgb = simulated_field(0, size=(403, 301))
    whole = cpu.logits_of(rgb, 1.875, threads=1)
    monkeypatch.setattr(cpu, "TILE_PX", 100)
    np.testing.assert_allclose(cpu.logits_of(rgb, 1.875, threads=2), whole, atol=1e-4)
    alone, shared = (cpu.labels_of(whole, *rgb.shape[:2], 1.875, threads) for threads in (1, 3))
    assert alone.any()
    np.testing.assert_array_equal(shared, alone)


@pytest.mark.parametrize("scale", [0.875, 1.625])
def test_a_tile_with_its_margin_has_the_nuclei_of_the_whole_image(scale):
    margin, grid = segmenter.margin_px(scale), segmenter.grid_px(scale)
    side, start = 2 * margin + 17 * grid, 3 * grid
    places = np.random.default_rng(0).uniform(0, side, (300, 2))
    rgb, _ = drawn_nuclei(places, 6 * scale, side)
    whole, tile = segmenter.segment([rgb, rgb[start:-11, start:-5]], scale, CPU)
    inner = slice(margin, margin + 12 * grid)
    whole, tile = whole[start:, start:][inner, inner], tile[inner, inner]
    assert len(np.unique(whole)) > 20
    assert dice_and_f1(tile, whole) == (1, 1)


def test_pixels_go_to_the_nearest_core_and_doubtful_or_detached_pieces_are_dropped():
    maps = np.full((2, 24, 40), -5, np.float32)
    nucleus, core = maps
    nucleus[2:10, 2:22], core[5:7, 4:7], core[5:7, 17:20] = 5, 5, 5
    nucleus[12:18, 2:8] = 5
    nucleus[14:22, 28:36], core[17:19, 31:33] = 5, 0.01
    nucleus[2:5, 30:33], core[2:5, 30:33] = 5, 5
    expected = np.zeros((24, 40), np.int32)
    expected[2:10, 2:12], expected[2:10, 12:22] = 1, 2
    np.testing.assert_array_equal(cpu.labels_of(maps, 24, 40, 1.0), expected)


def test_what_is_found_in_the_padding_is_no_nucleus():
    maps = np.full((2, 16, 16), -5, np.float32)
    maps[:, 9:, :8], maps[:, :8, 10:], maps[:, 1:6, 1:6] = 5, 5, 5
    expected = np.zeros((10, 10), np.int32)
    expected[1:6, 1:6] = 1
    np.testing.assert_array_equal(cpu.labels_of(maps, 10, 10, 1.0), expected)


def test_outlines_are_finer_than_the_networks_pixels():
    rows, columns = np.mgrid[:16, :16] + 0.5
    depth = 5 - np.hypot(rows - 8, columns - 7.3)
    labels = cpu.labels_of(np.stack([depth, 3 * depth - 6]).astype(np.float32), 96, 96, 6.0)
    assert labels.sum() == pytest.approx(np.pi * 30**2, rel=0.01)
    assert ndimage.center_of_mass(labels) == pytest.approx((47.5, 43.3), abs=0.1)


def test_views_and_grey_images_give_the_same_as_their_rgb_copies():
    rgb, _ = six_nuclei(16)
    np.testing.assert_array_equal(find_nuclei(rgb[::-1]), find_nuclei(rgb[::-1].copy()))
    np.testing.assert_array_equal(find_nuclei(rgb[..., 1]), find_nuclei(rgb[..., [1, 1, 1]]))


@pytest.mark.parametrize(
    ("image", "pixel_size_um", "complaint"),
    [
        (np.zeros((64, 64, 3)), None, "8-bit RGB .* float64"),
        (np.zeros((3, 64, 64), np.uint8), None, r"\(3, 64, 64\)"),
        (np.zeros((8, 64, 3), np.uint8), None, "32 pixels a side"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), None, "at most 80,000,000"),
        (np.zeros((64, 64, 3), np.uint8), 0, "micrometres, not 0"),
        (np.zeros((64, 64, 3), np.uint8), 250, "micrometres, not 250"),
    ],
)
def test_refusals(image, pixel_size_um, complaint):
    with pytest.raises(ValueError, match=complaint):
        find_nuclei(image, pixel_size_um)


def test_the_weights_fit_the_layers_and_are_the_passes_assets():
    inputs = 3
    for layer in architecture.LAYERS:
        shape = architecture.weights()[f"{layer.name}.weight"].shape
        assert shape == (layer.channels, inputs, layer.side, layer.side)
        inputs = layer.channels
    assert architecture.WEIGHTS_FILE.read_bytes() in [asset.content for asset in segmenter.assets()]


def test_telemetry_is_switched_off_before_the_runtime_loads():
    """The import is stopped, so that nothing could be sent even if this test failed."""
    program = """
import os, sys

class Watch:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, Watch())
from gpu_thyro.cytology.segmenter.runtime import run_network
run_network(None)
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"1"


def test_the_score_matches_objects_whose_iou_is_above_a_half():
    truth = np.array([[1, 1, 1, 1, 0, 2, 2, 2, 2, 0, 0]])
    found = np.array([[5, 5, 5, 0, 0, 0, 0, 1, 1, 0, 3]])
    assert dice_and_f1(found, truth) == (10 / 14, 2 / 5)


@pytest.mark.shared
def test_thyroid_fields(shared):
    folder = shared / "data/cytology/thyroid"
    assert 9 <= find_nuclei(read_image(folder / "guan_fig1f.png")).max() <= 13
    group = find_nuclei(read_image(folder / "duan_fig2b.jpg"))[190:600, 210:500]
    assert 18 <= len(np.unique(group[group > 0])) <= 30


@pytest.mark.shared
def test_a_thyroid_field_has_the_same_nuclei_in_grey(shared):
    rgb = read_image(shared / "data/cytology/thyroid/guan_fig1f.png")
    grey = np.asarray(Image.fromarray(rgb).convert("L"))
    assert dice_and_f1(find_nuclei(grey), find_nuclei(rgb))[1] > 0.9


@pytest.mark.shared
def test_a_pathologists_outlines(shared):
    fields = nuclei_accuracy.judged_fields(shared / "data/cytology")
    dice, f1 = nuclei_accuracy.mean_scores(fields, lambda rgb: rgb)
    assert dice >= 0.84
    assert f1 >= 0.90
