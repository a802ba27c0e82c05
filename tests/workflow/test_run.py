import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock
from PIL import Image

import gpu_thyro
from gpu_thyro import InputError
from tests.cubes import AXIS, PROTEOME, patient_spectra, write_cube
from tests.studies import (
    HERE,
    HERE_ON_CUDA,
    TWO_WORKERS,
    changed,
    computed,
    files_of,
    predictions,
    results_of,
    run_rows,
    stages_of,
    table,
    write_study,
)


def test_the_output_folder(finished, rows):
    names = [row["sample"] for row in rows]
    in_maldi = ["features.csv", "predictions.csv", "metrics.json", "qc.csv", "selected_peaks.csv"]
    in_maldi += ["held_out.csv", "stability.csv"]
    in_maldi += [
        kind % name for name in names for kind in ("maps/%s.png", "maps/%s.csv", "tic/%s.png")
    ]
    figures = "roc", "calibration", "prevalence", "mean_spectra", "selected_peaks", "stability"
    in_maldi += [f"figures/{name}.pdf" for name in figures]
    on_top = {
        "report.html",
        "run.json",
        "folds.csv",
        "excluded.csv",
        "baseline.csv",
        "tripod_ai.csv",
        "figures/flow.pdf",
        "figures/flow.svg",
        "training_record.json",
        "model/model.json",
        "model/maldi.npz",
        "model/validation.json",
    }
    assert files_of(finished).keys() == on_top | {f"maldi/{name}" for name in in_maldi}

    scored = predictions(finished)
    assert list(scored) == ["patient", "set", "label", "probability", "call", "reason", "threshold"]
    assert scored["set"].tolist() == ["cv"] * 10 + ["validation"] * 4
    assert scored["call"].tolist() == scored["label"].tolist()
    metrics = json.loads((finished / "maldi/metrics.json").read_text())
    assert (metrics["positive"], metrics["cv"]["n"], metrics["validation"]["n"]) == (
        "malignant",
        10,
        4,
    )
    assert metrics["cv"]["sensitivity"] == {
        "estimate": 1,
        "lower": pytest.approx(0.025**0.2),
        "upper": 1,
    }

    features = table(finished / "maldi/features.csv")
    assert features.index.tolist() == names
    assert (np.diff(features.columns.astype(float)) > 0).all()
    assert (
        table(finished / "folds.csv").groupby("repeat")["fold"].agg(set).tolist() == [{1, 2, 3}] * 2
    )
    assert (table(finished / "maldi/qc.csv")["mass_drift_ppm"].abs() < 1000).all()
    assert list(pd.read_csv(finished / "maldi/maps/s01.csv")) == ["x", "y", "probability", "call"]
    Image.open(finished / "maldi/maps/s01.png").verify()


def test_the_report_is_complete_and_offline(finished):
    page = (finished / "report.html").read_text()
    for figure in ("ROC curve", "Mean spectra", "Selected peaks", "Pixel maps: s13"):
        assert f'alt="{figure}" src="data:image/png' in page
    assert "not for diagnosis" in page
    linked = re.findall(r'(?:src|href)="(?!data:|#)([^"]*)', page)
    assert "maldi/maps/s13.png" in linked
    assert all((finished / path).is_file() for path in linked)


@pytest.mark.parametrize(
    "gpu", ["shuffled", pytest.param("card", marks=pytest.mark.gpu)], indirect=True
)
def test_cuda_gives_the_same_risks_and_maps(finished, rows, tmp_path, gpu):
    out = gpu_thyro.run(write_study(tmp_path, rows), tmp_path / "out", **HERE_ON_CUDA).out
    stages = stages_of(out)
    used = [(stage["device"], stage["library"]) for stage in stages]
    assert used == [("cuda", "cupy"), ("cpu", "sklearn"), ("cuda", "cupy")]
    for name in ("predictions.csv", "features.csv", "maps/s03.csv", "maps/s12.csv"):
        assert files_of(out)[f"maldi/{name}"] == files_of(finished)[f"maldi/{name}"]


def test_row_order_and_the_number_of_workers_change_no_risk(finished, rows, tmp_path):
    out = gpu_thyro.run(write_study(tmp_path, rows[::-1]), tmp_path / "out", **TWO_WORKERS).out
    pd.testing.assert_frame_equal(
        predictions(out).sort_index(), predictions(finished), check_exact=True
    )
    assert files_of(out)["model/model.json"] == files_of(finished)["model/model.json"]


@pytest.mark.parametrize("setting", ['level = "pixel"', 'classifier = "forest"'])
def test_other_kinds_of_model_lock_and_predict(rows, tmp_path, setting):
    out = run_rows(tmp_path, rows, maldi=setting, validation="repeats = 1")
    held_back = predictions(out).iloc[10:]
    assert held_back["call"].tolist() == held_back["label"].tolist()
    new = gpu_thyro.predict(
        out / "model", write_study(tmp_path / "new", rows[10:]), tmp_path / "p", **HERE
    )
    assert predictions(new.out)["probability"].tolist() == held_back["probability"].tolist()


def test_a_map_finds_the_lesion(resumable, rows):
    lesion = np.arange(12) % 3 == 0
    spectra = PROTEOME.spectra(AXIS, lesion.astype(float), np.random.default_rng(77))
    spectra[4] = 0
    extra = {"sample": "mixed", "patient": "m", "file": write_cube(resumable / "m.imzML", spectra)}
    out = run_rows(resumable, [*rows, extra])
    pixels = pd.read_csv(out / "maldi/maps/mixed.csv")
    expected = np.where(pixels["x"] == 1, "malignant", "benign")
    expected[4] = "no-call"
    assert pixels["call"].tolist() == expected.tolist()
    assert predictions(out).loc["mixed", "set"] == "new"


