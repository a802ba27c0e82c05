"""Rendering a chart for the page and for print."""

from functools import partial

import matplotlib
import pytest

from gpu_thyro.modality.panels import Chart, new_figure
from gpu_thyro.report import printing


def label(text, **font):
    figure = new_figure(4, 0.4, fit=False)
    figure.text(0.02, 0.3, text, **font)
    return figure


def rendered(text, *formats, **font):
    return printing.render(Chart("", "", "", partial(label, text, **font), formats))


@pytest.mark.parametrize("weight", ["normal", "bold"])
@pytest.mark.parametrize("text", ["AVATAR, Type ≤ 1.5 µm: é β", "Łagodny рак"])
def test_text_looks_as_in_the_full_font_whether_or_not_the_short_one_has_it(text, weight):
    assert rendered(text, weight=weight) == rendered(text, weight=weight, family="DejaVu Sans")


def test_files_embed_truetype_and_do_not_depend_on_the_users_theme():
    plain = rendered("Risk", "pdf", "svg")
    with matplotlib.rc_context({"text.color": "red", "font.size": 20}):
        assert rendered("Risk", "pdf", "svg") == plain
    assert b"/FontFile2" in plain["pdf"]
