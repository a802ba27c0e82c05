"""A run's `model/` folder: an index, one `.npz` of plain arrays per modality, and the validation.

The folder is made to be shared, so it holds nothing for each patient. The hashes by which `predict`
recognises training patients can be traced back to them, and are kept in a file beside the folder.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from gpu_thyro import __version__
from gpu_thyro.errors import InputError
from gpu_thyro.files import CHECKSUM, is_intact, read_json, sealed, write_json
from gpu_thyro.hashing import CONTENT
from gpu_thyro.learn.model_card import ModelCard
from gpu_thyro.stats.drift import Profile
from gpu_thyro.study.custom_names import flaw_of_name
from gpu_thyro.study.labels import Classes

FORMAT_VERSION = 2
"""Format 1 holds the hashes of its training inputs itself, and knows files by their SHA-1."""

MAX_MODEL_BYTES = 2 << 30
MODEL_FOLDER, MODEL_INDEX = "model", "model.json"
VALIDATION = "validation.json"
"""It is kept apart from the index, which depends on the training patients alone."""
TRAINING_RECORD = "training_record.json"


@dataclass(frozen=True)
class LockedModel:
    settings: dict[str, Any]
    arrays: Mapping[str, np.ndarray]
    threshold: float
    profile: Profile = field(default_factory=Profile)
    card: ModelCard | None = None
    """None if its validation is not recorded, as in format 1."""
    is_custom: bool = False
    """Whether it is a lab's own test, whose name no release of gpu_thyro knows."""


class TrainingSample(BaseModel):
    """A sample that a model was trained on, with hashes in place of its IDs and values."""

    sample: str
    patient: str
    outcome: int
    values: str
    """The hashes of the values that the models read, with spaces between them."""


class TrainingRecord(BaseModel):
    """What `predict` knows training patients by. It is never kept in the model folder."""

    trained_on: dict[str, list[str]]
    """Hashes of each modality's training files or rows."""
    samples: list[TrainingSample] = []
    """In the order of the sheet. A model of format 1 has none."""


@dataclass(frozen=True)
class ModelFolder:
    classes: Classes
    models: dict[str, LockedModel]
    columns: dict[str, str]
    """The training sheet's column for each key of `[cohort]`."""
    record: TrainingRecord | None
    """None if the model came without it."""
    fingerprint: str = CONTENT
    """The algorithm of the files' hashes in the record."""
    checksum: str = ""
    """The checksum of `model.json`, once that has been saved."""


class _Stamp(BaseModel):
    format: Literal["gpu_thyro model"]
    format_version: int


class _Entry(BaseModel):
    settings: dict[str, Any]
    threshold: float = Field(ge=0, le=1)
    sha256: str
    profile: Profile
    is_custom: bool = False
    trained_on: list[str] = []
    """Only format 1 has it."""


class _Index(_Stamp):
    negative: str
    positive: str
    negative_labels: tuple[str, ...] = ()
    positive_labels: tuple[str, ...] = ()
    columns: dict[str, str]
    modalities: dict[str, _Entry]


class _Validation(BaseModel):
    model: str
    """The checksum of the index that it belongs to."""
    cards: dict[str, ModelCard]


def save_models(results: Path, locked: ModelFolder) -> None:
    """Write the model folder into a results folder, and the training record beside it."""
    folder = results / MODEL_FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    entries = {}
    for name, model in locked.models.items():
        path = folder / f"{name}.npz"
        np.savez(path, allow_pickle=False, **model.arrays)
        entries[name] = {
            "settings": model.settings,
            "threshold": model.threshold,
            "sha256": hashlib.sha256(path.read_bytes()).hexdigest(),
            "profile": model.profile.model_dump(),
        } | ({"is_custom": True} if model.is_custom else {})
    stamp = {"format": "gpu_thyro model", "format_version": FORMAT_VERSION}
    index = {"written_by": __version__, **asdict(locked.classes), "columns": locked.columns}
    content = sealed({**stamp, **index, "modalities": entries})
    write_json(folder / MODEL_INDEX, content)
    cards = {name: model.card for name, model in locked.models.items() if model.card}
    validation = _Validation(model=content[CHECKSUM], cards=cards)
    write_json(folder / VALIDATION, sealed(validation.model_dump(mode="json", exclude_none=True)))
    if locked.record:
        record = {"model": content[CHECKSUM], **locked.record.model_dump()}
        write_json(results / TRAINING_RECORD, sealed(record))


