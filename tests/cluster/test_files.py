"""The deployment files, as far as they can be checked with no Docker, Kubernetes or Slurm."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from importlib.metadata import distribution, version
from pathlib import Path

import jsonschema
import kubernetes_validate
import pytest
import yaml

from gpu_thyro.engine.submission import stage_package
from gpu_thyro.workflow.modalities import TABLES

ROOT = Path(__file__).parents[2]


def parsed_by_ray(*commands):
    """In a process of its own, since this one must not import Ray with its default settings."""
    program = """
import json, sys
from ray.scripts.scripts import start
print(json.dumps([start.make_context("start", own).params for own in json.loads(sys.argv[1])]))
"""
    flags = [shlex.split(own.partition("ray start")[2]) for own in commands]
    return json.loads(subprocess.check_output([sys.executable, "-c", program, json.dumps(flags)]))


@pytest.mark.parametrize(
    "study", sorted(ROOT.glob("jobs/studies/*.toml")), ids=lambda own: own.name
)
def test_the_example_studies_are_valid(study):
    for name, table in tomllib.loads(study.read_text()).items():
        assert TABLES[name].model_validate(table)


def test_the_launcher_file():
    launcher = yaml.safe_load((ROOT / "cluster/launcher.yaml").read_text())
    schema = distribution("ray").locate_file("ray/autoscaler/ray-schema.json")
    jsonschema.validate(launcher, json.loads(schema.read_text()))
    commands = [*launcher["head_start_ray_commands"], *launcher["worker_start_ray_commands"]]
    assert all("RAY_AUTH_MODE=token" in own for own in commands)
    assert parsed_by_ray(*commands)[0]["dashboard_host"] == "127.0.0.1"


def test_the_kubernetes_file():
    job, policy = yaml.safe_load_all((ROOT / "cluster/rayjob.yaml").read_text())
    cluster = job["spec"]["rayClusterSpec"]
    assert (cluster["authOptions"], cluster["rayVersion"]) == ({"mode": "token"}, version("ray"))
    kubernetes_validate.validate(policy, "1.32", strict=True)
    for group in (cluster["headGroupSpec"], *cluster["workerGroupSpecs"]):
        pod = {"apiVersion": "v1", "kind": "Pod", **group["template"]}
        kubernetes_validate.validate(pod, "1.32", strict=True)
        assert pod["metadata"]["labels"] == policy["spec"]["podSelector"]["matchLabels"]
    assert (ROOT / job["spec"]["entrypoint"].split()[1].removeprefix("/opt/")).exists()


def test_the_image_gets_every_file_of_the_package(tmp_path):
    allowed = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.M)
    copied = {path.relative_to(ROOT) for pattern in allowed for path in ROOT.glob(pattern)}
    files = (path for path in stage_package(tmp_path).rglob("*") if path.is_file())
    assert {path.relative_to(tmp_path) for path in files} <= copied


def test_the_slurm_script_with_stand_ins_for_every_program(tmp_path):
    record = 'echo "$(basename "$0") $* [$RAY_AUTH_MODE ${#RAY_AUTH_TOKEN}]" >> calls'
    for name, body in {
        "scontrol": "printf 'a\\nb\\nc\\n'",
        "srun": 'while [[ $1 == --* ]]; do shift; done; exec "$@"',
        "ray": f"{record}; echo $$ >> pids; exec sleep 600",
        "python": "until [[ $(cat pids 2>/dev/null | wc -l) -ge $3 ]]; do sleep 0.05; done",
        "gpu-thyro": f"{record}; exit 3",
    }.items():
        (tmp_path / name).write_text(f"#!/usr/bin/env bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {
        "SLURM_JOB_ID": str(os.getpid()),
        "SLURM_JOB_NODELIST": "x",
        "SLURM_CPUS_PER_TASK": "8",
    }
    environment = os.environ | slurm | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    line = ["bash", ROOT / "cluster/slurm.sbatch", "my study.toml", "--out", "/shared/out"]
    assert subprocess.run(line, env=environment, cwd=tmp_path, timeout=60).returncode == 3

    calls = (tmp_path / "calls").read_text().splitlines()
    assert all(own.endswith("[token 64]") for own in calls)
    head, *workers = parsed_by_ray(*(own.removesuffix("[token 64]") for own in calls[:3]))
    assert (head["head"], head["include_dashboard"]) == (True, False)
    assert {own["address"] for own in workers} == {f"a:{head['port']}"}
    assert f"run my study.toml --out /shared/out --ray a:{head['port']}" in calls[3]
    assert not Path(head["temp_dir"]).exists()
    assert not [
        own for own in (tmp_path / "pids").read_text().split() if Path("/proc", own).exists()
    ]
