"""A second run with nothing changed answers from the first, and any change is noticed."""

import errno
import json
import os
import shutil
import time
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

import gpu_thyro
from gpu_thyro.engine import provenance
from gpu_thyro.engine.cache import Cache
from gpu_thyro.engine.stored_tables import stored_tables, tables_from
from gpu_thyro.report import page, printing
from gpu_thyro.workflow import pipeline, rerun
from tests.studies import HERE, computed, files_of, imported_by
from tests.tables import clinical_sheet, ct_sheet, write_sheet

MIRNA = '[mirna]\nfiles = ["plates/*.csv"]'
CLINICAL = '[clinical]\npredictors = ["age", "tsh"]\nbootstraps = 0'
FOLDS = "folds = 2\nrepeats = 1\ninner_folds = 2"


class RanAgain(Exception):
    pass


@pytest.fixture(scope="module")
def cached_run(tmp_path_factory):
    folder, sheet = tmp_path_factory.mktemp("rerun"), ct_sheet(24)
    (folder / "plates").mkdir()
    for name, rows in (("a", sheet[:12]), ("b", sheet[12:])):
        rows.drop(columns="label").to_csv(folder / "plates" / f"{name}.csv", index=False)
    write_sheet(folder, sheet[["sample", "label"]], MIRNA, validation=FOLDS)
    return folder


@pytest.fixture(autouse=True)
def no_charts(request, monkeypatch):
    if not request.node.get_closest_marker("print_copies"):
        monkeypatch.setattr(page, "charts_of", lambda subject: [])
        monkeypatch.setattr(page, "report_page", lambda *_: "The report.")


@pytest.fixture
def first(cached_run, no_charts):
    """A finished run. Its cache lasts from test to test, so that it is quick to make."""
    return gpu_thyro.run(cached_run / "study.toml", cached_run / "out", **HERE)


def again(first, monkeypatch, **flags):
    def run_stages(*_):
        raise RanAgain

    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "run_stages", run_stages)
        return gpu_thyro.run(first.out.with_name("study.toml"), first.out, **HERE | flags)


def test_nothing_changed_gives_the_same_outcome_without_the_methods(first, monkeypatch):
    before = files_of(first.out)
    first.out.with_name("notes.txt").write_text("A file that the study does not read.")
    for _ in range(2):
        second = again(first, monkeypatch)
    assert (second.out, second.report, second.failed) == (first.out, first.report, [])
    assert (second.warnings, second.summary) == (first.warnings, first.summary)
    np.testing.assert_equal(second.metrics, first.metrics)
    for kind in ("predictions", "features"):
        assert list(getattr(second, kind)) == list(getattr(first, kind))
        for name, table in getattr(first, kind).items():
            pd.testing.assert_frame_equal(getattr(second, kind)[name], table, check_exact=True)
    after = files_of(first.out)
    assert after | {"run.json": b""} == before | {"run.json": b""}
    assert not any(computed(first.out))


def test_a_new_process_answers_without_importing_the_methods(first):
    paths = str(first.out.with_name("study.toml")), str(first.out)
    imported = imported_by(f"import gpu_thyro; gpu_thyro.run(*{paths}, **{HERE})")
    assert not imported & {"gpu_thyro.workflow.pipeline", "scipy", "matplotlib", "numba"}


