"""The output folder. Results appear in it together, and only our own files are ever replaced."""

import os
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock, Timeout

from gpu_thyro import __version__
from gpu_thyro.engine.earlier import INDEX_OF_MODEL, keep_earlier
from gpu_thyro.engine.hashes import stamp_of
from gpu_thyro.engine.manifest import RUN_RECORD, Manifest, read_manifest, run_record
from gpu_thyro.errors import InputError, listing
from gpu_thyro.files import (
    CHECKSUM,
    EARLIER,
    PARTIAL,
    PRIVATE_FOLDER,
    digest_of,
    explaining_a_full_disk,
    make_closed_folder,
    preparing_output,
    read_json,
    sealed,
    write_json,
)
from gpu_thyro.hashing import FileHashes
from gpu_thyro.learn.model_folder import MODEL_FOLDER, model_files

_WORK = "work"
# Each of these goes first and comes back last, so its presence means that the rest is whole.
_SEALS = (INDEX_OF_MODEL, RUN_RECORD)
_RESULT_SUFFIXES = {".csv", ".h5ad", ".html", ".jpg", ".json", ".pdf", ".png", ".svg", ".xmlbif"}


class OutputFolder:
    """Write under `draft`, then `publish`. A manifest remembers which files are ours."""

    def __init__(self, path: Path, command: str) -> None:
        self.path, self.command = path, command
        self.private = path / PRIVATE_FOLDER
        self.work = self.private / _WORK
        """A folder that is deleted when the command ends."""
        self.draft = self.work / "draft"
        self.told: list[str] = []
        """What `publish` has said of the files that had to make way."""
        self._manifest = read_manifest(path)
        # A run holds everything that an extract does. Any other mix would discard results.
        earlier = self._manifest.command or command
        if earlier != command and (earlier, command) != ("extract", "run"):
            raise InputError(
                f"{path} holds the results of `{earlier}`, which `{command}` would replace. "
                "Choose another folder for --out."
            )

    def is_whole(self) -> bool:
        """Whether an earlier command published here, and all its files remain."""
        names = self._manifest.files
        is_listed = bool(names) and self._manifest.is_complete
        return is_listed and all((self.path / name).exists() for name in names)

    def stamp(self) -> str | None:
        """A key that differs once any result but `run.json` is edited; None if one is lost."""
        names = sorted(self._manifest.files.keys() - {RUN_RECORD})
        try:
            return digest_of(names, [stamp_of(f"{self.path}/{name}") for name in names])
        except OSError:
            return None

    def unedited_record(self) -> dict[str, Any] | None:
        """The content of `run.json`, if the file is as gpu_thyro wrote it."""
        path, written = self.path / RUN_RECORD, self._manifest.files.get(RUN_RECORD, ())
        return read_json(path) if path.is_file() and FileHashes(path).get() in written else None

    def renew_record(self, content: Mapping[str, Any]) -> None:
        """Replace `run.json` and nothing else, for a command that had nothing to do."""
        draft, published = self.draft / RUN_RECORD, self.path / RUN_RECORD
        write_json(draft, sealed({key: content[key] for key in content if key != CHECKSUM}))
        either = [FileHashes(published).get(), FileHashes(draft).get()]
        self._record({**self._manifest.files, RUN_RECORD: either})
        draft.replace(published)

    def refuse_foreign(self, names: Iterable[str]) -> None:
        """Stop if something that we did not write stands where one of our files would go."""
        obstacles = {EARLIER} if (self.path / EARLIER).is_file() else set()
        for folder, inside in _by_folder(names).items():
            above = (PurePosixPath(folder), *PurePosixPath(folder).parents)
            obstacles |= {str(each) for each in above if (self.path / each).is_file()}
            for name in inside if (self.path / folder).is_dir() else ():
                path = self.path / name
                is_foreign = not self._manifest.may_have_written(name) or path.is_dir()
                if is_foreign and os.path.lexists(path):
                    obstacles.add(name)
        if obstacles:
            raise InputError(
                f"{self.path} holds files that gpu_thyro did not write, and will not overwrite: "
                f"{listing(sorted(obstacles))}. Move them, or choose another folder for --out."
            )

    def publish(
        self, tell: Callable[[str], None], record: Callable[[], Mapping[str, Any]] = dict
    ) -> None:
        """Move the draft into place, with a `run.json`.

        `tell` hears where anything that had to make way is kept. Only then is `record` asked for
        the content of `run.json`, so that it can repeat this.
        """
        hashes = {name: FileHashes(self.draft / name).get() for name in _files_in(self.draft)}
        self.refuse_foreign([*hashes, RUN_RECORD])
        self._claim_dropped_modalities()
        self.told = keep_earlier(self.path, self._manifest, hashes, self.work / EARLIER)
        for message in self.told:
            tell(message)
        writer = {"command": self.command, "versions": {"gpu_thyro": __version__}}
        write_json(self.draft / RUN_RECORD, run_record({**writer, **record()}, hashes))
        self._move_in(hashes | {RUN_RECORD: FileHashes(self.draft / RUN_RECORD).get()})

    def _claim_dropped_modalities(self) -> None:
        """Where the list of files is lost, the model's files still name the modalities' folders.

        One that this command does not write would stay beside the new results as if it were theirs.
        """
        if self._manifest.is_complete:
            return
        modalities = (Path(name).stem for name in self._manifest.files if name.endswith(".npz"))
        stale: dict[str, list[str]] = {
            path.relative_to(self.path).as_posix(): []
            for modality in modalities
            if not (self.draft / modality).exists()
            for path in (self.path / modality).rglob("*")
            if path.suffix in _RESULT_SUFFIXES and path.is_file()
        }
        self._manifest = replace(self._manifest, files={**self._manifest.files, **stale})

    def _move_in(self, hashes: Mapping[str, str]) -> None:
        before = self._manifest.files
        either = {name: [*before.get(name, ()), found] for name, found in hashes.items()}
        # Recorded before they are moved, so that an interrupted move leaves no file unowned.
        self._record({**before, **either})
        for name in (*reversed(_SEALS), *(before.keys() - hashes.keys())):
            if name in before and (self.path / name).is_file():
                (self.path / name).unlink()
                for emptied in PurePosixPath(name).parents[:-1] if name not in hashes else ():
                    with suppress(OSError):
                        (self.path / emptied).rmdir()
        for folder, names in _by_folder(name for name in hashes if name not in _SEALS).items():
            (self.path / folder).mkdir(parents=True, exist_ok=True)
            for name in names:
                shutil.move(f"{self.draft}/{name}", f"{self.path}/{name}")
        for name in (name for name in _SEALS if name in hashes):
            (self.path / name).parent.mkdir(exist_ok=True)
            shutil.move(self.draft / name, self.path / name)
        self._record({name: [found] for name, found in hashes.items()})

    def _record(self, files: Mapping[str, list[str]]) -> None:
        self._manifest = Manifest(self.command, files)
        self._manifest.save(self.path)


