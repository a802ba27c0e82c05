"""The pages stage of `predict`: gathering all that is known of each nodule, for its own page."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gpu_thyro.errors import listing
from gpu_thyro.files import file_stems
from gpu_thyro.fusion import FUSION
from gpu_thyro.fusion.model import FusionModel
from gpu_thyro.fusion.next_test import chances_of_change
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.learn.model_folder import ModelFolder
from gpu_thyro.modality.evidence import NoduleEvidence
from gpu_thyro.modality.passes import Source
from gpu_thyro.modality.results import RawFile
from gpu_thyro.report.nodule_page import nodule_page
from gpu_thyro.report.nodule_results import LockedTest, NextTest, Nodule, Tested
from gpu_thyro.study.sample import Sample
from gpu_thyro.workflow.modalities import MODALITIES
from gpu_thyro.workflow.stages.plan import Plan
from gpu_thyro.workflow.stages.score import Scored

_KNOWN = "The model was trained on this patient, so the risk is optimistic."
_NO_EVIDENCE = NoduleEvidence()
# Each batch has a cost of its own, which grows with the cohort.
_MOST_BATCHES, _LEAST_PAGES_OF_TABLES = 32, 250

Batch = Callable[[], Iterable[tuple[str, RawFile]]]
"""A function that makes some samples' pages one at a time, each beside its sample's name."""


def nodule_pages(
    plan: Plan, locked: ModelFolder, scored: Sequence[Scored], fusion: FusionModel | None
) -> list[Batch]:
    """Divide the pages into batches, in the order of the sheet, for the workers to share."""
    pages, count = _Pages(plan, locked, scored, fusion), len(plan.samples)
    has_pictures = any(test.result and test.result.files for test in scored)
    size = max(1 if has_pictures else _LEAST_PAGES_OF_TABLES, math.ceil(count / _MOST_BATCHES))
    return [
        partial(pages.make, range(start, min(start + size, count)))
        for start in range(0, count, size)
    ]


class _Pages:
    """What all batches share. A row is a sample's place in the sheet."""

    def __init__(
        self, plan: Plan, locked: ModelFolder, scored: Sequence[Scored], fusion: FusionModel | None
    ) -> None:
        self._plan, self._is_fused = plan, fusion is not None
        self._tests = {
            name: LockedTest(
                "" if name == FUSION else MODALITIES[name].title, model.threshold, model.card
            )
            for name, model in locked.models.items()
        }
        self._names = [name for name in locked.models if name != FUSION]
        self._results = {test.name: _Results(plan, self._tests[test.name], test) for test in scored}
        self._chances = _chances(locked, self._results, fusion) if fusion else {}
        self._drift = {test.name: _drift(test) for test in scored if test.name != FUSION}
        self._paths = _paths(plan.samples.index.tolist())
        self._classes, self._model_id = locked.classes, locked.checksum[:8]

    def make(self, rows: range) -> Iterator[tuple[str, RawFile]]:
        streams = {name: results.of(rows) for name, results in self._results.items()}
        for row in rows:
            found = {name: result for name, stream in streams.items() if (result := next(stream))}
            nodule = self._nodule(row, found)
            page = nodule_page(nodule, self._classes, self._model_id)
            yield nodule.name, RawFile(self._paths[nodule.name], page.encode())

    def _nodule(self, row: int, found: Mapping[str, Tested]) -> Nodule:
        sample, names, tests = self._plan.cohort.samples[row], self._names, self._tests
        done = [name for name in names if name in found]
        called = [name for name in done if found[name].is_called]
        lead = FUSION if self._is_fused else (called or done or names)[0]
        doubts = [_KNOWN] if sample.patient in self._plan.known_patients else []
        return Nodule(
            name=sample.name,
            particulars=_particulars(self._plan, sample),
            lead=found.get(lead) or Tested(tests[lead], np.nan),
            is_fused=self._is_fused,
            tests=[found[name] for name in done],
            not_done=[tests[name].title for name in names if name not in found],
            doubts=doubts + [self._drift[name] for name in done if self._drift[name]],
            next_tests=[
                NextTest(tests[name].title + (" (repeated)" if name in found else ""), chances[row])
                for name, chances in self._chances.items()
                if name not in called
            ],
        )


