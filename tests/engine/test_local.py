"""The workers of one machine. Tasks that wait for each other prove that they overlap."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial

import psutil
import pytest

import gpu_thyro
from gpu_thyro.compute.device import CudaProbe
from gpu_thyro.engine.local import forks, relief, standby, under_way
from gpu_thyro.engine.local import workers as local
from gpu_thyro.engine.local.workers import LocalWorkers
from gpu_thyro.engine.workers import Failure, Work
from tests.cluster.watch import survivors, wait_until
from tests.cubes import write_cohort
from tests.engine import tasks
from tests.studies import HERE, ROOT, results_of, write_study


def results(workers, works):
    done = dict(workers.map(works, lambda *_: None))
    return [done[number] for number in range(len(works))]


def meeting(folder, count, task=tasks.meet):
    folder.mkdir()
    return [partial(task, folder, str(number), count) for number in range(count)]


@pytest.fixture
def spawning(monkeypatch):
    monkeypatch.setattr(under_way, "can_fork", lambda: False)


@pytest.fixture
def forking(monkeypatch):
    """The suite's own process may have threads, none of which holds a lock that these tasks use."""
    if sys.platform != "linux":
        pytest.skip("only Linux forks")
    for module in (forks, under_way, standby):
        monkeypatch.setattr(module, "can_fork", lambda: True)


@pytest.fixture(params=["forking", "spawning"])
def either_way(request):
    request.getfixturevalue(request.param)


@pytest.mark.parametrize("size", [None, 100], ids=["fits", "many files"])
def test_forks_share_tasks_that_cannot_be_pickled_and_leave_no_thread(tmp_path, forking, size):
    first = [lambda *given, task=task: task(*given) for task in meeting(tmp_path / "first", 3)]
    works = [Work(task, size=size, is_portable=False) for task in first + [tasks.identify] * 9]
    threads = threading.active_count()
    with closing(LocalWorkers(3)) as workers:
        found = results(workers, works)
        assert threading.active_count() <= threads
        blas = results(workers, list(map(Work, meeting(tmp_path / "blas", 3, tasks.blas_threads))))
    others = {pid for pid, *_ in found} - {os.getpid()}
    assert (len(others), blas) == (2, [{1}] * 3)
    assert not any(map(psutil.pid_exists, others))


@pytest.mark.parametrize(
    ("apart", "raised"),
    [
        (partial(tasks.complain, "odd"), ValueError),
        (lambda *_: threading.Lock(), TypeError),
        (tasks.fail_in_a_codec, RuntimeError),
    ],
    ids=["raises", "cannot be sent", "cannot be received"],
)
def test_a_fault_in_a_fork_is_raised_with_its_trace(tmp_path, forking, apart, raised):
    def task(meet, *given, driver=os.getpid()):  # noqa: B008
        meet(*given)
        return None if os.getpid() == driver else apart(*given)

    works = [Work(partial(task, meet)) for meet in meeting(tmp_path / "both", 2)]
    with closing(LocalWorkers(2)) as workers, pytest.raises(raised, match="In a worker"):
        results(workers, works)


def test_a_process_with_a_second_thread_or_with_cuda_is_not_forked(monkeypatch):
    monkeypatch.setattr(sys, "platform", "linux")
    for library in ("ray", "cupy"):
        monkeypatch.delitem(sys.modules, library, raising=False)
    for threads, expected in ((2, False), (1, True)):
        monkeypatch.setattr(threading, "active_count", lambda threads=threads: threads)
        assert forks.can_fork() == expected
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert not forks.can_fork()


@pytest.mark.parametrize("dies", [False, True])
def test_a_standby_gets_ready_apart_and_shares_its_tasks(tmp_path, forking, dies):
    get_ready = partial(tasks.crash, None, None) if dies else (tmp_path / "ready").touch
    with standby.standing_by(2, get_ready) as process:
        found = dict(process.begin(list(map(Work, meeting(tmp_path / "both", 2)))))
    if dies:
        assert list(map(type, found.values())) == [Failure] * 2
    else:
        assert len({pid for pid, *_ in found.values()} - {os.getpid()}) == 2
        assert (tmp_path / "ready").exists()


