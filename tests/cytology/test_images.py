import math
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from gpu_thyro import DamagedFileError
from gpu_thyro.compute.device import Device
from gpu_thyro.cytology import CytologySettings, extract, read_image
from gpu_thyro.cytology.cases import counts_of
from gpu_thyro.cytology.images import check_image
from gpu_thyro.cytology.slides import Slide, is_slide
from gpu_thyro.modality.passes import Workspace
from tests.fields import (
    LABEL_COLOUR,
    PATIENT_NAME,
    blank_field,
    simulated_field,
    write_slide,
    ycbcr_of,
)

RGB = np.random.default_rng(0).integers(0, 256, (20, 3), np.uint8)[
    np.random.default_rng(1).integers(0, 20, (40, 50))
]
RGB[0, 0] = 255
GREY, WIDE = RGB[..., 1].copy(), RGB.astype(np.uint16)
RGBA = np.dstack([RGB, np.full(GREY.shape, 255, np.uint8)])
CMYK = np.dstack([255 - RGB, np.zeros_like(GREY)])
PLANES = np.moveaxis(RGB, 2, 0)
PALETTE = Image.fromarray(RGB).quantize(32)


def pillow(picture):
    return (picture if isinstance(picture, Image.Image) else Image.fromarray(picture)).save


def tiff(pixels, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def png(pixels):
    return lambda path: path.write_bytes(imagecodecs.png_encode(pixels))


def ome_planes(planes, **channels):
    metadata = {"axes": "CYX", "Channel": channels}
    return tiff(planes, ome=True, photometric="minisblack", metadata=metadata)


def imagej_planes(planes, axes="CYX", **metadata):
    return tiff(planes, imagej=True, metadata={"axes": axes, **metadata})


def ramp(channel):
    return np.outer(np.arange(3) == channel, np.arange(256)).astype(np.uint8)


def with_thumbnail(path):
    tifffile.imwrite(path, RGB)
    tifffile.imwrite(path, RGB[::4, ::4], append=True)


def after_thumbnail(path):
    tifffile.imwrite(path, RGB[::4, ::4])
    tifffile.imwrite(path, RGB, append=True)


COLOUR = {
    "rgb.png": pillow(RGB),
    "rgb.BMP": pillow(RGB),
    "rgba.png": pillow(RGBA),
    "palette.png": pillow(PALETTE),
    "palette.bmp": pillow(PALETTE),
    "16-bit.png": png(WIDE * 257),
    "12-bit.png": png(WIDE << 4),
    "png-in-disguise.jpg": png(RGB),
    "rgb.tif": tiff(RGB),
    "rgba.tif": tiff(RGBA, extrasamples=["unassalpha"]),
    "padded.tif": tiff(np.dstack([RGB, GREY]), photometric="rgb", extrasamples=["unspecified"]),
    "palette.tif": pillow(PALETTE),
    "cmyk.tif": tiff(CMYK, photometric="separated"),
    "cmyk-16.tif": tiff(CMYK.astype(np.uint16) * 257, photometric="separated"),
    "planar.tiff": tiff(np.moveaxis(RGB, 2, 0), photometric="rgb", planarconfig="separate"),
    "tiled-lzw.tif": tiff(RGB, tile=(16, 16), compression="lzw"),
    "16-bit-big-endian.tif": tiff(WIDE * 257, byteorder=">"),
    "12-bit.tif": tiff(WIDE << 4),
    "three-planes.ome.tif": ome_planes(PLANES),
    "three-12-bit-planes.ome.tif": ome_planes(PLANES.astype(np.uint16) << 4),
    "named-planes.ome.tif": ome_planes(PLANES[[1, 2, 0]], Name=["TL Green", "B", "red"]),
    "coloured-planes.ome.tif": ome_planes(PLANES[::-1], Color=[0xFFFF, 0xFF00FF, -0xFFFF01]),
    "imagej-planes.tif": imagej_planes(PLANES),
    "imagej-slices.tif": imagej_planes(PLANES[::-1], "ZYX", Labels=["Blue", "Green", "Red"]),
    "imagej-tables.tif": imagej_planes(PLANES[::-1], LUTs=[ramp(2), ramp(1), ramp(0)]),
    "grey-samples.tif": tiff(PLANES, photometric="minisblack", planarconfig="separate"),
    "thumbnail.tif": with_thumbnail,
    "thumbnail-first.tif": after_thumbnail,
}
GREYS = {
    "grey.png": pillow(GREY),
    "grey.bmp": pillow(GREY),
    "grey-alpha.png": pillow(Image.fromarray(GREY).convert("LA")),
    "16-bit.png": png(WIDE[..., 1] * 257),
    "grey.tif": tiff(GREY),
    "inverted.tif": tiff(~GREY, photometric="miniswhite"),
}


@pytest.mark.parametrize("name", COLOUR)
def test_every_colour_encoding_gives_the_same_pixels(tmp_path, name):
    COLOUR[name](tmp_path / name)
    assert not is_slide(tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), RGB, strict=True)


