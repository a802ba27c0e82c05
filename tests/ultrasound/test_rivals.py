"""One observation counts once."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpu_thyro.ultrasound import UltrasoundSettings
from gpu_thyro.ultrasound.fitting import untrained_model
from gpu_thyro.ultrasound.modality import Ultrasound
from gpu_thyro.ultrasound.model import Observations
from gpu_thyro.ultrasound.tables import likelihood_ratios
from gpu_thyro.ultrasound.vocabulary import TERMS, in_words
from gpu_thyro.workflow.stages.plan import make_plan
from tests.datasets import dataset_of, fit
from tests.tables import write_sheet


def rows_of(folder, sheet, tables="[ultrasound]"):
    return make_plan(write_sheet(folder, sheet, tables), "check").parts[0].inputs.rows


def ratios_of(rows, network):
    return np.exp(network.log_ratios(Observations.of(rows).of_terms(network)).sum(axis=1))


@pytest.mark.parametrize("source", ["literature", "cohort"])
def test_each_term_named_alone_counts_once(tmp_path, source):
    terms = np.repeat(list(TERMS), 4)
    sheet = pd.DataFrame([{TERMS[term].category: in_words(term)} for term in terms])
    rows, settings = rows_of(tmp_path, sheet), UltrasoundSettings(tables=source)
    outcomes = (np.arange(len(terms)) % 4 <= np.arange(len(terms)) // 4 % 3).astype(int)
    model = fit(Ultrasound(), settings, dataset_of(rows, outcomes)).model
    familiar = likelihood_ratios(model.network).set_index("term")["lr_present"]
    assert len(familiar) > 15
    explained = model.explain(rows).by_sample(lambda *finding: finding)
    for term, findings in zip(terms, explained, strict=True):
        # "Hypoechoic" is narrowed by "not markedly", and a comet tail says nothing of calcium.
        own = [one for one in findings if TERMS[one[0]].within != term]
        assert len(own) <= 1, (term, findings)
        if term in familiar:
            assert own == [(term, True, pytest.approx(familiar[term]))]


SHAPES = {
    "words": ({"shape": ["taller than wide", "round"]}, ""),
    "ticks": ({"Taller than wide": ["yes", "no"], "Wider than tall": ["no", "yes"]}, ""),
    "codes": ({"form": [1, 2]}, 'form = { 1 = "taller than wide", 2 = "oval" }'),
    "two questions": ({"form": [1, 2]}, 'form = { 1 = "irregular margin", 2 = "halo" }'),
}


@pytest.mark.parametrize(("cells", "codes"), SHAPES.values(), ids=SHAPES)
def test_two_alternatives_give_the_ratio_of_their_two_by_two_table(tmp_path, cells, codes):
    sheet = pd.DataFrame(cells).iloc[np.repeat([0, 1, 0, 1], [2, 36, 17, 11])]
    rows = rows_of(tmp_path, sheet, f"[ultrasound.codes]\n{codes}")
    training = dataset_of(rows, np.repeat([0, 1], [38, 28]))
    network = fit(Ultrasound(), UltrasoundSettings(), training).model.network
    expected = np.array([(18 / 30) / (3 / 40), (12 / 30) / (37 / 40)])
    np.testing.assert_allclose(ratios_of(rows, network)[[0, -1]], expected)
    as_released = replace(network, counts_once=False)
    np.testing.assert_allclose(ratios_of(rows, as_released)[[0, -1]], expected**2)


def test_findings_that_can_coexist_count_apart_when_they_have_a_column_each(tmp_path):
    codes = '[ultrasound.codes]\na = { 1 = "irregular margin" }\nb = { 1 = "ill-defined margin" }'
    rows = rows_of(tmp_path, pd.DataFrame({"a": [1, 0], "b": [0, 0]}), codes)
    network = untrained_model(UltrasoundSettings(), rows).network
    table = likelihood_ratios(network).set_index("term")
    irregular = table.loc["irregular_margin", ["lr_present", "lr_absent"]].to_numpy(float)
    expected = irregular * table.loc["ill_defined_margin", "lr_absent"]
    np.testing.assert_allclose(ratios_of(rows, network), expected)
