"""The `[cytology]` table of the study file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gpu_thyro.study.settings import Name, Positive, Settings

MAX_BALL_RADIUS_PX = 1000
# Beyond this, gates in pixels select other nuclei and every size is on another scale.
PIXEL_SIZE_RATIO = 1.1
# Outside this, a size is in another unit, or is a printer's default such as 300 dots per inch.
SMALLEST_PIXEL_UM, LARGEST_PIXEL_UM = 0.01, 10.0

_PIXEL_KEYS = ("ball_radius_px", "single_area_px", "cluster_min_area_px")
_MICROMETRE_KEYS = ("ball_radius_um", "cluster_min_area_um2")


class Recipe(Settings):
    """How a field is measured. The defaults are ImageJ's, with the paper's gates."""

    background: Literal["brightness", "separate"] = "brightness"
    smooth: bool = True
    threshold: (
        Literal["default", "otsu", "isodata", "yen", "triangle"]
        | Annotated[int, Field(ge=0, le=254)]
    ) = "default"
    include_holes: bool = True
    exclude_edges: bool = False
    single_min_circularity: float = Field(0.5, ge=0, le=1)

    ball_radius_px: float = Field(50.0, ge=1, le=MAX_BALL_RADIUS_PX)
    single_area_px: tuple[Positive, Positive] = (100.0, 1200.0)
    cluster_min_area_px: Positive | None = None

    # 50 pixels of the paper's high-power camera.
    ball_radius_um: Positive = 12.65
    single_area_um2: tuple[Positive, Positive] | None = None
    cluster_min_area_um2: Positive | None = None

    @property
    def in_micrometres(self) -> bool:
        return self.single_area_um2 is not None

    @model_validator(mode="after")
    def _one_unit_and_ordered_gates(self) -> Self:
        fields = type(self).model_fields
        unused = _PIXEL_KEYS if self.in_micrometres else _MICROMETRE_KEYS
        if stray := [key for key in unused if getattr(self, key) != fields[key].default]:
            state = "is set" if self.in_micrometres else "is not set"
            raise ValueError(f"{stray[0]} has no effect, because single_area_um2 {state}")
        smallest, largest = self.single_area_um2 or self.single_area_px
        if smallest >= largest:
            raise ValueError("the single gate needs its smallest area first, then its largest")
        return self


class ExtractSettings(Recipe):
    """Everything that a file's stored extract depends on, beside its own row of the sheet."""

    slide_field_px: int = Field(2048, ge=256, le=8192)


class CytologySettings(ExtractSettings):
    file: Name = "file"
    magnification: Name | None = None
    pixel_size_um: (
        Name | Annotated[float, Field(ge=SMALLEST_PIXEL_UM, le=LARGEST_PIXEL_UM)] | None
    ) = None

    min_nuclei: int = Field(10, ge=0)
    classifiers: tuple[Literal["extra_trees", "boosting", "forest"], ...] = Field(
        ("extra_trees", "boosting", "forest"), min_length=1
    )
    trees: int = Field(100, ge=1, le=5000)

    def for_extract(self) -> ExtractSettings:
        return ExtractSettings(**self.model_dump(include=set(ExtractSettings.model_fields)))
