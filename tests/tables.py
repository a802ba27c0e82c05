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


def clinical_sheet(count=80, seed=0):
    rng, sheet = np.random.default_rng(seed), cohort_of(count)
    sick = np.arange(count) % 2
    categories = np.clip(np.round(rng.normal(1.1 + 0.8 * sick, 1)), 0, 3).astype(int)
    return sheet.assign(
        age=rng.integers(20, 80, count) - 5 * sick,
        tsh=np.where(np.arange(count) % 9 == 8, np.nan, rng.lognormal(0.5 * sick, 0.5).round(2)),
        bethesda=np.array(["II", "III", "IV", "V"])[categories],
        hoarse=np.where(rng.random(count) < 0.3 + 0.2 * sick, "yes", "no"),
        size=rng.choice(["<=1 cm", "1-4 cm", ">4 cm"], count),
    )
