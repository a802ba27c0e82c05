"""What the other columns of an export say of a well: what it is for, and whether to trust it."""

import re

from gpu_thyro.mirna.readers.well_headers import TARGET_HEADINGS, WELL_HEADINGS, Header
from gpu_thyro.mirna.verdicts import AMP_STATUS_CODES, is_ticked, verdict_of
from gpu_thyro.mirna.wells import FAILED, NOT_DETECTED, OMITTED, UNREADABLE, read_cell, role_of_task
from gpu_thyro.study.levels import yes_or_no

_TASK_HEADINGS = ("task", "content", "sample_type", "well_type")
_OMIT_HEADINGS = (
    *("omit", "omitted", "omit_well", "is_omitted", "throughhole.outlier"),
    *("exclude", "excluded", "exclude_well", "is_excluded"),
)
_INCLUDE_HEADINGS = ("include", "included", "inc")
_AMPLIFICATION_HEADINGS = (
    "amp_status",
    "amplification_status",
    "ct_comment",
    "ct_status",
    "cq_status",
)
# In a lab's own table, which has no wells, these could be about the patient.
_CALL_HEADINGS = ("call", "target_call", "combined_call")
# Beside wells too, a bare "negative" under these could be.
_STATUS_HEADINGS = ("status", "result", "flag", "failure")
_EVERY_HEADING = (
    *(*_TASK_HEADINGS, "type", *_OMIT_HEADINGS, *_INCLUDE_HEADINGS),
    *(*_AMPLIFICATION_HEADINGS, *_CALL_HEADINGS, *_STATUS_HEADINGS, "noamp"),
)


def role_and_verdict(header: Header, cells: list[str], written: str) -> tuple[str, str]:
    """Read a row whose Ct is `written`. The header remembers it, since most rows say the same."""
    is_word = read_cell(written)[1] == UNREADABLE and not re.search(r"\d|^[#=]", written)
    said = is_word, *header.under(cells, *_EVERY_HEADING)
    if said not in header.meanings:
        header.meanings[said] = _role(header, cells), _verdict(header, cells, is_word)
    return header.meanings[said]


def _role(header: Header, cells: list[str]) -> str:
    # In a lab's own table, `Type` could be the diagnosis.
    is_typed = header.has(*WELL_HEADINGS) and (
        header.has("no.") or not header.has(*TARGET_HEADINGS)
    )
    kind = header.cell(cells, "type") if is_typed else ""
    return role_of_task(header.cell(cells, *_TASK_HEADINGS) or kind)


def _verdict(header: Header, cells: list[str], is_word: bool) -> str:
    is_omitted = any(map(is_ticked, header.under(cells, *_OMIT_HEADINGS)))
    if is_omitted or is_ticked(header.cell(cells, *_INCLUDE_HEADINGS)) is False:
        return OMITTED
    remarks = header.under(cells, *_AMPLIFICATION_HEADINGS)
    remarks.append(AMP_STATUS_CODES.get(header.cell(cells, "amp_status"), ""))
    calls, statuses = header.under(cells, *_CALL_HEADINGS), header.under(cells, *_STATUS_HEADINGS)
    if header.has(*WELL_HEADINGS):
        remarks += calls + [status for status in statuses if yes_or_no(status) is not False]
    else:
        # No diagnosis is worded as a failure or an exclusion.
        remarks += [cell for cell in calls + statuses if verdict_of([cell]) in (FAILED, OMITTED)]
    if is_ticked(header.cell(cells, "noamp")):
        remarks.append(NOT_DETECTED)
    # CFX writes only numbers and its word for none, in any language and code page.
    if is_word and header.has("fluor") and header.has("content"):
        remarks.append(NOT_DETECTED)
    return verdict_of(remarks)
