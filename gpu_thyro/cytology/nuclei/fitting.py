"""Everything that the default method learns from other samples, to be fitted inside each fold."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gpu_thyro.cytology.cases import POWERS, power_of, require_enough_adequate
from gpu_thyro.cytology.nuclei.cases import Case
from gpu_thyro.cytology.nuclei.census import fields_of
from gpu_thyro.cytology.nuclei.features import NEEDS, SETS, Likeness
from gpu_thyro.cytology.nuclei.learning import Candidate, Rows, choose_and_calibrate
from gpu_thyro.cytology.nuclei.model import NucleiModel, Reading
from gpu_thyro.cytology.nuclei.object_filter import ObjectFilter, filtered, has_marks
from gpu_thyro.cytology.nuclei.ruler import NEARLY_ALL, Ruler
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.learn.dataset import Dataset, Record, Records
from gpu_thyro.learn.folds import Fold, Folds
from gpu_thyro.learn.trainers import Trainer
from gpu_thyro.modality.contract import Fit


@dataclass(frozen=True)
class Prepared:
    """The adequate training cases, and what was learned from them before any classifier."""

    reading: Reading
    knows_power: np.ndarray
    samples: np.ndarray
    """Which of the training samples the cases are."""
    cases: list[Case]
    rows: Rows
    folds: list[Fold]
    """The inner folds, over the cases."""

    @classmethod
    def of(cls, settings: CytologySettings, training: Dataset[Records], inner: Folds) -> Self:
        outcomes, patients = training.outcomes, training.patients
        objects = [
            sum(fields_of(extract)["nuclei"].sum() for extract in record)
            for record in training.extracts
        ]
        dealt = np.flatnonzero(np.array(objects) >= max(settings.min_nuclei, 1))
        require_enough_adequate(training, dealt)
        folds = [
            Fold(fold.name, dealt[fold.training], dealt[fold.held_out])
            for fold in inner.deal(outcomes[dealt], patients[dealt])
        ]
        object_filter = ObjectFilter.taught_by(training.extracts, inner.seed)
        records = _filtered_as_if_new(training, folds, object_filter, inner.seed)

        extracts = [extract for sample in dealt.tolist() for extract in records[sample]]
        by_power = all(str(extract["power"]) for extract in extracts)
        of_power = [
            [extract for extract in extracts if power_of(extract, by_power) == power]
            for power in POWERS
        ]
        rulers = tuple(map(Ruler.of, of_power))
        cases = {
            sample: Case.of(records[sample], rulers, by_power=by_power) for sample in dealt.tolist()
        }
        least = settings.min_nuclei, settings.min_groups
        samples = dealt[[not case.shortage(*least) for case in cases.values()]]
        require_enough_adequate(training, samples)

        adequate = [cases[sample] for sample in samples.tolist()]
        reached = np.array([case.likeness for case in adequate])
        likeness = max(level for level in Likeness if np.mean(reached >= level) >= NEARLY_ALL)
        return cls(
            Reading(object_filter, rulers, int(likeness)),
            np.array(list(map(bool, of_power))),
            samples,
            adequate,
            Rows.of(adequate, outcomes[samples], patients[samples]),
            [fold.within(samples) for fold in folds],
        )


def _filtered_as_if_new(
    training: Dataset[Records], folds: list[Fold], object_filter: ObjectFilter | None, seed: int
) -> dict[int, Record]:
    """Filter each inner fold's cases without the marks on that fold's patients.

    A filter is right on every object that taught it, so a marked case would otherwise be cleaner
    than any new one, and its inner risk too good.
    """
    records, patients, found = training.extracts, training.patients, dict[int, Record]()
    for fold in folds:
        is_held_out, taught = np.isin(patients, patients[fold.held_out]), object_filter
        if any(
            has_marks(extract)
            for record in records.take(np.flatnonzero(is_held_out))
            for extract in record
        ):
            taught = ObjectFilter.taught_by(records.take(np.flatnonzero(~is_held_out)), seed)
        found |= {
            sample: [filtered(extract, taught) for extract in records[sample]]
            for sample in fold.held_out
        }
    return found


def feature_sets(likeness: int) -> list[Candidate]:
    """A logistic regression on each set, with the features that this likeness allows."""
    return [Candidate(name, members & (likeness >= NEEDS)) for name, members in SETS.items()]


def fit_model(
    settings: CytologySettings, training: Dataset[Records], inner: Folds, trainer: Trainer
) -> Fit[NucleiModel]:
    """Teach the filter, settle how sizes are compared, and choose and calibrate a classifier."""
    prepared = Prepared.of(settings, training, inner)
    best = prepared.reading.likeness
    candidates = feature_sets(best) if "logistic" in settings.classifiers else []
    candidates += [
        Candidate("all", best >= NEEDS, kind, settings.trees, inner.seed, trainer)
        for kind in settings.classifiers
        if kind != "logistic"
    ]
    # A case that is less like the training ones gets a plain model of the features that it has.
    choices = [feature_sets(likeness)[:1] for likeness in range(best)] + [candidates]
    scorers, risks = zip(
        *(choose_and_calibrate(among, prepared.rows, prepared.folds) for among in choices),
        strict=True,
    )
    inner_risks = np.full(len(training), np.nan)
    inner_risks[prepared.samples] = [
        risks[min(case.likeness, best)][place] for place, case in enumerate(prepared.cases)
    ]
    model = NucleiModel(
        min_nuclei=settings.min_nuclei,
        knows_power=prepared.knows_power,
        min_groups=settings.min_groups,
        reading=prepared.reading,
        scorers=scorers,
        segmenter=() if settings.nuclei else tuple(asset.digest for asset in training.assets),
        stated_pixel_size_um=size if isinstance(size := settings.pixel_size_um, float) else np.nan,
    )
    return Fit(model, inner_risks)
