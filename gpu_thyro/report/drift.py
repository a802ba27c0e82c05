"""How a new cohort differs from a model's training one."""

from typing import Any

import pandas as pd

from gpu_thyro.modality.panels import Listing, Panel, Quality, as_headings


def drift_panel(differences: list[dict[str, Any]]) -> list[Panel]:
    caption = (
        "These differ by more than chance and a usual change of case mix would explain. Look for "
        "another unit, instrument, stain or way of reporting."
    )
    listing = Listing("Unlike the training cohort", caption, as_headings(pd.DataFrame(differences)))
    return [Quality(listing)] if differences else []
