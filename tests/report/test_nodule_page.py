"""A nodule's own page, in a real browser."""

import io
import math
import re
from itertools import product

import pytest
from PIL import Image

from gpu_thyro.learn.model_card import Accuracy, ModelCard
from gpu_thyro.modality.evidence import Exhibit, Finding, NoduleEvidence
from gpu_thyro.report import nodule_results as pages
from gpu_thyro.report.nodule_page import nodule_page
from gpu_thyro.stats.contrasts import Contrast
from gpu_thyro.study.labels import Classes
from gpu_thyro.workflow.stages.pages import _without_folders

CLASSES = Classes("benign", "malignant")
SPREAD = Contrast(quartiles=((0.1, 0.2, 0.3), (0.5, 0.7, 0.9)))


def accuracy(auc=(0.85, 0.8, 0.9), size=100, **others):
    figures = dict.fromkeys(("auc", "sensitivity", "specificity"), auc)
    verdicts = {"beats_chance": auc[1] > 0.5, "is_small": size < 15}
    return Accuracy(negatives=size, positives=size, **figures, **verdicts, **others)


def nodule(tests, pictures, words, card=None):
    """`words` fill every text that a user or a reason could make long."""
    small = accuracy((0.6, 0.4, 0.8), 10, within=["site"])
    sets = {"cv": accuracy(indeterminate=small), "validation": small, "across_sites": accuracy()}
    names = [f"{words[:60]} {number}" for number in range(100)]
    card = card or ModelCard(accuracy=sets, risks=SPREAD, features=dict.fromkeys(names, SPREAD))
    Image.new("RGB", (400, 300), "purple").save(png := io.BytesIO(), "png")
    exhibit = Exhibit(png.getvalue(), "The most cellular field.", {"nucleus": "#ffe600"})
    findings = [Finding(name, 0.4, "28 points") for name in names]
    results = [
        pages.Tested(
            pages.LockedTest(f"Test {number}", 0.3, card),
            0.4,
            words,
            NoduleEvidence(findings, "In all.", [exhibit] * 3 if number < pictures else []),
        )
        for number in range(tests)
    ]
    return pages.Nodule(
        name=words[:200] or "A",
        particulars={"Patient": words},
        lead=pages.Tested(pages.LockedTest("Fused", 0.3, card), 0.4),
        is_fused=True,
        tests=results,
        not_done=["miRNA"],
        doubts=[],
        next_tests=[pages.NextTest("miRNA", 0.2)],
    )


def html_of(nodule):
    return nodule_page(nodule, CLASSES, "0")


def sheets(page, paper):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper)))


def test_it_prints_on_one_sheet_and_fits_a_phone_however_much_there_is_to_say(page):
    prose, shouting = "the value is outside the training range; " * 30, "CALCITONIN_MAX_PG " * 30
    cases = [(1, 0, ""), (1, 1, prose), (3, 1, ""), (5, 2, ""), (5, 2, prose), (6, 2, shouting)]
    for tests, pictures, words in [*cases, (4, 0, "甲状腺结节" * 40), (12, 2, prose[:80])]:
        page.set_content(html_of(nodule(tests, pictures, words)))
        assert [sheets(page, paper) for paper in ("A4", "Letter")] == [1, 1], (tests, words[:20])
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    page.set_viewport_size({"width": 1280, "height": 720})
    page.set_content(html_of(nodule(5, 2, "<img src=x>")))
    assert page.locator("h1").inner_text() == "Nodule <img src=x>"
    assert page.locator("#tests td").first.inner_text().startswith("<img src=x> 0")
    picture = page.locator("img").first
    picture.click()
    assert picture.bounding_box()["height"] == 720
    page.mouse.click(3, 3)
    assert picture.bounding_box()["height"] < 720


@pytest.mark.parametrize(
    ("folds", "split", "is_at_chance"),
    [
        (accuracy(), None, False),
        (accuracy((0.55, 0.45, 0.65)), None, True),
        (accuracy(), accuracy((0.7, 0.45, 0.86), 15), False),
        (accuracy(), accuracy((0.5, 0.33, 0.67), 25), True),
        (accuracy((0.55, 0.45, 0.65)), accuracy((0.8, 0.55, 0.9), 15), True),
        (accuracy((0.7, 0.48, 0.85), 20), accuracy(), False),
    ],
)
def test_a_model_at_chance_says_so_and_suggests_no_test(folds, split, is_at_chance):
    card = ModelCard(accuracy={"cv": folds} | ({"validation": split} if split else {}))
    text = html_of(nodule(2, 0, "", card))
    assert ("this model could not be told from chance" in text) == is_at_chance
    assert ("likeliest to change the call" in text) != is_at_chance


def test_no_text_of_a_users_becomes_markup():
    text = "<u>'&"
    shares = Contrast(shares=({text: 0.5}, {text: 0.01}))
    card = ModelCard(
        accuracy={"cv": accuracy(within=[text])}, risks=SPREAD, features={text: shares}
    )
    findings = [Finding(text, text, text), Finding(text, 1.0, text, text)]
    evidence = NoduleEvidence(findings, text, [Exhibit(b"", text, {text: "#ffe600"})])
    for risk, is_fused in product((0.1, 0.9, math.nan), (True, False)):
        result = pages.Tested(pages.LockedTest(text, 0.3, card), risk, text, evidence)
        next_tests = [pages.NextTest(text, 0.2), pages.NextTest(text, math.nan)]
        each = pages.Nodule(
            text, {text: text}, result, is_fused, [result], [text], [text], next_tests
        )
        html = nodule_page(each, Classes(text, f"{text}2"), text)
        assert "<u>" not in html
        assert "&amp;lt;" not in html
        assert html.count("&lt;u&gt;") > 15


@pytest.mark.parametrize("form", ["{}: cut short", "Permission denied: '{}'", "no pixels ({})"])
def test_a_reason_names_no_folder_however_its_path_is_quoted(form):
    assert _without_folders(form.format("/data/Smith and Jones/a.png")) == form.format("a.png")
