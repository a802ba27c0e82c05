"""The manual's examples work, and its links lead somewhere.

`python -m tests.test_docs` writes docs/settings.md again.
"""

import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

import gpu_thyro
from gpu_thyro.cli.commands import app
from gpu_thyro.study.reference import as_toml, keys_of
from gpu_thyro.workflow.demo import simulate_study
from gpu_thyro.workflow.modalities import TABLES

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]

EXPLAINED_IN = {
    "cohort": "[The sheet and the study file](study-file.md)",
    "validation": "[How models are validated](validation.md)",
    "maldi": "[MALDI imaging](maldi.md) and [its methods](maldi-methods.md)",
    "cytology": "[Cytology](cytology.md) and [the paper's method](cytology-paper.md)",
    "mirna": "[miRNA](mirna.md)",
    "clinical": "[The clinical nomogram](clinical.md)",
    "ultrasound": "[Ultrasound](ultrasound.md)",
    "custom.NAME": "[A lab's own test](custom.md)",
    "fusion": "[Combining the tests](fusion.md)",
}
SETTINGS_OPENING = """\
# Settings

This page lists every key of the [study file](study-file.md). Most studies need only the few that
`gpu-thyro init` writes. To change a default, write the key under its table's heading:

```toml
[validation]
folds = 5
target_sensitivity = 0.95
```

<!-- `python -m tests.test_docs` writes this page from the settings' docstrings. -->"""


def settings_page():
    lines = [SETTINGS_OPENING]
    for table, kind in TABLES.items():
        lines += ["", f"## `[{table}]`", ""]
        if table in EXPLAINED_IN:
            lines += [f"See {EXPLAINED_IN[table]}.", ""]
        lines += ["| Key | Default | Meaning |", "|---|---|---|"]
        keys = sorted(keys_of(kind), key=lambda key: key.meaning.startswith("`paper` only"))
        lines += [
            f"| `{key.name}` | {key.default and f'`{key.default}`'} | {key.meaning} |"
            for key in keys
        ]
    return "\n".join(lines) + "\n"


def blocks_of(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)


def examples(language, *, using):
    return [
        pytest.param(block, id=page.stem)
        for page in PAGES
        for block in blocks_of(page, language)
        if using in block
    ]


def test_the_settings_page_is_current_and_explains_every_key():
    assert (DOCS / "settings.md").read_text() == settings_page()
    for kind in TABLES.values():
        assert {key.name for key in keys_of(kind)} == set(kind.model_fields)
        assert all(field.description for field in kind.model_fields.values())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).replace(" ", "-").lower() for heading in headings
            ]


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([\w-]+\.md)", (DOCS / "README.md").read_text()))
    # `make gpu-check` writes its results, and gpu.md links to them.
    assert {page.name for page in DOCS.glob("*.md")} - listed <= {"README.md", "gpu-results.md"}


def test_every_key_in_an_example_exists():
    for page in PAGES:
        for study in map(tomllib.loads, blocks_of(page, "toml")):
            tests = [("custom.NAME", keys) for keys in study.pop("custom", {}).values()]
            for table, keys in [*study.items(), *tests]:
                assert keys.keys() <= TABLES[table].model_fields.keys(), page.name


@pytest.fixture(scope="module")
def small_demo(tmp_path_factory):
    """A folder with the tutorial's sheets, and a few patients where `make demo` writes its own."""
    folder = tmp_path_factory.mktemp("manual")
    (folder / "demo/simulated").mkdir(parents=True)
    simulate_study(folder / "demo/simulated", training=8, validation=0)
    shutil.copy(DOCS / "tutorial/lab.csv", folder)
    return folder


@pytest.mark.parametrize(
    "study", [*examples("toml", using="demo/simulated"), *examples("toml", using="hold_out_from")]
)
def test_an_example_study_passes_check(study, small_demo):
    (small_demo / "study.toml").write_text(study)
    assert not gpu_thyro.check(small_demo / "study.toml").failed


@pytest.mark.parametrize("program", examples("python", using="demo/simulated"))
def test_an_example_program_runs_without_a_warning(program, small_demo, monkeypatch, recwarn):
    monkeypatch.chdir(small_demo)
    exec(program, {})
    assert not [str(warning.message) for warning in recwarn]


def follow(transcript):
    """Give the command, and require what the tutorial shows. An ellipsis stands for anything."""
    command, shown = transcript.strip().split("\n", 1)
    arguments = shlex.split(command.removeprefix("$ gpu-thyro"))
    # In this process, the charts are left unrendered.
    arguments += ["--workers", "1"] if arguments[0] in ("run", "predict") else []
    printed = CliRunner().invoke(app, arguments).output.strip()
    assert re.fullmatch(".*".join(map(re.escape, shown.split("…"))), printed, re.S), printed


def test_the_tutorial_can_be_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(DOCS / "tutorial", tmp_path / "first-study"))
    init, refused, *rest = blocks_of(DOCS / "tutorial.md", "console")
    drafted, added = map(tomllib.loads, blocks_of(DOCS / "tutorial.md", "toml"))
    follow(init)
    study = Path("study.toml").read_text()
    assert tomllib.loads(study) == drafted
    follow(refused)
    for table, keys in added.items():
        lines = "".join(f"\n{key} = {as_toml(value)}" for key, value in keys.items())
        study = study.replace(f"\n[{table}]", f"\n[{table}]{lines}")
    Path("study.toml").write_text(study)
    for transcript in rest:
        follow(transcript)

    page = Path("today-results/nodules/S201A.html").read_text()
    text = " ".join((DOCS / "tutorial.md").read_text().split())
    assert f"has a risk of {re.search(r'([0-9]+%), called benign', page)[1]}, so" in text
    assert f"a {re.search(r'a chance of ([0-9]+%)', page)[1]} chance of changing" in text
    exec(*blocks_of(DOCS / "outputs.md", "python"), names := {})
    assert (names["missed"]["set"] == "validation").sum() == 20 - 18


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(settings_page())
