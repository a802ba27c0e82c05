"""Keeping what a command would destroy: a different locked model, and files that were edited."""

import os
import shutil
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path

from gpu_thyro.engine.manifest import REPORT, RUN_RECORD, Manifest
from gpu_thyro.errors import counted, listing
from gpu_thyro.files import EARLIER, make_closed_folder
from gpu_thyro.hashing import FileHashes
from gpu_thyro.learn.model_folder import MODEL_FOLDER, MODEL_INDEX, TRAINING_RECORD

INDEX_OF_MODEL: str = f"{MODEL_FOLDER}/{MODEL_INDEX}"
_KEPT_WITH_A_MODEL = (REPORT, RUN_RECORD, TRAINING_RECORD)


def keep_earlier(
    folder: Path, manifest: Manifest, coming: Mapping[str, str], scratch: Path
) -> list[str]:
    """Copy what must not be lost to a new folder under `earlier/`. Returns what to tell the user.

    `coming` has the hash of each file that is about to be published. The copies are gathered in
    `scratch`, so that a full disk leaves no half-kept model.
    """
    present = {
        name: FileHashes(folder / name).get()
        for name in sorted({*manifest.files, *coming})
        if os.path.isfile(f"{folder}/{name}")  # noqa: PTH113
    }
    lost = [name for name, found in present.items() if found != coming.get(name)]
    model = _replaced_model(present, lost)
    doubtful = [name for name in lost if present[name] not in manifest.files.get(name, ())]
    if not model and not doubtful:
        return []

    for name in {*model, *doubtful}:
        (scratch / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(folder / name, scratch / name)
    make_closed_folder(folder / EARLIER)
    kept = scratch.rename(_unused_name(folder / EARLIER))

    messages = []
    if INDEX_OF_MODEL in model:
        messages.append(
            f"This run replaces a different model. That model and its report are kept in {kept}."
        )
    elif model:
        messages.append(
            f"The earlier model is no longer here. Its report and its {TRAINING_RECORD} are "
            f"kept in {kept}."
        )
    if edited := [name for name in doubtful if manifest.files.get(name)]:
        messages.append(
            f"Edited since gpu_thyro wrote them: {listing(edited)}. "
            f"Your versions are kept in {kept}."
        )
    if unknown := [name for name in doubtful if name not in edited]:
        messages.append(
            f"Nothing records whether {counted(len(unknown), 'file')} of the earlier results had "
            f"been edited, so they are kept in {kept}."
        )
    return messages


def _replaced_model(present: Collection[str], lost: Collection[str]) -> list[str]:
    """The files of the folder's model and those that go with it, if it is about to be replaced."""
    # The index holds the arrays' hashes, so it differs whenever any part of the model does. The
    # record holds the index's, and speaks for a model that was moved out of a finished folder.
    is_moved = INDEX_OF_MODEL not in present and RUN_RECORD in present
    if (TRAINING_RECORD if is_moved else INDEX_OF_MODEL) not in lost:
        return []
    return [
        name
        for name in present
        if name.startswith(f"{MODEL_FOLDER}/") or name in _KEPT_WITH_A_MODEL
    ]


def _unused_name(parent: Path) -> Path:
    now = f"{datetime.now().astimezone():%Y-%m-%d_%H%M%S}"
    names = (parent / (now if copy == 1 else f"{now}~{copy}") for copy in count(1))
    return next(name for name in names if not os.path.lexists(name))