def test_spawned_processes_are_kept_and_have_one_blas_thread_each(tmp_path, spawning):
    with closing(LocalWorkers(3)) as workers:
        first, second = (
            {pid for pid, *_ in results(workers, list(map(Work, meeting(tmp_path / name, 3))))}
            for name in ("first", "second")
        )
        threads = results(
            workers, list(map(Work, meeting(tmp_path / "blas", 3, tasks.blas_threads)))
        )
        others = [psutil.Process(pid) for pid in first - {os.getpid()}]
    assert (len(others), first) == (2, second)
    assert threads == [{1}] * 3
    assert not survivors(others)


def test_processes_start_for_expected_fits_while_files_are_read(monkeypatch, spawning):
    monkeypatch.setattr(local, "SPAWN_AFTER_SECONDS", 0)
    with closing(LocalWorkers(4)) as workers:
        a_file = [Work(lambda device, progress: None, size=1)]
        results(workers, a_file)
        assert not workers._spawned.processes
        workers.expect(2, None)
        results(workers, a_file)
        assert len(workers._spawned.processes) == 2


@pytest.mark.parametrize(("cores", "is_daemon"), [(1, False), (2, True)])
def test_one_worker_or_a_daemon_starts_no_process(monkeypatch, either_way, cores, is_daemon):
    monkeypatch.setattr(local, "SPAWN_AFTER_SECONDS", 0)
    monkeypatch.setattr(multiprocessing.current_process(), "daemon", is_daemon)
    with closing(LocalWorkers(cores)) as workers:
        assert {pid for pid, *_ in results(workers, [Work(tasks.identify)] * 5)} == {os.getpid()}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_as_many_files_are_in_flight_as_there_are_cores(tmp_path, spawning, device):
    works = [Work(task, device, size=100) for task in meeting(tmp_path / "files", 4)]
    with closing(LocalWorkers(4)) as workers:
        assert {found[:2] for found in results(workers, works)} == {(os.getpid(), device)}
        (alone,) = results(workers, [Work(tasks.identify, device, size=100)])
    assert alone[2] == 4


@pytest.mark.parametrize(
    ("free_gigabytes", "is_exclusive", "expected_forks"),
    [(80, False, 3), (9, False, 2), (1, False, 1), (80, True, 1)],
)
def test_a_card_is_fed_by_every_core_from_the_forks_that_it_has_room_for(
    tmp_path, forking, host_card, free_gigabytes, is_exclusive, expected_forks
):
    host_card.free_bytes, host_card.is_exclusive = free_gigabytes << 30, is_exclusive
    files = [Work(task, "cuda", size=100) for task in meeting(tmp_path / "files", 10)]
    with closing(LocalWorkers(10)) as workers:
        assert workers.probe_gpus().gpus == 1
        processes, kinds, threads, _ = map(set, zip(*results(workers, files), strict=True))
        ((*_, threads_alone, _),) = results(workers, [Work(tasks.identify, "cuda", size=100)])
    assert (len(processes), kinds, threads, threads_alone) == (expected_forks, {"cuda"}, {1}, 10)
    assert (os.getpid() in processes, host_card.launched) == (False, [])


def test_this_process_takes_the_cards_work_once_its_forks_have_died(forking):
    with closing(LocalWorkers(1)) as workers:
        lost, later = results(workers, [Work(tasks.crash, "cuda"), Work(tasks.identify, "cuda")])
    assert (type(lost), later[:2]) == (Failure, (os.getpid(), "cuda"))


def test_a_result_that_cannot_be_received_stops_the_work_and_does_not_hang_it(forking):
    class Unreadable:
        def __reduce__(self):
            return int, ("not a number",)

    with closing(LocalWorkers(2)) as workers, pytest.raises(ValueError, match="not a number"):
        results(workers, [Work(lambda device, progress: Unreadable(), "cuda")])


def test_a_fork_tells_of_its_progress(tmp_path, forking):
    def task(device, progress):
        progress(0.5)
        wait_until((tmp_path / "seen").exists)

    def on_progress(number, share):
        if share == 0.5:
            (tmp_path / "seen").touch()

    with closing(LocalWorkers(2)) as workers:
        assert list(workers.map([Work(task, "cuda", size=100)], on_progress)) == [(0, None)]


def relieved_files(folder, device, task=tasks.wait_for_relief):
    """Files that keep this process's threads busy until one of them has run in another."""
    return [Work(partial(task, folder / "apart", os.getpid()), device, size=100)] * 2000


@pytest.fixture
def early_relief(monkeypatch, spawning):
    monkeypatch.setattr(relief, "LEAST_THREADS", 2)
    monkeypatch.setattr(relief, "LEAST_BUSY_SECONDS", 0)


