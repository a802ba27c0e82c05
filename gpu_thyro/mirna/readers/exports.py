"""Tables with a row for each well: instruments' exports, and long matrices."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

from gpu_thyro.mirna.assays import is_assay_name
from gpu_thyro.mirna.readers.remarks import role_and_verdict
from gpu_thyro.mirna.readers.titles import Title, title_in
from gpu_thyro.mirna.readers.well_headers import (
    SAMPLE_HEADINGS,
    TARGET_HEADINGS,
    WELL_HEADINGS,
    Header,
    as_header,
)
from gpu_thyro.mirna.wells import (
    NOT_DETECTED,
    Run,
    Well,
    read_cell,
)
from gpu_thyro.study.grid import Line, cells_under
from gpu_thyro.study.numbers import small_number
from gpu_thyro.study.table import plain_name

PLATE_HEADINGS = ("plate", "plate_id", "plateid", "plate_name", "openarrayplate.serialnumber")
_WELL = re.compile(r"\d+(\.0)?|[A-Z]{1,2}\d{1,2}([A-H]\d)?", re.IGNORECASE)
_SECTION = re.compile(r"\[.+\]")
_FACTS = {
    "instrument_type": "instrument",
    "versioninfo.productname": "instrument",
    "software_name_and_version": "software",
    "software_version": "software",
    "application_version": "software",
    "versioninfo.productversion": "software",
    "quantification_cycle_method": "method",
}


@dataclass(frozen=True)
class WellTable:
    """A table whose first header has been found, and whose rows are still to be read."""

    path: Path
    header: Header
    title: Title
    lines: Iterator[Line]
    facts: dict[str, str]
    """What the lines above the header say about the instrument and the run."""
    samples: tuple[str, ...]
    """The headings that may name the samples, best first."""

    @property
    def holds_means(self) -> bool:
        return self.header.holds_means

    def read(self, name: str, target: str = "") -> Run:
        """Read the wells. They have the given `target` if the table names none."""
        wells, thresholds, facts = [], set(), dict(self.facts)
        for whole, title, block, (number, cells) in self._rows():
            plate = " ".join(filter(None, [name, block, whole.cell(cells, *PLATE_HEADINGS)]))
            for header in whole.parts:
                named, written = header.cell(cells, *TARGET_HEADINGS), cells[header.values[0]]
                heading = header.assay or title.target or target
                if header.has(*TARGET_HEADINGS):
                    heading = ""
                elif is_assay_name(heading):
                    named = heading
                role, verdict = role_and_verdict(header, cells, written)
                well = Well(
                    plate,
                    number,
                    well=header.cell(cells, *WELL_HEADINGS),
                    sample=header.cell(cells, *self.samples),
                    # This is a LightCycler 96's word for a gene that has no name.
                    target="" if named == "None" else named,
                    written=written,
                    role=role,
                    verdict=verdict,
                    dye=header.cell(cells, "dye", "fluor", "reporter") or title.dye,
                    title=heading,
                )
                wells.append(well)
            thresholds.add(whole.cell(cells, "ct_threshold", "threshold"))
            if whole.has(*_FACTS):
                facts |= {
                    fact: whole.cell(cells, key) for key, fact in _FACTS.items() if whole.has(key)
                }
        stated = self.header.cells[self.header.values[0]] + facts.get("method", "")
        usual_method = "Ct" if self.header.has(*WELL_HEADINGS) else ""
        return Run(
            wells,
            method="Crt" if "crt" in stated.casefold() else usual_method,
            instrument=facts.get("instrument", ""),
            software=facts.get("software", ""),
            thresholds=tuple(sorted(set(filter(None, map(small_number, thresholds))))),
        )

    def _rows(self) -> Iterator[tuple[Header, Title, str, Line]]:
        """Yield each well's header, title, plate suffix and line.

        Footers and other tables are skipped. A repeated header starts another plate, unless its
        title is new to the plate.
        """
        header, title, next_title = self.header, self.title, Title()
        plates, titles = 1, {title}
        is_ended, is_interrupted, names, above = False, False, set[str](), list[str]()
        headed = ((line, as_header(line[1], self.samples)) for line in self.lines)
        for (line, again), (_, below) in pairwise(chain(headed, [((0, []), None)])):
            cells, has_wells = line[1], header.has(*WELL_HEADINGS)
            name = header.cell(cells, *TARGET_HEADINGS, *self.samples)
            if again:
                header, title, next_title = replace(again, above=above), next_title, Title()
                is_ended = is_interrupted = False
                if title in titles or title == Title():
                    plates, titles = plates + 1, set()
                titles.add(title)
            elif (below or has_wells) and (found := title_in(cells)):
                next_title = found
            elif is_ended:
                pass
            elif not has_wells or _is_well(header, cells):
                # After a remark, only a familiar name shows that the same table goes on.
                if not is_interrupted or name in names or is_assay_name(name):
                    is_interrupted = False
                    names.update(filter(None, [name]))
                    block = f"#{plates}" if plates > 1 else ""
                    yield (
                        header,
                        title,
                        block,
                        (line[0], cells_under(self.path, header.cells, line)),
                    )
            elif _SECTION.fullmatch(cells[0]) or sum(map(bool, cells)) > 2:
                is_interrupted = True
                is_ended = bool(_SECTION.fullmatch(cells[0])) or _names_columns(cells)
            above = cells


def find_table(path: Path, lines: Iterator[Line], sample_column: str | None) -> WellTable | None:
    """Read up to the first header that has a column of Cts. Return None if there is none."""
    # A column headed only `Name` or `Well Name` holds the samples if no other column does.
    samples = (*SAMPLE_HEADINGS[:-1], sample_column or "sample", SAMPLE_HEADINGS[-1], "well_name")
    above: list[list[str]] = []
    for _, cells in lines:
        if header := as_header(cells, samples, above[-1] if above else ()):
            title = next(filter(None, map(title_in, reversed(above))), Title())
            return WellTable(path, header, title, lines, _facts_in(above), samples)
        above.append(cells)
    return None


def _facts_in(lines: list[list[str]]) -> dict[str, str]:
    facts = {}
    for cells in lines:
        key, _, value = cells[0].lstrip("*# ").replace(" = ", ":").partition(":")
        if key[:1].isalpha() and (fact := _FACTS.get(plain_name(key))):
            facts[fact] = value.strip() or "".join(cells[1:2])
        elif key.startswith("SDS "):
            facts["software"] = key.removesuffix(" RQ Results")
    return facts


def _names_columns(cells: list[str]) -> bool:
    """Say whether a line is the header of another kind of table, such as one of curves."""
    headings = (*WELL_HEADINGS, *SAMPLE_HEADINGS, *TARGET_HEADINGS, "no.")
    return not set(map(plain_name, cells)).isdisjoint(headings)


def _is_well(header: Header, cells: list[str]) -> bool:
    if all(map(_WELL.fullmatch, header.under(cells, *WELL_HEADINGS))) or "\n" in "".join(cells):
        return True
    # An oddly named well must not end the table.
    value, state = read_cell("".join(cells[header.values[0] :][:1]))
    return sum(map(bool, cells)) > 2 and (value > 0 or state == NOT_DETECTED)
