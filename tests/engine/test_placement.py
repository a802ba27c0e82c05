"""What the flags mean, and when `auto` takes a GPU."""

import pytest

import gpu_thyro
from gpu_thyro.compute.pace import Pace, Workload
from gpu_thyro.engine import placement
from gpu_thyro.engine.placement import Flags, place_work
from gpu_thyro.errors import InputError
from gpu_thyro.maldi import passes
from tests.cubes import write_cohort
from tests.studies import stages_of, write_study

GIGABYTE = 10**9
PACE = Pace(on_cpu=2.0, feeding_gpu=0.5, on_card=0.1, serial=0.0, start_seconds=3.0)
LARGE, SMALL = Workload(PACE, 100 * GIGABYTE, GIGABYTE), Workload(PACE, GIGABYTE, GIGABYTE)


def test_a_gpu_must_repay_its_start_and_beat_all_the_cores_that_it_leaves_idle():
    assert LARGE.is_faster_on_gpu(cpu_cores=4, gpu_cores=4)
    assert not SMALL.is_faster_on_gpu(cpu_cores=4, gpu_cores=4)
    assert not LARGE.is_faster_on_gpu(cpu_cores=64, gpu_cores=4)
    assert not LARGE.is_faster_on_gpu(cpu_cores=64, gpu_cores=64, cards=1)
    assert LARGE.is_faster_on_gpu(cpu_cores=32, gpu_cores=32, cards=8)
    assert not LARGE.is_faster_on_gpu(cpu_cores=4, gpu_cores=0, cards=0)


def test_no_gpu_speeds_up_one_file_that_waits_for_its_checksum():
    one_file = Workload(
        Pace(2.0, 0.5, 0.1, serial=0.6, start_seconds=0), 100 * GIGABYTE, 100 * GIGABYTE
    )
    assert not one_file.is_faster_on_gpu(cpu_cores=8, gpu_cores=8)


def test_auto_leaves_the_card_untouched_until_a_step_gains_from_it(host_card):
    with place_work(Flags(ray="off", workers=4)) as placed:
        for libraries, workload in ((["cupy"], SMALL), (["cupy"], None), ([], LARGE)):
            assert placed.choose("Test", libraries, workload).device == "cpu"
        assert (host_card.launched, placed.summary.device) == ([], "cpu")
        assert placed.choose("Test", ["cupy"], LARGE).device == placed.summary.device == "cuda"
        assert placed.choose("Test", ["cupy", "no_such_library"], LARGE).is_degraded


def test_the_flags_mean_what_they_say_whatever_the_size(host_card):
    with place_work(Flags("cpu", "off")) as placed:
        assert placed.choose("Test", ["cupy"], LARGE).device == "cpu"
    with place_work(Flags("cuda", "off")) as placed:
        assert placed.choose("Test", ["cupy"], SMALL).device == "cuda"
        with pytest.raises(InputError, match="needs no_such_library"):
            placed.choose("Test", ["no_such_library"])


@pytest.mark.parametrize(
    ("flags", "workload", "ray"),
    [
        (Flags(workers=4), LARGE, "local"),
        (Flags(workers=4), SMALL, "off"),
        (Flags("cpu"), LARGE, "off"),
    ],
)
def test_several_gpus_are_worth_a_ray_only_for_work_that_will_use_them(
    monkeypatch, flags, workload, ray
):
    monkeypatch.setattr(placement, "count_gpus", lambda: 2)
    with place_work(flags, [workload]) as placed:
        assert placed.ray == ray


@pytest.mark.parametrize(
    ("options", "has_gain", "expected"),
    [
        ({}, False, ["cpu numba", "cpu sklearn", "cpu numba"]),
        ({}, True, ["cuda cupy", "cpu sklearn", "cuda cupy"]),
        ({"device": "cuda"}, False, ["cuda cupy", "cpu sklearn", "cuda cupy"]),
        ({"trainer": "cuml"}, False, ["cpu numba", "cuda cuml", "cpu numba"]),
    ],
)
def test_a_run_records_where_each_step_went(
    tmp_path, host_card, monkeypatch, options, has_gain, expected
):
    pace = Pace(1e9 if has_gain else 0, 1, 1, 0, start_seconds=1)
    monkeypatch.setattr(passes, "PACES", dict.fromkeys(passes.PACES, pace))
    study = write_study(tmp_path, write_cohort(tmp_path, 6, 0, pixels=1), validation="repeats = 1")
    out = gpu_thyro.run(study, tmp_path / "out", ray="off", workers=1, **options).out
    assert [f"{stage['device']} {stage['library']}" for stage in stages_of(out)] == expected
    assert ("cuml" in host_card.launched) == ("trainer" in options)
    assert ("sum_radial_kernels" in host_card.launched) == (expected[2] == "cuda cupy")


def test_flags_that_cannot_be_met_are_refused(host_card, monkeypatch):
    with pytest.raises(InputError, match="'locl'"):
        Flags(ray="locl")
    with pytest.raises(InputError, match="cuml needs a GPU"):
        Flags("cpu", trainer="cuml")
    monkeypatch.setattr(placement, "is_installed", lambda library: library != "cuml")
    with (
        pytest.raises(InputError, match="needs cuML"),
        place_work(Flags(ray="off", trainer="cuml")),
    ):
        pass
