"""A study of the paper's size: our whole `run`, beside ImageJ followed by scikit-learn.

The paper had 40 cases, each with 10 mid-power and 10 high-power fields from an Olympus DP71, whose
sensor has 1360 x 1024 pixels. The peers measure the same files and make the same fits as our
default validation, on one core as they come. Their times are scaled up from one case's fields and
from one inner and one outer fold. They calibrate no risk, draw no overlay, take no interval and
write no report.

`python -m benchmarks.cytology_study CASES FIELDS` runs a smaller study.
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedGroupKFold

from benchmarks.cytology_speed import imagej_if_installed
from benchmarks.race import command, devices
from gpu_thyro.cytology import FEATURES, CytologySettings
from gpu_thyro.cytology.features import GROUPS
from gpu_thyro.cytology.simulate import Morphology
from gpu_thyro.study.settings import ValidationSettings

WIDTH, HEIGHT, CASES, FIELDS_PER_CASE = 1360, 1024, 40, 20
VALIDATION, TREES = ValidationSettings(), CytologySettings().trees
_PAPERS_CLASSIFIERS = ExtraTreesClassifier, GradientBoostingClassifier
_CANDIDATES = *_PAPERS_CLASSIFIERS, RandomForestClassifier
_SMEARS, _SMEAR_MARGIN_PX = 4, 500


def simulated_smears() -> list[np.ndarray]:
    """A few smears from benign to malignant, since drawing every field anew would take minutes."""
    rng = np.random.default_rng(0)
    return [
        Morphology.random(True, rng, effect).field(
            WIDTH + _SMEAR_MARGIN_PX, HEIGHT + _SMEAR_MARGIN_PX, rng
        )
        for effect in np.linspace(0, 2, _SMEARS)
    ]


def write_study(folder: Path, smears: list[np.ndarray], cases: int, fields: int) -> Path:
    """Cut each field from a smear. The diagnosis only tilts which, so the classes overlap."""
    folder.mkdir()
    rng, rows = np.random.default_rng(0), []
    for number, place in enumerate(rng.choice(_SMEAR_MARGIN_PX**2, cases * fields, replace=False)):
        case, (top, left) = number // fields, divmod(place, _SMEAR_MARGIN_PX)
        smear = smears[rng.binomial(_SMEARS - 1, 0.65 if case % 2 else 0.35)]
        tifffile.imwrite(folder / f"{number}.tif", smear[top : top + HEIGHT, left : left + WIDTH])
        rows.append((f"case{case:02}", case % 2, f"{number}.tif", ("mid", "high")[number % 2]))
    sheet = pd.DataFrame(rows, columns=["sample", "label", "file", "power"])
    sheet.to_csv(folder / "cohort.csv", index=False)
    (study := folder / "study.toml").write_text(
        '[cohort]\nsheet = "cohort.csv"\n[cytology]\nmethod = "paper"\nmagnification = "power"\n'
    )
    return study


def warm_up(study: Path) -> None:
    """The first command after installing compiles our loops. ImageJ is timed warm too."""
    study.write_text(f"{study.read_text()}trees = 2\n[validation]\nfolds = 2\nrepeats = 1\n")
    command("run", study, "--out", study.with_name("out"), "--device", "cpu", "--ray", "off")


def combined_rows(fields: pd.DataFrame) -> pd.DataFrame:
    """Each field's own features, and its case's means for those of the other magnification."""
    rows = fields[list(FEATURES)].copy()
    for power in ("mid", "high"):
        names, is_own = rows.columns[GROUPS[f"{power}_power"]], fields["power"] == power
        means = rows[names].where(is_own).groupby(fields["sample"]).transform("mean")
        rows[names] = rows[names].where(is_own, means)
    return rows


def ensembles_scores(
    training: pd.DataFrame, held_out: pd.DataFrame, kinds: tuple[type, ...]
) -> list[np.ndarray]:
    imputer = SimpleImputer(strategy="median")
    x = imputer.fit_transform(combined_rows(training))
    new = imputer.transform(combined_rows(held_out))
    models = (kind(n_estimators=TREES, random_state=0).fit(x, training["label"]) for kind in kinds)
    return [model.predict_proba(new)[:, 1] for model in models]


def eight_models_scores(training: pd.DataFrame, held_out: pd.DataFrame) -> list[np.ndarray]:
    scores = []
    for is_member in GROUPS.values():
        names = np.array(FEATURES)[is_member]
        power = "mid" if GROUPS["mid_power"][is_member].all() else "high"
        known, new = (fields[fields["power"] == power] for fields in (training, held_out))
        imputer = SimpleImputer(strategy="median").fit(known[names])
        for kind in _PAPERS_CLASSIFIERS:
            model = kind(n_estimators=TREES, random_state=0)
            model.fit(imputer.transform(known[names]), known["label"])
            scores.append(model.predict_proba(imputer.transform(new[names]))[:, 1])
    return scores


def first_fold(fields: pd.DataFrame, most: int) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Return its training and held-out fields, and the number of folds."""
    count = min(most, fields.groupby("label")["sample"].nunique().min())
    folds = StratifiedGroupKFold(count).split(fields, fields["label"], fields["sample"])
    training, held_out = next(folds)
    return fields.iloc[training], fields.iloc[held_out], count


