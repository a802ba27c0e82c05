"""The network on a nodule's own page: each finding's likelihood ratio, and the TI-RADS level."""

from collections.abc import Iterator

from gpu_thyro.learn.dataset import Rows
from gpu_thyro.modality.evidence import Finding, NoduleEvidence
from gpu_thyro.modality.results import Result
from gpu_thyro.ultrasound.detail import Detail
from gpu_thyro.ultrasound.model import UltrasoundModel
from gpu_thyro.ultrasound.vocabulary import in_words

_TIMES = "\N{MULTIPLICATION SIGN}"


def evidence(
    model: UltrasoundModel, result: Result[Rows, UltrasoundModel]
) -> Iterator[NoduleEvidence]:
    detail: Detail = result.detail
    levels = detail.tirads.loc[result.data.names, ["tirads_level", "tirads_level_max"]].fillna("")
    for findings, (least, most) in zip(
        model.explain(result.data.extracts).by_sample(_finding),
        levels.to_numpy().tolist(),
        strict=True,
    ):
        sentences = [_level(least, most)] if least else []
        if findings:
            sentences.append("Each number is a likelihood ratio: above 1 it favours cancer.")
        yield NoduleEvidence(findings, " ".join(sentences), is_ranked=True)


def _finding(term: str, is_present: bool, ratio: float) -> Finding:
    times = f"{_TIMES}{ratio:,.0f}" if ratio >= 10 else f"{_TIMES}{ratio:.2g}"
    return Finding(in_words(term), "present" if is_present else "absent", times)


def _level(least: str, most: str) -> str:
    if least == most:
        return f"ACR TI-RADS {least}."
    return f"ACR TI-RADS {least} to {most}, since some findings were not reported."
