"""What the default method did, in sentences for the report."""

from gpu_thyro.learn.classifier import RiskModel
from gpu_thyro.maldi.auto.cells import MaskFilter
from gpu_thyro.maldi.auto.frame import Frame
from gpu_thyro.maldi.auto.model import AutoModel
from gpu_thyro.maldi.classifier import classifier_in_words
from gpu_thyro.maldi.settings import MaldiSettings
from gpu_thyro.modality.panels import Method


def cells(frame: Frame) -> str:
    """The caption of the maps of cells."""
    if not frame.finder:
        return f"{_finding(frame)} Outside a cube's own mask, pixels are shown as other."
    return (
        f"{_finding(frame)} Cell finding has been tried on simulated smears only, so compare these "
        "maps with the stained slides. Blood is known by haemoglobin's masses."
    )


def _finding(frame: Frame) -> str:
    if not frame.finder:
        return "No cells were sought out: every pixel was kept, unless its cube had a mask."
    if isinstance(frame.finder.cells, MaskFilter):
        how = "by a logistic filter that was fitted to the training cubes' masks"
    else:
        how = "without labels, from a large group of peaks that occur together and are not blood's"
    return (
        f"Cell pixels were found {how}; a cube's own mask overruled. A cube with fewer than "
        f"{frame.finder.least_pixels} cell pixels got no call."
    )


def verdict(model: AutoModel) -> str:
    peaks = f"{len(model.scorer.slopes)} of {len(model.cell_frame.panel.mz)} peaks"
    pixels = f"logistic model of the log ratios of {peaks}, trained on {model.scorer.training}"
    if isinstance(model.verdict, RiskModel):
        return (
            f"{classifier_in_words(model.verdict)} on {len(model.columns)} peaks of the "
            f"mean spectrum calls each sample. The maps come from a {pixels}."
        )
    return (
        f"Pixels are scored by a {pixels}. A sample's score is {model.verdict.pooling.in_words()}."
    )


def method(model: AutoModel, settings: MaldiSettings) -> Method:
    panel = model.cell_frame.panel
    if panel.is_centroid:
        processing = f"Centroids that recur within {settings.tolerance_ppm:g} ppm were summed."
    else:
        steps = [f"averaged into bins of {panel.step * 1e6:.3g} ppm"]
        if settings.smoothing_half_window_points:
            steps.append("smoothed (Savitzky-Golay)")
        if settings.baseline_half_window_points:
            reach = settings.baseline_half_window_points * (settings.point_spacing_ppm or 0) / 1e4
            steps.append(f"baseline-corrected (TopHat, {reach:.2g}% of m/z to each side)")
        processing = (
            f"Spectra were {', '.join(steps)}, and read over {settings.tolerance_ppm:g} ppm at the "
            "peaks of the training cubes' mean."
        )
    if panel.recalibrates:
        processing += " Each cube was linearly recalibrated to the training cubes' common peaks."
    return Method(
        f"{processing} {_finding(model.cell_frame)} {verdict(model)} The inner folds chose the "
        "training and the pooling, and a sigmoid calibrated the score."
    )
