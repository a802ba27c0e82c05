"""The default method's files in `maldi/`, and its part of the report."""

from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gpu_thyro.files import file_stems
from gpu_thyro.learn.dataset import Records
from gpu_thyro.learn.folds import CannotFitError
from gpu_thyro.maldi import images
from gpu_thyro.maldi import outputs as common
from gpu_thyro.maldi.auto import figures, pictures, tables, wording
from gpu_thyro.maldi.auto.cells import LEAST_PIXELS_OF_PICTURE
from gpu_thyro.maldi.auto.export import write_h5ad
from gpu_thyro.maldi.auto.frame import Frame
from gpu_thyro.maldi.auto.matrix import CubeMatrix
from gpu_thyro.maldi.auto.model import NO_PEAKS, AutoModel, Examined, as_shares, examine
from gpu_thyro.maldi.figures import Group, mz_label
from gpu_thyro.maldi.passes import CellMaps
from gpu_thyro.maldi.refusals import lack_of_signal
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.maldi.tables import feature_table, qc_row
from gpu_thyro.modality.panels import Caution, Chart, Gallery, Listing, Output, Picture, Quality
from gpu_thyro.modality.passes import Source
from gpu_thyro.modality.results import CsvFile, Result, Scoring, StreamedFile

_CUBES_PER_CLASS = 3
_MAP_CAPTION = "Each cell pixel's own risk. Dark grey holds no cells, or is a no-call."
_QC_CAPTION = (
    "Drift is the mass error against the model's reference, before it was corrected. Match is the "
    "share of a cube's tallest peaks that then lie on the reference's. A cube with no drift given "
    "matched too poorly to be shifted."
)

AutoResult = Result[Records, AutoModel]


def outputs(settings: MaldiSettings, result: AutoResult) -> Iterator[Output]:
    """Each cube is examined, written and forgotten in turn, so that memory stays flat."""
    scoring, stems = result.scoring, file_stems([source.sample for source in result.files])
    tic_gallery = yield from common.tic_images(result, stems)
    try:
        frame = (
            scoring.locked.cell_frame
            if scoring
            else tables.cohort_frame(result.data.extracts, settings)
        )
    except CannotFitError as error:
        yield from _without_peaks(settings, result, str(error))
        return

    peaks = len(frame.panel.mz)
    slopes = tables.slopes_of_peaks(scoring.locked) if scoring else np.full(peaks, np.nan)
    summed, classes = defaultdict[str, np.ndarray](partial(np.zeros, peaks)), _Classes(frame)
    drawn = common.drawn_labels(scoring) if scoring else {}
    rows, of_cells, of_ions = [], [], []
    for source, stem in zip(result.files, stems, strict=True):
        cube, risks = _examined(frame, result, source)
        yield StreamedFile(f"pixels/{stem}.h5ad", partial(write_h5ad, cube, risks, slopes))
        of_cells.append((yield from _cell_files(source, cube, f"cells/{stem}.png")))
        if scoring:
            of_ions.append((yield from _ion_files(source, cube, scoring, f"ions/{stem}.png")))
        rows.append(tables.cube_row(source, cube))
        if not cube.refusal:
            summed[source.sample] += cube.summed
            if scoring and source.sample in drawn:
                classes.add(source, cube, scoring)
    absent, qc = np.full(peaks, np.nan), pd.DataFrame(rows)
    matrix = [as_shares(summed[name]) if name in summed else absent for name in result.data.names]
    yield CsvFile(
        "features.csv", feature_table(result.data.names, frame.panel.mz, np.array(matrix))
    )
    yield CsvFile("qc.csv", qc)
    if scoring is None:
        return

    model = scoring.locked
    selected = tables.selected_peaks(model, scoring.fold_models)
    yield CsvFile("selected_peaks.csv", selected)
    maps = yield from common.map_files(result, scoring, stems, _MAP_CAPTION)
    over = " over cell pixels" if frame.finder else ""
    yield from common.spectra_charts(classes.groups(scoring), model.selected.mz, scoring, over)
    yield from _ion_images(result, scoring, classes.most_cellular())
    yield _model_listing(model, selected)
    yield maps
    yield Gallery(
        "Top-ranked ions",
        f"Each cube's m/z {mz_label(model.selected.mz[0])}, from none (purple) to three times the "
        "training cells' mean (yellow). At full size the next ranked are shown too.",
        of_ions,
    )
    yield Quality(common.cubes_listing(_QC_CAPTION, qc, without="peaks"))
    yield Quality(Gallery("Cells", wording.cells(frame), of_cells, figures.content_legend))
    yield Quality(tic_gallery)
    yield common.evidence(scoring, "cell pixels" if frame.finder else "pixels")
    yield wording.method(model, settings)


