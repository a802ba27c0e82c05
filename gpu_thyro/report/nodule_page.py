"""One nodule's own page. It needs no script and no Matplotlib, so thousands are quick to make."""

from functools import lru_cache

from gpu_thyro.modality.panels import class_name, risk_of
from gpu_thyro.report import nodule_words as words
from gpu_thyro.report.nodule_evidence import block_of
from gpu_thyro.report.nodule_html import page_html
from gpu_thyro.report.nodule_layout import Sheet, layout_of
from gpu_thyro.report.nodule_results import Nodule
from gpu_thyro.study.labels import Classes

_LONGEST_CLASS = 20


def nodule_page(nodule: Nodule, classes: Classes, model_id: str) -> str:
    lead, particulars = nodule.lead, nodule.particulars.items()
    risk_title, class_names = _in_words(classes.negative, classes.positive)
    blocks = [block_of(result, classes) for result in nodule.tests]
    sheet = Sheet(
        name=words.shortened(nodule.name, 2 * words.LONGEST_NAME),
        particulars=" · ".join([f"{key}: {words.shortened(text)}" for key, text in particulars]),
        risk_title=risk_title,
        call=words.call(lead, classes),
        basis=words.basis(nodule),
        alarm=words.alarm(nodule),
        doubts=words.doubts(nodule),
        advice=words.advice(nodule),
        blocks=sorted(blocks, key=lambda block: not block.exhibits),
        validation=words.validation(lead.test),
        validation_note=words.validation_note(lead.test.card, is_fused=nodule.is_fused),
    )
    return page_html(sheet, layout_of(sheet), lead, class_names, model_id)


@lru_cache
def _in_words(*labels: str) -> tuple[str, tuple[str, str]]:
    """Return the title of the risk, and the two classes' names as headings of columns."""
    negative, positive = map(class_name, labels)
    headings = words.shortened(negative, _LONGEST_CLASS), words.shortened(positive, _LONGEST_CLASS)
    return words.shortened(risk_of(positive)), headings
