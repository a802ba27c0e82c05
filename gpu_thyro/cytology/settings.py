"""The `[cytology]` table of the study file."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ModelWrapValidatorHandler, model_validator

from gpu_thyro.study.settings import Name, Positive, Settings

MAX_BALL_RADIUS_PX = 1000
# Pixel sizes further apart than this ratio make gates in pixels select different nuclei.
PIXEL_SIZE_RATIO = 1.1
# A size outside this range is in another unit, or is a default such as 300 dots per inch.
SMALLEST_PIXEL_UM, LARGEST_PIXEL_UM = 0.01, 10.0

_PIXEL_KEYS = ("ball_radius_px", "single_area_px", "cluster_min_area_px")
_MICROMETRE_KEYS = ("ball_radius_um", "cluster_min_area_um2")
_NUCLEI_KEYS = ("nuclei", "marks", "min_groups")
_TREES = ("extra_trees", "boosting", "forest")


class Recipe(Settings):
    """How a field is measured. The defaults are ImageJ's, with the paper's gates."""

    background: Literal["brightness", "separate"] = "brightness"
    """`paper` only: subtract the background from the brightness and keep the hue, or from the green
    channel on its own."""
    smooth: bool = True
    """`paper` only: apply a 3 x 3 mean filter before the background is estimated."""
    threshold: (
        Literal["default", "otsu", "isodata", "yen", "triangle"]
        | Annotated[int, Field(ge=0, le=254)]
    ) = "default"
    """`paper` only: the thresholding method (`default` is ImageJ's), or a grey level."""
    include_holes: bool = True
    """`paper` only: count the holes inside a particle as part of it."""
    exclude_edges: bool = False
    """`paper` only: leave out the particles that touch the field's border."""
    single_min_circularity: float = Field(0.5, ge=0, le=1)
    """`paper` only: the least circularity of a particle that counts as a single nucleus."""

    ball_radius_px: float = Field(50.0, ge=1, le=MAX_BALL_RADIUS_PX)
    """`paper` only: the radius of the rolling ball that estimates the background, up to 1,000
    pixels."""
    single_area_px: tuple[Positive, Positive] = (100.0, 1200.0)
    """`paper` only: the least and greatest area of a single nucleus, in pixels."""
    cluster_min_area_px: Positive | None = None
    """`paper` only: the least area of a cluster, in pixels. By default it is the greatest area of a
    single nucleus."""

    # This is 50 pixels of the paper's high-power camera.
    ball_radius_um: Positive = 12.65
    """`paper` only: the rolling ball's radius in micrometres, used with `single_area_um2`."""
    single_area_um2: tuple[Positive, Positive] | None = None
    """`paper` only: the least and greatest area of a single nucleus, in square micrometres. Setting
    it puts every measurement in micrometres."""
    cluster_min_area_um2: Positive | None = None
    """`paper` only: the least area of a cluster, in square micrometres, used with
    `single_area_um2`."""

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


class SlideSettings(Settings):
    """All that the default method's extract depends on, beside a file's own row of the sheet."""

    slide_field_px: int = Field(2048, ge=256, le=8192)
    """A slide is cut into fields of at most this many pixels a side."""


class ExtractSettings(SlideSettings, Recipe):
    """All that the paper's extract depends on, beside a file's own row of the sheet."""


class CytologySettings(ExtractSettings):
    file: Name = "file"
    """The sheet's column of images, folders or slides."""
    method: Literal["auto", "paper"] = "auto"
    """`auto` finds nuclei with the neural network, and `paper` thresholds the image as the paper
    did. If this is not set, any key that only `paper` has selects it."""
    magnification: Name | None = None
    """The column that gives each image's magnification: `mid` (or `100x`, `10x`) or `high` (or
    `400x`, `40x`)."""
    pixel_size_um: (
        Name | Annotated[float, Field(ge=SMALLEST_PIXEL_UM, le=LARGEST_PIXEL_UM)] | None
    ) = None
    """The width of a pixel in micrometres, from 0.01 to 10, or the column that holds it. By default
    each file's own is used."""
    regions: Name | None = None
    """A column of GeoJSON files from QuPath. Only the inside of their annotations is measured."""
    nuclei: Name | None = None
    """`auto` only: a column of label images or GeoJSON files from another segmenter, to use in
    place of the built-in one."""
    marks: Name | None = None
    """`auto` only: a column of GeoJSON files with objects classed `keep` or `drop`, from which a
    filter learns what is not a nucleus."""

    min_nuclei: int = Field(10, ge=0)
    """A nodule with fewer nuclei than this gets no call, and is not trained on."""
    min_groups: int = Field(0, ge=0)
    """`auto` only: a nodule with fewer groups of ten or more nuclei gets no call. Bethesda asks for
    6 in a whole benign specimen."""
    classifiers: tuple[Literal["logistic", "extra_trees", "boosting", "forest"], ...] = Field(
        ("logistic",), min_length=1
    )
    """The classifiers among which inner cross-validation chooses. `paper` has no `logistic`, and
    tries the other three by default."""
    trees: int = Field(100, ge=1, le=5000)
    """The number of trees in each classifier that is made of trees."""

    @model_validator(mode="wrap")
    @classmethod
    def _with_the_methods_defaults(cls, given: Any, build: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(given, dict):
            return build(given)
        has_papers_key = not given.keys().isdisjoint(Recipe.model_fields)
        is_paper = given.get("method", "paper" if has_papers_key else "auto") == "paper"
        defaults = {"method": "paper", "classifiers": _TREES} if is_paper else {}
        settings = build(defaults | given)
        # `predict` warns of each key that its study states in vain, and these were not stated.
        settings.model_fields_set.difference_update(defaults.keys() - given.keys())
        return settings

    @model_validator(mode="after")
    def _only_the_methods_keys(self) -> Self:
        fields, is_paper = type(self).model_fields, self.method == "paper"
        foreign = _NUCLEI_KEYS if is_paper else Recipe.model_fields
        stray = [key for key in foreign if getattr(self, key) != fields[key].default]
        if is_paper and "logistic" in self.classifiers:
            stray.append("the classifier 'logistic'")
        if stray and is_paper:
            raise ValueError(
                f'{stray[0]} needs method = "auto", and none of the keys of the paper\'s threshold'
            )
        if stray:
            raise ValueError(
                f'{stray[0]} belongs to the paper\'s threshold, so it needs method = "paper"'
            )
        return self

    def for_extract(self) -> ExtractSettings:
        return ExtractSettings(**self.model_dump(include=set(ExtractSettings.model_fields)))
