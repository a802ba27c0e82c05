"""Matching the wells' samples to the cohort's, and keeping the others out of the results."""

from collections import defaultdict
from collections.abc import Callable

import pandas as pd

from gpu_thyro.errors import InputError, counted, listing
from gpu_thyro.mirna.well_table import distinct, renamed
from gpu_thyro.mirna.wells import (
    CALIBRATOR,
    CONTROL,
    EMPTY,
    NTC,
    OMITTED,
    OUTSIDER,
    SAMPLE,
    role_of_task,
)
from gpu_thyro.modality.inputs import Problems, StudyContext
from gpu_thyro.study.cohort import Exclusion


def join_to_cohort(
    wells: pd.DataFrame, context: StudyContext, problems: Problems
) -> tuple[pd.DataFrame, tuple[Exclusion, ...]]:
    """Return the wells under the sheet's names, and the samples that the sheet lacks.

    The wells of samples outside the cohort get the role `OUTSIDER`.
    """
    names = {sample.name for sample in context.cohort.samples}
    set_aside = {exclusion.sample for exclusion in context.cohort.left_out} - names
    calibrators = set(distinct(wells.loc[wells["role"] == CALIBRATOR, "sample"]))
    wells = wells.assign(
        sample=renamed(wells["sample"], respelling(names | set_aside | calibrators))
    )
    role, sample = wells["role"], wells["sample"]
    is_sample, is_control = role == SAMPLE, role.isin([NTC, CONTROL])
    is_listed = sample.isin(names)
    is_unknown = ~is_listed & ~sample.isin(calibrators)
    others = distinct(sample[is_unknown])
    controls = [name for name in others if not name or role_of_task(name) != SAMPLE]
    is_unknown &= is_sample | ~sample.isin(controls)
    is_outsider = is_unknown & ~is_control
    # A well with a default name, no target and no value is no one's sample.
    is_filled = role.isin([SAMPLE, OMITTED]) | wells["ct"].notna()
    strays = wells[is_outsider & is_filled & ~sample.isin(set_aside)].drop_duplicates("sample")
    listed = listing(map(repr, strays["sample"]), most=10)
    if not (is_listed & role.isin([SAMPLE, OMITTED])).any():
        raise InputError(
            f"[mirna] no sample in the files ({listed or 'none is named'}) is in the sheet "
            f"({listing(map(repr, sorted(names)))}). Name the column of sample names as `sample` "
            "in [cohort], and spell them as the files do."
        )
    if len(strays):
        # A run's warnings go into its report, but a check writes nothing.
        which = f": {listed}" if context.is_thorough else ""
        problems.warnings.append(
            f"[mirna] {counted(len(strays), 'sample name')} in the files, but not in the sheet"
            f"{which}. excluded.csv lists them all."
        )
    if unnamed := int(((role == EMPTY) & ~is_outsider & wells["ct"].between(0, 35)).sum()):
        problems.warnings.append(
            f"[mirna] {counted(unnamed, 'value')} with no sample or no target, so not used."
        )

    # A control may bear a patient's name, as one without reverse transcriptase does.
    is_outsider |= (role == CONTROL) & sample.isin({*distinct(sample[is_outsider]), *set_aside})
    plate = wells["plate"]
    is_outsider |= plate.isin({*distinct(plate[is_outsider])} - {*distinct(plate[is_listed])})
    if is_unknown.any():
        sample = sample.cat.set_categories(sample.cat.categories.union([""])).mask(is_unknown, "")
    wells = wells.assign(role=role.mask(is_outsider, OUTSIDER), sample=sample)
    # The report shows each exclusion that has a `file`, so the plate is named in the reason.
    cause = "the sheet has no sample of this name"
    return wells, tuple(
        Exclusion(name, "mirna", "", f"it is in {place}, but {cause}", cause)
        for name, place in zip(strays["sample"], strays["plate"], strict=True)
    )


def respelling(names: set[str]) -> Callable[[str], str]:
    """Return a function from a spelling to the one name that differs only in case and spaces.

    A spelling with no such name, or with several, stays as it is.
    """

    def plain(name: str) -> str:
        return "".join(name.casefold().split())

    alike = defaultdict(list)
    for name in names:
        alike[plain(name)].append(name)

    def respelled(spelling: str) -> str:
        found = () if spelling in names else alike.get(plain(spelling), ())
        return found[0] if len(found) == 1 else spelling

    return respelled
