import re
from pathlib import Path

import pytest

from gpu_thyro.study.settings import CohortSettings, ValidationSettings
from gpu_thyro.workflow.modalities import MODALITIES

DOCS = Path(__file__).parents[1] / "docs"
TABLES = [
    ("study-file", "cohort", CohortSettings),
    ("study-file", "validation", ValidationSettings),
    *((name, name, modality.settings_type) for name, modality in MODALITIES.items()),
]


@pytest.mark.parametrize(("page", "table", "settings"), TABLES)
def test_the_docs_list_exactly_the_keys_that_exist(page, table, settings):
    section = (DOCS / f"{page}.md").read_text().split(f"## `[{table}]`")[1].split("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.M)) == set(settings.model_fields)
