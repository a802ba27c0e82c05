"""One study with two tests, three sites and every kind of result, and its report's makings."""

from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from gpu_thyro.report import page
from gpu_thyro.workflow.outcome import Outcome
from tests.studies import charts_unrendered, table
from tests.tables import clinical_sheet, run_sheet

ODD = ["<img src=x onerror=alert(1)>", "</script></body>", "=1+1", "../x #1?"]
TITLE = "Thyroid <b>2024</b> & after"
TABLES = '[clinical]\npredictors = ["age", "tsh", "bethesda"]\nbootstraps = 0\n[ultrasound]'
_PLAN = 'folds = 3\nrepeats = 2\ninner_folds = 2\nhold_out = { site = "South" }'


class Study(NamedTuple):
    outcome: Outcome
    sheet: pd.DataFrame
    makings: dict
    """The arguments of `report_page`, so that a test may change one and render the page again."""

    def predictions(self, test):
        found = table(self.outcome.out / test / "predictions.csv")
        return found.rename(index=lambda name: name.removeprefix("'"))


def _sheet():
    sheet, rng = clinical_sheet(120).drop(columns=["hoarse", "size"]), np.random.default_rng(1)
    is_irregular = rng.random(120) < 0.25 + 0.5 * (sheet["label"] == "malignant")
    sheet = sheet.assign(
        sample=[*ODD, *(f"N{number}" for number in range(116, 0, -1))],
        site=np.resize(["North", "East", "South"], 120),
        margin=np.where(is_irregular, "irregular", "smooth"),
    ).astype({"age": float})
    sheet.loc[[10, 11], ["age", "tsh", "bethesda", "margin"]] = np.nan
    sheet.loc[[14, 17], ["tsh", "margin"]] = [[5000, np.nan]] * 2
    sheet.loc[20:25, "margin"] = np.nan
    sheet.loc[[30, 31], "label"] = ""
    return sheet


@pytest.fixture(scope="package")
def study(tmp_path_factory):
    sheet, folder = _sheet(), tmp_path_factory.mktemp("report")
    with charts_unrendered(), patch.object(page, "report_page", wraps=page.report_page) as spy:
        outcome = run_sheet(folder, sheet, TABLES, validation=_PLAN, cohort=f'title = "{TITLE}"')
    names = "sections", "pictures", "overview", "excluded", "record"
    makings = dict(zip(names, spy.call_args.args, strict=False))
    return Study(outcome, sheet.set_index("sample"), makings)