def test_lasting_files_are_shared_with_processes_where_there_is_no_forking(tmp_path, early_relief):
    with closing(LocalWorkers(2)) as workers:
        found = results(workers, relieved_files(tmp_path, "cpu"))
        (other,) = {pid for pid, *_ in found} - {os.getpid()}
        other = psutil.Process(other)
    assert not survivors([other])


def test_a_file_that_kills_its_relief_fails_alone(tmp_path, early_relief):
    with closing(LocalWorkers(2)) as workers:
        found = results(workers, relieved_files(tmp_path, "cpu", tasks.crash_the_relief))
    assert sum(isinstance(result, Failure) for result in found) == 1


def test_a_process_that_cannot_use_the_card_is_given_no_file_for_it(monkeypatch):
    monkeypatch.setattr(relief, "probe_cuda", lambda: CudaProbe(0, "it has no memory left"))
    assert [relief._get_ready(None, [], kind) for kind in ("cpu", "cuda")] == [True, False]


def test_fits_on_a_gpu_overlap_each_other_and_the_fits_on_the_cpu(tmp_path, either_way, host_card):
    works = map(Work, meeting(tmp_path / "fits", 3), ("cuda", "cuda", "cpu"))
    with closing(LocalWorkers(2)) as workers:
        workers.probe_gpus()
        assert [found[1] for found in results(workers, list(works))] == ["cuda", "cuda", "cpu"]


def test_a_process_that_dies_fails_its_own_task_and_no_other(tmp_path, either_way):
    works = [
        Work(partial(tasks.meet_then_crash_apart, tmp_path, name, os.getpid())) for name in "ab"
    ]
    with closing(LocalWorkers(2)) as workers:
        here, apart, later = results(workers, [*works, Work(tasks.identify)])
    assert ({type(here), type(apart)}, later[0]) == ({type(None), Failure}, os.getpid())


# Each fit, in the driver and in its worker, stays in native code where no signal is looked at.
STUCK = """
import hashlib, os, sys
from pathlib import Path
from gpu_thyro.cli import main
from gpu_thyro.workflow.stages import validate

def stuck(learner, training, folder=Path(sys.argv.pop())):
    (folder / str(os.getpid())).touch()
    hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

validate._fit = stuck
main()
"""


# Any second thread rules out forking.
IN_A_NOTEBOOK = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill"])
@pytest.mark.parametrize("first", ["", IN_A_NOTEBOOK], ids=["forking", "spawning"])
def test_a_stopped_run_waits_for_no_fit_and_leaves_no_process(tmp_path, how, first):
    study, begun = write_study(tmp_path, write_cohort(tmp_path, 6, 0, pixels=2)), tmp_path / "begun"
    begun.mkdir()
    line = [
        sys.executable,
        "-c",
        first + STUCK,
        "run",
        study,
        "--out",
        tmp_path / "out",
        "--workers",
        "2",
        begun,
    ]
    with psutil.Popen(line, cwd=ROOT, stderr=subprocess.PIPE, text=True, process_group=0) as driver:
        try:
            wait_until(lambda: len(list(begun.iterdir())) == 2)
            family = driver.children(recursive=True)
            # A terminal sends Ctrl-C to the whole group.
            (os.killpg if how == signal.SIGINT else os.kill)(driver.pid, how)
            said = driver.communicate(timeout=60)[1]
        finally:
            if driver.poll() is None:
                driver.kill()
    assert not survivors(family)
    if how == signal.SIGINT:
        assert (driver.returncode, said.splitlines()[-1]) == (
            1,
            "Interrupted. The same command resumes.",
        )
        assert "Traceback" not in said


@pytest.mark.print_copies
def test_a_script_needs_no_main_guard_and_gets_one_workers_bytes(tmp_path):
    study = write_study(
        tmp_path, write_cohort(tmp_path, 8, 2, pixels=2), validation="permutations = 40"
    )
    script = tmp_path / "script.py"
    call = f"gpu_thyro.run({str(study)!r}, {str(tmp_path / 'two')!r}, workers=2)"
    script.write_text(f"import gpu_thyro\nprint('once')\n{call}")
    ended = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "once\n", "")
    assert results_of(tmp_path / "two") == results_of(
        gpu_thyro.run(study, tmp_path / "one", **HERE).out
    )
