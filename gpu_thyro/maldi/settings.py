"""The `[maldi]` table of the study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from gpu_thyro.study.settings import Name, Positive, Settings

_KEYS_OF_METHOD = {
    "paper": ("level", "pixels_per_cube", "pixels_per_patient", "binning", "min_frequency"),
    "auto": ("peak_width_ppm", "point_spacing_ppm", "recalibrate", "cells", "min_cell_pixels"),
}
# Under `auto` the last two shape only a candidate that may lose, which would surprise their user.
_KEYS_THAT_SELECT_THE_PAPER = {*_KEYS_OF_METHOD["paper"], "keep_features", "classifier"}


class Recipe(Settings):
    """What is done to each spectrum. The defaults are those of the MALDIquant reference run."""

    spectra: Literal["auto", "profile", "centroid"] = "auto"
    """Whether the cubes hold profile or centroid spectra. Set it if their headers are wrong."""
    order: Literal["smooth,baseline", "baseline,smooth"] = "smooth,baseline"
    """Whether smoothing or baseline removal comes first."""
    smoothing_half_window_points: int = Field(10, ge=0, le=200)
    """The half-window of Savitzky-Golay smoothing, in points; 0 turns it off. Under `auto` the
    default is 0."""
    smoothing_degree: int = Field(3, ge=0, le=10)
    """The smoothing polynomial's degree."""
    baseline_half_window_points: int = Field(100, ge=0, le=2000)
    """The half-window of TopHat baseline removal, in points; 0 turns it off. Under `auto` the
    default is ten peak widths."""
    peak_half_window_points: int = Field(20, ge=1, le=2000)
    """A peak must be the highest point within this many points on each side. Under `auto` the
    default is 0.7 peak widths."""
    signal_to_noise: float = Field(3.0, ge=0)
    """A peak exceeds this many times the noise. Under `auto` the default is 4."""

    @model_validator(mode="after")
    def _window_holds_the_polynomial(self) -> Self:
        if 0 < 2 * self.smoothing_half_window_points < self.smoothing_degree:
            raise ValueError("smoothing_half_window_points must be at least half smoothing_degree")
        return self


class ExtractSettings(Recipe):
    """Everything that a cube's cached extract depends on."""

    method: Literal["auto", "paper"] = "auto"
    """`auto` finds the cells and scores their pixels, and `paper` follows the published method. If
    this is not set, any key that only `paper` has selects it, as do `keep_features` and
    `classifier`."""
    peak_width_ppm: float | None = Field(None, ge=3, le=50_000)
    """`auto` only: the peaks' width at half height or, for centroids, three times their scatter
    between pixels. By default it is measured from the cubes."""
    point_spacing_ppm: Positive | None = None
    """`auto` only: the distance between points, for the windows that are given in points. By
    default it is the training cubes' spacing in the middle of their m/z range."""
    level: Literal["mean", "pixel"] = "mean"
    """`paper` only: train on each cube's mean spectrum, or on single pixels."""
    pixels_per_cube: int = Field(200, ge=1, le=5000)
    """`paper` only: at pixel level, how many sampled pixels a cube's risk is computed from."""
    tolerance_ppm: float = Field(2000.0, ge=1, le=50_000)
    """How far apart two masses may lie and still be the same peak. Under `auto` the default is one
    peak width."""
    verify_checksum: bool = True
    """Refuse an ibd file that fails its header's checksum."""


class MaldiSettings(ExtractSettings):
    file: Name = "file"
    """The sheet's column of imzML paths."""
    mask: Name | None = None
    """The sheet's column of mask files. Under `auto` a mask outlines the thyrocytes; under `paper`,
    the pixels to read. A cube may have none."""

    recalibrate: bool = True
    """`auto` only: correct each cube's masses to the training cubes' reference."""
    cells: Literal["find", "all"] = "find"
    """`auto` only: find the cell pixels where the cubes are smears, or always keep every pixel."""
    min_cell_pixels: int = Field(10, ge=1)
    """`auto` only: a smear with fewer cell pixels than this gets no call."""

    binning: Literal["strict", "relaxed"] = "strict"
    """`paper` only: `strict` never puts two peaks of one spectrum in a bin, and `relaxed` may,
    keeping the taller."""
    min_frequency: float = Field(0.25, ge=0, le=1)
    """`paper` only: a peak is kept if at least this share of the spectra have it."""
    min_clear_peaks: int = Field(1, ge=0)
    """A cube with fewer peaks than this clearly above the noise gets no call; 0 turns the check
    off."""
    pixels_per_patient: int = Field(100, ge=1, le=5000)
    """`paper` only: at pixel level, the most pixels that one patient adds to training."""

    pls_components: int = Field(3, ge=1, le=20)
    """The number of partial least squares components by which peaks are ranked. Under `auto`, this
    key, `subset_sizes`, `costs` and `gammas` affect only one candidate model, the SVM on the mean
    spectrum."""
    subset_sizes: tuple[Annotated[int, Field(ge=1)], ...] = (5, 10, 20, 40)
    """The numbers of top-ranked peaks to try, besides all peaks."""
    keep_features: int | None = Field(None, ge=1)
    """Keep exactly this many peaks, instead of choosing the number. The paper kept 20."""
    classifier: Literal["svm", "forest"] = "svm"
    """A radial SVM, or a forest of 200 trees."""
    costs: tuple[Positive, ...] = Field((0.1, 1.0, 10.0, 100.0), min_length=1)
    """The SVM's costs to try."""
    gammas: tuple[Positive, ...] = Field((0.001, 0.01, 0.11, 1.11), min_length=1)
    """The SVM's kernel widths to try."""

    @model_validator(mode="before")
    @classmethod
    def _method_from_keys(cls, table: Any) -> Any:
        """Released studies and models have no `method`, and every released model has a `level`."""
        if isinstance(table, dict) and table.keys() & _KEYS_THAT_SELECT_THE_PAPER:
            return {"method": "paper", **table}
        return table

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        other = "paper" if self.method == "auto" else "auto"
        for key in _KEYS_OF_METHOD[other]:
            # A model stores every key, so one at its default is let through.
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f'{key} needs method = "{other}", and the method is {self.method}')
        return self

    def for_extract(self) -> ExtractSettings:
        return ExtractSettings(**self.model_dump(include=set(ExtractSettings.model_fields)))
