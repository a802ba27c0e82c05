import tomllib

import numpy as np
import pandas as pd
import pytest

import gpu_thyro
from gpu_thyro.mirna.simulate import simulate_plates
from tests.studies import command
from tests.tables import clinical_sheet, ct_sheet


def guessed(path):
    study = gpu_thyro.init(path)
    assert not gpu_thyro.check(study).failed
    return tomllib.loads(study.read_text())


def test_a_sheet_as_a_clinic_keeps_it(tmp_path):
    own = clinical_sheet(40)
    sheet = pd.DataFrame(
        {
            "Nodule ID": own["sample"],
            "MRN": np.arange(40) // 2 + 1000,
            "Name": "A. Person",
            "FNA date": "01/02/2024",
            "Age": own["age"],
            'TSH "mIU/L"': own["tsh"],
            "Site": np.arange(40) % 3,
            "Family history": own["hoarse"],
            "Margins": np.resize(["smooth", "irregular", "ill-defined"], 40),
            "Final histology": own["label"].replace({"malignant": "Carcinoma"}),
            "Dissection": own["label"].replace({"malignant": "central", "benign": "not done"}),
            "Cohort": ["Training"] * 30 + ["Test"] * 10,
        }
    )
    sheet.to_excel(tmp_path / "my sheet.xlsx", index=False, startrow=2)
    study = guessed(tmp_path / "my sheet.xlsx")
    assert study["cohort"] == {
        "sheet": "my sheet.xlsx",
        "sample": "Nodule ID",
        "patient": "MRN",
        "label": "Final histology",
        "split": "Cohort",
        "positive": "Carcinoma",
    }
    assert study["clinical"] == {
        "predictors": ["Age", 'TSH "mIU/L"', "Site", "Family history"],
        "categorical": ["Site"],
    }
    assert study["ultrasound"] == {}


def test_only_a_column_of_mask_files_is_taken_for_masks(tmp_path):
    (tmp_path / "a.csv").write_text("file,thyroid_scan,roi_area,ROI file\na.imzML,a.png,3,a.csv")
    study = tomllib.loads(gpu_thyro.init(tmp_path / "a.csv").read_text())
    assert study["maldi"] == {"file": "file", "mask": "ROI file"}


def test_stray_diagnoses_are_named_and_exports_beside_the_sheet_are_found(tmp_path):
    sheet = clinical_sheet(14).rename(columns={"label": "Histology"})
    simulate_plates(tmp_path, list(sheet["sample"]), np.arange(14) % 2, seed=0)
    (tmp_path / "plates").rename(tmp_path / "qPCR [2024]")
    sheet.loc[3, "Histology"] = "pending"
    sheet.assign(**{"US margin": "smooth"}).to_csv(tmp_path / "a.csv", index=False)
    study = gpu_thyro.init(tmp_path / "a.csv")
    assert "recode 'pending'" in study.read_text()
    (tmp_path / "a.csv").write_text((tmp_path / "a.csv").read_text().replace("pending", ""))
    summary = gpu_thyro.check(study).summary
    assert {"miRNA: 14 samples.", "Ultrasound network: 14 samples."} <= set(summary)


def test_a_ct_matrix_and_no_overwriting(tmp_path):
    ct_sheet(12).assign(age=np.arange(12) + 40).to_csv(tmp_path / "cts.csv", index=False)
    assert guessed(tmp_path / "cts.csv")["mirna"] == {"targets": list(ct_sheet().columns[2:])}
    again = command("init", tmp_path / "cts.csv")
    assert (again.returncode, "not overwritten" in again.stderr) == (2, True)


@pytest.mark.shared
def test_the_xi_sheet(shared, tmp_path):
    study = gpu_thyro.init(shared / "data/clinical/xi2022_thyroid_clean.csv", tmp_path / "s.toml")
    assert gpu_thyro.check(study).summary[0] == "1,232 samples from 724 patients."


def lab_sheet():
    own, rng = clinical_sheet(60), np.random.default_rng(0)
    is_sick = own["label"] == "malignant"
    diagnoses = ["Goitre", "Papillary carcinoma", "Follicular adenoma", "FTC", "Hashimoto", "NIFTP"]
    days = pd.date_range("2019-01-15", periods=60, freq="25D")
    return pd.DataFrame(
        {
            "Accession": own["sample"],
            "Centre": ["Leeds"] * 42 + ["York"] * 18,
            "Site": rng.choice(["left lobe", "right lobe"], 60),
            "Born": "03/04/1970",
            "Operated": (days + pd.Timedelta(days=40)).strftime("%d/%m/%Y"),
            "Biopsy date": days.strftime("%d/%m/%Y"),
            "Plate": np.arange(60) // 20,
            "Age": own["age"],
            "Bethesda": own["bethesda"],
            "Calcitonin": np.where(is_sick, 90, 2) + rng.integers(0, 9, 60),
            "Frozen section": own["label"],
            "Ward": np.where(is_sick, "oncology", "day unit"),
            "Foci": np.where(is_sick, rng.integers(1, 4, 60), np.nan),
            "Final pathology": diagnoses * 10,
        }
    )


def test_a_sheet_of_diagnoses_hospitals_and_dates(tmp_path):
    lab_sheet().to_csv(tmp_path / "a.csv", index=False)
    study = guessed(tmp_path / "a.csv")
    assert study["cohort"] == {
        "sheet": "a.csv",
        "sample": "Accession",
        "label": "Final pathology",
        "positive": ["FTC", "Papillary carcinoma", "NIFTP"],
        "negative": ["Follicular adenoma", "Goitre", "Hashimoto"],
        "site": "Centre",
        "date": "Biopsy date",
        "batch": "Plate",
    }
    assert study["clinical"] == {"predictors": ["Site", "Age", "Bethesda", "Calcitonin"]}
    text = (tmp_path / "study.toml").read_text()
    assert all(f'"{name}" is not used: it' in text for name in ("Frozen section", "Ward", "Foci"))
    for key, line in {
        "hold_out": "Validation: 9 malignant (positive), 9 benign, 0 unlabelled.",
        "hold_out_from": "Validation: 8 malignant (positive), 8 benign, 0 unlabelled.",
        "exclude": "Left out 10 rows: Final pathology is NIFTP.",
    }.items():
        (tmp_path / "study.toml").write_text(text.replace(f"# {key} = ", f"{key} = "))
        checked = gpu_thyro.check(tmp_path / "study.toml")
        assert (line in checked.summary, checked.warnings) == (True, [])


def test_an_unknown_diagnosis_is_never_guessed(tmp_path):
    lab_sheet().replace("Hashimoto", "SETTLE").to_csv(tmp_path / "a.csv", index=False)
    study = gpu_thyro.init(tmp_path / "a.csv")
    assert "recode 'SETTLE'" in study.read_text()
    with pytest.raises(gpu_thyro.InputError, match="lists 'SETTLE'"):
        gpu_thyro.check(study)


@pytest.mark.shared
def test_the_shared_sheet_that_leaks(shared, tmp_path):
    sheet = shared / "data/cases/statistics/leaky_init/cohort.csv"
    study = tomllib.loads(gpu_thyro.init(sheet, tmp_path / "s.toml").read_text())
    assert (study["clinical"]["predictors"], study["cohort"]["site"]) == (["age"], "site")
