"""Which settings a model keeps, and how `predict` joins them to a new study's."""

from collections.abc import Mapping
from typing import Any

from gpu_thyro.errors import InputError, listing
from gpu_thyro.modality.protocol import Modality
from gpu_thyro.modality.tabular import TableModality
from gpu_thyro.study.settings import Settings, parse_settings
from gpu_thyro.study.table import Table


def settings_to_lock(modality: Modality[Any], settings: Settings) -> dict[str, Any]:
    paths = set(modality.path_keys) if isinstance(modality, TableModality) else None
    return settings.model_dump(mode="json", exclude=paths)


def settings_from_model(
    modality: Modality[Any],
    given: Settings,
    locked: Mapping[str, Any],
    table: Table,
    warnings: list[str],
) -> Settings:
    """The model's settings, with the study's word on where and how the data are stored."""
    stated = given.model_dump(mode="json", exclude_unset=True)
    local = {key: stated.pop(key) for key in modality.location_keys & stated.keys()}
    stored, problems = dict(locked), list[str]()
    for key in sorted(modality.column_keys - local.keys()):
        # A column of the same name means the same. Anything else described the training files.
        column = stored.get(key)
        if column is not None and not (isinstance(column, str) and table.find(column)):
            del stored[key]
            if modality.settings_type.model_fields[key].default is None:
                warnings.append(
                    f"[{modality.name}] The model was trained with `{key}`; this study has none."
                )
    settings = parse_settings(modality.settings_type, stored | local, "The model", problems)
    if settings is None or problems:
        raise InputError(*problems)
    if ignored := [key for key in stated.keys() & locked.keys() if stated[key] != locked[key]]:
        warnings.append(
            f"[{modality.name}] {listing(sorted(ignored))}: the model's own setting is used."
        )
    return settings
