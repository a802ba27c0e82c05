"""The tasks that workers do on one file. Each travels as paths and settings, never as data."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from gpu_thyro import __version__
from gpu_thyro.compute.device import Device
from gpu_thyro.engine.hashes import HashMemory, stamp_of
from gpu_thyro.engine.store import ResultStore, Stored
from gpu_thyro.engine.workers import Failure
from gpu_thyro.errors import DamagedFileError
from gpu_thyro.files import FileDigest, digest_of
from gpu_thyro.modality.protocol import (
    Applies,
    Extraction,
    FileModality,
    Modality,
    Piece,
    Progress,
    Source,
    Splits,
    Workspace,
)
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import Settings


def step_key(step: str, modality: Modality[Any], *inputs: Any) -> str:
    return digest_of(step, __version__, modality.name, modality.version, *inputs)


@dataclass(frozen=True)
class FileTask(ABC):
    modality: FileModality[Any]
    settings: Settings
    source: Source
    store: ResultStore
    hashes: HashMemory
    piece: Piece | None = field(default=None, kw_only=True)
    """Do only this much."""
    pieces: Sequence[Stored] = field(default=(), kw_only=True)
    """Join these."""

    def __call__(self, device: Device, progress: Progress) -> Stored | Failure:
        try:
            memo = self.store.path(self.memo_key())
            return self._compute(Workspace(device, progress, memo=memo, pieces=self.pieces))
        except DamagedFileError as error:
            return Failure(str(error))
        except OSError as error:
            # An unreadable input costs its sample. A full output disk must still stop the run.
            if not error.filename or Path(error.filename) not in self.source.paths:
                raise
            return Failure(f"{Path(error.filename).name} cannot be read ({error.strerror}).")

    def memo_key(self) -> str:
        return step_key("memo", self.modality, stamp_of(self.source.paths[0]))

    def _stamps(self) -> list[list[int]]:
        return [stamp_of(path) for path in self.source.paths]

    def _save(self, key: str, result: Extraction, **notes: Any) -> Stored:
        library = "+".join(self.modality.cuda_libraries) if result.device == "cuda" else "numba"
        return self.store.save(key, result.arrays, device=result.device, library=library, **notes)

    @abstractmethod
    def stored(self, *, reread: bool = False) -> Stored | None:
        """With `reread`, a touched or moved file is hashed to see whether it is known."""

    @abstractmethod
    def _compute(self, work: Workspace) -> Stored: ...


@dataclass(frozen=True)
class Hash(FileTask):
    """Beside the pieces of a file, none of which reads all of it."""

    def stored(self, *, reread: bool = False) -> Stored | None:
        return None

    def _compute(self, work: Workspace) -> Stored:
        stamps = self._stamps()
        for path, stamp in zip(self.source.paths, stamps, strict=True):
            if not self.hashes.recall(path, reread=False):
                self.hashes.remember(path, stamp, FileDigest(path).hexdigest())
        return self._save(step_key("hash", self.modality, stamps), Extraction({}, work.device.kind))


@dataclass(frozen=True)
class Extract(FileTask):
    def stored(self, *, reread: bool = False) -> Stored | None:
        if self.piece:
            return self.store.load(self._key(self._stamps(), astuple(self.piece)))
        hashes = [self.hashes.recall(path, reread=reread) for path in self.source.paths]
        return self.store.load(self._key(hashes)) if all(hashes) else None

    def _compute(self, work: Workspace) -> Stored:
        stamps, paths = self._stamps(), self.source.paths
        if self.piece:
            splits = cast(Splits, self.modality)
            result = splits.extract_piece(self.source, self.settings, self.piece, work)
            return self._save(self._key(stamps, astuple(self.piece)), result, stamps=stamps)
        known = [self.hashes.recall(path, reread=True) for path in paths]
        if all(known) and (stored := self.store.load(self._key(known))) is not None:
            return stored
        digests = {
            path: FileDigest(path, known=own, threads=work.device.threads)
            for path, own in zip(paths, known, strict=True)
        }
        result = self.modality.extract(self.source, self.settings, replace(work, digests=digests))
        hashes = [digests[path].hexdigest() for path in paths]
        if any(
            own != stamps for own in (self._stamps(), *(own.notes["stamps"] for own in self.pieces))
        ):
            raise DamagedFileError(f"{paths[0].name} changed while it was being read. Run again.")
        for path, stamp, sha1 in zip(paths, stamps, hashes, strict=True):
            self.hashes.remember(path, stamp, sha1)
        return self._save(self._key(hashes), result, warnings=result.warnings, sha1=hashes)

    def _key(self, *identity: Any) -> str:
        settings = self.modality.extract_settings(self.settings).model_dump(mode="json")
        return step_key("extract", self.modality, settings, self.source.details, *identity)


@dataclass(frozen=True)
class Apply(FileTask):
    extract: Stored
    models: Sequence[Any]
    model_keys: Sequence[str]
    classes: Classes

    def stored(self, *, reread: bool = False) -> Stored | None:
        return self.store.load(self._key())

    def _compute(self, work: Workspace) -> Stored:
        hashes = [self.hashes.recall(path, reread=True) for path in self.source.paths]
        if hashes != self.extract.notes["sha1"]:
            raise DamagedFileError(f"{self.source.file} changed during the run. Run again.")
        given = self.source, self.extract, self.settings, self.models
        if self.piece:
            result = cast(Splits, self.modality).apply_piece(*given, self.piece, work)
        else:
            result = cast(Applies, self.modality).apply(*given, self.classes, work)
        return self._save(self._key(), result)

    def _key(self) -> str:
        models, piece = self.model_keys, self.piece and astuple(self.piece)
        return step_key(
            "apply", self.modality, self.extract.key, models, astuple(self.classes), piece
        )
