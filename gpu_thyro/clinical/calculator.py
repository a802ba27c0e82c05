"""A page that computes the locked model's risk in the browser, with no network."""

from dataclasses import asdict
from typing import Any

import numpy as np

from gpu_thyro.clinical.blanks import Moments
from gpu_thyro.clinical.model import LEAST_SHARE_KNOWN, LEAST_SHARE_OF_POINTS
from gpu_thyro.clinical.points import Points
from gpu_thyro.modality.doubt import MOST_DOUBT
from gpu_thyro.modality.grey_zone import GROUP_COLOURS, groups_against_calls
from gpu_thyro.modality.pages import templates_of
from gpu_thyro.modality.panels import class_name, risk_of
from gpu_thyro.modality.percentages import threshold_percent
from gpu_thyro.study.cells import LARGEST, NUMBER
from gpu_thyro.study.columns import BLANK_CELLS
from gpu_thyro.study.labels import Classes
from gpu_thyro.study.settings import RiskBands


def calculator_page(points: Points, bands: RiskBands, classes: Classes, threshold: float) -> str:
    model = points.model
    is_used = model.is_kept[model.coding.owners]
    return (
        templates_of(__name__)
        .get_template("calculator.html.jinja")
        .render(
            heading=risk_of(class_name(classes.positive)),
            variant=points.model.variant,
            colours=GROUP_COLOURS,
            model={
                "predictors": [_predictor(points, place) for place in points.order],
                "slopes": model.slopes[is_used].tolist(),
                "moments": model.moments and _as_lists(model.moments),
                "fills": None if model.moments else model.coding.filled_row[is_used].tolist(),
                "logOddsAtZero": points.log_odds_at_zero,
                "pointsPerLogOdds": points.per_log_odds,
                "blanks": sorted(BLANK_CELLS),
                "largest": LARGEST,
                "mostDoubt": MOST_DOUBT,
                "leastShareKnown": LEAST_SHARE_KNOWN,
                "leastShareOfPoints": LEAST_SHARE_OF_POINTS,
                "lowRisk": bands.low_risk,
                "highRisk": bands.high_risk,
                "threshold": threshold,
                "thresholdPercent": threshold_percent(threshold),
                "calls": [class_name(classes.negative), class_name(classes.positive)],
                "groupsAgainstCalls": groups_against_calls(bands, threshold, classes),
            },
        )
    )


def _as_lists(moments: Moments) -> dict[str, Any]:
    return {name: array.tolist() for name, array in asdict(moments).items()}


def _predictor(points: Points, place: int) -> dict[str, Any]:
    model, coding = points.model, points.model.coding
    entry = {
        "name": str(coding.predictors[place]),
        "title": points.title(place),
        "columns": np.flatnonzero(coding.owners[model.is_kept[coding.owners]] == place).tolist(),
        "lowest": float(points.lowest[place]),
        "span": float(points.spans[place]),
    }
    if coding.kinds[place] != NUMBER:
        levels = coding.levels_of(place)
        return entry | {
            "levels": coding.level_names[levels].tolist(),
            "other": int(max(coding.other_levels[place] - levels[0], -1)),
            "needsItsLevel": bool(model.needs_its_level[place]),
        }
    curve = coding.curve(place)
    return entry | {
        "range": coding.ranges[place].tolist(),
        "unit": str(coding.units[place]),
        "isLogged": bool(curve.is_logged),
        "knots": curve.knots.tolist(),
    }
