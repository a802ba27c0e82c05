"""The paper's method through the commands."""

import json

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from scipy.stats import ttest_ind

import gpu_thyro
from gpu_thyro import InputError
from gpu_thyro.cytology import FEATURES, overlays
from gpu_thyro.cytology.cases import Case
from gpu_thyro.cytology.extract import COUNTS
from gpu_thyro.cytology.features import GROUPS
from tests.fields import blank_field, simulated_field, write_image, write_slide
from tests.studies import HERE, charts_unrendered, command, table

PAPER = 'method = "paper"'
QUICK = 'trees = 10\nclassifiers = ["extra_trees"]'
SCALE_KEYS = "PhysicalSizeX", "PhysicalSizeY"


def write_study(folder, rows, settings=PAPER, validation=""):
    folder.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(folder / "sheet.csv", index=False)
    plan = "folds = 3\nrepeats = 1\ninner_folds = 3"
    tables = f"[validation]\n{plan}\n{validation}\n[cytology]\n{settings}"
    (folder / "study.toml").write_text(f'[cohort]\nsheet = "sheet.csv"\n{tables}')
    return folder / "study.toml"


def run(folder, rows, settings="", validation=""):
    return gpu_thyro.run(
        write_study(folder, rows, f"{PAPER}\n{QUICK}\n{settings}", validation),
        folder / "out",
        **HERE,
    )


def predict(trained, folder, rows, settings=""):
    study = write_study(folder, rows, settings)
    return table(
        gpu_thyro.predict(trained.out / "model", study, folder / "new", **HERE).out
        / "cytology/predictions.csv"
    )


def write_cases(folder, cases, fields, effect=4.0):
    for case in range(cases):
        for field in range(fields):
            rgb = simulated_field(100 * case + field, case % 2, case=case, effect=effect)
            write_image(folder / f"case{case}/field{field}.bmp", rgb)
    return [
        {"sample": f"c{case}", "label": case % 2, "file": folder / f"case{case}"}
        for case in range(cases)
    ]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return write_cases(tmp_path_factory.mktemp("cases"), cases=12, fields=2)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, rows):
    with charts_unrendered():
        return run(tmp_path_factory.mktemp("trained"), rows, "pixel_size_um = 0.25")


def test_the_outputs(trained):
    folder, metrics = trained.out / "cytology", trained.metrics["cytology"]
    features, qc = table(folder / "features.csv"), table(folder / "qc.csv")
    assert list(features) == ["file", "field", *FEATURES]
    assert len(features) == 24
    assert (metrics["cv"]["n"], metrics["cv"]["auc"]["estimate"]) == (12, 1)
    assert list(metrics["models"]) == list(GROUPS)
    by_size = metrics["models"]["size"]["boosting"]["auc"]
    assert 0 < by_size["lower"] < 0.7 < by_size["estimate"] <= by_size["upper"]

    particles = pd.read_csv(folder / "particles/c0_field0.csv")
    assert len(particles) == features["mid.Count"].iloc[0]
    assert (particles["Gate"] == "single").sum() == qc["singles"].iloc[0]
    overlay = np.array(Image.open(folder / qc["overlay"].iloc[0]), int)
    x, y = particles.query("Gate == 'single' and YStart > 0").iloc[0][["XStart", "YStart"]]
    assert np.abs(overlay[y, x] - overlays.SINGLE_COLOUR).max() < 50


def test_table_one_tests_cases_and_not_fields(trained):
    means = (
        table(trained.out / "cytology/features.csv")["single.Area.mean"]
        .groupby("sample", sort=False)
        .mean()
    )
    row = pd.read_csv(trained.out / "cytology/table1.csv", index_col="feature").loc[
        "single.Area.mean"
    ]
    assert (row["group"], row["positive_patients"], row["negative_patients"]) == ("size", 6, 6)
    assert row["p_value"] == pytest.approx(
        ttest_ind(means[1::2], means[::2], equal_var=False).pvalue
    )


def test_blank_and_damaged_fields_cost_only_themselves(trained, tmp_path):
    for case in ("sound", "spoilt"):
        for seed in (1, 2):
            write_image(tmp_path / f"{case}/{seed}.png", simulated_field(seed, True, case=50))
    write_image(tmp_path / "spoilt/noise.png", blank_field())
    tifffile.imwrite(tmp_path / "spoilt/stack.tif", np.stack([blank_field()] * 2))
    (tmp_path / "spoilt/._1.png").write_text("a hidden twin")
    write_image(tmp_path / "blank.png", blank_field(1))
    write_image(tmp_path / "scant.png", simulated_field(1)[:130, :160])
    names = ("sound", "spoilt", "blank.png", "scant.png")
    study = write_study(tmp_path, [{"sample": name, "file": name} for name in names], "")
    result = command(
        "predict", trained.out / "model", study, "--out", tmp_path / "out", "--workers", 1
    )
    assert (result.returncode, "stack.tif is a stack" in result.stderr) == (3, True)
    scored = table(tmp_path / "out/cytology/predictions.csv")
    assert scored["call"].tolist() == ["1", "1", "no-call", "no-call"]
    assert scored.loc["sound", "probability"] == scored.loc["spoilt", "probability"]
    assert scored["reason"][2:].str.startswith("too few cells").all()
    assert table(tmp_path / "out/excluded.csv")["file"].tolist() == ["spoilt/stack.tif"]
    assert (table(tmp_path / "out/cytology/qc.csv")["flag"] != "").sum() == 2


