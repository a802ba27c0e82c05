"""A real, private Ray with four cores and one logical GPU, whose kernels run on the host."""

import os
from contextlib import closing, nullcontext
from functools import partial
from unittest import mock

import pytest

from gpu_thyro.engine.ray.actors import RayActors
from gpu_thyro.engine.ray.connection import private_ray
from gpu_thyro.engine.workers import Failure, Work
from tests.engine import tasks
from tests.studies import ROOT

CORES = 4


@pytest.fixture(scope="module")
def run():
    with (
        mock.patch.dict(os.environ, PYTHONPATH=f"{ROOT}/tests/cluster/on_nodes:{ROOT}"),
        private_ray(cpus=CORES, gpus=1),
        closing(RayActors(nullcontext, most=None)) as actors,
    ):

        def results(works):
            done = dict(actors.map(works, lambda *_: None))
            return [done[number] for number in range(len(works))]

        yield results


def test_a_gpu_actor_has_a_file_in_flight_for_each_core_and_outlives_a_cpu_stage(run, tmp_path):
    files = [Work(partial(tasks.meet, tmp_path, name, CORES), "cuda", size=100) for name in "abcd"]
    ((actor, kind),) = {found[:2] for found in run(files)}
    (fit,) = run([Work(tasks.identify)])
    (large,) = run([Work(tasks.identify, "cuda", size=100)])
    assert (kind, fit[1], large[:3]) == ("cuda", "cpu", (actor, "cuda", CORES))
    assert fit[0] != actor


def test_fits_on_the_gpu_and_on_the_cpu_run_side_by_side(run, tmp_path):
    devices = ("cuda", "cuda", "cpu")
    fits = [
        Work(partial(tasks.meet, tmp_path, name, 3), on)
        for name, on in zip("abc", devices, strict=True)
    ]
    assert tuple(found[1] for found in run(fits)) == devices


def test_a_file_that_crashes_the_actor_costs_none_of_those_beside_it(run, tmp_path):
    beside = [partial(tasks.outlive_a_crash, tmp_path, name) for name in "ab"]
    works = [
        Work(task, "cuda", 100)
        for task in (partial(tasks.crash_among_others, tmp_path, 3), *beside)
    ]
    lost, *spared = run(works)
    assert (type(lost), spared) == (Failure, ["a", "b"])


def test_a_gpu_actor_shares_lasting_files_with_processes_that_use_its_card(run, tmp_path):
    (actor,) = run([Work(tasks.hasten_relief, "cuda")])
    file = Work(partial(tasks.wait_for_relief, tmp_path / "apart", actor), "cuda", size=100)
    found = run([file] * 600)
    assert {kind for _, kind, *_ in found} == {"cuda"}
    assert {pid for pid, *_ in found} > {actor}
