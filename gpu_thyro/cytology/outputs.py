"""The files in `cytology/` by the paper's method, and its part of the report."""

from collections.abc import Callable, Generator, Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from gpu_thyro.cytology import figures, overlays, tables
from gpu_thyro.cytology.cases import counts_of
from gpu_thyro.cytology.colour_alone import colour_panels
from gpu_thyro.cytology.model import PaperModel
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.files import file_stems
from gpu_thyro.learn.dataset import Records
from gpu_thyro.learn.trainers import ENSEMBLES
from gpu_thyro.modality.panels import (
    Chart,
    Evidence,
    Gallery,
    Listing,
    Method,
    Output,
    Picture,
    Quality,
    p_value,
)
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring
from gpu_thyro.study.labels import Classes


def outputs(settings: CytologySettings, result: Result[Records, PaperModel]) -> Iterator[Output]:
    features, qc = tables.features_and_qc(result.files)
    yield CsvFile("features.csv", features)
    fullest, overlay_of = yield from _overlays_and_particles(result)
    keys = zip(qc["sample"], qc["file"], qc["field"], strict=True)
    qc["overlay"] = [overlay_of.get(key, "") for key in keys]
    yield CsvFile("qc.csv", qc)
    if (scoring := result.scoring) is None:
        return

    yield from colour_panels(scoring.metrics)
    if "models" in scoring.metrics:
        table = tables.table_one(
            result.training, scoring.metrics["importance"], settings.min_nuclei
        )
        yield CsvFile("table1.csv", table)
        yield from _explanations(scoring, table)
    yield Quality(_quality_listing(qc, scoring.locked, settings))
    gallery = Gallery(
        "Gated nuclei",
        "Each case's most cellular field. Check that the outlines follow nuclei, and not cytoplasm "
        "or debris: full-size overlays are in cytology/overlays.",
        case_pictures(scoring, qc, fullest),
        partial(figures.legend, overlays.COLOURS),
        of_photographs=True,
    )
    yield Quality(gallery)
    nuclei = qc.reindex(columns=["sample", "nuclei"]).groupby("sample")["nuclei"].sum()
    lines = {sample: f"{count:,.0f} nuclei measured" for sample, count in nuclei.items()}
    yield Evidence(lines)
    yield _method(settings)


def case_pictures(
    scoring: Scoring[Any], qc: pd.DataFrame, firsts: Mapping[str, tuple[bytes, str]]
) -> list[Picture]:
    """One picture for each case, from its thumbnail and path in `firsts`, linked to the others."""
    others: dict[str, list[str]] = {sample: [] for sample in firsts}
    for sample, path in zip(qc["sample"], qc["overlay"], strict=True):
        if path and path != firsts[sample][1]:
            others[sample].append(path)
    return [
        Picture(sample, scoring.caption(sample), thumbnail, path, tuple(others[sample]))
        for sample, (thumbnail, path) in firsts.items()
    ]


def _method(settings: CytologySettings) -> Method:
    smallest, largest = settings.single_area_um2 or settings.single_area_px
    radius, unit = (
        (settings.ball_radius_um, "µm")
        if settings.in_micrometres
        else (settings.ball_radius_px, "px")
    )
    threshold = "ImageJ's Default" if settings.threshold == "default" else settings.threshold
    return Method(
        f"Fields were corrected by a rolling ball of radius {radius:g} {unit}, and their green "
        f"channel thresholded ({threshold}). Particles were measured as ImageJ does, and gated as "
        f"single nuclei ({smallest:g} to {largest:g} {unit}², circularity at least "
        f"{settings.single_min_circularity:g}) or clusters, giving 86 features. Inner folds chose "
        f"among {', '.join(name.replace('_', ' ') for name in settings.classifiers)} "
        f"({settings.trees} trees). A case's score was its fields' mean, calibrated by a sigmoid."
    )


def features_by_class(table: pd.DataFrame, classes: Classes) -> Listing:
    forms: dict[str, tuple[str, Callable[[float], str]]] = {
        "importance": ("Importance", "{:.3f}".format),
        "positive_mean": (f"Mean: {classes.positive}", "{:,.2f}".format),
        "negative_mean": (f"Mean: {classes.negative}", "{:,.2f}".format),
        "p_value": ("p", p_value),
        "q_value": ("q", p_value),
    }
    shown = {"Feature": table["feature"], "Group": table["group"].map(figures.words)} | {
        heading: table[column].map(form, na_action="ignore")
        for column, (heading, form) in forms.items()
        if column in table
    }
    return Listing(
        "Features by class",
        "The paper's Table 1 for the training cases. Welch's test counts each patient once, "
        "and q allows for testing so many. Count and TotalArea are per million square units.",
        pd.DataFrame(shown),
    )


def _explanations(scoring: Scoring[PaperModel], table: pd.DataFrame) -> list[Output]:
    return [
        Chart(
            "models",
            "Which features carry the signal",
            "The paper's eight models, each on one group of features, with 95% CIs. "
            "They share the combined model's outer folds, are not tuned, and are never locked.",
            partial(figures.paper_models, scoring.metrics["models"]),
        ),
        Chart(
            "importance",
            "Feature importance",
            "Of the extra trees at each magnification, averaged over the outer folds.",
            partial(figures.importances, scoring.metrics["importance"]),
        ),
        features_by_class(table, scoring.classes),
    ]


def _overlays_and_particles(
    result: Result[Records, PaperModel],
) -> Generator[Output, None, tuple[dict[str, tuple[bytes, str]], dict[tuple[str, str, str], str]]]:
    """Yield each shown field's overlay and table of particles.

    Return the thumbnail and the path of each case's most cellular field, and each overlay's path
    by its sample, file and field.
    """
    shown = []
    for source, extract in result.files.items():
        names = tables.field_names(extract)
        shown += [(source, number, names[number]) for number in extract["shown"].tolist()]
    stems = file_stems(
        [f"{source.sample[:24]}_{field or source.measurement.stem}" for source, _, field in shown]
    )
    overlay_of, fullest, most_nuclei = {}, {}, dict[str, int]()
    for (source, number, field), stem in zip(shown, stems, strict=True):
        extract, sample = result.files[source], source.sample
        overlay_of[sample, source.file, field] = f"overlays/{stem}.jpg"
        yield RawFile(f"overlays/{stem}.jpg", extract[f"overlay.{number}"].tobytes())
        yield RawFile(f"particles/{stem}.csv", extract[f"particles.{number}"].tobytes())
        nuclei = int(counts_of(extract)["nuclei"][number])
        if nuclei > most_nuclei.get(sample, -1):
            most_nuclei[sample] = nuclei
            fullest[sample] = extract[f"thumbnail.{number}"].tobytes(), f"overlays/{stem}.jpg"
    return fullest, overlay_of


def _quality_listing(qc: pd.DataFrame, model: PaperModel, settings: CytologySettings) -> Listing:
    counted = qc.reindex(columns=["sample", "particles", "singles", "clusters", "nuclei"])
    is_empty = ~qc["flag"].isin(["", tables.SWALLOWED])
    table = counted.assign(fields=1, empty=is_empty).groupby("sample", sort=False).sum()
    table = table[["fields", "empty", "particles", "singles", "clusters", "nuclei"]].astype(int)
    name = next(name for name, kind in ENSEMBLES.items() if isinstance(model.risk.candidate, kind))
    return Listing(
        "Fields and nuclei",
        f"Totals over each case's fields. A case needs {settings.min_nuclei} nuclei for a call, "
        "counting a few for each cluster. "
        f"The locked model: {figures.words(name).lower()}.",
        table.reset_index().rename(columns=str.capitalize),
    )
