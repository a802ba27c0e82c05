"""`load_model`: a locked model in memory, which scores a DataFrame and leaves no file behind."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from gpu_thyro.engine.placement import Flags, place_work
from gpu_thyro.engine.progress import Listener
from gpu_thyro.engine.runner import Runner
from gpu_thyro.errors import InputError, listing, suggestion
from gpu_thyro.fusion import FUSION
from gpu_thyro.fusion.terms import fused_reasons
from gpu_thyro.learn.dataset import Dataset
from gpu_thyro.learn.model_folder import ModelFolder, load_models
from gpu_thyro.modality.contract import Risk
from gpu_thyro.modality.inputs import FileInputs
from gpu_thyro.study.frames import with_index_as_columns
from gpu_thyro.study.table import plain_name
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.extract import Extracted, extract_files
from gpu_thyro.workflow.stages.lock import drift_of, drift_warning, unlock
from gpu_thyro.workflow.stages.plan import Plan, make_plan

_NOT_DONE = Risk.no_call("no test was done")

Risks = dict[str, dict[str, Risk]]
"""For each test, the risk of each sample that had it."""


def load_model(folder: str | PathLike[str]) -> "Model":
    """Open the `model` folder of a run. Loading runs no code from it.

    Raises
    ------
    InputError
        If the folder is damaged, edited, or of a newer format.
    """
    locked = load_models(Path(folder), [*MODALITIES, FUSION])
    return Model(locked, unlock(Path(folder), locked)[0])


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A run's locked models."""

    _locked: ModelFolder
    _models: dict[str, Any]

    def __repr__(self) -> str:
        positive = self._locked.classes.positive
        return f"<gpu_thyro model of {positive!r}, from {listing(self.tests, most=20)}>"

    @property
    def tests(self) -> list[str]:
        """The names of its tests, and `fusion` if it fuses them."""
        return list(self._models)

    @property
    def thresholds(self) -> dict[str, float]:
        """For each of `tests`, the least risk that is called positive."""
        return {name: model.threshold for name, model in self._locked.models.items()}

    def predict(
        self,
        frame: pd.DataFrame,
        *,
        test: str | None = None,
        device: str = "auto",
        workers: int | None = None,
    ) -> pd.DataFrame:
        """Score each nodule of a sheet, as the command `predict` does.

        Parameters
        ----------
        frame
            The sheet, with its columns named as in training. Paths in its cells start at the
            working folder. Rows with the same sample name are one nodule.
        test
            One of `tests`, to use alone. By default it is the fused risk; and in a model without
            one, that of the first test that gives a call.
        device, workers
            They mean what they do for `run`, and matter only where files are read.

        Returns
        -------
        pandas.DataFrame
            Each nodule's `sample`, `probability`, `call` and `reason`, in the frame's order and
            under the index of its first row. A no-call has NaN as its probability.

        Raises
        ------
        InputError
            If the frame is refused. It lists every problem, and counts rows as `iloc` does.

        Warns
        -----
        UserWarning
            Of what `predict` would warn, such as a test whose columns are not there.
        """
        if not isinstance(frame, pd.DataFrame):
            raise TypeError(f"`frame` must be a pandas DataFrame, not a {type(frame).__name__}.")
        if test is not None and test not in self._models:
            raise InputError(f"The model has no test {test!r}. {suggestion(test, self._models)}")
        flags = Flags(device, "off", workers)
        names = [name for name in self.tests if name != FUSION and test in (None, FUSION, name)]
        samples, risks, thresholds = list[Any](), list[Risk](), list[float]()
        if len(frame):
            models = {name: self._models[name] for name in names}
            plan = make_plan(self._named(frame), "predict", self._locked, models)
            samples, by_test = list(plan.cohort.samples), self._risks_by_test(plan, flags)
            for warning in plan.warnings:
                warnings.warn(warning, stacklevel=2)
            for risk, name in self._leading(names, by_test, [sample.name for sample in samples]):
                risks.append(risk)
                thresholds.append(self._locked.models[name].threshold)
        probabilities = np.array([risk.probability for risk in risks], float)
        columns = {
            "sample": pd.array([sample.name for sample in samples], "str"),
            "probability": probabilities,
            "call": pd.array(
                self._locked.classes.calls(probabilities, np.array(thresholds)), "str"
            ),
            "reason": pd.array([risk.reason for risk in risks], "str"),
        }
        return pd.DataFrame(columns, frame.index[[sample.rows[0].number for sample in samples]])

    def _named(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Number the rows of a frame that names no samples, so that a blank one keeps its place."""
        frame, heading = with_index_as_columns(frame), self._locked.columns.get("sample", "sample")
        if {plain_name(str(column)) for column in frame.columns} & {plain_name(heading), "sample"}:
            return frame
        return frame.assign(**{heading: np.arange(1, len(frame) + 1)})

    def _risks_by_test(self, plan: Plan, flags: Flags) -> Risks:
        """Adds to the plan's warnings."""
        by_test = {}
        for extracted in _extracts(plan, flags):
            modality, data = extracted.part.modality, extracted.data
            model, risks = self._models[modality.name], dict[str, Risk]()
            if len(data):
                table = modality.predict(model, data)
                found = map(Risk, table["probability"].tolist(), table["reason"].tolist())
                risks = dict(zip(data.names, found, strict=True))
            if drift := drift_of(self._locked, model, extracted):
                plan.warnings.append(drift_warning(modality.name, drift))
            for sample, reason in {lost.sample: lost.reason for lost in extracted.failed}.items():
                risks[sample] = _after_failure(risks.get(sample), reason)
            by_test[modality.name] = risks
        return by_test

    def _leading(
        self, names: list[str], by_test: Risks, samples: list[str]
    ) -> Iterator[tuple[Risk, str]]:
        """Each sample's risk, and the name of the model that it comes from."""
        if fusion := self._models.get(FUSION) if len(names) > 1 else None:
            names = fusion.modalities.tolist()
        results = [{name: by_test.get(name, {}).get(each) for name in names} for each in samples]
        matrix = np.array(
            [[(risk or _NOT_DONE).probability for risk in row.values()] for row in results]
        )
        is_called = ~np.isnan(matrix)
        fused = fusion.risks(matrix) if fusion else matrix[:, 0]
        said = (
            tuple(risk and (not math.isnan(risk.probability), risk.reason) for risk in row.values())
            for row in results
        )
        firsts, reasons = is_called.argmax(axis=1).tolist(), fused_reasons(names, said)
        for row, place, probability, reason in zip(
            results, firsts, fused.tolist(), reasons, strict=True
        ):
            first = names[place]
            alone = row[first] or _NOT_DONE
            if len(names) == 1 or not any(row.values()):
                yield alone, first
            elif fusion or math.isnan(alone.probability):
                yield Risk(probability, reason), FUSION if fusion else first
            else:
                notes = filter(None, [f"{first} alone", alone.reason])
                yield Risk(alone.probability, "; ".join(notes)), first


def _after_failure(risk: Risk | None, reason: str) -> Risk:
    if risk is None:
        return Risk.no_call(reason)
    return risk._replace(reason="; ".join(filter(None, [risk.reason, f"a file failed: {reason}"])))


def _extracts(plan: Plan, flags: Flags) -> Iterator[Extracted]:
    """Yield each test's data, without the diagnoses.

    The extracts of files lie in a private temporary folder, until the next test is asked for.
    """
    for part in plan.parts:
        if not isinstance(part.inputs, FileInputs):
            samples = pd.DataFrame(index=list(part.inputs.samples))
            yield Extracted(part, Dataset(samples, part.inputs.rows), inputs=[], absent=[])
        elif part.inputs.sources:
            with TemporaryDirectory(prefix="gpu_thyro-") as folder, place_work(flags) as placement:
                runner = Runner(Path(folder), placement, Listener())
                extracted = extract_files(runner, plan, part, part.inputs)
                yield replace(extracted, data=extracted.data.blinded())
                plan.warnings += runner.warnings
