"""Simulated studies of any size that hold only tables. Every rate and effect is invented.

    python -m benchmarks.table_cohorts FOLDER NODULES

That study has the nomogram, the ultrasound network and a miRNA panel, which are fused. Release
44d6e00 reads its files too.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from gpu_thyro.clinical.simulate import simulate_columns
from gpu_thyro.ultrasound.simulate import simulate_reports

_MALIGNANT, _SECOND_NODULES, _WITHOUT_MIRNA = 0.35, 0.08, 0.1
_MORE_FINDINGS = {
    "vascularity": {"peripheral": (0.5, 0.3), "intrinsic": (0.2, 0.4), "": (0.3, 0.3)},
    "halo": {"complete halo": (0.35, 0.1), "none": (0.35, 0.6), "": (0.3, 0.3)},
}
# Each marker's shift in cancer, in cycles.
_MARKERS = {"146b-5p": -2.3, "221-3p": -1.5, "152-3p": 1.2, "155-5p": -0.6, "181b-5p": -0.8}
_MARKERS |= dict.fromkeys(("200b-3p", "21-5p", "31-5p", "138-5p", "204-5p", "375-3p", "551b-3p"), 0)
_STABLE = ("16-5p", "103a-3p", "125a-5p", "26a-5p", "145-5p", "191-5p", "24-3p", "30c-5p", "484")
_STABLE += ("93-5p", "423-5p", "425-5p")
_LAST_DETECTABLE_CYCLE = 38
_PLANTED, SHIFT = 5, 1.0


def write_study(folder: Path, nodules: int, seed: int = 0) -> Path:
    """A labelled cohort for `run`. Returns its study file."""
    predictors = _write_tables(folder, nodules, seed, labelled=True)
    return _write_study_file(folder, f"predictors = {predictors}\n".replace("'", '"'))


def write_new_patients(folder: Path, nodules: int, seed: int = 1, labelled: bool = False) -> Path:
    """Other patients, for `predict` with the model of a `write_study`. Returns their study file."""
    _write_tables(folder, nodules, seed, labelled)
    return _write_study_file(folder, "")


def write_wide_study(
    folder: Path, patients: int, columns: int, shift: float = SHIFT, seed: int = 0
) -> Path:
    """A lab's own test. In cancer, its first few columns are higher by `shift` deviations."""
    folder.mkdir(parents=True, exist_ok=True)
    outcomes, samples = (
        np.arange(patients) % 5 % 2,
        [f"N{seed}-{row:06}" for row in range(patients)],
    )
    x = np.random.default_rng(seed).normal(size=(patients, columns))
    x[:, :_PLANTED] += shift * outcomes[:, None]
    features = pd.DataFrame(x, pd.Index(samples, name="sample")).add_prefix("f")
    features.to_csv(folder / "features.csv", float_format="%.5f")
    pd.DataFrame({"sample": samples, "label": outcomes}).to_csv(folder / "sheet.csv", index=False)
    study = folder / "study.toml"
    study.write_text('[cohort]\nsheet = "sheet.csv"\n[custom.wide]\nfile = "features.csv"\n')
    return study


def _write_study_file(folder: Path, clinical: str) -> Path:
    study = folder / "study.toml"
    study.write_text(
        '# A simulated cohort: no patient\'s data is in it.\n[cohort]\nsheet = "sheet.csv"\n'
        f'[clinical]\n{clinical}[ultrasound]\n[mirna]\nfiles = ["cts.csv"]\n'
    )
    return study


def _write_tables(folder: Path, nodules: int, seed: int, labelled: bool) -> list[str]:
    """Returns the nomogram's predictors."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    outcomes = (rng.random(nodules) < _MALIGNANT).astype(int)
    samples = [f"N{seed}-{number + 1:06}" for number in range(nodules)]
    patients = np.cumsum(rng.random(nodules) >= _SECOND_NODULES)
    sheet = {"sample": samples, "patient": [f"P{seed}-{number:06}" for number in patients]}
    if labelled:
        sheet["label"] = np.take(["benign", "malignant"], outcomes)
    clinical, _ = simulate_columns(folder, samples, outcomes, 100 * seed + 1)
    reports, _ = simulate_reports(folder, samples, outcomes, 100 * seed + 2)
    for category, chances in _MORE_FINDINGS.items():
        limits = np.cumsum(list(chances.values()), axis=0)[:-1, outcomes]
        reports[category] = np.take(list(chances), (rng.random(nodules) > limits).sum(axis=0))
    pd.DataFrame(sheet | clinical | reports).to_csv(folder / "sheet.csv", index=False)
    cts = _cts(rng, outcomes).set_axis(pd.Index(samples, name="sample"))
    # The first nodule has every test, so that a cohort of one does.
    has_mirna = np.r_[True, rng.random(nodules - 1) >= _WITHOUT_MIRNA]
    cts[has_mirna].to_csv(folder / "cts.csv", float_format="%.3f", na_rep="Undetermined")
    return list(clinical)


def _cts(rng: np.random.Generator, outcomes: np.ndarray) -> pd.DataFrame:
    usual = np.r_[
        np.linspace(24, 30, len(_MARKERS) - 2), 36.5, 37, np.linspace(21, 26, len(_STABLE))
    ]
    shifts = np.r_[list(_MARKERS.values()), np.zeros(len(_STABLE))]
    spreads = np.repeat([1.4, 0.45], [len(_MARKERS), len(_STABLE)])
    # How much RNA went in moves all of a sample's Cts together.
    loading = rng.normal(0, 0.8, (len(outcomes), 1))
    cts = rng.normal(usual + np.outer(outcomes, shifts) + loading, spreads)
    table = pd.DataFrame(cts, columns=[*_MARKERS, *_STABLE]).add_prefix("hsa-miR-")
    return table.where(table < _LAST_DETECTABLE_CYCLE)


if __name__ == "__main__":
    folder, count = Path(sys.argv[1]), int(sys.argv[2])
    print(write_study(folder / "training", count), write_new_patients(folder / "new", count))
