"""From the sheet's rows to samples: who they belong to, their label and their split."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.study import patients, splits
from gpu_thyro.study.cytology_categories import is_cytology_heading
from gpu_thyro.study.labels import class_key
from gpu_thyro.study.levels import holds_cytology
from gpu_thyro.study.origins import with_origins
from gpu_thyro.study.sample import Exclusion as Exclusion
from gpu_thyro.study.sample import Sample as Sample
from gpu_thyro.study.sample import Split, dropped_row
from gpu_thyro.study.selection import NamedRow, select_rows
from gpu_thyro.study.settings import CohortSettings, ValidationSettings
from gpu_thyro.study.table import Row, Table, is_missing, plain_name

ROLES = ("sample", "patient", "label", "split")
_SUMMARY, _SUMMARY_ROWS = re.compile(r"((grand )?totals?|sum|mean|average|median):?", re.I), 5


@dataclass(frozen=True)
class Cohort:
    table: Table
    samples: tuple[Sample, ...]
    left_out: tuple[Exclusion, ...]
    """The rows of the sheet that are not used, in the order in which their causes apply."""
    roles: dict[str, str]
    """The sheet's column for each of the `ROLES`, and for `site`, `date` and `batch`, if in use."""
    bethesda_column: str | None
    """The column of cytology categories, on Bethesda's scale or another."""
    warnings: tuple[str, ...] = ()

    @cached_property
    def rows(self) -> list[Row]:
        """The rows of the table that are in use, sample by sample."""
        return [row for sample in self.samples for row in sample.rows]


def read_cohort(
    table: Table,
    settings: CohortSettings,
    problems: list[str],
    *,
    training: bool,
    validation: ValidationSettings | None = None,
    usual_origins: Mapping[str, str] | None = None,
) -> Cohort:
    """Gather rows into samples, adding to `problems`. Splits matter only when `training`.

    `usual_origins` has the headings that stand for site, date and batch if the study names none.
    """
    if not table.rows:
        raise InputError(f"{table.path}: there are no rows under the header.")
    warnings = list[str]()
    roles = {
        role: column
        for role in ROLES
        if getattr(settings, role) is None and (column := table.find(role))
    } | table.named_columns(settings, ROLES, "cohort", problems)
    holding = validation if training and validation and validation.holds_out else None
    if holding and (unused := roles.pop("split", None)):
        if settings.split:
            problems.append("Give either `split` in [cohort] or a hold-out in [validation].")
        warnings.append(f"The column {unused!r} is not used, since [validation] has a hold-out.")
    bethesda = _bethesda_column(table, settings, problems)
    named = {key: getattr(settings, key) for key in ("site", "date", "batch")} | {
        "bethesda": bethesda
    }
    aliases = roles | {
        key: found for key, name in named.items() if name and (found := table.find(name))
    }

    rows, summaries = _named_rows(table, roles.get("sample"))
    rows, unwanted = select_rows(table, rows, settings, aliases)
    rows, unsplit = _rows_with_splits(table, rows, roles) if training else (rows, [])
    if unforeseen := summaries + unsplit:
        first = unforeseen[0].reason
        warnings.append(f"Left out {counted(len(unforeseen), 'row')}; the first is {first}.")
    samples = _gather(table, rows, roles, problems, training=training)
    if training:
        problems += patients.patients_in_both_splits(table, samples)
        problems += patients.patients_spelled_twice(table, samples)
        if "patient" not in roles and settings.patient is None:
            problems += patients.unnamed_patient_columns(table, samples)

    required, earlier = ["date"] if holding and holding.hold_out_from else [], len(problems)
    samples, origins = with_origins(
        table, samples, settings, usual_origins or {}, required, problems, warnings
    )
    unplaced = list[Exclusion]()
    if holding and len(problems) == earlier:
        samples, unplaced = splits.hold_out(table, samples, holding, aliases | origins, warnings)
    left_out = (*summaries, *unwanted, *unsplit, *unplaced)
    return Cohort(table, tuple(samples), left_out, roles | origins, bethesda, tuple(warnings))


