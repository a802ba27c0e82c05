"""Regions, other tools' nuclei and marks in; GeoJSON out; and the files that hold them."""

import json

import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image
from scipy import ndimage

import gpu_thyro
from gpu_thyro import DamagedFileError, InputError
from gpu_thyro.cytology import CytologySettings
from gpu_thyro.cytology.nuclei import exhibits
from gpu_thyro.cytology.nuclei.table import Nuclei, columns_of
from gpu_thyro.cytology.particles.measurements import MEASUREMENTS
from gpu_thyro.cytology.qupath.imported import seem_misplaced
from gpu_thyro.cytology.qupath.marks import verdicts_for
from gpu_thyro.cytology.qupath.regions import area_to_measure, mask_of
from gpu_thyro.cytology.qupath.sidecars import Sidecars, shapes_in
from gpu_thyro.workflow.stages.plan import make_plan
from tests import scanners
from tests.fields import drawn_field, extract_of, simulated_field, write_geojson, write_image
from tests.studies import HERE, table
from tests.tables import write_sheet

RGB, LABELS = drawn_field(0, red_cells=6)
CENTRES = np.array(ndimage.center_of_mass(LABELS > 0, LABELS, np.unique(LABELS)[1:]))[:, ::-1] + 0.5


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("field")
    tifffile.imwrite(folder / "labels.tif", LABELS)
    return write_image(folder / "field.png", RGB), folder / "labels.tif"


@pytest.fixture(scope="module")
def plain(files):
    return extract_of(files[0], 0.5, nuclei=files[1])


def study_of(folder, rows, keys):
    return write_sheet(folder, pd.DataFrame(rows), f"[cytology]\n{keys}")


def test_the_geojson_has_what_qupaths_reader_needs(tmp_path):
    labels = LABELS.copy()
    labels[0, 0] = 999
    tifffile.imwrite(tmp_path / "labels.tif", labels)
    write_image(tmp_path / "a.png", RGB)
    rows = [{"sample": "s", "file": "a.png", "masks": "labels.tif"}]
    study = study_of(tmp_path, rows, 'nuclei = "masks"\npixel_size_um = 0.5')
    out = gpu_thyro.extract(study, tmp_path / "out", **HERE).out / "cytology"
    collection = json.loads((out / "nuclei/s_a.geojson").read_text(), parse_constant=pytest.fail)
    listed = pd.read_csv(out / "nuclei/s_a.csv")
    assert (collection["type"], len(collection["features"])) == ("FeatureCollection", 27)
    for feature, (_, row) in zip(collection["features"], listed.iterrows(), strict=True):
        properties, (ring,) = feature["properties"], feature["geometry"]["coordinates"]
        assert (properties["objectType"], ring[0]) == ("detection", ring[-1])
        assert properties["classification"].keys() == {"name", "color"}
        assert properties["measurements"] == pytest.approx(row["Area":"Cut"].dropna().to_dict())
        pixels = (labels == labels[int(row["Y"]), int(row["X"])]).sum()
        assert (shapely.Polygon(ring).area, row["Area"]) == (pixels - 0.5, pixels / 4)
    assert properties["measurements"].keys() >= set(MEASUREMENTS)
    assert table(out / "features.csv")["mid.TotalArea"].item() == listed["Area"].sum()


@pytest.mark.parametrize(
    ("sizes", "unit", "pixel_areas", "files_units"),
    [((0.5, 0.25), "um", (0.25, 0.0625), ["um", "um"]), ((0.5, None), "px", (1, 1), ["um", "px"])],
)
def test_the_features_of_all_files_have_one_stated_unit(
    tmp_path, sizes, unit, pixel_areas, files_units
):
    for number in range(2):
        write_image(tmp_path / f"{number}.png", RGB - np.uint8(number))
        tifffile.imwrite(tmp_path / f"labels{number}.tif", LABELS)
    rows = {"sample": ["a", "b"], "file": ["0.png", "1.png"], "size": sizes}
    rows["masks"] = ["labels0.tif", "labels1.tif"]
    study = study_of(tmp_path, rows, 'nuclei = "masks"\npixel_size_um = "size"')
    out = gpu_thyro.extract(study, tmp_path / "out", **HERE).out / "cytology"
    features = table(out / "features.csv")
    assert features["unit"].tolist() == [unit, unit]
    assert (features["mid.TotalArea"] / pixel_areas == np.count_nonzero(LABELS)).all()
    listed = (pd.read_csv(out / f"nuclei/{name}.csv") for name in ("a_0", "b_1"))
    assert [nuclei["Unit"][0] for nuclei in listed] == files_units