def _files_in(folder: Path) -> list[str]:
    """The names of the files at any depth. There may be so many that `Path.rglob` is too slow."""
    names = []
    for parent, _, files in os.walk(folder):
        inner = Path(parent).relative_to(folder).as_posix()
        names += files if inner == "." else [f"{inner}/{file}" for file in files]
    return sorted(names)


def _by_folder(names: Iterable[str]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for name in names:
        grouped[name.rpartition("/")[0]].append(name)
    return grouped


def _refuse_inside_a_model(path: Path) -> None:
    # A model that was unpacked into a working folder of another name leaves that folder usable.
    for folder in (path.resolve(), *path.resolve().parents):
        if folder.name == MODEL_FOLDER and model_files(folder):
            raise InputError(
                f"{folder} is a model, which is made to be shared, and results name patients. "
                "Choose a folder outside it for --out."
            )


@contextmanager
def open_output(path: Path, command: str) -> Iterator[OutputFolder]:
    _refuse_inside_a_model(path)
    is_new = not path.exists()
    lock = FileLock(path / PRIVATE_FOLDER / "lock", timeout=0)
    with preparing_output(path):
        make_closed_folder(path / PRIVATE_FOLDER)
        try:
            lock.acquire()
        except Timeout:
            busy = f"Another gpu_thyro is writing to {path}. Wait for it to end."
            raise InputError(busy) from None
    work = path / PRIVATE_FOLDER / _WORK
    try:
        with explaining_a_full_disk(path):
            shutil.rmtree(work, ignore_errors=True)
            for partial in (path / PRIVATE_FOLDER).rglob(f"{PARTIAL}*"):
                partial.unlink(missing_ok=True)
            (work / "draft").mkdir(parents=True)
            yield OutputFolder(path, command)
    finally:
        shutil.rmtree(work, ignore_errors=True)
        is_unused = is_new and not any(
            entry.is_dir() or entry.suffix for entry in work.parent.iterdir()
        )
        lock.release()
        if is_unused:
            shutil.rmtree(work.parent, ignore_errors=True)
            with suppress(OSError):
                path.rmdir()
