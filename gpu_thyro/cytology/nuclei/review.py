"""A second look at a file, with the models that scored it.

It shows what the object filter kept. For a slide it also maps the fields' risks, and crops the
most suspicious groups.
"""

from collections.abc import Sequence

import imagecodecs
import numpy as np
import pandas as pd
from PIL import Image
from scipy.special import expit

from gpu_thyro.cytology.drawing import add_scale_bar, as_jpeg, thumbnail_jpeg
from gpu_thyro.cytology.nuclei import pictures
from gpu_thyro.cytology.nuclei.census import fields_of
from gpu_thyro.cytology.nuclei.exhibits import Exhibits
from gpu_thyro.cytology.nuclei.features import features_of
from gpu_thyro.cytology.nuclei.groups import LEAST_FOLLICULAR_GROUP, measure_groups
from gpu_thyro.cytology.nuclei.model import NucleiModel
from gpu_thyro.cytology.nuclei.object_filter import filtered, kept_by, revised
from gpu_thyro.cytology.nuclei.parts import Parts
from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath.regions import area_to_measure
from gpu_thyro.cytology.qupath.sidecars import Sidecars
from gpu_thyro.cytology.scans import Scan, open_scan
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.modality.passes import Source

SUSPECTS = ("X", "Y", "nuclei", "risk")
"""The columns of `suspects`, which has a row for each group in the gallery."""

_GALLERY_GROUPS, _CROP_SIDE, _LARGEST_CROP_PX = 12, 480, 2048


def review_file(
    source: Source, extract: Arrays, models: Sequence[NucleiModel]
) -> dict[str, np.ndarray]:
    """Return the arrays that replace or join the extract's. The first model's filter is shown."""
    objects, object_filter = Nuclei.of(extract), models[0].reading.object_filter
    is_kept = kept_by(object_filter, objects.columns, extract)
    size = float(extract["pixel_size_um"])
    with open_scan(source.paths[0]) as scan:
        area = area_to_measure(Sidecars.of(source), scan.width, scan.height)
        exhibits = Exhibits(scan, area, size, objects, is_kept)
        arrays = exhibits.arrays(extract["places"]) if object_filter else {}
        if scan.is_slide and not any(model.refusal(extract) for model in models):
            arrays |= _slide_review(exhibits, revised(extract, arrays), models)
    return arrays


def _slide_review(
    exhibits: Exhibits, extract: Arrays, models: Sequence[NucleiModel]
) -> dict[str, np.ndarray]:
    fields = fields_of(extract)
    log_odds = np.array(
        [
            model.log_odds(
                filtered(extract, model.reading.object_filter)["features"],
                fields["measured_px"],
                extract,
            )
            for model in models
        ]
    )
    has_nuclei = fields["nuclei"] > 0
    risks = np.where(has_nuclei, expit(log_odds).mean(axis=0), np.nan)
    usual = (log_odds * fields["nuclei"]).sum(axis=1) / max(fields["nuclei"].sum(), 1)
    suspects = _most_suspicious(exhibits, extract, models, usual)

    overview = imagecodecs.jpeg8_decode(extract["bare_overview"].tobytes())
    step = int(extract["overview_step"])
    places, trust = extract["places"][has_nuclei, :4], _trust(fields["nuclei"][has_nuclei])
    picture = pictures.tinted(overview, step, places, risks[has_nuclei], trust)
    if exhibits.area is not None:
        picture = pictures.only_inside(picture, overview, step, exhibits.area)
    centres = suspects[["X", "Y"]].to_numpy()
    size = exhibits.pixel_size_um
    arrays = {
        "field_risks": risks,
        "map_thumbnail": thumbnail_jpeg(picture, step, size),
        "risk_map": as_jpeg(pictures.risk_map(picture, step, size, centres)),
        "suspects": suspects[list(SUSPECTS)].to_numpy(float),
    }
    for place, group in enumerate(suspects.itertuples()):
        crop, crop_step = _crop(exhibits.scan, group.X, group.Y, group.Feret)
        arrays[f"suspect_thumbnail.{place}"] = thumbnail_jpeg(crop, crop_step, size)
        add_scale_bar(crop, crop_step, size)
        arrays[f"suspect.{place}"] = as_jpeg(crop)
    return arrays


def _most_suspicious(
    exhibits: Exhibits, extract: Arrays, models: Sequence[NucleiModel], usual: np.ndarray
) -> pd.DataFrame:
    """Score each group as if it were a field. `usual` is each model's log-odds for the slide."""
    nuclei, layout = exhibits.kept, exhibits.layout
    groups, sizes = measure_groups(nuclei, layout), layout.group_sizes
    # The nuclei that are in no group make up one more part, which is then left out.
    members = Parts(np.where(layout.group < 0, len(sizes), layout.group), len(sizes) + 1)
    selves = Parts(np.arange(len(sizes)), len(sizes) + 1)
    features = features_of(nuclei, layout, groups, members, selves)[:-1]
    no_areas = np.full(len(sizes), np.nan)
    log_odds = np.array([model.log_odds(features, no_areas, extract) for model in models])
    # Chance alone would put the smallest groups first, so a group is drawn towards its slide.
    trust = _trust(sizes)
    risks = expit(trust * log_odds + (1 - trust) * usual[:, None]).mean(axis=0)
    return pd.DataFrame(groups | {"nuclei": sizes, "risk": risks}).nlargest(_GALLERY_GROUPS, "risk")


def _trust(nuclei: np.ndarray) -> np.ndarray:
    """From 0 to 1, how far a risk from so many nuclei can be believed."""
    return nuclei / (nuclei + LEAST_FOLLICULAR_GROUP)


def _crop(scan: Scan, x: float, y: float, length: float) -> tuple[np.ndarray, float]:
    """The group, with no outline to hide its chromatin, and the scan's pixels in one of its own."""
    side = int(min(max(1.3 * length, _CROP_SIDE / 3), _LARGEST_CROP_PX, scan.width, scan.height))
    left, top = np.clip([x - side / 2, y - side / 2], 0, [scan.width - side, scan.height - side])
    picture = Image.fromarray(scan.pixels((int(left), int(top), side, side)))
    crop = picture.resize((_CROP_SIDE, _CROP_SIDE), Image.Resampling.LANCZOS)
    return np.array(crop), side / _CROP_SIDE
