"""Pixel-by-pixel risks: the second and last pass over a cube."""

from collections.abc import Sequence

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.maldi.extract import CubeExtract
from gpu_thyro.maldi.images import map_png
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.model import MaldiModel
from gpu_thyro.maldi.processing.scan import Processed, Scanner, segments_of
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Features
from gpu_thyro.modality.protocol import Arrays, Extraction, Piece, Source, Workspace
from gpu_thyro.study.labels import Classes


def risk_map(
    source: Source,
    arrays: Arrays,
    recipe: Recipe,
    models: Sequence[MaldiModel],
    classes: Classes,
    work: Workspace,
) -> Extraction:
    if work.pieces:
        risks = np.fmax.reduce([piece["risks"] for piece in work.pieces])
        device: str = work.device.kind
    else:
        whole = pixel_risks(source, arrays, recipe, models, Piece(0, 1), work)
        risks, device = whole.arrays["risks"], whole.device
    png = np.frombuffer(map_png(arrays["coordinates"], risks, classes), np.uint8)
    return Extraction({"risks": risks, "png": png}, device)


def pixel_risks(
    source: Source,
    arrays: Arrays,
    recipe: Recipe,
    models: Sequence[MaldiModel],
    piece: Piece,
    work: Workspace,
) -> Extraction:
    """`risks` has each pixel of the cube's region; NaN for a no-call, or outside the piece."""
    extract, region, is_usable = CubeExtract(arrays), arrays["region"], arrays["tic"] > 0
    risks = np.full(len(region), np.nan)
    models = [model for model in models if not model.refusal(extract)]
    if not models:
        return Extraction({"risks": risks}, "cpu")

    windows = [(own.mz, own.lower, own.upper) for own in (model.selected for model in models)]
    wanted = Features(*map(np.concatenate, zip(*windows, strict=True)))
    borders = starts_of([len(model.selected) for model in models])[1:-1]
    rescalings = [model.frame.rescaling(extract) for model in models]

    def score(chunk: Processed) -> np.ndarray:
        parts = np.split(chunk.features(wanted), borders, axis=1)
        per_model = zip(models, parts, rescalings, strict=True)
        return np.mean([model.risk.row_risks(x * scale) for model, x, scale in per_model], axis=0)

    scanner = Scanner(
        Cube(source.paths[0], memo=work.memo), recipe, extract.is_centroid, work.device
    )
    for chunk, chunk_risks in scanner.scan(segments_of(region[is_usable], piece), score):
        places = np.searchsorted(region, chunk)
        risks[places] = chunk_risks
        work.progress((places[-1] + 1) / len(region))
    return Extraction({"risks": risks}, scanner.device_used)