class _Results:
    """One test's results, by row of the sheet."""

    def __init__(self, plan: Plan, test: LockedTest, scored: Scored) -> None:
        self._test, self._scored, samples = test, scored, plan.samples.index
        table = scored.require_judged().predictions.set_index("sample")
        self._is_tested = samples.isin(table.index).tolist()
        self.probabilities = table["probability"].reindex(samples).to_numpy()
        self._reasons = table["reason"].reindex(samples, fill_value="").tolist()
        names = scored.result.data.names if scored.result and scored.result.scoring else []
        # Each row's place in the test's dataset, or -1 if it has no usable data.
        self._places = pd.Index(names).get_indexer(samples)

    def of(self, rows: range) -> Iterator[Tested | None]:
        """Yield one for each row, or None where the sample did not have the test."""
        places = self._places[rows]
        evidence = iter(self._evidence(places[places >= 0]))
        probabilities = self.probabilities[rows].tolist()
        for row, probability, place in zip(rows, probabilities, places.tolist(), strict=True):
            shown = next(evidence) if place >= 0 else _NO_EVIDENCE
            reason = _without_folders(self._reasons[row])
            yield Tested(self._test, probability, reason, shown) if self._is_tested[row] else None

    def _evidence(self, places: np.ndarray) -> Iterable[NoduleEvidence]:
        result = self._scored.result
        if not (len(places) and result and result.scoring):
            return ()
        # A modality may open every file that it is told of, so it is told only of these samples'.
        data = result.data.take(places)
        names = set(data.names)

        def theirs(files: Mapping[Source, Arrays]) -> dict[Source, Arrays]:
            return {source: arrays for source, arrays in files.items() if source.sample in names}

        passes = {name: theirs(files) for name, files in result.scoring.passes.items()}
        scoring = replace(result.scoring, passes=passes)
        some = replace(result, data=data, files=theirs(result.files), scoring=scoring)
        return MODALITIES[self._scored.name].evidence(scoring.locked, some)


def _paths(names: list[str]) -> dict[str, str]:
    """A name that can be a file's as it stands keeps it, whichever others come to look like it."""
    if (stems := file_stems(names)) != names:
        names = sorted(names, key=lambda name: (file_stems([name]) != [name], name))
        stems = file_stems(names)
    return {name: f"nodules/{stem}.html" for name, stem in zip(names, stems, strict=True)}


def _without_folders(reason: str) -> str:
    """A failed file's folders would fill the line, and may be named for other people."""
    return re.sub(r"""(?:^|(?<=[\s'"(]))/\w[^:;]*/""", "", reason) if "/" in reason else reason


def _chances(
    locked: ModelFolder, results: Mapping[str, _Results], fusion: FusionModel
) -> dict[str, list[float]]:
    """For each test, each sample's chance that it would change the call."""
    names, not_done = (
        fusion.modalities.tolist(),
        np.full_like(results[FUSION].probabilities, np.nan),
    )
    risks = np.column_stack(
        [results[name].probabilities if name in results else not_done for name in names]
    )
    chances = chances_of_change(fusion, risks, locked.models[FUSION].threshold)
    return dict(zip(names, chances.T.tolist(), strict=True))


def _drift(test: Scored) -> str:
    if not (found := test.require_judged().metrics.get("unlike_training")):
        return ""
    features = listing((change["feature"] for change in found), most=3)
    return f"{test.title}: the sheet is unlike the training one in {features}; risks may not hold."


def _particulars(plan: Plan, sample: Sample) -> dict[str, str]:
    date = plan.cohort.roles.get("date")
    found = {
        "Patient": "" if sample.patient == sample.name else sample.patient,
        "Date": next(filter(None, (row.cells[date] for row in sample.rows)), "") if date else "",
        "Cytology category": plan.cytology.get(sample.name, ""),
        "Diagnosis in the sheet": sample.label,
    }
    return {heading: text for heading, text in found.items() if text}
