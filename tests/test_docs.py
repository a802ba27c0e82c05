"""`python -m tests.test_docs` writes docs/settings.md again."""

import re
from pathlib import Path

import pytest

from gpu_thyro.study.reference import keys_of
from gpu_thyro.workflow.modalities import TABLES

ROOT = Path(__file__).parents[1]


def settings_page():
    lines = [
        "# Settings",
        "",
        "Every key of the [study file](study-file.md). This page is generated from the code, by",
        "`python -m tests.test_docs`.",
    ]
    for table, kind in TABLES.items():
        lines += ["", f"## `[{table}]`", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [
            f"| `{key.name}` | {key.default and f'`{key.default}`'} | {key.meaning} |"
            for key in keys_of(kind)
        ]
    return "\n".join(lines) + "\n"


def test_the_settings_page_is_current_and_explains_every_key():
    assert (ROOT / "docs/settings.md").read_text() == settings_page()
    for kind in TABLES.values():
        assert {key.name for key in keys_of(kind)} == set(kind.model_fields)
        assert all(field.description for field in kind.model_fields.values())


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=str)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", own).replace(" ", "-").lower() for own in headings
            ]


if __name__ == "__main__":
    (ROOT / "docs/settings.md").write_text(settings_page())
