"""Which files of an output folder gpu_thyro wrote, and what they held when it did.

The list is kept twice: in the cache folder, and in `run.json`, which outlives a deleted cache.
"""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ValidationError

from gpu_thyro.files import CHECKSUM, PRIVATE_FOLDER, is_intact, read_json, sealed, write_bytes
from gpu_thyro.hashing import FileHashes
from gpu_thyro.learn.model_folder import MODEL_FOLDER, model_files

REPORT = "report.html"
RUN_RECORD: str = "run.json"
_MANIFEST = f"{PRIVATE_FOLDER}/manifest.json"


@dataclass(frozen=True)
class Manifest:
    command: str | None = None
    files: Mapping[str, list[str]] = field(default_factory=dict)
    """The hashes that each file may have: none if unknown, and two while it is being replaced."""
    is_complete: bool = True
    """False where gpu_thyro has written before, and its list of the files is lost."""

    def may_have_written(self, name: str) -> bool:
        return name in self.files or not self.is_complete

    def save(self, folder: Path) -> None:
        stored = {"command": self.command, "files": sorted(self.files), "hashes": dict(self.files)}
        write_bytes(folder / _MANIFEST, json.dumps(sealed(stored)).encode())


class _StoredManifest(BaseModel):
    command: str
    files: list[str]
    hashes: dict[str, list[str]] = {}


class _Versions(BaseModel):
    gpu_thyro: str


class _StoredRun(BaseModel):
    command: str
    versions: _Versions
    outputs: dict[str, str] = {}


def read_manifest(folder: Path) -> Manifest:
    """The best account that is left of the folder's files. In a stranger's folder it is empty."""
    found = _from_cache(folder) or _from_run_record(folder)
    if found and found.is_complete:
        inside = {name: hashes for name, hashes in found.files.items() if _stays_inside(name)}
        return Manifest(found.command, inside)
    model = [f"{MODEL_FOLDER}/{name}" for name in model_files(folder / MODEL_FOLDER)]
    # A model without a report may have been copied here, so that alone says nothing.
    is_run = bool(model) and (folder / REPORT).exists()
    if not found and not is_run and not (folder / _MANIFEST).exists():
        return Manifest()
    command = found.command if found else "run" if is_run else None
    names = [RUN_RECORD, *model] if command == "run" else [RUN_RECORD]
    return Manifest(command, {name: [] for name in names}, is_complete=False)


def run_record(content: Mapping[str, Any], outputs: Mapping[str, str]) -> dict[str, Any]:
    """The content of `run.json`, with the hash of each other file that the command wrote."""
    return sealed({**content, "outputs": dict(outputs)})


def _from_cache(folder: Path) -> Manifest | None:
    content = read_json(folder / _MANIFEST)
    with suppress(ValidationError):
        stored = _StoredManifest.model_validate(content)
        # Folders of model format 1 have a manifest with neither hashes nor a checksum.
        if is_intact(content) or not content.keys() & {"hashes", CHECKSUM}:
            hashes = {name: stored.hashes.get(name, []) for name in stored.files}
            return Manifest(stored.command, hashes)
    return None


def _from_run_record(folder: Path) -> Manifest | None:
    content = read_json(folder / RUN_RECORD)
    try:
        stored = _StoredRun.model_validate(content)
    except ValidationError:
        return None
    if not is_intact(content):
        return Manifest(stored.command, is_complete=False)
    hashes = stored.outputs | {RUN_RECORD: FileHashes(folder / RUN_RECORD).get()}
    return Manifest(stored.command, {name: [found] for name, found in hashes.items()})


def _stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.is_absolute() and ".." not in path.parts
