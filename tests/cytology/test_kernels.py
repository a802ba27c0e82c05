"""Every CUDA kernel against the CPU path, through the product's launch code."""

import math

import numpy as np
import pytest

from gpu_thyro.compute.cuda import current_gpu
from gpu_thyro.cytology import Recipe, measure_field
from gpu_thyro.cytology.background import cpu as cpu_background
from gpu_thyro.cytology.background import cuda as cuda_background
from gpu_thyro.cytology.background.ball import ball_of
from gpu_thyro.cytology.fields import analyse_field
from gpu_thyro.cytology.nuclei.measuring import measure_nuclei
from gpu_thyro.cytology.nuclei.tallies import cpu as cpu_nuclei
from gpu_thyro.cytology.nuclei.tallies import cuda as cuda_nuclei
from gpu_thyro.cytology.particles import cpu as cpu_particles
from gpu_thyro.cytology.particles import cuda as cuda_particles
from gpu_thyro.cytology.particles.measurements import measure
from tests.cuda_on_host.card import ORDERS, HostCard
from tests.cuda_on_host.compilers import assert_clean_under_sanitizer, kernel_names
from tests.fields import extract_of, simulated_field, write_image


def assert_backgrounds_agree(gpu):
    rgb = np.random.default_rng(0).integers(0, 256, (33, 270, 3), np.uint8)
    rgb[:4], rgb[4:8], rgb[8:12, :, :2] = 0, 255, 200
    for radius, *options in (
        (1, True, True),
        (8, False, False),
        (25, True, False),
        (50, False, True),
        (130, True, True),
    ):
        expected = cpu_background.corrected_green(rgb, ball_of(radius), *options)
        green, histogram = cuda_background.corrected_green(
            gpu.upload(rgb), ball_of(radius), *options, gpu
        )
        np.testing.assert_array_equal(gpu.download(green), expected)
        np.testing.assert_array_equal(histogram, np.bincount(expected.ravel(), minlength=256))


def assert_particles_agree(gpu):
    """From no particle, through specks and a maze with holes, to one that fills the field."""
    green = np.random.default_rng(0).integers(1, 256, (70, 45), np.uint8)
    for threshold, holes in ((0, True), (50, False), (105, False), (105, True), (255, False)):
        expected = measure(cpu_particles.tally_particles(green, threshold, holes))
        found = measure(cuda_particles.tally_particles(gpu.upload(green), threshold, holes, gpu))
        np.testing.assert_equal(found, expected)


def assert_nuclei_agree(gpu):
    """Labels that touch, have holes, come in pieces and reach the border; and no label at all."""
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (36, 48, 3), np.uint8)
    blocks = np.kron(rng.integers(0, 4, (3, 4), np.int32), np.ones((12, 12), np.int32))
    blocks[rng.random(blocks.shape) < 0.01] = 2
    for labels in (blocks, np.zeros_like(blocks)):
        on_cuda = cuda_nuclei.tally_labels(gpu.upload(rgb), gpu.upload(labels), gpu)
        found, expected = (
            measure_nuclei(tallies, np.full(3, 240), np.ones(labels.shape, bool)).arrays
            for tallies in (on_cuda, cpu_nuclei.tally_labels(rgb, labels))
        )
        np.testing.assert_equal(found, expected)


def test_nuclei(gpu):
    assert_nuclei_agree(gpu)


def test_a_fields_labels_never_leave_the_card(host_card, tmp_path):
    rgb = simulated_field(3, size=(640, 480))[100:196, 200:328]
    path = write_image(tmp_path / "field.bmp", rgb)
    on_cuda, on_cpu = (extract_of(path, 0.3, device=device) for device in ("cuda", "cpu"))
    assert on_cuda["census"][0, 0] == on_cpu["census"][0, 0] > 0
    np.testing.assert_allclose(on_cuda["nuclei"][:5], on_cpu["nuclei"][:5], rtol=0.01)
    large = [copy[:2] for copy in host_card.copies if copy.size in (rgb.size, rgb.size // 3 * 4)]
    assert large == [("up", rgb.size)]


def test_backgrounds(gpu):
    assert_backgrounds_agree(gpu)


def test_particles(gpu):
    assert_particles_agree(gpu)


@pytest.mark.parametrize(
    "gpu", ["shuffled", pytest.param("card", marks=pytest.mark.gpu)], indirect=True
)
@pytest.mark.parametrize("method", ["otsu", "isodata", "yen", "triangle"])
def test_the_other_thresholds(gpu, method):
    rgb, recipe = simulated_field(0, size=(200, 150)), Recipe(threshold=method)
    on_cuda, on_cpu = (measure_field(rgb, recipe, device=device) for device in ("cuda", "cpu"))
    assert on_cuda.threshold == on_cpu.threshold
    np.testing.assert_array_equal(on_cuda.features, on_cpu.features)


def test_a_field_launches_every_kernel_once_or_twice(host_card):
    measure_field(simulated_field(0), device="cuda")
    sources = (module.SOURCE.read_text() for module in (cuda_background, cuda_particles))
    assert sorted(host_card.launched) == sorted(["trial", "erode", *kernel_names("".join(sources))])


def test_a_field_goes_through_pinned_memory_on_a_stream_and_its_constants_stay(host_card):
    rgb = simulated_field(0)
    measure_field(rgb, device="cuda")
    host_card.copies.clear()
    with current_gpu().lane() as lane:
        stream = lane.stream
    analyse_field(rgb, Recipe(), math.nan, "cuda")
    assert {copy.stream for copy in host_card.copies} == {stream}
    large = [copy[:3] for copy in host_card.copies if copy.size >= rgb.size // 3]
    assert large == [("up", rgb.size, True), ("down", rgb.size // 3, True)]
    # Besides the field: an empty histogram, empty boxes, and the particles' boxes and rows.
    assert sum(copy.direction == "up" for copy in host_card.copies) == 5
    assert len(host_card.pinned) == 1


def in_every_order(sanitize=False):
    for order in ORDERS:
        with HostCard(order, sanitize=sanitize).installed():
            assert_backgrounds_agree(current_gpu())
            assert_particles_agree(current_gpu())
            assert_nuclei_agree(current_gpu())


def test_no_kernel_reaches_outside_its_memory():
    assert_clean_under_sanitizer(__name__)
