"""Studies whose data are all in tables."""

import numpy as np
import pandas as pd

import gpu_thyro
from tests.studies import HERE, table

QUICK = "folds = 3\nrepeats = 1\ninner_folds = 3"


def write_sheet(folder, sheet, tables, *, validation=QUICK, cohort="", **options):
    folder.mkdir(parents=True, exist_ok=True)
    sheet.to_csv(folder / "sheet.csv", index=False, **options)
    text = f'[cohort]\nsheet = "sheet.csv"\n{cohort}\n[validation]\n{validation}\n{tables}\n'
    (folder / "study.toml").write_text(text, encoding="utf-8")
    return folder / "study.toml"


def run_sheet(folder, sheet, tables, **options):
    return gpu_thyro.run(write_sheet(folder, sheet, tables, **options), folder / "out", **HERE)


def predict_sheet(trained, folder, sheet, tables, modality):
    study = write_sheet(folder, sheet, tables, validation="")
    out = gpu_thyro.predict(trained.out / "model", study, folder / "new", **HERE).out
    return table(out / modality / "predictions.csv")


def cohort_of(count):
    labels = np.array(["benign", "malignant"])[np.arange(count) % 2]
    return pd.DataFrame({"sample": [f"s{number:03}" for number in range(count)], "label": labels})


def ct_sheet(count=40, targets=12, effect=3.0, seed=0):
    """miR-100 and miR-101 carry the signal, and the last half of the targets are the steadiest."""
    rng, sheet = np.random.default_rng(seed), cohort_of(count)
    spread = np.where(np.arange(targets) < targets // 2, 1.5, 0.3) if effect else 1
    cts = rng.normal(25, spread, (count, targets))
    cts[1::2, :2] -= effect
    names = [f"hsa-miR-{100 + number}" for number in range(targets)]
    return sheet.join(pd.DataFrame(cts.round(3), columns=names))