def test_exported_nuclei_come_back_unchanged(files, plain, tmp_path):
    (tmp_path / "back.geojson").write_bytes(exhibits.unpacked(plain["geojson.0"]))
    again = extract_of(files[0], 0.5, nuclei=tmp_path / "back.geojson")
    np.testing.assert_equal(Nuclei.of(again).arrays, Nuclei.of(plain).arrays)
    assert not len(again["verdicts"])


def test_many_nuclei_are_written_in_parts(files, plain, monkeypatch):
    monkeypatch.setattr(exhibits, "NUCLEI_PER_FILE", 20)
    monkeypatch.setattr("gpu_thyro.cytology.qupath.export._AT_ONCE", 7)

    def features(extract):
        texts = (exhibits.unpacked(extract[f"geojson.{part}"]) for part in range(extract["parts"]))
        return [json.loads(text)["features"] for text in texts]

    first, second = features(extract_of(files[0], 0.5, nuclei=files[1]))
    assert [first + second] == features(plain)


LABEL_IMAGES = {
    "cellpose.png": lambda path: Image.fromarray(LABELS.astype(np.uint16) * 300).save(path),
    "binary.png": lambda path: Image.fromarray(LABELS > 0).save(path),
    "coloured.png": lambda path: write_image(
        path, (LABELS[..., None] * (7, 0, 3)).astype(np.uint8)
    ),
    "instanseg.tiff": lambda path: tifffile.imwrite(
        path, np.stack([LABELS, ndimage.grey_dilation(LABELS, 5)])[None].astype(np.float32)
    ),
    "stardist.npy": lambda path: np.save(path, LABELS),
}


@pytest.mark.parametrize("name", LABEL_IMAGES)
def test_each_tools_label_image_gives_the_same_nuclei(files, plain, tmp_path, name):
    LABEL_IMAGES[name](tmp_path / name)
    found = extract_of(files[0], 0.5, nuclei=tmp_path / name)
    np.testing.assert_equal(found["nuclei"], plain["nuclei"])


def test_of_qupaths_cells_only_the_nuclei_are_measured(files, tmp_path):
    shapes = (shapely.box(0, 0, 90, 90), "annotation"), *[(shapely.box(5, 5, 40, 40), "cell")] * 2
    content = json.loads((path := write_geojson(tmp_path / "cells.geojson", *shapes)).read_text())
    content["features"][1]["nucleusGeometry"] = shapely.box(10, 10, 20, 16).__geo_interface__
    path.write_text(json.dumps(content))
    found = columns_of(extract_of(files[0], 0.5, nuclei=path))
    assert [found[name].tolist() for name in ("Area", "X", "Y")] == [[60], [15], [13]]


NUCLEUS, CELL, FIELD = (
    shapely.box(10, 10, 20, 16),
    shapely.box(5, 5, 40, 40),
    shapely.box(0, 0, 160, 120),
)


@pytest.mark.parametrize(
    ("shapes", "areas"),
    [
        ([(NUCLEUS, "detection", "Nuclei"), (CELL, "detection", "Cells")], [60]),
        ([(NUCLEUS, "annotation"), (CELL, "annotation")], [60]),
        ([(FIELD, "annotation")], []),
        ([], []),
    ],
    ids=["instanseg", "drawn_in_a_region", "nothing_found", "empty"],
)
def test_neither_a_cell_nor_a_region_passes_for_a_nucleus(files, tmp_path, shapes, areas):
    found = extract_of(files[0], 0.5, nuclei=write_geojson(tmp_path / "a.geojson", *shapes))
    assert columns_of(found)["Area"].tolist() == areas


