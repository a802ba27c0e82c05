"""Which samples train and which validate: by a column of splits, or by `hold_out` and its date."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.study.reference import as_toml
from gpu_thyro.study.sample import Exclusion, Sample, Split, dropped_row
from gpu_thyro.study.selection import Choice, read_choices
from gpu_thyro.study.settings import ValidationSettings
from gpu_thyro.study.table import Table, is_missing

SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "test": "validation",
}
_IN_TRAINING = "held out, but the patient has a nodule in training"


def unnamed_split_columns(table: Table) -> list[str]:
    """Return the columns that hold only names of splits, both training and validation."""

    def holds_splits(column: str) -> bool:
        found = set()
        for cell in filter(None, (row.cells[column] for row in table.rows)):
            if not (split := SPLITS.get(cell.casefold())):
                return False
            found.add(split)
        return len(found) == 2

    return list(filter(holds_splits, dict.fromkeys(table.columns)))


def require_splits(table: Table, column: str) -> None:
    """Refuse a column of splits that holds something else altogether, such as hospitals."""
    counts = Counter(table.known(column))
    if counts and not any(cell.casefold() in SPLITS for cell in counts):
        example = as_toml({column: [counts.most_common()[-1][0]]})
        raise InputError(
            f"{table.path}: the split column {column!r} holds {listing(map(repr, counts))}, not "
            "train, validation or test. To validate on some of these, remove `split` from [cohort] "
            f"and set hold_out = {example} in [validation]."
        )


def hold_out(
    table: Table,
    samples: Sequence[Sample],
    settings: ValidationSettings,
    columns: Mapping[str, str],
    warnings: list[str],
) -> tuple[list[Sample], list[Exclusion]]:
    """Return the samples with their splits, and the rows that can be in neither.

    A patient who is on both sides trains, and their held-out nodules are left out. So the model
    learns from all that was known elsewhere or earlier, and is judged on new patients alone.
    """
    choices = read_choices(table, settings.hold_out, columns, "`hold_out` in [validation]")
    start = settings.hold_out_from
    if start and "date" not in columns:
        raise InputError(
            f"{table.path}: `hold_out_from` in [validation] needs each sample's date. Name its "
            f"column as `date` in [cohort], from {listing(map(repr, table.columns), 30)}."
        )

    def split_of(sample: Sample) -> Split | None:
        if any(_is_chosen(sample, choice) for choice in choices):
            return "validation"
        return _split_by_date(table, sample, columns["date"], start) if start else "train"

    placed = [replace(sample, split=split_of(sample)) for sample in samples]
    trained = {sample.patient for sample in placed if sample.label and sample.split == "train"}
    kept, left_out = [], []
    for sample in placed:
        if not sample.label or sample.split == "train":
            kept.append(sample)
        elif sample.split is None:
            cause = f"{columns['date']} is unknown, so it is in neither period"
            left_out += [dropped_row(sample.name, row, cause) for row in sample.rows]
        elif sample.patient in trained:
            left_out += [dropped_row(sample.name, row, _IN_TRAINING) for row in sample.rows]
        else:
            kept.append(sample)
    for cause, count in Counter(exclusion.cause for exclusion in left_out).items():
        warnings.append(f"Left out {counted(count, 'row')}: {cause}.")
    warnings += _unplaced(kept, choices, columns.get("site"))
    _require_both_sides(table, kept, settings)
    return kept, left_out


def _is_chosen(sample: Sample, choice: Choice) -> bool:
    cells = [row.cells[choice.column] for row in sample.rows]
    return not choice.cells.isdisjoint([cell for cell in cells if not is_missing(cell)] or cells)


def _split_by_date(table: Table, sample: Sample, column: str, start: date) -> Split | None:
    sides = {day >= start for period in sample.dates for day in period}
    if len(sides) > 1:
        row = next(row for row in sample.rows if not is_missing(row.cells[column]))
        first, last = min(sample.dates).first, max(sample.dates).last
        if len(set(sample.dates)) > 1:
            doubt, fix = f"{first} or {last}", "Write the column's dates as 2022-01-31."
        else:
            doubt, fix = (
                f"any day from {first} to {last}",
                f"Give the day, or hold out from {first}.",
            )
        raise InputError(
            f"{table.where(row, column)}: {row.cells[column]!r} could be {doubt}, on either side "
            f"of hold_out_from = {start}. {fix}"
        )
    return None if not sides else "validation" if sides.pop() else "train"


def _unplaced(samples: Sequence[Sample], choices: Sequence[Choice], site: str | None) -> list[str]:
    count = sum(sample.split == "train" and not sample.site for sample in samples if sample.label)
    if not count or site not in {choice.column for choice in choices}:
        return []
    return [
        f"{site!r} is unknown for {counted(count, 'training sample')}. If any is from a held-out "
        "site, fill it in."
    ]


def _require_both_sides(
    table: Table, samples: Sequence[Sample], settings: ValidationSettings
) -> None:
    labelled = [sample for sample in samples if sample.label]
    splits = {sample.split for sample in labelled}
    if len(splits) != 1:
        return
    keys = " and ".join(
        f"`{key}`" for key in ("hold_out", "hold_out_from") if getattr(settings, key)
    )
    days = [sample.dates[0].first for sample in labelled if sample.dates and settings.hold_out_from]
    span = f" Their dates run from {min(days)} to {max(days)}." if days else ""
    outcome = (
        "no labelled sample of a new patient" if "train" in splits else "every labelled sample"
    )
    raise InputError(f"{table.path}: with {keys} in [validation], {outcome} is held out.{span}")