@pytest.mark.parametrize("name", GREYS)
def test_every_grey_encoding_gives_the_same_pixels(tmp_path, name):
    GREYS[name](tmp_path / name)
    np.testing.assert_array_equal(read_image(tmp_path / name), np.dstack([GREY] * 3), strict=True)


@pytest.mark.parametrize("name", ["rgb.jpg", "cmyk.jpeg", "ycbcr.tif"])
def test_lossy_encodings_come_close(tmp_path, name):
    rgb, mode = simulated_field(0), "CMYK" if "cmyk" in name else "RGB"
    if name.endswith("tif"):
        tifffile.imwrite(tmp_path / name, rgb, compression="jpeg")
    else:
        Image.fromarray(rgb).convert(mode).save(tmp_path / name, quality=95)
    assert np.abs(read_image(tmp_path / name) - rgb.astype(int)).mean() < 2


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg2000", "png"])
def test_ycbcr_is_converted_in_any_compression(tmp_path, compression):
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "compression": compression}
    tifffile.imwrite(tmp_path / "a.tif", ycbcr_of(RGB), **options)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), RGB, atol=3)


def test_subsampled_ycbcr_is_enlarged(tmp_path):
    rgb = RGB.repeat(2, axis=0).repeat(2, axis=1)
    # Each square of four pixels is stored as four brightnesses and one colour.
    squares = ycbcr_of(RGB)[..., [0, 0, 0, 0, 1, 2]]
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "rowsperstrip": len(rgb)}
    strips = iter([imagecodecs.zlib_encode(squares.tobytes())])
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, strips, shape=rgb.shape, dtype=np.uint8, compression="zlib", **options)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["YCbCrSubSampling"].overwrite((2, 2))
    np.testing.assert_allclose(read_image(path), rgb, atol=3)


def ome_sized(size, unit=None):
    units = {"PhysicalSizeXUnit": unit} if unit else {}
    return {"ome": True, "metadata": {"PhysicalSizeX": size, **units}}


def imagej_sized(pixels_per_unit, unit):
    return {"imagej": True, "resolution": (pixels_per_unit,) * 2, "metadata": {"unit": unit}}


@pytest.mark.parametrize(
    ("options", "size"),
    [
        (ome_sized(0.25), 0.25),
        (ome_sized(0.25, "µm"), 0.25),
        (ome_sized(250, "nm"), 0.25),
        (ome_sized(0.00025, "mm"), 0.25),
        (ome_sized(1, "pixel"), math.nan),
        (ome_sized(352.78), math.nan),
        (imagej_sized(4, "micron"), 0.25),
        (imagej_sized(4, "\\u00B5m"), 0.25),
        (imagej_sized(40_000, "cm"), 0.25),
        (imagej_sized(300, "inch"), math.nan),
        (imagej_sized(4800, "inch"), math.nan),
        (imagej_sized(1, "pixel"), math.nan),
        ({"imagej": True, "metadata": {"unit": "micron"}}, math.nan),
        ({"resolution": (9600, 9600), "resolutionunit": "inch"}, math.nan),
    ],
)
def test_the_pixel_size_is_omes_or_imagejs_and_never_a_printers(tmp_path, options, size):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    np.testing.assert_equal(check_image(tmp_path / "a.tif"), size)


