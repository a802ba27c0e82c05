"""The default method's files in `cytology/`, and its part of the report."""

from collections.abc import Generator, Iterator, Mapping
from functools import partial

import pandas as pd

from gpu_thyro.cytology import figures
from gpu_thyro.cytology.colour_alone import NAME as COLOUR_ALONE
from gpu_thyro.cytology.colour_alone import colour_panels
from gpu_thyro.cytology.nuclei import pictures, tables, wording
from gpu_thyro.cytology.nuclei.census import fields_of
from gpu_thyro.cytology.nuclei.exhibits import unpacked
from gpu_thyro.cytology.nuclei.model import NucleiModel
from gpu_thyro.cytology.nuclei.object_filter import LEAST_MARKS, revised
from gpu_thyro.cytology.nuclei.review import SUSPECTS
from gpu_thyro.cytology.outputs import case_pictures, features_by_class
from gpu_thyro.cytology.passes import Review
from gpu_thyro.cytology.qupath.sidecars import export_stem
from gpu_thyro.cytology.settings import CytologySettings
from gpu_thyro.files import file_stems
from gpu_thyro.learn.dataset import Arrays, Records
from gpu_thyro.modality.panels import (
    Caution,
    Chart,
    Evidence,
    Gallery,
    Listing,
    Output,
    Picture,
    Quality,
    as_headings,
)
from gpu_thyro.modality.passes import Source
from gpu_thyro.modality.results import CsvFile, RawFile, Result, Scoring

Files = Mapping[Source, Arrays]


def outputs(settings: CytologySettings, result: Result[Records, NucleiModel]) -> Iterator[Output]:
    scoring = result.scoring
    files = reviewed_files(result)
    named = file_stems([export_stem(source.sample, source.measurement) for source in files])
    stems = dict(zip(files, named, strict=True))
    yield CsvFile("features.csv", tables.features_table(files))
    overlays = yield from _exhibits(files, stems)
    fullest, close_ups = fullest_files(files), {}
    for (sample, extract), stem in zip(fullest.items(), file_stems(list(fullest)), strict=True):
        close_ups[sample] = jpeg_of(extract, "thumbnail"), f"close_ups/{stem}.jpg"
        yield RawFile(close_ups[sample][1], jpeg_of(extract, "close_up"))
    qc = tables.qc_table(files, result.files, overlays)
    yield CsvFile("qc.csv", qc)
    if scoring is None:
        return

    yield from colour_panels(scoring.metrics)
    if "models" in scoring.metrics:
        yield from _explanations(result, scoring)
        yield from wording.scale_cautions(scoring.locked)
        yield from _filter_panels(result, scoring.locked)
    yield from _slides(files, stems, scoring)
    counted = ["nuclei", "groups", "follicular_groups", "filtered_out"]
    totals = (
        qc.reindex(columns=["sample", *counted]).groupby("sample", sort=False).sum().astype(int)
    )
    yield Quality(
        Listing(
            "Nuclei and groups",
            f"Totals over each case's fields. {wording.adequacy(scoring.locked)}",
            as_headings(totals.reset_index()),
        )
    )
    key = pictures.key_of(is_filtered=totals["filtered_out"].any(), has_regions=False)
    gallery = Gallery(
        "Nuclei",
        "The most crowded part of each case's most cellular field. Check that the outlines follow "
        "nuclei, and not red cells or debris: whole fields are in cytology/overlays.",
        case_pictures(scoring, qc, close_ups),
        partial(figures.legend, key),
        of_photographs=True,
    )
    yield Quality(gallery)
    lines = {
        sample: f"{row.nuclei:,} nuclei measured; groups of ten or more: {row.follicular_groups:,}"
        for sample, row in totals.iterrows()
    }
    yield Evidence(lines)
    yield wording.method(settings, scoring.locked)


def _exhibits(
    files: Files, stems: Mapping[Source, str]
) -> Generator[Output, None, dict[tuple[Source, int], str]]:
    """Yield each file's nuclei and overlays, and return the path of each shown field's overlay."""
    overlays = {}
    for source, extract in files.items():
        stem, names = stems[source], tables.field_names(extract)
        for part in range(int(extract["parts"])):
            name = f"{stem}~part{part + 1}" if part else stem
            for kind in ("csv", "geojson"):
                yield RawFile(f"nuclei/{name}.{kind}", unpacked(extract[f"{kind}.{part}"]))
        for number in extract["shown"].tolist():
            name = f"{stem}~{names[number]}" if names[number] else stem
            overlays[source, number] = f"overlays/{name}.jpg"
            yield RawFile(overlays[source, number], extract[f"overlay.{number}"].tobytes())
        if "overview" in extract:
            yield RawFile(f"maps/{stem}.jpg", jpeg_of(extract, "risk_map"))
    return overlays


