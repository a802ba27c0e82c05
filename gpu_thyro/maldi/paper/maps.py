"""Pixel-by-pixel risks: the second and last pass over a cube."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.learn.batch_scoring import BatchScorer
from gpu_thyro.learn.dataset import Arrays
from gpu_thyro.maldi.extraction import CubeExtract
from gpu_thyro.maldi.images import map_png
from gpu_thyro.maldi.imzml.cube import Cube
from gpu_thyro.maldi.paper.model import MaldiModel
from gpu_thyro.maldi.processing.scan import Processed, Scanner, segments_of
from gpu_thyro.maldi.settings import Recipe
from gpu_thyro.maldi.spectra import Features
from gpu_thyro.modality.passes import PassResult, Piece, ScoredFile, Workspace


def risk_map(cube: ScoredFile[MaldiModel], pieces: Sequence[Arrays]) -> Arrays:
    """The pieces' `risks` merged, and their picture as a `png`."""
    risks = np.fmax.reduce([piece["risks"] for piece in pieces])
    png = map_png(cube.extract["coordinates"], risks, cube.classes)
    return {"risks": risks, "png": np.frombuffer(png, np.uint8)}


def pixel_risks(
    cube: ScoredFile[MaldiModel], recipe: Recipe, piece: Piece, work: Workspace
) -> PassResult:
    """`risks` has each pixel of the cube's region; NaN for a no-call, or outside the piece."""
    extract, region = CubeExtract(cube.extract), cube.extract["region"]
    is_usable = cube.extract["tic"] > 0
    risks = np.full(len(region), np.nan)
    models = [model for model in cube.models if not model.refusal(extract)]
    if not models:
        return PassResult({"risks": risks}, "cpu")

    windows = [astuple(model.selected) for model in models]
    wanted = Features(*map(np.concatenate, zip(*windows, strict=True)))
    firsts = starts_of([len(model.selected) for model in models])[:-1].tolist()
    scorers = [
        BatchScorer(model.risk.classifier, first, model.frame.rescaling(extract))
        for model, first in zip(models, firsts, strict=True)
    ]

    def score(chunk: Processed) -> np.ndarray:
        scores = zip(models, chunk.scores(wanted, scorers), strict=True)
        return np.mean(
            [model.risk.row_calibration.probability(raw) for model, raw in scores], axis=0
        )

    scanner = Scanner(
        Cube(cube.source.paths[0], memo=work.memo), recipe, extract.is_centroid, work.device
    )
    for chunk, chunk_risks in scanner.scan(segments_of(region[is_usable], piece), score):
        places = np.searchsorted(region, chunk)
        risks[places] = chunk_risks
        work.progress((places[-1] + 1) / len(region))
    return PassResult({"risks": risks}, scanner.device_used)
