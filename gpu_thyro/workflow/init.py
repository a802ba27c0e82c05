"""`init`: a commented study file that fits a sheet."""

import os
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from gpu_thyro.custom.suggest import name_for
from gpu_thyro.errors import InputError
from gpu_thyro.modality.inputs import Suggestion
from gpu_thyro.study.cohort import ROLES
from gpu_thyro.study.custom_names import CUSTOM
from gpu_thyro.study.giveaways import reason_in_data, reason_in_name
from gpu_thyro.study.guesses.cohort import USUAL_HEADINGS, guess_cohort
from gpu_thyro.study.guesses.guess import Guess
from gpu_thyro.study.guesses.labels import guessed_outcomes
from gpu_thyro.study.levels import holds_cytology
from gpu_thyro.study.origins import ORIGINS
from gpu_thyro.study.reference import as_toml, keys_of
from gpu_thyro.study.table import Table, read_table
from gpu_thyro.study.worksheets import RivalWorksheetsError
from gpu_thyro.workflow.modalities import MODALITIES, TABLES

# Beside the keys that are set, the ones that a first study most often wants.
_OFFERED = {
    "cohort": ("title", "sample", "patient", "label", "split", "positive"),
    "validation": ("folds", "repeats", "threshold", "target_sensitivity", "subgroups"),
}
_EXAMPLES = {"threshold": "0.3", "target_sensitivity": "0.9", "subgroups": '["bethesda"]'}
# It takes whichever columns the others leave.
_LAST = "clinical"


def init(sheet: str | PathLike[str], out: str | PathLike[str] | None = None) -> Path:
    """Write a commented study file that fits a sheet, and return its path. It is only a guess.

    Parameters
    ----------
    sheet
        The cohort's sheet: CSV, TSV or Excel.
    out
        The file to write, which must not exist. By default it is `study.toml` beside the sheet.
    """
    table, worksheets = _read_sheet(Path(sheet).absolute())
    path = Path(out) if out else Path(sheet).with_name("study.toml")
    guess = guess_cohort(table)
    remarks = [*guess.remarks, *table.notes]
    source: dict[str, Any] = {"sheet": table.path}
    if worksheets:
        source["worksheets"] = worksheets
        remarks.append("Several worksheets have the columns. Leave out any that is an old copy.")
    found, giveaways = _suggestions(table, guess)
    for column, reason in giveaways.items():
        # A modality may know a column by its heading, whatever it is offered.
        readers = [name for name in found if column in found[name].columns]
        verdict = f"is read by [{readers[0]}], but" if readers else "is not used:"
        remarks.append(f"{as_toml(column)} {verdict} {reason}.")

    def from_study(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(from_study, value))
        is_path = isinstance(value, Path)
        return Path(os.path.relpath(value, path.absolute().parent)).as_posix() if is_path else value

    tables = {
        "cohort": Suggestion(source | guess.keys, (), remarks),
        "validation": Suggestion({}, ()),
        **found,
    }
    lines = _comment("Guessed from the sheet. Read it through, then give it to `gpu-thyro check`.")
    for name, suggested in tables.items():
        settings = {key: from_study(value) for key, value in suggested.settings.items()}
        lines += ["", f"[{name}]", *_table(name, settings, guess.offers, suggested.remarks)]
    for name in (name for name in MODALITIES if name not in found):
        first = next(keys_of(TABLES[name]))
        advice = (
            f"Nothing was found for [{name}]. To use that test, add the table with its key "
            f"`{first.name}`. {first.meaning}"
        )
        lines += ["", *_comment(advice)]
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write("\n".join(lines) + "\n")
    except FileExistsError:
        raise InputError(
            f"{path} exists, and is not overwritten. Name another with --out."
        ) from None
    return path


def _suggestions(table: Table, guess: Guess) -> tuple[dict[str, Suggestion], dict[str, str]]:
    """Return each modality's table, and the reason for each column that gives the label away."""
    taken = [guess.keys.get(role) for role in (*ROLES, *ORIGINS)]
    free = [column for column in table.columns if column not in taken]
    giveaways = {
        column: reason
        for column in free
        if (reason := reason_in_name(column)) and not holds_cytology(column, table.known(column))
    }
    free, found = [column for column in free if column not in giveaways], {}
    for name in sorted(MODALITIES, key=lambda name: name == _LAST):
        if name == _LAST:
            # An assay may well separate the classes, so only what no test took is judged by that.
            free = [column for column in free if column not in guess.no_predictors]
            giveaways |= _giveaways_in_data(table, free, guess)
            free = [column for column in free if column not in giveaways]
            if suggestion := MODALITIES[CUSTOM].suggest(table, free):
                found[f"{CUSTOM}.{name_for(suggestion.columns)}"] = suggestion
                free = [column for column in free if column not in suggestion.columns]
        if suggestion := MODALITIES[name].suggest(table, free):
            found[name] = suggestion
            free = [column for column in free if column not in suggestion.columns]
    return found, giveaways


def _giveaways_in_data(table: Table, columns: Sequence[str], guess: Guess) -> dict[str, str]:
    pairs = zip(table.rows, guessed_outcomes(table, guess), strict=True)
    labelled = [(row, outcome) for row, outcome in pairs if outcome is not None]
    outcomes = [outcome for _, outcome in labelled]
    return {
        column: reason
        for column in columns
        if (reason := reason_in_data(column, [row.cells[column] for row, _ in labelled], outcomes))
    }


def _read_sheet(path: Path) -> tuple[Table, Sequence[str]]:
    """Return the sheet, and its worksheets if its rows are on several."""
    try:
        return read_table(path, USUAL_HEADINGS), ()
    except RivalWorksheetsError as rivals:
        return read_table(path, USUAL_HEADINGS, rivals.names), rivals.names


def _table(
    name: str, settings: Mapping[str, Any], offers: Mapping[str, Any], remarks: Sequence[str]
) -> Iterator[str]:
    for remark in remarks:
        yield from _comment(remark)
    for key in keys_of(TABLES.get(name) or MODALITIES[CUSTOM].settings_type):
        if key.name in settings:
            yield from (*_comment(key.meaning), f"{key.name} = {as_toml(settings[key.name])}")
        elif key.name in offers and name in _OFFERED:
            yield from (*_comment(key.meaning), f"# {key.name} = {as_toml(offers[key.name])}")
        elif key.name in _OFFERED.get(name, ()):
            example = key.default or _EXAMPLES.get(key.name, '"..."')
            yield from (*_comment(key.meaning), f"# {key.name} = {example}")


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(re.sub(r"[\x00-\x1f\x7f]", " ", text), 98)]
