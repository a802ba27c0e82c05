"""The default method on slides, and through the commands."""

import base64
import json
import shutil

import imagecodecs
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile
from PIL import Image
from scipy import ndimage

import gpu_thyro
from gpu_thyro.cytology.drawing import add_scale_bar
from gpu_thyro.cytology.nuclei import pictures
from gpu_thyro.cytology.nuclei.table import Nuclei
from tests.fields import (
    blank_field,
    drawn_field,
    extract_of,
    simulated_field,
    write_geojson,
    write_image,
    write_pyramid,
)
from tests.studies import HERE, charts_unrendered, stages_of, table
from tests.tables import write_sheet

KEYS = '[cytology]\nnuclei = "nuclei"\npixel_size_um = 0.5\nslide_field_px = 256'
PLAN = "folds = 3\nrepeats = 1\ninner_folds = 2"


def test_no_nucleus_is_cut_or_counted_twice_at_a_seam(tmp_path):
    slide = write_pyramid(tmp_path / "a.tif", simulated_field(1, True, size=(700, 500)))
    whole, tiled = (extract_of(slide, 0.25, field_px) for field_px in (2048, 256))
    assert (len(whole["places"]), len(tiled["places"])) == (1, 6)
    expected, found = (
        pd.DataFrame(Nuclei.of(own).columns).drop(columns="Field").round(6).sort_values(["Y", "X"])
        for own in (whole, tiled)
    )
    assert (abs(found["Y"] - 250) < found["MinFeret"] / 2).any()
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert tiled["census"].sum(axis=0).tolist() == whole["census"][0].tolist()


def test_glass_gives_no_nuclei_as_an_image_or_a_slide(tmp_path):
    image = extract_of(write_image(tmp_path / "a.png", blank_field()), 0.25)
    slide = extract_of(write_pyramid(tmp_path / "a.tif", blank_field()), 0.25)
    assert (image["census"].tolist(), slide["census"].tolist()) == ([[0, 0, 0]], [])


def test_an_eyepieces_surround_is_not_part_of_the_field(tmp_path):
    rgb, (y, x) = simulated_field(1), np.ogrid[:300, :400]
    rgb[np.hypot(x - 200, y - 150) > 140] = 8
    found = extract_of(write_image(tmp_path / "a.png", rgb), 0.25)
    assert found["places"][0, -1] == pytest.approx(np.pi * 140**2, rel=0.1)
    assert 0 < np.hypot(*(Nuclei.of(found).centroids - (200, 150)).T).max() < 140


def test_a_scale_bar_has_a_round_length():
    picture = np.full((200, 600, 3), 128, np.uint8)
    add_scale_bar(picture, step=2, pixel_size_um=0.25)
    assert (picture[-6] == 0).all(axis=1).sum() == 50 / 0.25 / 2


