"""A large cube in pieces, and faults that need no cluster."""

import errno
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gpu_thyro
from gpu_thyro import hashing
from gpu_thyro.engine import passes
from gpu_thyro.engine.local.workers import LocalWorkers
from gpu_thyro.maldi.imzml import cube, memo
from gpu_thyro.maldi.processing import scan
from tests.cubes import extracted, patient_spectra, write_cohort, write_cube
from tests.studies import HERE, computed, results_of, write_study


def stored_extracts(out):
    arrays = (dict(np.load(path)) for path in out.glob(".gpu_thyro/results/*.npz"))
    return {
        own["tic"].tobytes(): own["mean_intensity"].tobytes() for own in arrays if "region" in own
    }


def test_a_cube_shared_among_workers_gives_the_same_bytes(tmp_path, monkeypatch):
    for module in ("imzml.cube", "processing.scan", "paper.extract"):
        monkeypatch.setattr(f"gpu_thyro.maldi.{module}.SEGMENT_PIXELS", 16)
    monkeypatch.setattr(scan, "CPU_CHUNK_POINTS", 20_000)
    rows = write_cohort(tmp_path, training=6, validation=0, pixels=3)
    spectra = patient_spectra(0, pixels=150)
    spectra[[0, 40]] = 0
    write_cube(Path(rows[0]["file"]), spectra)
    study = write_study(tmp_path, rows, validation="repeats = 1", maldi='level = "pixel"')
    whole = gpu_thyro.run(study, tmp_path / "whole", **HERE).out

    monkeypatch.setattr(passes, "LEAST_PIECE_BYTES", 300_000)
    monkeypatch.setattr(LocalWorkers, "readers", lambda *_: 4)
    shared = gpu_thyro.run(study, tmp_path / "shared", **HERE).out
    stages = {
        own["stage"]: own["items"]
        for own in json.loads((shared / "run.json").read_text())["stages"]
    }
    assert (stages["maldi extract"], stages["maldi maps"]) == (5 + 6 + 1, 5 + 6)
    assert results_of(shared) == results_of(whole)
    assert stored_extracts(shared) == stored_extracts(whole)
    assert not any(computed(gpu_thyro.run(study, shared, **HERE).out))


@pytest.mark.parametrize("is_cut", [False, True])
def test_a_checksum_is_verified_once_for_the_same_content(tmp_path, monkeypatch, is_cut):
    path = write_cube(tmp_path / "a.imzML", patient_spectra(0, pixels=8))
    if is_cut:
        monkeypatch.setattr(passes, "LEAST_PIECE_BYTES", 30_000)
        monkeypatch.setattr(LocalWorkers, "readers", lambda *_: 2)
    verified, finish = [], hashing._Checksum.finish
    monkeypatch.setattr(
        hashing._Checksum, "finish", lambda self: verified.append(1) or finish(self)
    )

    def extract(setting):
        study = write_study(tmp_path, [{"sample": "a", "file": str(path)}], maldi=setting)
        return gpu_thyro.extract(study, tmp_path / "out", **HERE).failed

    assert (extract("verify_checksum = false"), len(verified)) == ([], 0)
    assert (extract(""), len(verified)) == ([], 1)
    binary = path.with_suffix(".ibd")
    binary.touch()
    assert (extract("signal_to_noise = 4"), len(verified)) == ([], 1)
    content = bytearray(binary.read_bytes())
    content[len(content) // 2] ^= 1
    binary.write_bytes(content)
    for _ in range(2):
        assert "does not match the checksum" in extract("")[0].reason


def test_a_cubes_constants_go_to_the_card_once_and_its_spectra_from_pinned_memory(
    tmp_path, host_card, monkeypatch
):
    monkeypatch.setattr(scan, "GPU_CHUNK_POINTS", 6000)
    path = write_cube(tmp_path / "a.imzML", patient_spectra(0, pixels=8))
    extracted(path, device="cuda", threads=1)
    host_card.copies.clear()
    extracted(path, device="cuda", threads=1)
    uploads = [(copy.size, copy.is_pinned) for copy in host_card.copies if copy.direction == "up"]
    # The first pixel is tried alone, and then come four chunks of two.
    assert uploads == [(12_000, True)] + [(24_000, True)] * 4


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
    close, closed = zipfile.ZipFile.close, []

    def filling(archive):
        is_written = archive.fp is not None and archive.mode == "w"
        close(archive)
        if is_written:
            closed.append(path := Path(archive.filename))
            if len(closed) >= fails_at:
                path.write_bytes(path.read_bytes()[:100])
                raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):  # noqa: PT012
        patch.setattr(zipfile.ZipFile, "close", filling)
        gpu_thyro.run(study, tmp_path / "out", **HERE)
    assert not results_of(tmp_path / "out")
    assert not list(tmp_path.rglob("partial-*"))
    gpu_thyro.run(study, tmp_path / "out", **HERE)
    assert sum(computed(tmp_path / "out")) == 6 + 4 + 6 - (fails_at - 1)