def test_another_camera_needs_gates_in_micrometres(trained, rows, tmp_path):
    slides = [
        {
            "file": write_slide(
                tmp_path / f"{label}.svs",
                simulated_field(70, label, (700, 500), zoom=1.6),
                0.25 / 1.6,
            )
        }
        for label in (0, 1)
    ]
    assert predict(trained, tmp_path / "pixels", slides)["reason"].str.contains("micrometres").all()
    calibrated = run(tmp_path, rows, "pixel_size_um = 0.25\nsingle_area_um2 = [6.25, 75]")
    assert predict(calibrated, tmp_path / "micrometres", slides)["call"].tolist() == [0, 1]


def test_a_header_that_training_corrected_is_not_trusted_later(tmp_path):
    def field(case, in_header=0.9):
        path, scale = tmp_path / f"{case}.ome.tif", dict.fromkeys(SCALE_KEYS, in_header)
        tifffile.imwrite(path, simulated_field(case, case % 2), metadata=scale)
        return {"sample": f"c{case}", "label": case % 2, "file": path}

    settings = "pixel_size_um = 0.25\nsingle_area_um2 = [6.25, 75]"
    trained = run(tmp_path, [field(case) for case in range(8)], settings)
    new = [field(20), field(21, in_header=0.25)]
    found = predict(trained, tmp_path / "unstated", new)
    assert found["probability"].isna().tolist() == [True, False]
    assert "a pixel is 0.9 um, which the training study corrected" in found.loc["c20", "reason"]
    restated = predict(trained, tmp_path / "restated", new, f"{PAPER}\npixel_size_um = 0.25")
    assert restated["probability"].notna().all()


@pytest.mark.parametrize("method", [PAPER, ""], ids=["paper", "default"])
def test_a_class_lost_to_scant_cases_is_blamed_on_them(rows, tmp_path, method):
    cohort = [row | {"file": row["file"] / "field0.bmp"} for row in rows[:8]]
    for case in (1, 3, 5):
        blank = blank_field(size=(200 + case, 200))
        cohort[case]["file"] = write_image(tmp_path / f"{case}.bmp", blank)
    study = write_study(tmp_path, cohort, f"{method}\nmin_nuclei = 5")
    with pytest.raises(InputError, match="only 1 of the 4 positive patients had enough cells"):
        gpu_thyro.run(study, tmp_path / "out", **HERE)


def test_one_unknown_pixel_size_does_not_lift_the_limit(rows, tmp_path):
    outcome = run(
        tmp_path, pd.DataFrame(rows).assign(um=[None] + [0.25] * 11), 'pixel_size_um = "um"'
    )
    assert predict(outcome, tmp_path / "finer", [rows[0] | {"um": 0.125}])["call"].tolist() == [
        "no-call"
    ]


@pytest.mark.parametrize(
    "mark", [np.s_[500:520, 100:1200], np.s_[400:480, 300:700]], ids=["fibre", "ink"]
)
def test_a_mark_on_glass_is_not_enough_cells(trained, tmp_path, mark):
    rgb = blank_field(size=(1360, 1024))
    rgb[mark] = 40
    (reason,) = predict(trained, tmp_path, [{"file": write_image(tmp_path / "mark.bmp", rgb)}])[
        "reason"
    ]
    assert reason.startswith("too few cells")


def test_a_folder_gives_its_fields_and_nothing_else(tmp_path):
    case = tmp_path / "case"
    for name in ("field.png", "Slide Label.png", "scans/photo.jpg"):
        write_image(case / name, simulated_field(0))
    write_slide(case / "scans/scan.svs", simulated_field(1))
    (case / "other.mrxs").touch()
    for _ in range(2):
        outcome = gpu_thyro.extract(write_study(tmp_path, [{"file": "case"}]), case / "out", **HERE)
        files = table(outcome.out / "cytology/features.csv")["file"]
        assert files.tolist() == ["case/field.png", "case/scans/scan.svs"]
    for name in ("Slide Label.png", "photo.jpg", "other.mrxs"):
        assert name in " ".join(outcome.warnings)