def scikit_learns_seconds(fields: pd.DataFrame) -> float:
    """Time each kind of fit once, and scale it up to all folds and the model that is locked."""
    *outer, folds = first_fold(fields, VALIDATION.folds)
    *inner, inner_folds = first_fold(outer[0], VALIDATION.inner_folds)
    outer_fits, seconds = folds * VALIDATION.repeats, 0.0
    for times, work, *arguments in (
        ((outer_fits + 1) * inner_folds, ensembles_scores, *inner, _CANDIDATES),
        # The winner of the inner folds is fitted again. It is taken to be the quickest of them.
        (outer_fits + 1, ensembles_scores, *outer, (ExtraTreesClassifier,)),
        (outer_fits, eight_models_scores, *outer),
    ):
        started = time.perf_counter()
        work(*arguments)
        seconds += times * (time.perf_counter() - started)
    return seconds


def main(cases: int = CASES, fields_per_case: int = FIELDS_PER_CASE) -> None:
    print(f"{cases} simulated cases of {fields_per_case} TIFFs of {WIDTH} x {HEIGHT}, timed once.")
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(1) as beside:
        folder, smears = Path(name), simulated_smears()
        warming = beside.submit(warm_up, write_study(folder / "small", smears, 8, 2))
        study = write_study(folder / "study", smears, cases, fields_per_case)
        sheet = pd.read_csv(study.with_name("cohort.csv"))
        os.sync()
        warming.result()

        ours = {
            f"gpu_thyro's whole run, {title}": command(
                "run", study, "--out", folder / device, "--device", device, "--ray", "off"
            )
            for device, title in devices().items()
        }
        # Our features are ImageJ's, as the tests show, so scikit-learn can start from them.
        fields = sheet.merge(pd.read_csv(folder / "cpu/cytology/features.csv"))
        one_case, peers = fields[:fields_per_case], {}
        for title, imagej in imagej_if_installed(
            list(map(study.with_name, one_case["file"]))
        ).items():
            rate, particles = imagej()
            if particles != one_case["mid.Count"].sum():
                raise SystemExit(f"ImageJ found {particles}, not {one_case['mid.Count'].sum()}.")
            peers[f"  {title}"] = len(fields) / rate
        peers["  scikit-learn, 1 core"] = scikit_learns_seconds(fields)

    together = sum(peers.values())
    print(f"{'':<50}{'seconds':>10}{'ratio':>9}")
    for title, seconds in ({"The peers together, scaled up": together} | peers | ours).items():
        ratio = "" if title in peers else f"{together / seconds:>8.1f}x"
        print(f"{title:<50}{seconds:>10,.1f}{ratio}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
