"""miRNA: from qPCR exports to delta-Ct features and the paper's decision tree."""

from gpu_thyro.mirna.notebook import read_ct
from gpu_thyro.mirna.settings import MirnaSettings

__all__ = ["MirnaSettings", "read_ct"]
