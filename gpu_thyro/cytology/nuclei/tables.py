"""The default method's tables in `cytology/`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gpu_thyro.cytology.nuclei.census import fields_of
from gpu_thyro.cytology.nuclei.features import DIMENSIONS, FEATURES, SETS, unit_of
from gpu_thyro.cytology.nuclei.model import NucleiModel
from gpu_thyro.cytology.nuclei.object_filter import has_marks
from gpu_thyro.cytology.tables import compare_classes
from gpu_thyro.learn.dataset import Arrays, Records
from gpu_thyro.modality.passes import Source
from gpu_thyro.modality.results import Result


def field_names(extract: Arrays) -> list[str]:
    """Return each field's name: empty for a plain image, or its top left corner in a slide."""
    is_slide = extract["slide_regions"] > 0
    return [f"x{left}_y{top}" if is_slide else "" for left, top in extract["places"][:, :2]]


def features_table(files: Mapping[Source, Arrays]) -> pd.DataFrame:
    """All rows have one unit, which is the micrometre only if every file's pixel size is known."""
    sizes = [float(extract["pixel_size_um"]) for extract in files.values()]
    names, blocks, unit = [], [], unit_of(*sizes)
    for (source, extract), size in zip(files.items(), sizes, strict=True):
        names += [(source.sample, source.file, field, unit) for field in field_names(extract)]
        blocks.append(extract["features"] * (size if unit == "um" else 1.0) ** DIMENSIONS)
    table = pd.DataFrame(names, columns=["sample", "file", "field", "unit"])
    return pd.concat([table, pd.DataFrame(np.concatenate(blocks), columns=FEATURES)], axis=1)


def qc_table(
    files: Mapping[Source, Arrays],
    unfiltered: Mapping[Source, Arrays],
    overlays: Mapping[tuple[Source, int], str],
) -> pd.DataFrame:
    rows = []
    for source, extract in files.items():
        fields, names = fields_of(extract), field_names(extract)
        dropped = fields_of(unfiltered[source])["nuclei"] - fields["nuclei"]
        risks = extract.get("field_risks", np.full(len(names), np.nan))
        file = {
            "sample": source.sample,
            "file": source.file,
            "field": "",
            "magnification": str(extract["power"]),
            "pixel_size_um": float(extract["pixel_size_um"]),
            "scale": float(extract["scale"]),
            "diameter_px": round(float(extract["diameter_px"]), 1),
            "glass": round(float(extract["glass"][1]), 1),
            "blank_slide_fields": max(int(extract["slide_regions"]) - len(names), 0),
        }
        for number, field in enumerate(names):
            counts = {name: int(values[number]) for name, values in fields.items()}
            del counts["left"], counts["top"]
            rows.append(
                file
                | {"field": field, **counts, "filtered_out": int(dropped[number])}
                | {"risk": risks[number], "flag": "" if counts["nuclei"] else "no nuclei"}
                | {"overlay": overlays.get((source, number), "")}
            )
        if not names:
            rows.append(file | {"nuclei": 0, "flag": "no nuclei", "overlay": ""})
    return pd.DataFrame(rows).convert_dtypes()


def table_one(result: Result[Records, NucleiModel], model: NucleiModel) -> pd.DataFrame:
    """The paper's Table 1 for the adequate training cases, as `model` reads them."""
    training, means = result.training, {}
    for name, record in zip(training.names, training.extracts, strict=True):
        case = model.reading.case_of(record, by_power=model.by_power)
        if not case.shortage(model.min_nuclei, model.min_groups):
            means[name] = model.readable(case.means())
    sets = np.empty(len(FEATURES), object)
    for name, is_member in SETS.items():
        sets[is_member] = name
    table = pd.DataFrame({"feature": FEATURES, "group": sets})
    return table.join(
        compare_classes(training.samples.loc[list(means)], np.array([*means.values()]))
    )


def filter_table(result: Result[Records, NucleiModel]) -> pd.DataFrame:
    """How each file's marks compare with the filters of the models that never saw its patient."""
    rows = []
    for source, extract in result.files.items():
        models = result.scoring.models_of[source.sample] if result.scoring else ()
        filters = [taught for model in models if (taught := model.reading.object_filter)]
        if has_marks(extract):
            is_kept = extract["verdicts"] == 1
            agrees = [taught.keeps(extract["marked"]) == is_kept for taught in filters]
            row = {"keep": is_kept.sum(), "drop": (~is_kept).sum()}
            row["agreement"] = np.mean(agrees) if agrees else np.nan
            rows.append({"sample": source.sample, "file": source.file} | row)
    return pd.DataFrame(rows, columns=["sample", "file", "keep", "drop", "agreement"])
