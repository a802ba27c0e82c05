"""Cytology on a nodule's own page: its outlined nuclei, and its features in words."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from gpu_thyro.cytology.cases import counts_of
from gpu_thyro.cytology.model import CytologyModel, PaperModel
from gpu_thyro.cytology.nuclei.census import fields_of
from gpu_thyro.cytology.nuclei.outputs import reviewed_files
from gpu_thyro.learn.dataset import Arrays, Records
from gpu_thyro.modality.evidence import Exhibit, Finding, NoduleEvidence
from gpu_thyro.modality.results import Result

# The parts of a feature's name, such as `single.Circ.sd`. The others are plain words already.
_WORDS = {
    "mid": "mid-power",
    "single": "single nuclei's",
    "cluster": "clusters'",
    "nuclei": "nuclear",
    "crowding": "crowding:",
    "texture": "chromatin",
    "AR": "elongation",
    "Circ": "circularity",
    "Round": "roundness",
    "Feret": "length",
    "MinFeret": "width",
    "Perim": "perimeter",
    "Mean": "grey level",
    "Median": "median grey",
    "Mode": "modal grey",
    "Min": "darkest grey",
    "Max": "lightest grey",
    "StdDev": "spread of greys",
    "Skew": "skew of greys",
    "Kurt": "kurtosis of greys",
    "IntDen": "integrated density",
    "RawIntDen": "raw integrated density",
    "Count": "count by area",
    "TotalArea": "coverage",
    "GroupSize": "group size",
    "sd": "SD",
    "p10": "10th centile",
    "p50": "median",
    "p90": "90th centile",
}


def evidence(model: CytologyModel, result: Result[Records, Any]) -> Iterator[NoduleEvidence]:
    is_papers, files = isinstance(model, PaperModel), defaultdict[str, list[Arrays]](list)
    for source, extract in (result.files if is_papers else reviewed_files(result)).items():
        files[source.sample].append(extract)
    for name, record in zip(result.data.names, result.data.extracts, strict=True):
        counts = [(counts_of if is_papers else fields_of)(each)["nuclei"] for each in files[name]]
        fullest = max(range(len(counts)), key=lambda place: counts[place].max(initial=0))
        extract = files[name][fullest]
        features = model.features(record)
        # Where images have no magnification, a mid-power feature only repeats the single nuclei's.
        findings = [
            Finding(feature, value, text=f"{in_words(feature)} = {_number(value)}")
            for feature, value in features.items()
            if model.by_power or not _is_repeated(feature, features)
        ]
        yield NoduleEvidence(
            findings,
            f"Nuclei measured: {sum(each.sum() for each in counts):,.0f}.",
            _overlay(extract, counts[fullest]) if is_papers else _close_ups(extract),
        )


def in_words(feature: str) -> str:
    family, measurement, *statistic = (
        _WORDS.get(part, part.lower()) for part in feature.split(".")
    )
    return ", ".join([f"{family} {measurement}", *statistic])


def _is_repeated(feature: str, features: Collection[str]) -> bool:
    return feature.startswith("mid.") and feature.replace("mid.", "single.") in features


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _overlay(extract: Arrays, nuclei: np.ndarray) -> list[Exhibit]:
    fullest = sorted(extract["shown"].tolist(), key=lambda number: -nuclei[number])[:1]
    return [
        Exhibit(extract[f"overlay.{number}"].tobytes(), "The most cellular field.")
        for number in fullest
    ]


def _close_ups(extract: Arrays) -> list[Exhibit]:
    """A close-up of the nuclei, and then the whole slide or the close-up's whole field."""
    captions = {"close_up": "The most crowded part of the most cellular field."}
    if "risk_map" in extract:
        captions["risk_map"] = "The slide, with each field's risk, which is not validated."
    elif "overview" in extract:
        captions["overview"] = "The slide."
    found = [
        Exhibit(extract[key].tobytes(), text) for key, text in captions.items() if key in extract
    ]
    return (
        found if "overview" in extract else found + _overlay(extract, fields_of(extract)["nuclei"])
    )
