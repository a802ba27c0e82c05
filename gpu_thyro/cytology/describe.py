"""The files in `cytology/`, and cytology's part of the report."""

from pathlib import Path

import pandas as pd

from gpu_thyro.cytology import figures, tables
from gpu_thyro.cytology.cases import counts_of
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.files import file_stems, write_csv
from gpu_thyro.learn.trainers import ENSEMBLES
from gpu_thyro.modality.panels import (
    Chart,
    Evidence,
    Gallery,
    Listing,
    Method,
    Panel,
    Picture,
    Quality,
)
from gpu_thyro.modality.protocol import Results
from gpu_thyro.study.labels import Classes


def describe(results: Results, settings: CytologySettings, folder: Path) -> list[Panel]:
    features, qc = tables.features_and_qc(results.sources)
    write_csv(folder / "features.csv", features)
    gallery, overlay_of = _write_fields(results, folder)
    keys = zip(qc["sample"], qc["file"], qc["field"], strict=True)
    write_csv(folder / "qc.csv", qc.assign(overlay=[overlay_of.get(key, "") for key in keys]))
    if results.classes is None:
        return []

    panels: list[Panel] = []
    if "models" in results.metrics:
        table = tables.table_one(
            results.sources, results.metrics["importance"], settings.min_nuclei
        )
        write_csv(folder / "table1.csv", table)
        panels += _explanations(results, results.classes, table)
    nuclei = qc.reindex(columns=["sample", "nuclei"]).groupby("sample")["nuclei"].sum()
    evidence = Evidence(
        {sample: f"{count:,.0f} nuclei measured" for sample, count in nuclei.items()},
        {picture.title: picture.image for picture in gallery.pictures},
    )
    quality = Quality(_quality_listing(qc, results, settings)), Quality(gallery)
    return [*panels, *quality, evidence, _method(settings)]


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
        f"among {', '.join(own.replace('_', ' ') for own in settings.classifiers)} "
        f"({settings.trees} trees). A case's score was its fields' mean, calibrated by a sigmoid."
    )


def _explanations(results: Results, classes: Classes, table: pd.DataFrame) -> list[Panel]:
    def number(column: str, form: str) -> pd.Series:
        return table[column].map(form.format, na_action="ignore")

    shown = pd.DataFrame(
        {
            "Feature": table["feature"],
            "Group": table["group"].map(figures.words),
            "Importance": number("importance", "{:.3f}"),
            f"Mean: {classes.positive}": number("positive_mean", "{:,.2f}"),
            f"Mean: {classes.negative}": number("negative_mean", "{:,.2f}"),
            "p": number("p_value", "{:.2g}"),
            "q": number("q_value", "{:.2g}"),
        }
    )
    return [
        Chart(
            "models",
            "Which features carry the signal",
            "The paper's eight models, each on one group of features, with 95% intervals. "
            "They share the combined model's outer folds, are not tuned, and are never locked.",
            figures.paper_models(results.metrics["models"]),
        ),
        Chart(
            "importance",
            "Feature importance",
            "Of the extra trees at each magnification, averaged over the outer folds.",
            figures.importances(results.metrics["importance"]),
        ),
        Listing(
            "Features by class",
            "The paper's Table 1 for the training cases. Welch's test counts each patient once, "
            "and q allows for testing so many. Count and TotalArea are per million square units.",
            shown,
        ),
    ]


def _write_fields(
    results: Results, folder: Path
) -> tuple[Gallery, dict[tuple[str, str, str], str]]:
    """Write overlays and particle tables. Returns a gallery, and each overlay's path."""
    shown = [
        (result, int(number), names[number])
        for result in results.sources
        for names in [tables.field_names(result.extract)]
        for number in result.extract["shown"]
    ]
    stems = file_stems(
        [
            f"{own.source.sample[:24]}_{field or own.source.measurement.stem}"
            for own, _, field in shown
        ]
    )
    (folder / "overlays").mkdir()
    (folder / "particles").mkdir()
    overlay_of, best = {}, dict[str, tuple[int, Picture]]()
    for (result, number, field), stem in zip(shown, stems, strict=True):
        extract, sample = result.extract, result.source.sample
        overlay_of[sample, result.source.file, field] = f"overlays/{stem}.jpg"
        (folder / f"overlays/{stem}.jpg").write_bytes(extract[f"overlay.{number}"].tobytes())
        (folder / f"particles/{stem}.csv").write_bytes(extract[f"particles.{number}"].tobytes())
        nuclei = int(counts_of(extract)["nuclei"][number])
        if sample not in best or nuclei > best[sample][0]:
            best[sample] = (
                nuclei,
                Picture(sample, result.summary, extract[f"thumbnail.{number}"].tobytes()),
            )
    gallery = Gallery(
        "Gated nuclei",
        "Each case's most cellular field. Check that the outlines follow nuclei, and not cytoplasm "
        "or debris: full-size overlays are in cytology/overlays.",
        [picture for _, picture in best.values()],
        figures.gates_legend(),
        of_photographs=True,
    )
    return gallery, overlay_of


def _quality_listing(qc: pd.DataFrame, results: Results, settings: CytologySettings) -> Listing:
    counted = qc.reindex(columns=["sample", "particles", "singles", "clusters", "nuclei"])
    table = counted.assign(fields=1, empty=qc["flag"] != "").groupby("sample", sort=False).sum()
    table = table[["fields", "empty", "particles", "singles", "clusters", "nuclei"]].astype(int)
    name = next(
        name for name, kind in ENSEMBLES.items() if isinstance(results.locked.risk.candidate, kind)
    )
    return Listing(
        "Fields and nuclei",
        f"Totals over each case's fields. A case needs {settings.min_nuclei} nuclei for a call, "
        "counting a few for each cluster. "
        f"The locked model: {figures.words(name).lower()}.",
        table.reset_index().rename(columns=str.capitalize),
    )