def test_magnifications_give_their_own_features(rows, tmp_path):
    spellings = ["100x", "400X", "Mid", "High power"]
    fields = [
        row | {"file": row["file"] / f"field{field}.bmp", "zoom": spellings[field + case % 2 * 2]}
        for case, row in enumerate(rows)
        for field in (0, 1)
    ]
    outcome = run(tmp_path, fields, 'magnification = "zoom"')
    assert table(outcome.out / "cytology/qc.csv")["magnification"].tolist() == ["mid", "high"] * 12
    assert outcome.metrics["cytology"]["cv"]["auc"]["estimate"] > 0.9
    (reason,) = predict(outcome, tmp_path / "unstated", [{"file": fields[0]["file"]}])["reason"]
    assert "without a magnification" in reason
    only_mid, only_high = predict(
        outcome, tmp_path / "one", [own | {"sample": own["zoom"]} for own in fields[:2]]
    ).to_dict("records")
    assert (only_mid["call"], only_mid["reason"]) == ("no-call", "no usable high-power field")
    assert (only_high["call"], only_high["reason"]) == ("0", "no usable mid-power field")


def test_a_field_borrows_its_cases_means_at_the_other_power():
    def extract(power, value):
        counts = np.array([[1000 if name in ("width", "height") else 0 for name in COUNTS]])
        return {"features": np.full((1, 86), value), "counts": counts, "power": power, "unit": 1.0}

    case = Case.of([extract("mid", 1.0), extract("high", 2.0), extract("high", 4.0)])
    assert case.combined_rows()[:, [0, 85]].tolist() == [[1, 3], [1, 2], [1, 4]]
    assert (case.rows_for("cellularity").shape, case.rows_for("shape").shape) == ((1, 2), (2, 14))


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({"m": ["20x"] * 12}, 'magnification = "m"', "the magnification is '20x'"),
        ({"m": ["40x", "100x"] * 6}, 'magnification = "m"', "unclear"),
        ({"m": ["40x", "400x"] * 6}, 'magnification = "m"', "unclear"),
        ({}, "pixel_size_um = 250", "less than or equal to 10"),
        ({"um": ["small"] * 12}, 'pixel_size_um = "um"', "the pixel size is 'small'"),
        ({"um": ["0,25", "0.5 um"] * 6}, 'pixel_size_um = "um"', "cannot serve both"),
        ({}, "single_area_um2 = [6, 75]", "pixel size of .* is unknown"),
        ({}, "single_area_um2 = [6, 75]\nball_radius_px = 9", "ball_radius_px has no effect"),
        ({}, "single_area_px = [1200, 100]", "smallest area first"),
        ({"file": ["."] * 12}, "", "holds no images"),
    ],
)
def test_mistakes_are_named(rows, tmp_path, cells, settings, message):
    sheet = pd.DataFrame(rows).assign(**cells)
    with pytest.raises(InputError, match=message):
        gpu_thyro.check(write_study(tmp_path, sheet, f"{PAPER}\n{settings}"))


@pytest.mark.slow
def test_random_labels_score_at_chance_and_the_papers_split_does_not(tmp_path):
    rows = write_cases(tmp_path, cases=24, fields=6, effect=0.0)
    metrics = run(tmp_path, rows, validation="permutations = 30\npaper_protocol = true").metrics[
        "cytology"
    ]
    assert 0.42 <= metrics["permutations"]["mean_auc"] <= 0.58
    assert metrics["cv"]["auc"]["lower"] < 0.5
    assert metrics["paper_protocol"]["auc"]["estimate"] > 0.58


@pytest.mark.shared
@pytest.mark.parametrize(("name", "fields"), [("thyroid", 11), ("cric", 24)])
def test_the_real_studies_run_to_a_report(shared, tmp_path, name, fields):
    text = (shared / f"studies/cytology_{name}.toml").read_text().replace("../", f"{shared}/")
    # As written, they take a minute and a half.
    (tmp_path / "study.toml").write_text(f"{text}\ntrees = 10")
    outcome = gpu_thyro.run(tmp_path / "study.toml", tmp_path / "out", **HERE)
    assert (outcome.metrics["cytology"]["cv"]["n"], outcome.failed) == (fields, [])
    assert outcome.report.read_text().count("jpeg;base64") == fields

    lines = (shared / "data/cytology/expected/all_images.jsonl").read_text().splitlines()
    expected = pd.DataFrame(
        {own["image"]: own["features"] for own in map(json.loads, lines)}, dtype=float
    )
    features = pd.read_csv(outcome.out / "cytology/features.csv")
    images = features["file"].str.split("/").str[-1]
    np.testing.assert_allclose(features[list(FEATURES)], expected[images].T, rtol=1e-6, atol=1e-9)


@pytest.mark.shared
def test_the_real_slide(shared, tmp_path):
    rows = [{"file": shared / "data/cytology/wsi/CMU-1-Small-Region.svs"}]
    study = write_study(tmp_path, rows, f"{PAPER}\nslide_field_px = 512")
    qc = table(gpu_thyro.extract(study, tmp_path / "out", **HERE).out / "cytology/qc.csv")
    assert 12 < len(qc) < 30
    assert set(qc["pixel_size_um"]) == {0.499}
    assert len(list((tmp_path / "out/cytology/overlays").iterdir())) == 12