def test_a_hot_pixel_does_not_rescale_a_twelve_bit_image(tmp_path):
    pixels = np.tile(WIDE << 4, (5, 5, 1))
    pixels[0, 0] = 65535
    tifffile.imwrite(tmp_path / "hot.tif", pixels)
    np.testing.assert_array_equal(read_image(tmp_path / "hot.tif"), np.tile(RGB, (5, 5, 1)))


@pytest.mark.parametrize(
    ("pixels", "message"), [(np.stack([RGB] * 3), "stack"), (WIDE, "over 8 bits")]
)
def test_a_slide_that_openslide_would_misread_is_refused(tmp_path, pixels, message):
    with tifffile.TiffWriter(tmp_path / "slide.tif") as slide:
        slide.write(pixels, tile=(16, 16), subifds=1, photometric="rgb")
        slide.write(pixels[..., ::2, ::2, :], tile=(16, 16), subfiletype=1, photometric="rgb")
    assert is_slide(tmp_path / "slide.tif")
    with pytest.raises(DamagedFileError, match=message):
        Slide(tmp_path / "slide.tif")


def test_what_is_transparent_is_glass(tmp_path):
    Image.fromarray(np.zeros_like(RGBA)).save(tmp_path / "clear.png")
    assert (read_image(tmp_path / "clear.png") == 255).all()


def huge(side):
    return lambda path: Image.new("1", (side, side)).save(path)


REFUSED = {
    "pages.tif": ("stack", tiff(np.stack([RGB, RGB]))),
    "depths.tif": ("stack", imagej_planes(PLANES, axes="ZYX")),
    "three-pages.tif": ("stack", tiff(PLANES, photometric="minisblack", metadata=None)),
    "two-channels.tif": ("stack", imagej_planes(PLANES[:2])),
    "many-pages.tif": ("stack", tiff(np.stack([GREY] * 300), metadata=None)),
    "dyes.ome.tif": ("fluorescence", ome_planes(PLANES, Name=["DAPI", "FITC", "Cy5"])),
    "animated.png": (
        "stack",
        lambda path: PALETTE.save(path, save_all=True, append_images=[PALETTE.rotate(90)]),
    ),
    "small.png": ("too small, at 50 x 4", pillow(RGB[:4])),
    "large.png": ("too large", huge(9200)),
    "enormous.png": ("too large", huge(14_000)),
    "float.tif": ("holds float32", tiff(RGB.astype(np.float32), photometric="rgb")),
    "text.png": ("not a PNG", lambda path: path.write_text("hello")),
    "text.tif": ("cannot be decoded", lambda path: path.write_text("hello")),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_measured_is_refused_from_its_header(tmp_path, name):
    message, write = REFUSED[name]
    write(tmp_path / name)
    for reader in (check_image, read_image):
        with pytest.raises(DamagedFileError, match=f"{name}.*{message}"):
            reader(tmp_path / name)


@pytest.mark.parametrize("name", ["cut.png", "cut.jpg", "cut.bmp", "cut.tif"])
@given(kept=st.floats(0, 0.95))
def test_a_truncated_image_is_never_half_read(tmp_path, name, kept):
    Image.fromarray(RGB).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DamagedFileError, match=name):
        read_image(path)


@pytest.mark.parametrize(
    "options", [{}, {"subsampling": 0}, {"progressive": True}, {"keep_rgb": True}], ids=str
)
@pytest.mark.parametrize("trailer", [b"", b"a camera's own notes"])
def test_a_jpeg_has_the_pixels_that_pillow_finds(tmp_path, options, trailer):
    Image.fromarray(simulated_field(0, size=(75, 51))).save(path := tmp_path / "a.jpg", **options)
    path.write_bytes(path.read_bytes() + trailer)
    with Image.open(path) as picture:
        np.testing.assert_array_equal(read_image(path), np.asarray(picture))