def reviewed_files(result: Result[Records, NucleiModel]) -> Files:
    """Each file's extract, as the models that scored it filtered and mapped it."""
    reviews = result.scoring.passes.get(Review.name, {}) if result.scoring else {}
    return {
        source: revised(extract, reviews.get(source, {}))
        for source, extract in result.files.items()
    }


def fullest_files(files: Files) -> dict[str, Arrays]:
    """For each case, the extract of the file that has its most cellular field."""
    fullest, most_nuclei = {}, dict[str, int]()
    for source, extract in files.items():
        nuclei = fields_of(extract)["nuclei"].max(initial=0)
        if nuclei > most_nuclei.get(source.sample, -1):
            most_nuclei[source.sample], fullest[source.sample] = nuclei, extract
    return fullest


def jpeg_of(extract: Arrays, name: str) -> bytes:
    """A slide that has no such picture, because it is blank or unscored, shows its overview."""
    return extract[name if name in extract else "overview"].tobytes()


def _explanations(
    result: Result[Records, NucleiModel], scoring: Scoring[NucleiModel]
) -> Iterator[Output]:
    models = {wording.SET_TITLES[name]: entry for name, entry in scoring.metrics["models"].items()}
    if COLOUR_ALONE in scoring.metrics:
        models["Colour alone"] = {"logistic": scoring.metrics[COLOUR_ALONE]}
    yield Chart(
        "models",
        "Which features carry the signal",
        "A logistic regression on each set of features, on the outer folds, with 95% CIs. "
        f"{wording.choice(scoring.locked)}",
        partial(figures.paper_models, models),
    )
    table = tables.table_one(result, scoring.locked)
    yield CsvFile("table1.csv", table)
    yield features_by_class(table.dropna(subset="p_value"), scoring.classes)


def _filter_panels(result: Result[Records, NucleiModel], model: NucleiModel) -> Iterator[Output]:
    if (table := tables.filter_table(result)).empty:
        return
    yield CsvFile("filter.csv", table)
    if model.reading.object_filter is None:
        yield Caution(
            f"No object filter was taught: the training patients need {LEAST_MARKS} objects "
            f"marked keep, and {LEAST_MARKS} marked drop."
        )
    shown = table.assign(agreement=table["agreement"].map("{:.0%}".format, na_action="ignore"))
    yield Quality(
        Listing(
            "The object filter",
            "The marks on each file, and how many of them a filter agrees with that was taught on "
            "other patients only.",
            as_headings(shown),
        )
    )


def _slides(
    files: Files, stems: Mapping[Source, str], scoring: Scoring[NucleiModel]
) -> Iterator[Output]:
    maps, crops, rows = [], [], []
    for source, extract in files.items():
        if "risk_map" not in extract:
            continue
        sample, stem = source.sample, stems[source]
        jpeg = jpeg_of(extract, "map_thumbnail")
        maps.append(Picture(sample, scoring.caption(sample), jpeg, f"maps/{stem}.jpg"))
        for place, values in enumerate(extract["suspects"]):
            group, rank = dict(zip(SUSPECTS, values, strict=True)), place + 1
            path = f"gallery/{stem}~{rank}.jpg"
            yield RawFile(path, jpeg_of(extract, f"suspect.{place}"))
            names = {"sample": sample, "file": source.file, "rank": rank}
            rows.append(names | group | {"picture": path})
            title, jpeg = f"{sample}, group {rank}", jpeg_of(extract, f"suspect_thumbnail.{place}")
            caption = f"risk {group['risk']:.0%}\n{group['nuclei']:.0f} nuclei"
            crops.append((rank, Picture(title, caption, jpeg, path, sample=sample)))
    if maps:
        yield Gallery(
            "Slides",
            "Each field is tinted by the risk of a case that had only such fields, and faintly if "
            "it has few nuclei. The numbers are the most suspicious groups. "
            "Full-size maps are in cytology/maps.",
            maps,
            of_photographs=True,
        )
    if crops:
        yield CsvFile("gallery.csv", pd.DataFrame(rows).astype({"nuclei": int}))
        yield Gallery(
            "The most suspicious groups",
            "Each slide's first group, then each slide's second, and so on. They show what the "
            "model responds to, and no group's own risk has been validated.",
            [picture for _, picture in sorted(crops, key=lambda crop: crop[0])],
            of_photographs=True,
        )
