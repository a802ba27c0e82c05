"""Finding and reading all of a study's files of Cts."""

import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from gpu_thyro.errors import InputError, counted
from gpu_thyro.mirna.in_sheet import files_of_sheet
from gpu_thyro.mirna.readers import RUN_FILE_SUFFIXES, read_run
from gpu_thyro.mirna.readers.matrices import MatrixHints, read_matrix
from gpu_thyro.mirna.readers.plate_maps import PlateMap
from gpu_thyro.mirna.readers.repeats import KnownWells
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.targets import Targets
from gpu_thyro.mirna.wells import Run
from gpu_thyro.modality.inputs import StudyContext
from gpu_thyro.study.cohort import Cohort
from gpu_thyro.study.folders import files_matching
from gpu_thyro.study.table import path_from


def read_plates(
    settings: MirnaSettings,
    context: StudyContext,
    targets: Targets,
    warnings: list[str],
) -> dict[Path, Run]:
    """Read every file of Cts. Raise one `InputError` that lists all the files' problems."""
    folder, cohort = context.folder, context.cohort
    map_path = path_from(folder, settings.plate_map) if settings.plate_map else None
    plate_map = PlateMap(map_path) if map_path else None
    names = frozenset(sample.name for sample in cohort.samples)
    hints = MatrixHints(
        targets.is_heading,
        targets.is_settled,
        context.other_columns,
        cohort.roles.get("sample"),
        names,
    )
    if settings.files:
        paths = [path for path in _find_files(folder, settings.files, warnings) if path != map_path]
    else:
        paths = files_of_sheet(cohort, lambda name: hints.is_assay(name) and targets.is_used(name))
    file_names = Counter(path.name for path in paths)
    if settings.calibrator:
        hints = replace(hints, has_plates=True)
    runs, problems = {}, list[str]()
    for path in paths:
        # Wells are grouped by plate, so two files must never share a name.
        name = path.name if file_names[path.name] == 1 else _relative(path, folder)
        sheet = cohort.table
        is_sheet = path.samefile(sheet.path) if sheet.is_file else path == sheet.path
        try:
            if is_sheet and sheet.lines:
                run = read_matrix(path, name, hints, sheet.lines)
            else:
                run = read_run(path, name, hints, plate_map)
        except InputError as error:
            problems += error.problems
            continue
        if "sample" not in cohort.roles and is_sheet:
            run = _named_by_row(run, cohort)
        runs[path] = run
        if not any(well.target for well in run.wells):
            problems.append(
                f"{path}: it names no targets. Give `plate_map` in [mirna]: a table with the "
                "columns well and target, and sample too if the file's names are not the sheet's."
            )
    if problems:
        raise InputError(*problems)
    return runs


def without_repeats(runs: dict[Path, Run]) -> list[Run]:
    """Leave out the wells of `.eds` and RDML files that another file, such as an export, holds."""
    run_files = [path for path in runs if path.suffix.lower() in RUN_FILE_SUFFIXES]
    kept, known = dict(runs), KnownWells()
    for path in runs.keys() - run_files if run_files else ():
        known.add(runs[path].wells)
    for path in run_files:
        new = known.new_among(runs[path].wells)
        known.add(new)
        if repeats := len(runs[path].wells) - len(new):
            note = f"{path.name}: {counted(repeats, 'well')} not used, being in another file too."
            kept[path] = replace(runs[path], wells=new, notes=(note,))
    return list(kept.values())


def _find_files(folder: Path, patterns: tuple[str, ...], warnings: list[str]) -> list[Path]:
    """List the files that names, folders or patterns stand for, whatever their suffixes."""
    paths: dict[Path, Path] = {}
    problems = []
    for pattern in patterns:
        literal = path_from(folder, pattern)
        is_folder = os.path.isdir(literal)  # noqa: PTH112
        found = files_matching(literal, "*") if is_folder else files_matching(folder, pattern)
        paths |= {path.resolve(): path for path in found.files}
        unread = [
            f"{_relative(path, folder)} is not read: {reason}."
            for path, reason in found.unreachable.items()
        ]
        if is_folder and (deeper := files_matching(literal, "*/**").files):
            unread.append(
                f"{counted(len(deeper), 'file')} in the folders under {pattern!r}: not read. "
                f'To read them too, set files = "{_relative(literal / "**", folder)}".'
            )
        warnings += [f"[mirna] {line}" for line in unread]
        if not found.files:
            lack = f"[mirna] files: nothing matches {pattern!r} (looked for {literal})."
            problems.append(" ".join([lack, *unread]))
    if problems:
        raise InputError(*problems)
    return sorted(paths.values())


def _relative(path: Path, folder: Path) -> str:
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _named_by_row(run: Run, cohort: Cohort) -> Run:
    """Name each well's sample by its row, for a sheet that is itself the Ct matrix."""
    name_of = {row.number: sample.name for sample in cohort.samples for row in sample.rows}
    wells = [well._replace(sample=name_of[well.row]) for well in run.wells if well.row in name_of]
    return replace(run, wells=wells)