def test_a_mask_column_reaches_the_qc_and_the_map(resumable, rows):
    (resumable / "roi.csv").write_text("x,y\n1,1\n3,2\n")
    out = run_rows(resumable, changed(rows, 12, roi="roi.csv"), maldi='mask = "roi"')
    assert table(out / "maldi/qc.csv")["usable_pixels"].tolist() == [6] * 12 + [2, 6]
    for cells, usable in (({"roi": resumable / "roi.csv"}, 2), ({}, 6)):
        study = write_study(resumable / "new", [rows[12] | cells])
        new = gpu_thyro.predict(out / "model", study, resumable / "new/out", **HERE)
        assert table(new.out / "maldi/qc.csv")["usable_pixels"].tolist() == [usable]
        assert sum("mask" in warning for warning in new.warnings) == (not cells)
    assert pd.read_csv(out / "maldi/maps/s12.csv")[["x", "y"]].to_numpy().tolist() == [
        [1, 1],
        [3, 2],
    ]


def test_names_stay_text(resumable, rows):
    names = ["<script>alert(1)</script>", "../../escape", "=1+1", "S10"]
    hostile = rows[:10] + [
        row | {"sample": name} for row, name in zip(rows[10:], names, strict=True)
    ]
    relabelled = [row | {"label": row["label"].replace("malignant", "$x^{ <b>")} for row in hostile]
    out = run_rows(resumable, relabelled, cohort='positive = "$x^{ <b>"')
    assert not re.search("<script>|<b>", (out / "report.html").read_text())
    assert "'=1+1" in predictions(out).index
    assert len(list((out / "maldi/maps").iterdir())) == 28
    assert not list(resumable.rglob("escape*"))


class TestResuming:
    @pytest.mark.print_copies
    def test_a_second_run_computes_nothing(self, resumable, rows, finished):
        assert computed(finished) == [14, 7, 14]
        out = run_rows(resumable, rows)
        assert computed(out) == [0, 0, 0]
        assert results_of(out) == results_of(finished)

    def test_a_changed_cube_or_setting_is_recomputed(self, resumable, rows, finished):
        other = write_cube(resumable / "other.imzML", patient_spectra(500, malignant=True))
        out = run_rows(resumable, changed(rows, 12, file=other))
        assert computed(out) == [1, 0, 1]
        assert predictions(out).loc["s12", "call"] == "malignant"
        write_cube(other, patient_spectra(501))
        assert (
            predictions(run_rows(resumable, changed(rows, 12, file=other))).loc["s12", "call"]
            == "benign"
        )
        rerun = run_rows(resumable, changed(rows, 12, file=other), maldi="keep_features = 7")
        assert computed(rerun) == [0, 7, 14]
        assert computed(run_rows(resumable, rows, maldi="signal_to_noise = 4"))[0] == 14

    def test_a_moved_cohort_is_recognised(self, resumable, rows, monkeypatch):
        shutil.copytree(Path(rows[0]["file"]).parent, resumable / "moved")
        monkeypatch.setattr("gpu_thyro.maldi.paper.extract.extract_cube", None)
        moved = [row | {"file": f"moved/{row['sample']}.imzML"} for row in rows]
        assert computed(run_rows(resumable, moved))[1:] == [0, 0]

    def test_stale_results_go_and_the_users_files_stay(self, resumable, rows):
        (resumable / "out/maldi/maps/notes.txt").write_text("mine")
        stored = len(list(resumable.glob("out/.gpu_thyro/results/*")))
        files = files_of(run_rows(resumable, rows[:-1]))
        assert not [name for name in files if "s13" in name]
        assert files["maldi/maps/notes.txt"] == b"mine"
        assert len(list(resumable.glob("out/.gpu_thyro/results/*"))) == stored - 2

    def test_run_reuses_extract(self, tmp_path, rows, finished):
        unlabelled = [{"sample": row["sample"], "file": row["file"]} for row in rows]
        out = gpu_thyro.extract(write_study(tmp_path, unlabelled), tmp_path / "out", **HERE).out
        assert files_of(out)["maldi/features.csv"] == files_of(finished)["maldi/features.csv"]
        assert computed(run_rows(tmp_path, rows))[0] == 0


class TestOtherPeoplesFiles:
    @pytest.mark.parametrize("name", ["report.html", "maldi", "maldi/tic/s00.png"])
    def test_are_never_overwritten(self, tmp_path, rows, name):
        (tmp_path / "out" / name).parent.mkdir(parents=True)
        (tmp_path / "out" / name).write_text("mine")
        with pytest.raises(InputError, match=name):
            gpu_thyro.extract(write_study(tmp_path, rows[:2]), tmp_path / "out", **HERE)
        assert files_of(tmp_path / "out") == {name: b"mine"}

    def test_a_runs_model_is_not_lost_to_another_command(self, resumable, rows, finished):
        study, out = write_study(resumable, rows), resumable / "out"
        with pytest.raises(InputError, match="results of `run`"):
            gpu_thyro.predict(out / "model", study, out, **HERE)
        with pytest.raises(InputError, match="results of `run`"):
            gpu_thyro.extract(study, out, **HERE)
        assert files_of(out) == files_of(finished)

    def test_a_folder_in_use_is_refused(self, resumable, rows):
        with (
            FileLock(resumable / "out/.gpu_thyro/lock"),
            pytest.raises(InputError, match="Another"),
        ):
            run_rows(resumable, rows)