def extracted(path, device="cpu", threads=2, **settings):
    options = CytologySettings(slide_field_px=512, **settings)
    work = Workspace(Device(device, threads))
    return extract.extract_file(path, "", None, options, work).arrays


@pytest.fixture(scope="module")
def scan():
    """Three fields by two, with cells in the middle column only."""
    rgb = blank_field(deviation=1, size=(1500, 1000))
    rgb[:, 520:980] = simulated_field(0, size=(460, 1000))
    return rgb


@pytest.mark.parametrize("overview", [False, True])
def test_a_slide_is_cut_into_fields_and_glass_is_skipped(tmp_path, scan, overview):
    path = write_slide(tmp_path / "slide.svs", scan, 0.5, overview)
    result = extracted(path)
    counts = counts_of(result)
    assert (counts["left"].tolist(), counts["top"].tolist()) == ([500, 500], [0, 500])
    assert (result["slide_regions"], result["pixel_size_um"]) == (6, 0.5)
    assert (Slide(path).read((0, 0, 500, 500)) is None) == overview
    np.testing.assert_equal(extracted(path, threads=1), result)


def test_nothing_of_a_slides_label_or_header_is_copied_out(tmp_path, scan):
    path = write_slide(tmp_path / "slide.svs", scan)
    assert PATIENT_NAME.encode() in path.read_bytes()
    for name, array in extracted(path).items():
        assert PATIENT_NAME.encode() not in array.tobytes()
        if name.startswith(("overlay", "thumbnail")):
            assert (
                np.abs(imagecodecs.jpeg_decode(array.tobytes()) - np.array(LABEL_COLOUR))
                .sum(2)
                .min()
                > 100
            )


def test_cuda_reads_a_deflate_pyramid_with_an_absent_tile(tmp_path, scan, host_card):
    path, pixels = tmp_path / "pyramid.tif", scan[:256, 500:1012]
    tiles = [pixels[y : y + 128, x : x + 128] for y in (0, 128) for x in range(0, 512, 128)]
    options = {"tile": (128, 128), "compression": "zlib", "predictor": True, "metadata": None}
    with tifffile.TiffWriter(path) as pyramid:
        pyramid.write(iter([*tiles[:-1], None]), shape=pixels.shape, dtype=np.uint8, **options)
        pyramid.write(pixels[::4, ::4], subfiletype=1, **options)
    assert (Slide(path).read((0, 0, 512, 256))[128:, 384:] == 255).all()
    np.testing.assert_equal(extracted(path, "cuda"), extracted(path))
    assert "tally_outlines" in host_card.launched


def test_a_slides_memory_does_not_grow_with_it(tmp_path, monkeypatch):
    monkeypatch.setattr(extract, "SHOWN_FIELDS", 2)
    cells, peaks = simulated_field(0, size=(512, 512)), []
    for side in (2, 2, 6):
        path = write_slide(tmp_path / f"{side}.svs", np.tile(cells, (side, side, 1)))
        tracemalloc.start()
        result = extracted(path, threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert (len(result["features"]), len(result["shown"])) == (36, 2)
    assert peaks[2] - peaks[1] < 32 * cells.nbytes / 10


def test_a_progressive_jpeg_whose_last_scan_is_lost_is_refused(tmp_path):
    Image.fromarray(RGB).save(path := tmp_path / "a.jpg", progressive=True)
    # The last scan's marker becomes that of a comment, which runs past the end of the file.
    before, _, after = path.read_bytes().rpartition(b"\xff\xda")
    path.write_bytes(before + b"\xff\xfe\xff" + after[1:])
    with pytest.raises(DamagedFileError, match="cannot be decoded"):
        read_image(path)
