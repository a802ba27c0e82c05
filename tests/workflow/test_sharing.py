"""A large cube in pieces, and faults that need no cluster."""

import errno
import json
from pathlib import Path

import numpy as np
import pytest

import gpu_thyro
from gpu_thyro.engine.workers import ThisProcess
from gpu_thyro.maldi.imzml import cube, memo
from gpu_thyro.maldi.processing import scan
from gpu_thyro.workflow import splitting
from tests.cubes import extracted, patient_spectra, write_cohort, write_cube
from tests.studies import HERE, computed, results_of, write_study


def stored_extracts(out):
    arrays = (dict(np.load(path)) for path in out.glob(".gpu_thyro/results/*.npz"))
    return {
        own["tic"].tobytes(): own["mean_intensity"].tobytes() for own in arrays if "region" in own
    }


def test_a_cube_shared_among_workers_gives_the_same_bytes(tmp_path, monkeypatch):
    for module in ("imzml.cube", "processing.scan", "extract"):
        monkeypatch.setattr(f"gpu_thyro.maldi.{module}.SEGMENT_PIXELS", 16)
    monkeypatch.setattr(scan, "CPU_CHUNK_POINTS", 20_000)
    rows = write_cohort(tmp_path, training=6, validation=0, pixels=3)
    spectra = patient_spectra(0, pixels=150)
    spectra[[0, 40]] = 0
    write_cube(Path(rows[0]["file"]), spectra)
    study = write_study(tmp_path, rows, validation="repeats = 1", maldi='level = "pixel"')
    whole = gpu_thyro.run(study, tmp_path / "whole", **HERE).out

    monkeypatch.setattr(splitting, "LEAST_PIECE_BYTES", 300_000)
    monkeypatch.setattr(ThisProcess, "processes", lambda *_: 4)
    shared = gpu_thyro.run(study, tmp_path / "shared", **HERE).out
    stages = {
        own["stage"]: own["items"]
        for own in json.loads((shared / "run.json").read_text())["stages"]
    }
    assert (stages["maldi extract"], stages["maldi apply"]) == (5 + 6 + 1, 5 + 6)
    assert results_of(shared) == results_of(whole)
    assert stored_extracts(shared) == stored_extracts(whole)
    assert not any(computed(gpu_thyro.run(study, shared, **HERE).out))


def test_an_index_is_parsed_once_whatever_the_settings(tmp_path, monkeypatch):
    path = write_cube(tmp_path / "a.imzML", patient_spectra(0, pixels=120))
    rows = [{"sample": "a", "file": str(path)}]
    first = results_of(gpu_thyro.extract(write_study(tmp_path, rows), tmp_path / "out", **HERE).out)
    monkeypatch.setattr(memo, "read_header", None)
    study = write_study(tmp_path, rows, maldi="pixels_per_cube = 7")
    assert results_of(gpu_thyro.extract(study, tmp_path / "out", **HERE).out) == first
    assert computed(tmp_path / "out") == [1]
    assert len(cube.read_imzml(path)) == 120


@pytest.mark.parametrize("most_bytes", [50_000, 5000])
def test_a_card_that_runs_out_of_memory_gets_smaller_chunks(tmp_path, host_card, most_bytes):
    path = write_cube(tmp_path / "a.imzML", patient_spectra(0, pixels=5))
    host_card.largest_array_bytes = most_bytes
    on_card, on_cpu = (extracted(path, device=own).arrays for own in ("cuda", "cpu"))
    assert host_card.refusals
    assert ("normalise" in host_card.launched) == (most_bytes > 12_000)
    # The devices add up an area in different orders, in float64.
    np.testing.assert_allclose(on_card["tic"], on_cpu["tic"], rtol=1e-13)
    assert all(np.array_equal(on_card[name], on_cpu[name]) for name in on_cpu.keys() - {"tic"})


@pytest.mark.parametrize("fails_at", [2, 9, 14])
def test_after_a_full_disk_the_same_command_resumes(tmp_path, monkeypatch, fails_at):
    study = write_study(tmp_path, write_cohort(tmp_path, 6, 0, pixels=2), validation="repeats = 1")
    save, calls = np.savez, []

    def filling(path, **arrays):
        calls.append(save(path, **arrays))
        if len(calls) >= fails_at:
            path.write_bytes(path.read_bytes()[:100])
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(np, "savez", filling)
        gpu_thyro.run(study, tmp_path / "out", workers=1, **HERE)
    assert not results_of(tmp_path / "out")
    assert not list(tmp_path.rglob("partial-*"))
    gpu_thyro.run(study, tmp_path / "out", **HERE)
    assert sum(computed(tmp_path / "out")) == 6 + 4 + 6 - (fails_at - 1)
