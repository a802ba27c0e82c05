"""The plan stage: reading a study, its sheet and its files' headers, and finding every problem."""

from gpu_thyro.workflow.stages.plan.making import make_plan
from gpu_thyro.workflow.stages.plan.values import Part, Plan

__all__ = ["Part", "Plan", "make_plan"]
