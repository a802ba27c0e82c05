"""The study file: one TOML table for the cohort, one for validation and one per modality."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from gpu_thyro.errors import InputError, suggestion
from gpu_thyro.study.settings import CohortSettings, Settings, ValidationSettings, parse_settings
from gpu_thyro.study.table import path_from
from gpu_thyro.study.text import read_text


@dataclass(frozen=True)
class Study:
    path: Path
    cohort: CohortSettings
    validation: ValidationSettings
    modalities: dict[str, Settings]

    @property
    def sheet(self) -> Path:
        return path_from(self.path.parent, self.cohort.sheet)


def read_study(path: Path, modalities: Mapping[str, type[Settings]], problems: list[str]) -> Study:
    """Read a study, adding to `problems`. Raises only when nothing more can be checked."""
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not valid TOML: {error}. Text needs straight quotes, "
            "and a path with backslashes needs 'single' ones."
        ) from None

    kinds = {"cohort": CohortSettings, "validation": ValidationSettings, **modalities}
    for name in list(tables):
        if not isinstance(tables[name], dict):
            problems.append(f"{path}: {name!r} must stand under a table, such as [cohort].")
            del tables[name]
        elif name not in kinds:
            problems.append(f"{path}: unknown table [{name}]. {suggestion(name, kinds)}")
    if not tables.keys() & modalities.keys():
        names = ", ".join(f"[{name}]" for name in modalities)
        problems.append(f"{path}: there is nothing to run. Add a table for a modality: {names}.")

    cohort = parse_settings(CohortSettings, tables.get("cohort", {}), f"{path} [cohort]", problems)
    validation = parse_settings(
        ValidationSettings, tables.get("validation", {}), f"{path} [validation]", problems
    )
    chosen = {
        name: parse_settings(kind, tables[name], f"{path} [{name}]", problems)
        for name, kind in modalities.items()
        if name in tables
    }
    if cohort is None:
        raise InputError
    usable = {name: settings for name, settings in chosen.items() if settings is not None}
    return Study(path, cohort, validation or ValidationSettings(), usable)
