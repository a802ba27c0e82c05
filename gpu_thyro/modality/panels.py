"""The pieces of a modality's part of the report."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from gpu_thyro.modality.results import CsvFile, RawFile, StreamedFile
from gpu_thyro.stats.intervals import Estimate
from gpu_thyro.study.levels import yes_or_no

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# From Okabe and Ito's palette, which every common form of colour blindness can tell apart.
NEGATIVE_COLOUR, POSITIVE_COLOUR, NEUTRAL_COLOUR = "#0072B2", "#D55E00", "#444444"
SET_TITLES = {"cv": "Cross-validation", "validation": "Validation split", "new": "New nodules"}
_NARROW = 0.02


@dataclass(frozen=True)
class Picture:
    title: str
    caption: str
    image: bytes
    """The bytes of a PNG or JPEG file."""
    file: str = ""
    """For a thumbnail, the full-size picture's path in the modality's folder of results."""
    other_files: tuple[str, ...] = ()
    """The paths of the sample's other pictures of this kind, such as its other fields."""
    sample: str = ""
    """The sample that it shows, where that is not its title."""

    @property
    def nodule(self) -> str:
        return self.sample or self.title


@dataclass(frozen=True)
class Chart:
    """A figure that is shown in the page, and saved for print as `figures/<name>.pdf`."""

    name: str
    title: str
    caption: str
    draw: Callable[[], "Figure"]
    """It is picklable and depends only on what it holds, since its result is cached by that."""
    formats: tuple[str, ...] = ("pdf",)
    needs_a_cohort: bool = True
    """Whether it is left out for a single patient, as a chart of the model itself is not."""


@dataclass(frozen=True)
class Caution:
    """Something about a fitted model that belongs among the run's warnings."""

    text: str


@dataclass(frozen=True)
class Evidence:
    """Why each sample got its risk, in a line. Its pictures are those in the galleries."""

    by_sample: Mapping[str, str]


@dataclass(frozen=True)
class Method:
    """What was done, with the settings really used, in sentences for a paper."""

    text: str


@dataclass(frozen=True)
class Listing:
    title: str
    caption: str
    table: pd.DataFrame
    needs_a_cohort: bool = False
    """Whether it is left out for a single patient."""


@dataclass(frozen=True)
class Link:
    """Another page of the results, which the report's first screen leads to."""

    title: str
    path: str
    """In the modality's folder."""


@dataclass(frozen=True)
class Gallery:
    """Pictures of samples. Each can also be opened from its nodule's row, with the `legend`."""

    title: str
    caption: str
    pictures: list[Picture]
    legend: bytes | Callable[[], "Figure"] | None = None
    """A PNG file's bytes, or a function like a chart's `draw`."""
    of_photographs: bool = False


@dataclass(frozen=True)
class Quality:
    """A panel that is shown under quality control, before any model."""

    panel: Chart | Listing | Gallery


Panel = Chart | Listing | Gallery | Link | Quality | Caution | Evidence | Method
Output = Panel | CsvFile | RawFile | StreamedFile


def interval(value: Estimate, *, in_sentence: bool = False) -> str:
    """As in `0.93 (0.89 to 0.96)`; or in a sentence, `0.93 (95% CI 0.89 to 0.96)`."""
    if math.isnan(value["estimate"]):
        return "undefined"
    if math.isnan(value["lower"]):
        return "infinite" if math.isinf(value["estimate"]) else f"{value['estimate']:.2f}"
    # A small difference needs a third decimal to show on which side of zero its limits lie.
    is_by_zero = abs(value["estimate"]) < 0.1 and any(
        0 < abs(limit) < 0.005 for limit in (value["lower"], value["upper"])
    )
    form = "z.3f" if is_by_zero or 0 < value["upper"] - value["lower"] < _NARROW else "z.2f"
    limits = f"{value['lower']:{form}} to {value['upper']:{form}}"
    return f"{value['estimate']:{form}} ({'95% CI ' if in_sentence else ''}{limits})"


def p_value(value: float, *, in_sentence: bool = False) -> str:
    """A p-value as a journal prints it, such as `0.03`; or in a sentence, `p < 0.001`."""
    if math.isnan(value):
        return ""
    if value < 0.001:
        return "p < 0.001" if in_sentence else "< 0.001"
    if value > 0.99:
        return "p > 0.99" if in_sentence else "> 0.99"
    number = f"{value:.3f}" if value < 0.1 else f"{value:.2f}"
    return f"p = {number}" if in_sentence else number


def as_headings(table: pd.DataFrame) -> pd.DataFrame:
    """The table with its columns' names written as words."""
    return table.rename(columns=lambda name: (name[:1].upper() + name[1:]).replace("_", " "))


def new_figure(width_inches: float, height_inches: float, *, fit: bool = True) -> "Figure":
    """A figure outside pyplot, which keeps global state and may want a screen."""
    from matplotlib.figure import Figure

    return Figure(
        figsize=(width_inches, height_inches), dpi=130, layout="constrained" if fit else None
    )


def open_frame(*all_axes: "Axes") -> None:
    for axes in all_axes:
        axes.spines[["top", "right"]].set_visible(False)


def class_name(label: str) -> str:
    """A label that can stand in a sentence, as `1` or `yes` cannot."""
    return f"class {label}" if yes_or_no(label) is not None or label.isdigit() else label


def risk_of(label: str) -> str:
    return f"Risk of {'malignancy' if label.casefold() == 'malignant' else label}"


def literal(text: str) -> str:
    """Escape users' text, which Matplotlib would read as mathematics between dollar signs."""
    return text.replace("$", r"\$")
