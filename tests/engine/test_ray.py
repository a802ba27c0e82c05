"""A real, private Ray. These tests share one, because it is slow to start."""

import ipaddress
import os
import subprocess
import sys
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from unittest import mock

import psutil
import pytest

from gpu_thyro.compute.device import probe_cuda
from gpu_thyro.engine.placement import Flags, place_work
from gpu_thyro.engine.ray.actors import RayActors
from gpu_thyro.engine.ray.connection import private_ray
from gpu_thyro.engine.workers import Failure, Work
from gpu_thyro.errors import RunError
from tests.cluster.watch import survivors
from tests.engine import tasks

HOME = str(Path.home())


@pytest.fixture(scope="module")
def ray_folder():
    environment, earlier = dict(os.environ), set(psutil.Process().children(True))
    with mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parents[2])):
        with private_ray(cpus=2, gpus=1):
            folder, processes = Path(os.environ["RAY_TMPDIR"]), set(psutil.Process().children(True))
            yield folder
        assert "RAY_AUTH_TOKEN" not in os.environ.keys() - environment.keys()
    assert not folder.exists()
    assert not survivors(processes - earlier)


@pytest.fixture
def run(ray_folder):
    with closing(RayActors(nullcontext, most=None)) as actors:

        def results(work, device="cpu"):
            done = dict(actors.map([Work(task, device) for task in work], lambda *_: None))
            return [done[number] for number in range(len(work))]

        yield results


def test_actors_live_long_and_are_told_their_device(run):
    results = run([tasks.identify] * 6) + run([tasks.identify] * 6)
    processes = {pid for pid, *_ in results}
    assert len(processes) <= 2
    assert os.getpid() not in processes
    assert {tuple(rest) for _, *rest in results} == {("cpu", 1, HOME)}


def test_it_listens_on_loopback_only_behind_a_token(run, ray_folder):
    run([tasks.identify])
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [own for own in psutil.net_connections() if own.pid in {each.pid for each in family}]
    assert any(own.status == psutil.CONN_LISTEN for own in sockets)
    for own in sockets:
        for end in filter(None, (own.laddr, own.raddr)):
            assert ipaddress.ip_address(end.ip.removeprefix("::ffff:")).is_loopback
    (gcs,) = (process for process in family if process.name() == "gcs_server")
    assert gcs.environ()["RAY_AUTH_MODE"] == "token"
    assert Path(gcs.environ()["HOME"], "ray_bootstrap_config.yaml").exists()
    assert ray_folder.stat().st_mode & 0o777 == 0o700


def test_a_crash_costs_only_its_own_task(run, tmp_path):
    lost, recovered, fine = run(
        [tasks.crash, partial(tasks.crash_once, tmp_path / "m"), tasks.identify]
    )
    assert (type(lost), recovered, fine[1]) == (Failure, "recovered", "cpu")


def test_errors_come_back_and_stay_out_of_the_logs(run, ray_folder):
    with pytest.raises(RuntimeError, match="patient-4711"):
        run([partial(tasks.complain, "patient-4711")])
    logs = [path for path in ray_folder.rglob("*") if path.is_file()]
    assert logs
    assert not [path for path in logs if b"patient-4711" in path.read_bytes()]


@pytest.mark.skipif(probe_cuda().gpus > 0, reason="this machine's GPU works")
def test_an_actor_verifies_its_own_gpu(run):
    with pytest.raises(RunError, match="GPU that does not work"):
        run([tasks.identify], device="cuda")


def test_auto_shares_the_ray_that_a_program_has(ray_folder):
    with place_work(Flags("cpu", "auto")) as placement:
        assert placement.ray == "cluster"
    assert sys.modules["ray"].is_initialized()


def test_a_cluster_is_joined_by_its_address(ray_folder):
    address = sys.modules["ray"].get_runtime_context().gcs_address
    program = f"""
from gpu_thyro.engine.placement import Flags, place_work
from gpu_thyro.engine.workers import Work
from tests.engine import tasks
with place_work(Flags("cpu", "{address}", 1)) as placement:
    for _, result in placement.workers.map([Work(tasks.identify)], lambda *_: None):
        print(placement.ray, result[1])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == [
        "cluster",
        "cpu",
    ]


def test_ray_imported_with_its_own_defaults_is_never_started():
    program = """
import ray
from gpu_thyro.engine.ray.connection import private_ray
ray.init = lambda **options: exit("started")
private_ray(1, 0).__enter__()
"""
    clean = {name: value for name, value in os.environ.items() if not name.startswith("RAY_")}
    result = subprocess.run(
        [sys.executable, "-c", program], env=clean, capture_output=True, text=True
    )
    assert "every network interface" in result.stderr