def edit_unseen(path):
    """Write one byte anew, and set the file's date back."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(path.read_bytes()[:1])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_every_change_is_noticed(first, monkeypatch, tmp_path):
    folder, plates = first.out.parent, first.out.with_name("plates")

    def is_noticed(**flags):
        try:
            again(first, monkeypatch, **flags)
        except RanAgain:
            return True
        return False

    for flags in ({"workers": 2}, {"device": "auto"}, {"ray": "auto"}, {"trainer": "sklearn"}):
        assert is_noticed(**flags)
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "_CODE", "other code")
        assert is_noticed()
    with monkeypatch.context() as patch:
        (tmp_path / "numpy-9.9.dist-info").mkdir()
        patch.syspath_prepend(tmp_path)
        assert is_noticed()
    shutil.copy(plates / "a.csv", plates / "c.csv")
    assert is_noticed()
    (plates / "c.csv").unlink()
    record = (first.out / "run.json").read_bytes()
    (first.out / "run.json").write_text(json.dumps(json.loads(record)))
    assert is_noticed()
    (first.out / "run.json").write_bytes(record)
    assert not is_noticed()

    for change, name in (
        (edit_unseen, "study.toml"),
        (edit_unseen, "sheet.csv"),
        (edit_unseen, "plates/b.csv"),
        (edit_unseen, "out/mirna/predictions.csv"),
        (os.unlink, "out/model/mirna.npz"),
    ):
        change(folder / name)
        assert is_noticed(), name
        gpu_thyro.run(folder / "study.toml", first.out, **HERE)


def test_an_input_that_is_saved_during_a_run_is_read_by_the_next(first, monkeypatch):
    sheet, write = first.out.with_name("sheet.csv"), pipeline.write

    def save_then_write(*arguments, **options):
        edit_unseen(sheet)
        return write(*arguments, **options)

    edit_unseen(sheet)
    monkeypatch.setattr(pipeline, "write", save_then_write)
    gpu_thyro.run(sheet.with_name("study.toml"), first.out, **HERE)
    with pytest.raises(RanAgain):
        again(first, monkeypatch)


@pytest.mark.parametrize("name", ["study.toml", "sheet.csv", "plates/a.csv"])
def test_a_save_just_after_the_reading_is_noticed_on_a_server_whose_clock_is_behind(
    first, monkeypatch, name
):
    path, plan_with_hashes = first.out.parent / name, pipeline.plan_with_hashes

    def read_then_save(make_plan):
        read = plan_with_hashes(make_plan)
        edit_unseen(path)
        return read

    edit_unseen(path)
    monkeypatch.setattr(pipeline, "plan_with_hashes", read_then_save)
    monkeypatch.setattr(rerun, "last_change_in", lambda stamp: 0)
    gpu_thyro.run(first.out.with_name("study.toml"), first.out, **HERE)
    with pytest.raises(RanAgain):
        again(first, monkeypatch)


@pytest.mark.parametrize(("seconds_ago", "is_settled"), [(0, False), (3, True)])
def test_a_file_just_saved_on_a_disk_that_counts_whole_seconds_is_not_trusted(
    tmp_path, monkeypatch, seconds_ago, is_settled
):
    inputs = rerun.InputsSeen(datetime.now(UTC))
    saved_ns = (int(time.time()) - seconds_ago) * 10**9
    monkeypatch.setattr(rerun, "stamp_of", lambda path: [100, saved_ns, saved_ns, 1])
    inputs.add_files([tmp_path / "sheet.csv"])
    assert inputs.are_settled == is_settled


def test_a_run_whose_receipt_finds_no_room_has_still_succeeded(first, monkeypatch):
    def save(cache, *arguments, save=Cache.save, **notes):
        if cache.folder.name == "receipt":
            raise OSError(errno.ENOSPC, "No space left on device")
        return save(cache, *arguments, **notes)

    edit_unseen(study := first.out.with_name("study.toml"))
    monkeypatch.setattr(Cache, "save", save)
    assert gpu_thyro.run(study, first.out, **HERE).summary == first.summary
    with pytest.raises(RanAgain):
        again(first, monkeypatch)


def test_charts_of_earlier_patients_leave_the_cache_even_if_none_is_drawn(first):
    kept = Cache(first.out / ".gpu_thyro/figures").save("earlier", {})
    edit_unseen(study := first.out.with_name("study.toml"))
    gpu_thyro.run(study, first.out, **HERE)
    assert not kept.path.exists()


@pytest.mark.print_copies
def test_only_the_charts_whose_data_changed_are_drawn_again(tmp_path, monkeypatch):
    drawn = []

    def render(chart):
        drawn.append(chart.name)
        return dict.fromkeys(("png", *chart.formats), repr(len(drawn)).encode())

    monkeypatch.setattr(printing, "render", render)
    for more in ("", "", "threshold = 0.1"):
        drawn.clear()
        study = write_sheet(tmp_path, clinical_sheet(24), CLINICAL, validation=f"{FOLDS}\n{more}")
        gpu_thyro.run(study, tmp_path / "out", **HERE)
        if not more and not any(computed(tmp_path / "out")):
            assert drawn == []
    assert "roc" in drawn
    assert "odds_ratios" not in drawn
    drawn.clear()
    clinical_sheet(1).to_csv(one := tmp_path / "one.csv", index=False)
    new = gpu_thyro.predict(tmp_path / "out/model", one, tmp_path / "new", **HERE)
    assert drawn == []
    nomogram = "clinical/figures/nomogram.pdf"
    assert files_of(new.out)[nomogram] == files_of(tmp_path / "out")[nomogram]


def test_tables_come_back_with_their_types_or_are_not_stored():
    table = pd.DataFrame(
        {
            "text": ["007", None, "=1"],
            "single": np.float32([0.1, np.nan, np.inf]),
            "count": pd.array([1, None, 3], "Int64"),
            "mixed": [1.5, "a", None],
            1.5: [True, False, True],
        }
    )
    tables = {"whole": table, "part": table[1:], "empty": table[:0]}
    for name, found in tables_from(stored_tables(tables)).items():
        pd.testing.assert_frame_equal(found, tables[name], check_exact=True)
    assert stored_tables({"sets": pd.DataFrame({"cells": [{1}]})}) is None
