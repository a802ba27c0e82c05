"""Correction between plates, by a calibrator that is run on each of them.

This is qBase's inter-run calibration (Hellemans et al., 2007) at 100% efficiency: each Ct is taken
relative to the calibrators' mean Ct for that assay on that plate. It learns nothing, and a plate's
correction depends on no other plate and on no patient.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from gpu_thyro.errors import InputError, counted, listing, suggestion
from gpu_thyro.mirna.joining import respelling
from gpu_thyro.mirna.replicates import Quality, collapse
from gpu_thyro.mirna.settings import MirnaSettings
from gpu_thyro.mirna.well_table import as_text, distinct, renamed
from gpu_thyro.mirna.wells import CALIBRATOR, CONTROL, NTC, SAMPLE
from gpu_thyro.modality.inputs import StudyContext


def mark_calibrators(
    wells: pd.DataFrame, names: Collection[str], context: StudyContext
) -> pd.DataFrame:
    """Give the calibrators' wells their role, and the study's spelling of their names."""
    respelled = respelling(set(names))
    labelled = {respelled(sample.name) for sample in context.cohort.samples if sample.label}
    if not context.model and (patients := labelled & set(names)):
        raise InputError(
            f"[mirna] the calibrator {listing(map(repr, sorted(patients)))} has a diagnosis in the "
            "sheet. It would take part in every fold, and a model keeps its name and Cts. Take its "
            "row out of the sheet, and give it a name that is no patient's."
        )
    sample, role = renamed(wells["sample"], respelled), wells["role"]
    is_named = sample.isin(names)
    # It may be set up as a positive control. Beside its ordinary wells, though, a control of its
    # name is one without reverse transcriptase.
    has_ordinary = (role == SAMPLE).groupby([wells["plate"], sample]).transform("any")
    is_calibrator = is_named & ((role == SAMPLE) | ((role == CONTROL) & ~has_ordinary))
    if lacking := [name for name in names if name not in distinct(sample[is_calibrator])]:
        why = "The model was trained with it, so run it on every plate. " if context.model else ""
        raise InputError(
            *(
                f"[mirna] no file has the calibrator {name!r}. {why}"
                + suggestion(name, list(filter(None, distinct(sample))))
                for name in lacking
            )
        )
    return wells.assign(sample=sample, role=role.mask(is_calibrator, CALIBRATOR))


def calibrator_cts(wells: pd.DataFrame, settings: MirnaSettings) -> pd.Series:
    """Return the calibrators' mean Ct by plate and assay, where every one of them has a usable Ct.

    A mean over only some of them would shift that plate by their difference.
    """
    wells = wells[wells["role"].isin([CALIBRATOR, NTC])]
    roles = wells["role"].mask(wells["role"] == CALIBRATOR, SAMPLE)
    groups = collapse(wells.assign(role=roles), settings, by_plate=True)
    usable = groups["ct"].where(groups["quality"] < Quality.DISCORDANT)
    by_plate = usable.groupby([groups["plate"], groups["assay"]])
    means = by_plate.mean().where(by_plate.count() == len(set(settings.calibrator)))
    return means.rename("calibrator_ct")


def doubts_of_calibration(wells: pd.DataFrame, *, is_training: bool) -> list[str]:
    """Say which plates cannot be corrected. `wells` are the samples', with `calibrator_ct`."""
    doubts = []
    uncorrected = as_text(wells.loc[wells["calibrator_ct"].isna(), ["plate", "target"]])
    lacking = uncorrected.groupby("plate")["target"].unique()
    if len(lacking):
        places = (f"{plate} ({listing(targets, most=3)})" for plate, targets in lacking.items())
        doubts.append(
            f"[mirna] the calibrator has no usable Ct for some targets on "
            f"{counted(len(lacking), 'plate')}, so their Cts there are not used: {listing(places)}."
        )
    if is_training and wells["plate"].nunique() == 1:
        doubts.append(
            "[mirna] all Cts are on one plate, so the calibrator corrects only later ones. If one "
            "table holds several plates, give it a column 'plate'."
        )
    return doubts


def usual_cts(calibrator_cts: np.ndarray) -> np.ndarray:
    """The calibrator's mean Ct for each assay, from an array of training samples by assays.

    Adding it puts corrected values back on the scale of Cts, where the cycle limit has a meaning.
    Any constant would give the same splits, so it is rounded.
    """
    return np.ma.masked_invalid(calibrator_cts).mean(axis=0).filled(0).round(1)


def corrected(cts: np.ndarray, calibrator_cts: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """The Cts as they would be on a plate where the calibrator has its `usual` ones."""
    return cts - calibrator_cts + usual
