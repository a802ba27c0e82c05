"""Recording the patients that a model was trained on, and recognising them in a new cohort."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from typing import NamedTuple

from gpu_thyro.engine.runner import Runner
from gpu_thyro.errors import counted
from gpu_thyro.files import digest_of
from gpu_thyro.learn.fold_plan import LOCKED, FoldPlan
from gpu_thyro.learn.model_folder import (
    TRAINING_RECORD,
    ModelFolder,
    TrainingRecord,
    TrainingSample,
)
from gpu_thyro.stats.drift import Features
from gpu_thyro.workflow.recognition import TableRow, by_ids, by_rows, id_hash, value_hashes
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.validate import Validated


class _Input(NamedTuple):
    """One file, or one row of a table, that a modality read."""

    sample: str
    features: Features
    """The values that the model reads. For a file, that is the hash of its content."""


def training_record(plan: Plan, folds: FoldPlan, validated: Sequence[Validated]) -> TrainingRecord:
    inputs, trained_on = {}, {}
    for result in validated:
        data = result.extracted.data
        names = set(data.take(folds.among(data.names)[LOCKED].training).names)
        inputs[result.name] = [found for found in _inputs(result) if found.sample in names]
        trained_on[result.name] = sorted(_fingerprints(plan, result, inputs[result.name]))
    values = _Values(inputs)
    trained = plan.samples[plan.samples.index.isin(values.samples)].reset_index()
    rows = zip(*(trained[key].tolist() for key in ("sample", "patient", "outcome")), strict=True)
    return TrainingRecord(
        trained_on=trained_on,
        samples=[
            TrainingSample(
                sample=id_hash(name),
                patient=id_hash(patient),
                outcome=int(outcome),
                values=" ".join(sorted(values.of_sample(name))),
            )
            for name, patient, outcome in rows
        ],
    )


def with_known_patients(
    runner: Runner, plan: Plan, locked: ModelFolder, validated: Sequence[Validated]
) -> Plan:
    """A patient whom any one modality recognises has very likely trained the others too."""
    has_labels = plan.samples["outcome"].notna().any()
    if (record := locked.record) is None:
        if has_labels and any(model.profile.samples for model in locked.models.values()):
            runner.warn(
                "Could not check for training patients, because this model's "
                f"{TRAINING_RECORD} is not beside its folder. If the model was trained on any "
                "patient of this cohort, the accuracy figures are optimistic."
            )
        return plan
    known, alike = _recognise(plan, record, validated)
    if known:
        runner.warn(
            f"The model was trained on {counted(len(known), 'patient')} of this cohort. "
            "Their risks are optimistic, and they are left out of the accuracy figures."
        )
    has_ids = not plan.cohort.roles.keys().isdisjoint({"sample", "patient"})
    if has_labels and has_ids and (strangers := alike - known):
        runner.warn(
            f"Taken for new: {counted(len(strangers), 'patient')} with a serial number that the "
            "training sheet has too, since the data agree no more than strangers' would. If they "
            "are the same people, the accuracy figures are optimistic."
        )
    return replace(plan, known_patients=frozenset(known))


def _recognise(
    plan: Plan, record: TrainingRecord, validated: Sequence[Validated]
) -> tuple[set[str], set[str]]:
    """Return the patients who trained the model, and those who share a row or an ID with one."""
    patient_of = {sample.name: sample.patient for sample in plan.cohort.samples}
    inputs = {result.name: _inputs(result) for result in validated}
    # A row's fingerprint holds its sample's name, so only a training sample's name can match.
    trained_names = {sample.sample for sample in record.samples}
    may_match = set(patient_of)
    if trained_names and "sample" in plan.cohort.roles:
        may_match = {name for name in patient_of if id_hash(name) in trained_names}

    known, alike = set[str](), set[str]()
    for result in validated:
        trained_on, has_files = record.trained_on.get(result.name, []), bool(result.extracted.files)
        found = [each for each in inputs[result.name] if has_files or each.sample in may_match]
        if known.issuperset(patient_of[each.sample] for each in found):
            continue
        hashes = zip(found, _fingerprints(plan, result, found), strict=True)
        hashed, fingerprints = [(each.sample, digest) for each, digest in hashes], set(trained_on)
        same = {sample for sample, fingerprint in hashed if fingerprint in fingerprints}
        alike.update(map(patient_of.__getitem__, same))
        if same and not has_files:
            same = _by_rows(plan, inputs[result.name], dict(hashed), trained_on)
        known.update(map(patient_of.__getitem__, same))

    if known.issuperset(patient_of.values()):
        return known, alike
    values, samples_of = _Values(inputs), defaultdict[str, list[str]](list)
    for sample, patient in patient_of.items():
        samples_of[patient].append(sample)
    patients, namesakes = by_ids(
        samples_of,
        lambda patient: values.of_samples(samples_of[patient]),
        record.samples,
        "patient",
    )
    known |= patients
    # Where every sample is its own patient, their names have nothing more to tell.
    if any(sample != patient for sample, patient in patient_of.items()) or any(
        each.sample != each.patient for each in record.samples
    ):
        samples, _ = by_ids(patient_of, values.of_sample, record.samples, "sample")
        known.update(map(patient_of.__getitem__, samples))
    return known, alike | namesakes


def _by_rows(
    plan: Plan, inputs: Sequence[_Input], fingerprints: Mapping[str, str], trained_on: Sequence[str]
) -> set[str]:
    samples = {sample.name: sample for sample in plan.cohort.samples}
    rows = [
        TableRow(
            name, samples[name].patient, samples[name].label, features, fingerprints.get(name, "")
        )
        for name, features in inputs
    ]
    return by_rows(rows, trained_on, is_named="sample" in plan.cohort.roles)


class _Values:
    """The `value_hashes` of samples. They are worked out only for those that are asked for."""

    def __init__(self, inputs: Mapping[str, Sequence[_Input]]) -> None:
        self._inputs = inputs

    @cached_property
    def _features(self) -> dict[str, list[tuple[str, Features]]]:
        features = defaultdict(list)
        for modality, found in self._inputs.items():
            for each in found:
                features[each.sample].append((modality, each.features))
        return dict(features)

    @property
    def samples(self) -> list[str]:
        return list(self._features)

    def of_sample(self, sample: str) -> frozenset[str]:
        return frozenset().union(*starmap(value_hashes, self._features.get(sample, ())))

    def of_samples(self, samples: Iterable[str]) -> frozenset[str]:
        return frozenset().union(*map(self.of_sample, samples))


def _inputs(result: Validated) -> list[_Input]:
    extracted = result.extracted
    if extracted.files:
        return [
            _Input(source.sample, {"file": extract.notes["fingerprint"]})
            for source, extract in extracted.files.items()
        ]
    return list(map(_Input, extracted.data.names, result.features))


def _fingerprints(plan: Plan, result: Validated, inputs: Sequence[_Input]) -> list[str]:
    """Return for each of a modality's inputs a hash by which `predict` can know it again.

    For a file it is the content. Two patients' rows of a table can be alike, so there it is the
    values that the model reads, with the sample's name or, if it has none, its whole row.
    """
    if result.extracted.files:
        return [str(each.features["file"]) for each in inputs]
    if "sample" in plan.cohort.roles:
        return [digest_of(name, features) for name, features in inputs]
    rows = {sample.name: sample.rows[0].cells for sample in plan.cohort.samples}
    return [digest_of(sorted(rows[name].values()), features) for name, features in inputs]
