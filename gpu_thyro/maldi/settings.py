"""The `[maldi]` table of the study file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpu_thyro.study.settings import Name, Positive, Settings


class Recipe(Settings):
    """What is done to each spectrum. The defaults are those of the MALDIquant reference run."""

    spectra: Literal["auto", "profile", "centroid"] = "auto"
    order: Literal["smooth,baseline", "baseline,smooth"] = "smooth,baseline"
    smoothing_half_window_points: int = Field(10, ge=0, le=200)
    smoothing_degree: int = Field(3, ge=0, le=10)
    baseline_half_window_points: int = Field(100, ge=0, le=2000)
    peak_half_window_points: int = Field(20, ge=1, le=2000)
    signal_to_noise: float = Field(3.0, ge=0)

    @model_validator(mode="after")
    def _window_holds_the_polynomial(self) -> Self:
        if 0 < 2 * self.smoothing_half_window_points < self.smoothing_degree:
            raise ValueError("smoothing_half_window_points must be at least half smoothing_degree")
        return self


class ExtractSettings(Recipe):
    """Everything that a cube's stored extract depends on."""

    level: Literal["mean", "pixel"] = "mean"
    pixels_per_cube: int = Field(200, ge=1, le=5000)
    tolerance_ppm: float = Field(2000.0, ge=1, le=50_000)
    verify_checksum: bool = True


class MaldiSettings(ExtractSettings):
    file: Name = "file"
    mask: Name | None = None

    binning: Literal["strict", "relaxed"] = "strict"
    min_frequency: float = Field(0.25, ge=0, le=1)
    min_clear_peaks: int = Field(1, ge=0)
    pixels_per_patient: int = Field(100, ge=1, le=5000)

    pls_components: int = Field(3, ge=1, le=20)
    subset_sizes: tuple[Annotated[int, Field(ge=1)], ...] = (5, 10, 20, 40)
    keep_features: int | None = Field(None, ge=1)
    classifier: Literal["svm", "forest"] = "svm"
    costs: tuple[Positive, ...] = Field((0.1, 1.0, 10.0, 100.0), min_length=1)
    gammas: tuple[Positive, ...] = Field((0.001, 0.01, 0.11, 1.11), min_length=1)

    def for_extract(self) -> ExtractSettings:
        return ExtractSettings(**self.model_dump(include=set(ExtractSettings.model_fields)))
