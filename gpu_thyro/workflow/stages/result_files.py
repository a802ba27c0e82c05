"""Writing a test's own files and the nodules' pages into the draft. Workers may do so at once."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import pandas as pd

from gpu_thyro.compute.threads import map_ahead
from gpu_thyro.files import write_csv, write_json
from gpu_thyro.modality.panels import Output, Panel
from gpu_thyro.modality.passes import Progress
from gpu_thyro.modality.results import CsvFile, RawFile, StreamedFile
from gpu_thyro.workflow.stages.score import Scored

Pages = Callable[[], Iterable[tuple[str, RawFile]]]
"""Makes some of the nodules' own pages, each beside its sample's name."""

_HELD_OUT_COLUMNS = [
    "sample",
    "patient",
    "set",
    "outcome",
    "fold",
    "batch",
    "probability",
    "threshold",
]


def write_files(
    folder: Path, test: Scored, threads: int, progress: Progress
) -> tuple[list[Panel], pd.DataFrame | None]:
    """Returns those of the outputs that are panels of the report, and the table of features."""
    if test.judged:
        write_csv(folder / "predictions.csv", test.judged.predictions)
        write_json(folder / "metrics.json", test.judged.metrics)
        if len(held_out := test.judged.held_out):
            write_csv(folder / "held_out.csv", held_out[_HELD_OUT_COLUMNS])
        if len(test.judged.stability):
            write_csv(folder / "stability.csv", test.judged.stability.reset_index())
    panels, features = [], None
    write = partial(_written, folder)
    for output in map_ahead(write, test.outputs, threads=threads, ahead=2 * threads):
        progress(0.0)
        if isinstance(output, CsvFile) and output.path == "features.csv":
            features = output.table
        elif not isinstance(output, CsvFile | RawFile | StreamedFile):
            panels.append(output)
    return panels, features


def _written(folder: Path, output: Output) -> Output:
    if isinstance(output, CsvFile):
        write_csv(folder / output.path, output.table)
    elif isinstance(output, RawFile):
        _with_its_folder(folder / output.path).write_bytes(output.content)
    elif isinstance(output, StreamedFile):
        output.write(_with_its_folder(folder / output.path))
    return output


def write_pages(draft: Path, pages: Pages, progress: Progress) -> dict[str, str]:
    """Returns each sample's page, as a path in the output folder."""
    paths = {}
    for sample, page in pages():
        progress(0.0)
        _with_its_folder(draft / page.path).write_bytes(page.content)
        paths[sample] = page.path
    return paths


def _with_its_folder(path: Path) -> Path:
    """A file in the draft can be written in place, since an unfinished draft is never published."""
    if not path.parent.is_dir():
        path.parent.mkdir(parents=True, exist_ok=True)
    return path
