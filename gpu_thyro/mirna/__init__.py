"""miRNA: from qPCR exports to delta-Ct features and the paper's decision tree."""

from typing import TYPE_CHECKING

from gpu_thyro.lazy import exports

if TYPE_CHECKING:
    from gpu_thyro.mirna.notebook import read_ct
    from gpu_thyro.mirna.settings import MirnaSettings

__all__ = ["MirnaSettings", "read_ct"]

__getattr__ = exports(__name__, {"read_ct": "notebook", "MirnaSettings": "settings"})
