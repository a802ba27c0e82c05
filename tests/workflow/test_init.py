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
    assert guessed(tmp_path / "cts.csv")["mirna"]["files"] == "cts.csv"
    again = command("init", tmp_path / "cts.csv")
    assert (again.returncode, "not overwritten" in again.stderr) == (2, True)


@pytest.mark.shared
def test_the_xi_sheet(shared, tmp_path):
    study = gpu_thyro.init(shared / "data/clinical/xi2022_thyroid_clean.csv", tmp_path / "s.toml")
    assert gpu_thyro.check(study).summary[0] == "1,232 samples from 724 patients."
