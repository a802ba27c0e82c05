"""The report, in a real browser."""

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from gpu_thyro.report import nodules
from tests.studies import table
from tests.tables import clinical_sheet, run_sheet

ODD = ["<img src=x onerror=alert(1)>", "</script><b>", "=1+1", "../x"]
STUDY = '[clinical]\npredictors = ["age", "tsh", "bethesda"]\nbootstraps = 0'


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    sheet = clinical_sheet(2000)
    sheet.loc[:3, "sample"] = ODD
    return run_sheet(tmp_path_factory.mktemp("report"), sheet, STUDY)


def test_the_first_screen_gives_the_result_in_words(large, page):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(large.report.as_uri())
    held_out = large.metrics["clinical"]["cv"]
    expect(page.locator("#result")).to_contain_text(
        f"found {held_out['true_positives']} of 1000 malignant"
    )
    expect(page.locator(".scoreboard")).to_be_in_viewport(ratio=1)
    expect(page.locator("#result .doubt")).to_have_count(0)
    assert page.evaluate("[...document.images].every((own) => own.naturalWidth > 0)")
    assert page.evaluate("[...document.links].every((own) => document.querySelector(own.hash))")
    page.set_viewport_size({"width": 400, "height": 720})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_two_thousand_nodules_can_be_searched_sorted_and_opened(large, page):
    assert large.report.stat().st_size < 3 << 20
    page.goto(large.report.as_uri())
    shown = page.locator("#nodule-table tbody:not([hidden])")
    expect(shown).to_have_count(50)
    assert shown.locator("button").all_text_contents()[:4] == ODD
    page.get_by_role("button", name="Clinical nomogram").click()
    riskiest = table(large.out / "clinical/predictions.csv")["probability"].idxmax()
    expect(shown.first.locator("button")).to_have_text(riskiest)
    page.get_by_label("Search the nodules").fill("S1999 malignant")
    expect(shown).to_have_count(1)
    expect(shown.locator("dd")).to_be_hidden()
    shown.locator("button").click()
    expect(shown.locator("dd")).to_contain_text("points")


@pytest.mark.print_copies
def test_a_small_cohort_is_called_too_small_and_the_methods_follow_the_settings(tmp_path):
    validation = "folds = 20\nrepeats = 1\ninner_folds = 2\nthreshold = 0.3"
    outcome = run_sheet(
        tmp_path, clinical_sheet(12), STUDY + "\npenalty = 7", validation=validation
    )
    page = outcome.report.read_text()
    for words in (
        "too small to judge",
        "into 6 stratified folds",
        "0.3 or more",
        "by choice, was 7",
    ):
        assert words in page
    printed = {path.name for path in (outcome.out / "clinical/figures").iterdir()}
    assert printed >= {"roc.pdf", "nomogram.pdf", "nomogram.svg", "alluvial.svg", "calibration.pdf"}


def test_pictures_shrink_to_their_budget(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(160, 160, 3), dtype=np.uint8)
    Image.fromarray(noise).save(tmp_path / "map.png")
    pictures = dict.fromkeys(range(2000), (tmp_path / "map.png").read_bytes())
    assert sum(map(len, nodules._within_budget(pictures).values())) < 6 << 20
