"""Write the tutorial's simulated sheet, `lab.csv`. No patient's data is in it.

Every rate and effect is invented. The cells are typed as a pathology lab would type them.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

PATIENTS = 200
# For each wording, its chance in a benign nodule and in a malignant one.
HISTOLOGY = {
    "Nodular goitre": (0.45, 0),
    "Follicular adenoma": (0.35, 0),
    "Oncocytic adenoma": (0.08, 0),
    "Hashimoto thyroiditis": (0.12, 0),
    "PTC": (0, 0.42),
    "PTC, follicular variant": (0, 0.25),
    "Follicular carcinoma": (0, 0.18),
    "NIFTP": (0, 0.15),
}
BETHESDA = {"II": (0.14, 0.04), "III": (0.5, 0.33), "IV": (0.31, 0.38), "V": (0.05, 0.25)}
ULTRASOUND = {
    "Composition": {"solid": (0.6, 0.82), "mixed cystic and solid": (0.4, 0.18)},
    "Echogenicity": {
        "isoechoic": (0.58, 0.25),
        "hypoechoic": (0.37, 0.55),
        "very hypoechoic": (0.05, 0.2),
    },
    "Margin": {"smooth": (0.68, 0.38), "ill-defined": (0.22, 0.25), "irregular": (0.1, 0.37)},
    "Calcification": {
        "none": (0.75, 0.48),
        "microcalcifications": (0.1, 0.38),
        "macrocalcifications": (0.15, 0.14),
    },
}
BRAF = {"wild type": (0.8, 0.8), "not tested": (0.2, 0.2)}
STAGES = ("pT1a", "pT1b", "pT2", "pT3a")
# Each assay's usual Ct, its spread between nodules, and its shift in cancer.
ASSAYS = {
    "miR-146b-5p": (27, 1.3, -1.8),
    "miR-221-3p": (25, 1.2, -1.2),
    "miR-222-3p": (26, 1.2, -0.9),
    "miR-16-5p": (21, 0.4, 0),
    "miR-191-5p": (25.5, 0.4, 0),
    "RNU48": (23, 0.4, 0),
}

rng = np.random.default_rng(0)


def wording(chances: Mapping[str, tuple[float, float]], is_cancer: bool) -> str:
    return str(rng.choice(list(chances), p=[pair[is_cancer] for pair in chances.values()]))


def nodule(is_cancer: bool) -> dict[str, str]:
    histology = wording(HISTOLOGY, is_cancer)
    is_mutated = histology.startswith("PTC") and rng.random() < 0.55
    has_mirna, rna_loaded = rng.random() < 0.85, rng.normal(0, 0.8)
    cts = {
        assay: f"{rng.normal(usual + rna_loaded + shift * is_cancer, spread):.1f}"
        for assay, (usual, spread, shift) in ASSAYS.items()
    }
    is_pending = rng.random() < 0.025
    is_staged = is_cancer and histology != "NIFTP" and not is_pending
    return {
        "Bethesda": wording(BETHESDA, is_cancer),
        "Size (mm)": f"{rng.lognormal(3, 0.4):.0f}",
        **{column: wording(chances, is_cancer) for column, chances in ULTRASOUND.items()},
        "BRAF": "V600E" if is_mutated else wording(BRAF, is_cancer),
        **(cts if has_mirna else dict.fromkeys(cts, "")),
        "Histology": "awaiting surgery" if is_pending else histology,
        "pT stage": str(rng.choice(STAGES)) if is_staged else "",
    }


def cohort() -> pd.DataFrame:
    rows = []
    for number, day in enumerate(np.sort(rng.integers(0, 3 * 365, PATIENTS)), start=1):
        cancers = rng.random(2 if rng.random() < 0.1 else 1) < 0.33
        patient = {
            "MRN": f"SIM{rng.integers(100_000, 1_000_000)}",
            "Hospital": "North" if rng.random() < 0.67 else "South",
            "FNA date": f"{date(2021, 1, 4) + timedelta(int(day)):%d/%m/%Y}",
            "Age": f"{np.clip(rng.normal(54 - 6 * cancers.any(), 12), 18, 88):.0f}",
            "Sex": "M" if rng.random() < 0.2 + 0.08 * cancers.any() else "F",
            "TSH": f"{rng.lognormal(0.3 + 0.35 * cancers.any(), 0.5):.2f}",
        }
        for letter, is_cancer in zip("AB", cancers.tolist(), strict=False):
            rows.append({"Specimen": f"S{number:03}{letter}", **patient, **nodule(is_cancer)})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    cohort().to_csv(Path(__file__).with_name("lab.csv"), index=False)