def _examined(frame: Frame, result: AutoResult, source: Source) -> tuple[Examined, np.ndarray]:
    """The cube under the frame's peaks, with the cells and risks of the models that scored it."""
    matrix = CubeMatrix(result.files[source])
    mapped = result.scoring.passes[CellMaps.name].get(source, {}) if result.scoring else {}
    pictured = pictures.pictured_peaks(result.scoring.locked) if result.scoring else NO_PEAKS
    cube = examine(frame, matrix, pictured=pictured, cells_only="contents" in mapped)
    if "contents" not in mapped:
        return cube, np.full(len(cube.contents), np.nan)
    refusal = str(mapped["flag"]) or cube.refusal
    return replace(cube, contents=mapped["contents"], refusal=refusal), mapped["risks"]


def _cell_files(source: Source, cube: Examined, file: str) -> Generator[Output, None, Picture]:
    yield common.picture_file(file, partial(pictures.contents_png, cube))
    shades = pictures.shades_of(cube.contents)
    thumbnail = images.thumbnail(cube.coordinates, shades, pictures.CONTENT_COLOURS)
    return Picture(source.sample, f"{cube.cell_pixels:,} cell pixels", thumbnail, file)


def _ion_files(
    source: Source, cube: Examined, scoring: Scoring[AutoModel], file: str
) -> Generator[Output, None, Picture]:
    ions = pictures.Ions.of(cube, scoring.locked)
    yield common.picture_file(file, ions.png)
    thumbnail = images.thumbnail(cube.coordinates, ions.shades[0], images.ION_COLOURS)
    return Picture(source.sample, scoring.caption(source.sample), thumbnail, file)


def _without_peaks(settings: MaldiSettings, result: AutoResult, cause: str) -> Iterator[Output]:
    rows = [
        qc_row(source, arrays, np.nan, lack_of_signal(CubeMatrix(arrays), settings.min_clear_peaks))
        for source, arrays in result.files.items()
    ]
    yield CsvFile("features.csv", pd.DataFrame({"sample": result.data.names}))
    yield CsvFile("qc.csv", pd.DataFrame(rows))
    yield Caution(
        f"features.csv has no features, because {cause}. See qc.csv, and check signal_to_noise, "
        "tolerance_ppm and `spectra`."
    )


class _Classes:
    """What the figures need of each class's cubes, gathered as the cubes go by."""

    def __init__(self, frame: Frame) -> None:
        self._mz = figures.plotted_mz(frame.panel)
        self._spectra: dict[int | None, np.ndarray] = defaultdict(partial(np.zeros, len(self._mz)))
        self._values: dict[int | None, list[np.ndarray]] = defaultdict(list)
        self._cells: dict[int | None, dict[Source, int]] = defaultdict(dict)

    def add(self, source: Source, cube: Examined, scoring: Scoring[AutoModel]) -> None:
        label = scoring.predictions.at[source.sample, "label"]
        outcome = next((each for each in (0, 1) if scoring.classes.label(each) == label), None)
        self._spectra[outcome] += figures.mean_of_cells(cube, self._mz)
        self._values[outcome].append(scoring.locked.selected_shares([cube]))
        self._cells[outcome][source] = cube.cell_pixels

    def groups(self, scoring: Scoring[AutoModel]) -> list[Group]:
        return [
            Group(
                scoring.classes.label(outcome) or "no label",
                colour,
                (self._mz, self._spectra[outcome] / len(self._values[outcome])),
                np.array(self._values[outcome]),
            )
            for outcome, colour in common.CLASS_COLOURS.items()
            if outcome in self._values
        ]

    def most_cellular(self) -> list[Source]:
        """A few cubes of each class. Choosing them by their risks would flatter the ions."""
        of_class = [self._cells[outcome] for outcome in (0, 1, None) if outcome in self._cells]
        most = 2 * _CUBES_PER_CLASS // max(len(of_class), 1)
        return [
            source
            for cells in of_class
            for source in sorted(cells, key=lambda source: (-cells[source], source.sample))[:most]
        ]


def _ion_images(
    result: AutoResult, scoring: Scoring[AutoModel], sources: list[Source]
) -> Iterator[Chart]:
    rows, titles, is_picture = [], [], False
    for source in sources:
        cube, risks = _examined(scoring.locked.cell_frame, result, source)
        ions = pictures.Ions.of(cube, scoring.locked)
        title = f"{source.sample[:18]}\n{scoring.caption(source.sample)}"
        rows.append(figures.IonRow.of(title, ions, risks))
        titles = list(map("\n".join, zip(ions.names, ions.effects, strict=True)))
        is_picture |= len(risks) >= LEAST_PIXELS_OF_PICTURE
    if is_picture:
        yield Chart(
            "ion_images",
            "Ion images",
            "The peaks that the model weighs most, in the cubes of each class that have the most "
            "cell pixels. Each is measured against the pixel's noise floor.",
            partial(figures.ion_images, rows, titles),
        )


def _model_listing(model: AutoModel, selected: pd.DataFrame) -> Listing:
    columns = {
        "m/z": selected["mz"].map(mz_label),
        "Slope per SD": selected["slope"].map("{:+.2f}".format),
    }
    caption = f"{wording.verdict(model)} These peaks weigh most, as in maldi/selected_peaks.csv."
    return common.peaks_listing(caption, selected, columns)