def cytology_columns(table: Table) -> list[str]:
    """Return the columns that are named for cytology and hold its categories."""
    return [
        column
        for column in table.columns
        if is_cytology_heading(column) and holds_cytology(column, table.known(column))
    ]


def _bethesda_column(table: Table, settings: CohortSettings, problems: list[str]) -> str | None:
    named = table.named_columns(settings, ["bethesda"], "cohort", problems).get("bethesda")
    candidates = [] if named else cytology_columns(table)
    if len(candidates) > 1:
        candidates = [column for column in candidates if plain_name(column) == "bethesda"]
    return candidates[0] if len(candidates) == 1 else named


def _named_rows(table: Table, column: str | None) -> tuple[list[NamedRow], list[Exclusion]]:
    """Return the rows with their samples' names, and the summaries at the foot of the sheet."""
    rows, summaries, foot = [], [], len(table.rows) - _SUMMARY_ROWS
    for position, row in enumerate(table.rows, start=1):
        first = next(filter(None, row.cells.values()), "") if position > foot else ""
        if first and _SUMMARY.fullmatch(first):
            summaries.append(dropped_row(first, row, "it is a summary"))
        else:
            rows.append((row.cells[column] if column else str(position), row))
    return rows, summaries


def _rows_with_splits(
    table: Table, rows: list[NamedRow], roles: Mapping[str, str]
) -> tuple[list[NamedRow], list[Exclusion]]:
    if "split" not in roles:
        return rows, []
    splits.require_splits(table, roles["split"])
    kept, left_out = [], []
    for name, row in rows:
        split = row.cells[roles["split"]]
        is_unlabelled = "label" not in roles or is_missing(row.cells[roles["label"]])
        if not name or split.casefold() in splits.SPLITS or (is_missing(split) and is_unlabelled):
            kept.append((name, row))
        else:
            cause = "the split is not train, validation or test"
            reason = f"the split is {split!r}, not train, validation or test"
            left_out.append(dropped_row(name, row, cause, reason))
    return kept, left_out


def _gather(
    table: Table,
    rows: Sequence[NamedRow],
    roles: Mapping[str, str],
    problems: list[str],
    *,
    training: bool,
) -> list[Sample]:
    rows_of: dict[str, list[Row]] = defaultdict(list)
    for name, row in rows:
        if name:
            rows_of[name].append(row)
        else:
            problems.append(f"{table.path}, row {row.number}: {roles['sample']!r} is blank.")

    def agreed(name: str, role: str) -> str:
        if not (column := roles.get(role)):
            return ""
        given = [cell for row in rows_of[name] if not is_missing(cell := row.cells[column])]
        meanings = {_meaning(role, value): value for value in given} if len(given) > 1 else {}
        if len(meanings) > 1:
            problems.append(
                f"{table.path}, rows {listing(row.number for row in rows_of[name])}: sample "
                f"{name!r} has more than one {role} ({listing(map(repr, meanings.values()))})."
            )
        return given[0] if given else ""

    samples, sample_is_patient = [], roles.get("patient") in (None, roles.get("sample"))
    for name, own_rows in rows_of.items():
        patient = name if sample_is_patient else agreed(name, "patient")
        label = agreed(name, "label")
        if training and label and not patient:
            problems.append(
                f"{table.path}, row {own_rows[0].number}: sample {name!r} has no patient. "
                f"Fill in {roles['patient']!r}: folds are made by patient."
            )
        split: Split | None = None
        if training:
            given = agreed(name, "split").casefold() if "split" in roles else "train"
            split = splits.SPLITS.get(given)
        samples.append(Sample(name, patient or name, label, split, tuple(own_rows)))
    return samples


def _meaning(role: str, value: str) -> str:
    if role == "split":
        return splits.SPLITS.get(value.casefold(), value)
    return class_key(value) if role == "label" else value
