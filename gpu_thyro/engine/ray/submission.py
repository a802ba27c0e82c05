"""Sending a command to Ray's Jobs API, with this package's code and nothing else."""

import logging
import os
import secrets
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gpu_thyro.engine.ray.connection import environment
from gpu_thyro.errors import InputError, RunError

PACKAGE = Path(__file__).parents[2]
_CODE = (".py", ".pyi", ".cu", ".jinja")
_DATA = (
    "cytology/segmenter/CREDIT.md",
    "cytology/segmenter/graph.onnx",
    "cytology/segmenter/weights.npz",
    "report/fonts/DejaVuSansShort-Bold.ttf",
    "report/fonts/DejaVuSansShort.ttf",
    "report/fonts/LICENSE_DEJAVU",
    "report/tripod.csv",
    "ultrasound/convenience_sample.csv",
    "ultrasound/vocabulary.toml",
)
_POLL_SECONDS, _SILENCE_SECONDS = 1, 120


def stage_package(folder: Path, package: Path = PACKAGE) -> Path:
    """A copy to upload, since Ray would take every file in the package and follow its links."""
    for parent, _, names in os.walk(package, followlinks=False):
        for path in (Path(parent, name) for name in names):
            name = path.relative_to(package)
            if (path.suffix in _CODE or name.as_posix() in _DATA) and not path.is_symlink():
                (folder / package.name / name.parent).mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / package.name / name)
    if not (folder / package.name / "__init__.py").exists():
        raise RunError(
            "gpu_thyro is installed here as links. Add --no-upload to use the cluster's."
        )
    return folder / package.name


def _token() -> str:
    """The cluster's token, from where Ray's own commands take it."""
    if token := os.environ.get("RAY_AUTH_TOKEN", "").strip():
        return token
    named = os.environ.get("RAY_AUTH_TOKEN_PATH")
    path = Path(named or "~/.ray/auth_token").expanduser()
    return path.read_text().strip() if named or path.exists() else ""


class JobsApi:
    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise InputError(
                f"--address must be a URL, such as http://127.0.0.1:8265, not {address!r}."
            )
        if find_spec("aiohttp") is None:
            raise RunError('Submitting needs the cluster extra: pip install "gpu-thyro[cluster]".')
        from ray.job_submission import JobSubmissionClient

        self._address, token = address, _token()
        for chatty in ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging"):
            logging.getLogger(chatty).setLevel(logging.ERROR)
        # Otherwise RAY_ADDRESS would overrule the address that was given.
        with self._explained(), environment({"RAY_API_SERVER_ADDRESS": address}):
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            self._client: Any = JobSubmissionClient(address, headers=headers)

    def submit(self, arguments: Sequence[str], *, upload: bool) -> str:
        name = f"gpu-thyro-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"
        with tempfile.TemporaryDirectory() as folder, self._explained():
            return self._client.submit_job(
                entrypoint=shlex.join(["python", "-P", "-m", "gpu_thyro", *arguments]),
                submission_id=name,
                runtime_env={"py_modules": [str(stage_package(Path(folder)))]} if upload else {},
            )

    def follow(self, name: str, on_line: Callable[[str], None]) -> int:
        """The job's exit status. Ray's own command turns every failure into 1."""
        shown, heard_at = 0, time.monotonic()
        while True:
            try:
                with self._explained():
                    job, log = self._client.get_job_info(name), self._client.get_job_logs(name)
            except RunError as error:
                if time.monotonic() - heard_at > _SILENCE_SECONDS:
                    raise RunError(f"{error} The job {name} may still be running.") from None
            else:
                heard_at, has_ended = time.monotonic(), job.status.is_terminal()
                lines = log.splitlines() if has_ended else log.split("\n")[:-1]
                for line in lines[shown:]:
                    on_line(line)
                shown = max(shown, len(lines))
                if job.status == "SUCCEEDED":
                    return 0
                if job.driver_exit_code in (1, 2, 3):
                    return job.driver_exit_code
                if has_ended:
                    on_line(
                        f"The job is {job.status}: {(job.message or '').partition(', last')[0]}"
                    )
                    return 1
            time.sleep(_POLL_SECONDS)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        try:
            yield
        except AuthenticationError:
            raise RunError(
                f"{self._address} refused the request: its token is missing or wrong. Name the "
                "file that holds the cluster's token in RAY_AUTH_TOKEN_PATH."
            ) from None
        except (OSError, RuntimeError, ValueError) as error:
            raise RunError(f"Ray's Jobs API at {self._address} failed: {error}") from None