def model_files(folder: Path) -> list[str]:
    """The names of a model's files, or none if gpu_thyro wrote no model in this folder."""
    try:
        _Stamp.model_validate(read_json(folder / MODEL_INDEX))
    except ValidationError:
        return []
    others = (*folder.glob("*.npz"), *folder.glob(VALIDATION))
    return [MODEL_INDEX, *(path.name for path in others)]


def load_models(folder: Path, known_modalities: Collection[str]) -> ModelFolder:
    try:
        content = json.loads(_within_limit(folder / MODEL_INDEX))
        version = _Stamp.model_validate(content).format_version
        if version > FORMAT_VERSION:
            raise InputError(
                f"{folder}: the model has format {version}, and this gpu_thyro reads up to "
                f"{FORMAT_VERSION}. Upgrade gpu_thyro."
            )
        index = _Index.model_validate(content)
        # One changed digit or two swapped labels would otherwise give wrong calls in silence.
        if not is_intact(content):
            raise ValueError
    except OSError:
        inner = folder / MODEL_FOLDER
        hint = f" Did you mean {inner}?" if (inner / MODEL_INDEX).exists() else ""
        raise InputError(f"{folder}: not a model folder; it has no {MODEL_INDEX}.{hint}") from None
    except (ValueError, RecursionError):
        raise InputError(
            f"{folder / MODEL_INDEX}: damaged, edited, or not written by gpu_thyro."
        ) from None

    models, checksum = {}, content[CHECKSUM]
    cards = _cards(folder / VALIDATION, checksum)
    for name, entry in index.modalities.items():
        if flaw_of_name(name) if entry.is_custom else name not in known_modalities:
            raise InputError(f"{folder}: this gpu_thyro has no modality {name!r}. Upgrade it.")
        arrays = _verified_arrays(folder / f"{name}.npz", entry.sha256)
        models[name] = LockedModel(
            entry.settings, arrays, entry.threshold, entry.profile, cards.get(name), entry.is_custom
        )
    classes = Classes(index.negative, index.positive, index.negative_labels, index.positive_labels)
    if version == 1:
        trained_on = {name: entry.trained_on for name, entry in index.modalities.items()}
        record = TrainingRecord(trained_on=trained_on)
        return ModelFolder(classes, models, index.columns, record, "sha1", checksum)
    beside = _record_beside(folder, checksum)
    return ModelFolder(classes, models, index.columns, beside, checksum=checksum)


def _cards(path: Path, checksum: str) -> dict[str, ModelCard]:
    """Read the models' cards. There are none if the file is absent, or is another model's."""
    if not path.is_file():
        return {}
    try:
        content = json.loads(_within_limit(path))
        validation = _Validation.model_validate(content)
        if not is_intact(content):
            raise ValueError
    except (ValueError, RecursionError):
        raise InputError(f"{path}: damaged or edited. Copy the model folder again.") from None
    return validation.cards if validation.model == checksum else {}


def _record_beside(folder: Path, checksum: str) -> TrainingRecord | None:
    """The training hashes from beside a model folder, if they are whole and are that model's."""
    content = read_json(folder.resolve().parent / TRAINING_RECORD)
    try:
        record = TrainingRecord.model_validate(content)
    except ValidationError:
        return None
    return record if is_intact(content) and content.get("model") == checksum else None


def _within_limit(path: Path) -> bytes:
    if path.stat().st_size > MAX_MODEL_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES >> 30} GB.")
    return path.read_bytes()


def _verified_arrays(path: Path, sha256: str) -> dict[str, np.ndarray]:
    try:
        stored = _within_limit(path)
        if hashlib.sha256(stored).hexdigest() != sha256:
            raise ValueError(f"it does not match the checksum in {MODEL_INDEX}")
        with zipfile.ZipFile(io.BytesIO(stored)) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed, which a model never is")
        return dict(np.load(io.BytesIO(stored), allow_pickle=False))
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: damaged ({error}). Copy the model folder again.") from None