def test_nuclei_from_another_level_or_image_are_noticed(files, plain, tmp_path):
    smaller = np.zeros_like(LABELS)
    smaller[:60, :80] = LABELS[::2, ::2]
    np.save(tmp_path / "a.npy", smaller)
    assert seem_misplaced(Nuclei.of(extract_of(files[0], 0.5, nuclei=tmp_path / "a.npy")))
    assert not seem_misplaced(Nuclei.of(plain))


FAR = shapely.box(500, 500, 520, 520)
FAULTS = {
    "nuclei.tif": (lambda path: tifffile.imwrite(path, LABELS[::2, ::2]), "80 x 60, and its image"),
    "nuclei.tiff": (lambda path: tifffile.imwrite(path, LABELS / 200), "whole number for each"),
    "nuclei.png": (lambda path: write_image(path, RGB), "no background"),
    "nuclei.npy": (lambda path: np.save(path, LABELS == 0), "black on white"),
    "nuclei_seg.npy": (lambda path: np.save(path, {"masks": LABELS}), "pickle"),
    "nuclei.geojson": (lambda path: write_geojson(path, (FAR, "detection")), "lie outside"),
    "regions.geojson": (lambda path: write_geojson(path, (FAR, "annotation")), "leave nothing"),
    "regions.json": (lambda path: write_geojson(path, (FAR, "detection")), "no annotation"),
    "marks.geojson": (lambda path: path.write_text('{"type": '), "^marks.geojson: not JSON"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_wrong_file_costs_its_image_and_is_named(files, tmp_path, name):
    write, message = FAULTS[name]
    write(tmp_path / name)
    with pytest.raises(DamagedFileError, match=message):
        extract_of(files[0], 0.5, **{name.split(".")[0].removesuffix("_seg"): tmp_path / name})


def test_only_nuclei_inside_the_regions_are_measured(files, tmp_path):
    drawn, ignored = shapely.Point(70, 60).buffer(55), shapely.box(60, 0, 90, 70)
    shapes = (drawn, "annotation", "Region*"), (ignored, "annotation", "Ignore*")
    regions = write_geojson(tmp_path / "a.geojson", *shapes, (shapely.box(0, 0, 160, 120), "tile"))
    found = extract_of(files[0], 0.5, nuclei=files[1], regions=regions)
    expected = CENTRES[shapely.contains_xy(drawn - ignored, CENTRES)]
    assert 0 < len(expected) < len(CENTRES)
    np.testing.assert_allclose(
        sorted(Nuclei.of(found).centroids.tolist()), sorted(expected.tolist())
    )
    assert found["places"][0, -1] == round((drawn - ignored).area)


@pytest.mark.parametrize(
    "properties", [{"name": "exclude"}, {"classification": {"names": ["Blood", "Ignore*"]}}]
)
def test_an_annotation_is_left_out_by_its_name_or_a_derived_class(tmp_path, properties):
    feature = {"type": "Feature", "geometry": CELL.__geo_interface__, "properties": properties}
    (path := tmp_path / "a.geojson").write_text(json.dumps(feature))
    assert area_to_measure(Sidecars(regions=path), 160, 120).equals(FIELD - CELL)


def test_a_copy_of_the_marks_among_the_regions_does_not_clean_their_image(tmp_path):
    shapes = (FIELD, "annotation"), (CELL, "annotation", "drop")
    regions, marks = (write_geojson(tmp_path / f"{name}.geojson", *shapes) for name in "ab")
    assert area_to_measure(Sidecars(regions=regions, marks=marks), 160, 120).equals(FIELD)


def test_what_is_ignored_inside_an_eyepiece_is_not_in_the_measured_area(tmp_path):
    y, x = np.mgrid[:300, :400]
    path = write_image(
        tmp_path / "a.png", simulated_field(0) * (np.hypot(x - 200, y - 150) < 140)[..., None]
    )
    regions = write_geojson(
        tmp_path / "a.geojson", (shapely.box(150, 100, 250, 200), "annotation", "Ignore*")
    )
    whole, less = (
        extract_of(path, 0.5, **keys)["places"][0, -1] for keys in ({}, {"regions": regions})
    )
    assert whole - less == 100 * 100


def test_a_mask_holds_the_pixels_whose_centres_are_in_the_area():
    rng, (y, x) = np.random.default_rng(0), np.mgrid[7:47, 5:55] + 0.5
    for _ in range(10):
        area = shapely.make_valid(shapely.Polygon(rng.uniform(-10, 70, (9, 2))))
        area -= shapely.Point(30, 25).buffer(6)
        np.testing.assert_array_equal(
            mask_of(area, (5, 7, 50, 40)), shapely.contains_xy(area, x, y)
        )


def test_the_papers_method_keeps_to_the_regions_too(tmp_path):
    write_image(tmp_path / "a.png", simulated_field(0))
    write_geojson(tmp_path / "a.geojson", (shapely.box(200, 0, 400, 300), "annotation"))
    rows = [{"sample": "s", "file": "a.png", "roi": "a.geojson"}]
    study = study_of(tmp_path, rows, 'method = "paper"\nregions = "roi"')
    out = gpu_thyro.extract(study, tmp_path / "out", **HERE).out / "cytology"
    assert pd.read_csv(out / "particles/s_a.csv")["XStart"].min() >= 200
    assert table(out / "qc.csv")["surround_px"].item() == 200 * 300


def test_coordinates_begin_at_the_scanned_area_as_qupaths_do(tmp_path):
    scan = simulated_field(3, size=(256, 128))
    slide = scanners.write_mirax(tmp_path / "a.mrxs", scan, margin=3)
    regions = write_geojson(tmp_path / "a.geojson", (shapely.box(0, 0, 200, 128), "annotation"))
    paths = slide, write_image(tmp_path / "a.png", scan)
    found, expected = (Nuclei.of(extract_of(path, 0.3, regions=regions)) for path in paths)
    assert len(found)
    np.testing.assert_array_equal(found.vertices, expected.vertices)


def test_marks_are_outlines_areas_or_points_and_the_smallest_wins(files, tmp_path):
    marks = write_geojson(
        tmp_path / "marks.geojson",
        (shapely.Point(CENTRES[0]).buffer(5), "detection", "Drop"),
        (shapely.MultiPoint(CENTRES[20:] + 2), "annotation", "Nucleus: drop"),
        (shapely.box(0, 0, 160, 120), "annotation", "keep"),
        (shapely.Point(CENTRES[1]).buffer(5), "detection", "Filtered out"),
    )
    found = extract_of(files[0], 0.5, nuclei=files[1], marks=marks)
    x, y = Nuclei.of(found).centroids.T.astype(int)
    assert found["verdicts"].tolist() == [int(1 < label < 100) for label in LABELS[y, x]]


def test_a_point_marks_the_object_under_it_and_not_the_nearest_centroid(files, tmp_path):
    large, small = shapely.box(10, 10, 50, 30), shapely.box(50, 16, 58, 24)
    nuclei = write_geojson(tmp_path / "a.geojson", (large, "detection"), (small, "detection"))
    clicks = [
        (shapely.Point(x, 20), "annotation", name)
        for x, name in ((49.4, "keep"), (56, "drop"), (90, "keep"))
    ]
    found = Nuclei.of(extract_of(files[0], 0.5, nuclei=nuclei))
    verdicts, missed = verdicts_for(
        found, shapes_in(write_geojson(tmp_path / "b.geojson", *clicks))
    )
    assert (verdicts.tolist(), missed) == ([1, 0], 1)


def test_a_folders_files_go_with_its_fields_by_name(tmp_path):
    names = "f1.png", "f1_cp_masks.png", "f10.png", "f10_masks.tif"
    for seed, name in enumerate(names):
        write_image(tmp_path / "case" / name, drawn_field(seed)[0])
    for name in ("case/f1.geojson", "case/f10_regions.geojson.gz", "marks/s_f10.geojson"):
        write_geojson(tmp_path / name)
    rows = [{"sample": "s", "file": "case", "nuclei": "case", "regions": "case", "marks": "marks"}]
    keys = "\n".join(f'{key} = "{key}"' for key in ("regions", "nuclei", "marks"))
    plan = make_plan(study_of(tmp_path, rows, keys), "extract")
    found = {
        source.file: [path and path.name for path in vars(Sidecars.of(source)).values()]
        for source in plan.parts[0].inputs.sources
    }
    assert found == {
        "case/f1.png": ["f1.geojson", "f1_cp_masks.png", None],
        "case/f10.png": ["f10_regions.geojson.gz", "f10_masks.tif", "s_f10.geojson"],
    }
    assert plan.warnings == []
    for change, message in (
        ({"regions": "marks"}, "has no regions for case/f1.png"),
        ({"regions": "case/f1.geojson"}, "go with one image"),
        ({"marks": "case/f1.png"}, "must be GeoJSON"),
        ({"nuclei": "lost.tif"}, "no file 'lost.tif'"),
    ):
        with pytest.raises(InputError, match=message):
            make_plan(study_of(tmp_path, [rows[0] | change], keys), "extract")


@pytest.mark.parametrize(
    "saved",
    [
        ("cp_masks.png", "cp_masks.tif", "cp_output.png", "outlines.png"),
        (
            "instanseg_prediction.tiff",
            "instanseg_prediction_overlay.tiff",
            "instanseg_prediction.geojson",
        ),
    ],
)
def test_a_folder_may_be_as_a_segmenter_left_it(tmp_path, saved):
    write_image(tmp_path / "case/f1.png", RGB)
    for name in saved:
        path = tmp_path / f"case/f1_{name}"
        write_geojson(path) if path.suffix == ".geojson" else write_image(path, RGB)
    rows = [{"sample": "s", "file": "case", "masks": "case"}]
    for keys, nuclei in (('nuclei = "masks"', tmp_path / f"case/f1_{saved[0]}"), ("", None)):
        (source,) = make_plan(study_of(tmp_path, rows, keys), "extract").parts[0].inputs.sources
        assert (source.file, Sidecars.of(source).nuclei) == ("case/f1.png", nuclei)


def test_rows_may_share_a_folder_but_no_patient_gets_anothers_marks(tmp_path):
    rows = [{"sample": name, "file": name, "marks": "marks"} for name in "ab"]
    for seed, name in enumerate("ab"):
        write_image(tmp_path / name / "f1.png", drawn_field(seed)[0])
    study = study_of(tmp_path, rows, 'marks = "marks"')
    marks = write_geojson(tmp_path / "marks/f2.geojson")
    assert "No image has a file of marks" in make_plan(study, "extract").warnings[0]
    marks = marks.rename(marks.with_stem("a_f1"))
    sources = make_plan(study, "extract").parts[0].inputs.sources
    assert [Sidecars.of(source).marks for source in sources] == [marks, None]
    marks.rename(marks.with_stem("f1"))
    with pytest.raises(InputError, match=r"would go with both a/f1\.png and b/f1\.png"):
        make_plan(study, "extract")


@pytest.mark.parametrize(
    ("keys", "method", "classifiers"),
    [
        ({}, "auto", 1),
        ({"trees": 5, "classifiers": ["forest", "logistic"], "slide_field_px": 512}, "auto", 2),
        ({"include_holes": True}, "paper", 3),
        ({"method": "paper", "classifiers": ["forest"]}, "paper", 1),
    ],
)
def test_a_key_of_the_threshold_selects_the_papers_method(keys, method, classifiers):
    settings = CytologySettings(**keys)
    assert (settings.method, len(settings.classifiers)) == (method, classifiers)
    assert settings.model_fields_set == keys.keys()
    assert CytologySettings(**settings.model_dump()).model_dump() == settings.model_dump()


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "auto", "threshold": "otsu"},
        {"smooth": False, "marks": "m"},
        {"method": "paper", "classifiers": ["logistic"]},
    ],
)
def test_a_key_of_the_other_method_is_refused(keys):
    with pytest.raises(ValueError, match="needs method"):
        CytologySettings(**keys)