def write_case(folder, name, rgb, labels, is_slide=False, is_marked=False):
    (write_pyramid if is_slide else write_image)(folder / f"{name}.tif", rgb)
    tifffile.imwrite(folder / f"{name}_masks.tif", labels)
    row = {"sample": name, "file": f"{name}.tif", "nuclei": f"{name}_masks.tif"}
    if is_marked:
        numbers = np.unique(labels)[1:]
        centres = ndimage.center_of_mass(labels > 0, labels, numbers)
        marks = [
            (shapely.Point(x, y), "annotation", "keep" if number < 100 else "drop")
            for number, (y, x) in zip(numbers, centres, strict=True)
        ]
        row["marks"] = write_geojson(folder / f"{name}.geojson", *marks).name
    return row


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Nine fields with red cells, of which three are marked, and a slide that is held out.

    The slide's left field is like the benign cases', and its right field like the malignant ones'.
    """
    folder, rows = tmp_path_factory.mktemp("taught"), []
    for case in range(9):
        field = drawn_field(case, 7 + 1.5 * (case % 2), red_cells=6)
        row = write_case(folder, f"c{case}", *field, is_marked=case < 3)
        rows.append(row | {"label": case % 2, "split": "train"})
    (left, small), (right, large) = (drawn_field(20, radius, 6) for radius in (7, 8.5))
    rgb = np.hstack([left, np.full((120, 120, 3), 232, np.uint8), right])
    labels = np.hstack([small, np.zeros((120, 120), np.int32), np.where(large, large + 30, 0)])
    row = write_case(folder, "slide", rgb, labels, is_slide=True, is_marked=True)
    sheet = pd.DataFrame([*rows, row | {"label": 1, "split": "validation"}])
    study = write_sheet(folder, sheet, f'{KEYS}\nmarks = "marks"', validation=PLAN)
    with charts_unrendered():
        return gpu_thyro.run(study, folder / "out", **HERE)


def test_a_slide_gets_a_map_of_its_fields_risks_and_a_gallery(trained):
    out = trained.out / "cytology"
    low, high = table(out / "qc.csv").loc["slide", "risk"].astype(float)
    assert low < 0.5 < high
    (red, _, blue), (red_right, _, blue_right) = np.array(Image.open(out / "maps/slide_slide.jpg"))[
        60, [190, 260]
    ]
    assert (red < blue, red_right > blue_right) == (True, True)
    gallery = table(out / "gallery.csv")
    assert gallery["risk"].is_monotonic_decreasing
    assert gallery["X"].iloc[0] > 280 > 160 > gallery["X"].iloc[-1]
    assert all((out / picture).exists() for picture in gallery["picture"])
    assert "The most suspicious groups" in trained.report.read_text()


def test_every_output_shows_what_the_filter_kept(trained):
    out = trained.out / "cytology"
    qc, objects = table(out / "qc.csv").loc["c5"], pd.read_csv(out / "nuclei/c5_c5.csv")
    assert (qc["nuclei"], qc["filtered_out"], objects["Kept"].sum()) == (20, 6, 20)
    assert table(out / "features.csv").loc["c5", "mid.Count"] == 20
    assert (out / "nuclei/c5_c5.geojson").read_text().count("Filtered out") == 6
    assert table(out / "filter.csv")["agreement"].tolist() == [1, 1, 1, 1]
    overlay = np.array(Image.open(out / qc["overlay"]), int)
    for row in objects.query("Y < 90").itertuples():
        ray = overlay[int(row.Y), int(row.X) : int(row.X + row.Feret / 2 / 0.5) + 2]
        assert (abs(ray - pictures.DROPPED).max(axis=1).min() < 60) == (not row.Kept)
    assert trained.metrics["cytology"].keys() >= {"colour_alone", "models"}
    assert (
        "marks"
        not in json.loads((trained.out / "model/model.json").read_text())["modalities"]["cytology"][
            "settings"
        ]
    )


def test_every_case_gets_a_close_up_of_its_most_crowded_nuclei_with_a_key(trained, tmp_path):
    names = {path.stem for path in trained.out.glob("cytology/close_ups/*.jpg")}
    assert names == set(table(trained.out / "cytology/predictions.csv").index)

    rgb, labels = np.full((600, 900, 3), 232, np.uint8), np.zeros((600, 900), np.int32)
    rgb[430:550, 700:860], labels[430:550, 700:860] = drawn_field(0, radius=7)
    labels[20:30, 20:30] = 50
    np.save(tmp_path / "labels.npy", labels)
    found = extract_of(write_image(tmp_path / "a.bmp", rgb), 0.5, nuclei=tmp_path / "labels.npy")
    close_up = imagecodecs.jpeg_decode(found["close_up"].tobytes()).astype(int)
    is_nuclear = ndimage.binary_opening(close_up[:440, :, 1] < 110, iterations=4)
    assert ndimage.label(is_nuclear)[1] == 20
    for colour in (pictures.NUCLEUS, pictures.FOLLICULAR):
        assert (abs(close_up[480:] - colour).max(axis=2) < 30).any()


def test_nothing_of_a_held_out_patient_reaches_a_model_that_scores_it(trained, tmp_path):
    """Its marks could reach the filter, its pixel size the ruler, and its nuclei the classifier."""
    folder = shutil.copytree(trained.out.parent, tmp_path / "copy")
    write_case(folder, "c0", *drawn_field(30, 5, red_cells=6), is_marked=True)
    for marks in (folder / "c0.geojson", folder / "slide.geojson"):
        text = marks.read_text()
        marks.write_text(text.replace("keep", "?").replace("drop", "keep").replace("?", "drop"))
    sheet = pd.read_csv(next(folder.glob("*.csv")))
    sheet["size"] = np.where(sheet["sample"].isin(["c0", "slide"]), 0.3, 0.5)
    keys = KEYS.replace("0.5", '"size"') + '\nmarks = "marks"'
    other = gpu_thyro.run(write_sheet(folder, sheet, keys, validation=PLAN), folder / "out", **HERE)
    before, after = (
        table(outcome.out / "cytology/predictions.csv")["probability"]
        for outcome in (trained, other)
    )
    folds = table(other.out / "folds.csv")["fold"]
    is_beside = folds.drop("c0") == folds["c0"]
    assert is_beside.any()
    assert (after == before)[is_beside.index].tolist() == is_beside.tolist()


def test_predict_filters_without_marks_and_says_if_the_segmenter_is_another(trained, tmp_path):
    folder = trained.out.parent
    sheet = pd.DataFrame(
        [{"sample": "slide", "file": folder / "slide.tif", "nuclei": folder / "slide_masks.tif"}]
    )
    new = gpu_thyro.predict(
        trained.out / "model", write_sheet(tmp_path, sheet, KEYS), tmp_path / "new", **HERE
    )
    risks = [
        table(out / "cytology/predictions.csv").loc["slide", "probability"]
        for out in (trained.out, new.out)
    ]
    assert risks[0] == risks[1]
    galleries = [table(out / "cytology/gallery.csv")["risk"] for out in (trained.out, new.out)]
    assert galleries[0].equals(galleries[1])
    page = (new.out / "nodules/slide.html").read_bytes()
    for picture in ("close_ups/slide.jpg", "maps/slide_slide.jpg"):
        assert base64.b64encode((new.out / "cytology" / picture).read_bytes()) in page
    assert [stage["stage"] for stage in stages_of(new.out)] == [
        "cytology extract",
        "cytology review",
    ]

    study = write_sheet(tmp_path, sheet.drop(columns="nuclei"), "[cytology]\npixel_size_um = 0.5")
    said = gpu_thyro.predict(trained.out / "model", study, tmp_path / "new", **HERE).warnings
    assert "another segmenter" in " ".join(said)
    assert "another segmenter" not in " ".join(new.warnings)
