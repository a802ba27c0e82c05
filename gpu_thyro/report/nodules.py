"""The table of nodules, with each one's calls and evidence, as the page's script reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self
from urllib.parse import quote

import numpy as np
import pandas as pd

from gpu_thyro.modality.panels import Evidence, class_name
from gpu_thyro.modality.percentages import risk_percent, threshold_percent
from gpu_thyro.report.participants import SET_NAMES, Participants
from gpu_thyro.report.section import Section
from gpu_thyro.study.columns import cytology_by_sample
from gpu_thyro.study.cytology_categories import scales_of
from gpu_thyro.study.labels import NO_CALL

NO_TEST = "no test"
MISSED, FALSE_ALARM, FOUND, CLEARED = "missed cancer", "false alarm", "found", "cleared"
UNJUDGED = ""
RESULTS = {
    MISSED: "Missed cancers",
    FALSE_ALARM: "False alarms",
    NO_CALL: "No-calls",
    NO_TEST: "No test",
    FOUND: "Cancers found",
    CLEARED: "Rightly cleared",
    UNJUDGED: "Called, with no diagnosis",
}
"""What can become of a nodule in a test, with its name in the filter. The worst comes first."""


@dataclass(frozen=True)
class Nodules:
    """Every nodule of the cohort, tested or not. Each frame is in the order of the sheet."""

    particulars: pd.DataFrame
    """What the sheet says of them, by heading. A column that would tell nothing is left out."""
    tests: dict[str, pd.DataFrame]
    """Each section's results, by its title."""
    pages: dict[str, str]
    """The address of each nodule's own page, where the command wrote those."""

    @classmethod
    def of(
        cls, people: Participants, sections: Sequence[Section], pages: Mapping[str, str]
    ) -> Self:
        tests = {section.title: _results(people, section) for section in sections}
        return cls(_particulars(people), tests, {name: quote(path) for name, path in pages.items()})

    @property
    def lead(self) -> pd.DataFrame:
        return next(iter(self.tests.values()))

    def worst_first(self) -> list[str]:
        """The nodules' names, beginning with those that a reader is likeliest to look into."""
        places = pd.Index(RESULTS).get_indexer(self.lead["result"])
        return self.lead.index[np.argsort(places, kind="stable")].tolist()

    def table(self) -> pd.DataFrame:
        """The table as it first appears, for a page whose script does not run."""
        calls = self.lead[["call", "result", "threshold"]].rename(columns=str.capitalize)
        calls["Result"] = calls["Result"].mask(calls["Result"] == calls["Call"], "")
        calls = calls.rename(columns={"Threshold": "Call's threshold"})
        risks = pd.DataFrame({title: results["risk"] for title, results in self.tests.items()})
        return pd.concat([self.particulars, calls, risks], axis=1)

    def content(self) -> dict[str, Any]:
        return {
            "particulars": [
                {"heading": heading, "values": values.tolist()}
                for heading, values in self.particulars.items()
            ],
            "tests": [
                {"title": title} | {key: column.tolist() for key, column in results.items()}
                for title, results in self.tests.items()
            ],
            "pages": list(map(self.pages.get, self.particulars.index.tolist())),
            "results": list(RESULTS.items()),
        }


def _particulars(people: Participants) -> pd.DataFrame:
    samples, cytology = people.samples, cytology_by_sample(people.cohort)
    columns = {"Nodule": samples.index}
    if (samples["patient"] != samples.index).any():
        columns["Patient"] = samples["patient"]
    if samples["site"].nunique() > 1:
        columns["Site"] = samples["site"]
    if len(people.sets) > 1:
        columns["Set"] = samples["set"].map(SET_NAMES)
    if cytology:
        heading = " or ".join(scales_of(cytology.values())) or "Cytology"
        columns[heading] = samples.index.map(cytology)
    if len(people.diagnoses.categories):
        columns["Diagnosis"] = people.diagnoses.astype(object)
    return pd.DataFrame(columns, samples.index).fillna("")


def _results(people: Participants, section: Section) -> pd.DataFrame:
    rows = section.predictions.set_index("sample").reindex(people.samples.index)
    is_called, calls = rows["probability"].notna().to_numpy(), rows["call"].fillna(NO_TEST)
    is_positive = (calls == people.classes.positive).to_numpy()
    is_sick, is_healthy = people.outcomes == 1, people.outcomes == 0
    results = np.select(
        [~is_called, is_sick & is_positive, is_sick, is_healthy & is_positive, is_healthy],
        [calls.to_numpy(object), FOUND, MISSED, FALSE_ALARM, CLEARED],
        UNJUDGED,
    )
    # In cross-validation a nodule is called at the threshold of the models that scored it.
    called = rows.loc[is_called, ["probability", "threshold"]]
    risks = [risk_percent(risk, threshold) for risk, threshold in called.to_numpy().tolist()]
    evidence = next(iter(section.all_of(Evidence)), Evidence({})).by_sample
    table = {
        "call": calls.map(cache(class_name)),
        "result": results,
        "is_positive": is_positive.astype(int),
        "risk": pd.Series(risks, called.index, str),
        "threshold": called["threshold"].map(cache(threshold_percent)).astype(str),
        "rank": rows["probability"].rank(method="dense").fillna(0).astype(int),
        "evidence": pd.Series(evidence, dtype=str).reindex(rows.index),
        # A fused risk's reason only gathers those of the tests, which are shown under it.
        "reason": rows["reason"].mask(is_called & (section.name == "fusion")),
    }
    return pd.DataFrame(table, rows.index).fillna("")
