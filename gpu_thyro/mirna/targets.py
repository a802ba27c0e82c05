"""Which assays a study uses, and whether their spellings can be told apart."""

from collections import defaultdict
from typing import TYPE_CHECKING

import pandas as pd

from gpu_thyro.errors import listing, suggestion
from gpu_thyro.mirna.assays import Naming, is_assay_name, is_spike_in
from gpu_thyro.mirna.settings import MirnaSettings

if TYPE_CHECKING:
    from gpu_thyro.mirna.model import MirnaModel


class Targets:
    """Decides which assays are read. With a locked model, only the model's targets are."""

    def __init__(self, settings: MirnaSettings, model: "MirnaModel | None") -> None:
        self.naming, self._settings, self._model = Naming(settings.aliases), settings, model
        self._normalisers = () if isinstance(settings.normalisers, int) else settings.normalisers

    def is_heading(self, spelling: str) -> bool:
        """Whether a matrix's column or row of this name holds Cts."""
        settings = self._settings
        listed = (
            *settings.targets,
            *self._normalisers,
            *settings.aliases,
            *settings.aliases.values(),
        )
        return is_assay_name(spelling) or self.naming.is_among(spelling, listed)

    def is_settled(self, spelling: str) -> bool:
        """Whether the study or its model says if this column is a target."""
        settings = self._settings
        return bool(self._model or settings.targets) or self._is_ignored(spelling)

    def is_used(self, spelling: str) -> bool:
        if not spelling or self._is_ignored(spelling):
            return False
        if self._model:
            return self.naming.assay(spelling).name in self._model.assays
        if self.naming.is_among(spelling, (*self._settings.targets, *self._normalisers)):
            return True
        return not self._settings.targets and not is_spike_in(spelling)

    def assay_of(self, spelling: str) -> str | None:
        """Return the name of the assay that a spelling is read as, or None if it is not used."""
        return self.naming.assay(spelling).name if self.is_used(spelling) else None

    def _is_ignored(self, spelling: str) -> bool:
        return self.naming.is_among(spelling, self._settings.ignore)

    def unfound(self, spellings: list[str]) -> list[str]:
        """Report the assays that the settings name, and that are not among `spellings`."""
        return [
            f"[mirna] no file has the target {name!r}. {suggestion(name, spellings)}"
            for name in (*self._settings.targets, *self._normalisers)
            if not any(self.naming.is_among(spelling, [name]) for spelling in spellings)
        ]

    def problems(self, wells: pd.DataFrame, spellings: list[str]) -> list[str]:
        """Report missing and clashing assay names.

        `wells` are the wells in use, and `spellings` are all the assay names in the files.
        """
        problems = [] if self._model else self.unfound(spellings)
        by_number: dict[str, dict[str, str]] = defaultdict(dict)
        known = self._model.targets.tolist() if self._model else []
        for spelling in [*known, *wells["target"].unique()]:
            name, number = self.naming.assay(spelling)
            if number:
                by_number[name][number] = spelling
        clashes = {
            name: list(named.values()) for name, named in by_number.items() if len(named) > 1
        }
        # Two spellings for one sample on one plate must be two different assays.
        spelled = wells[["target", "assay"]].drop_duplicates("target")["assay"]
        distinct = wells[wells["assay"].isin(spelled[spelled.duplicated()])]
        distinct = distinct.drop_duplicates(["plate", "sample", "target"])
        rivals = distinct[distinct.duplicated(["plate", "sample", "assay"], keep=False)]
        for name, targets in rivals.groupby("assay")["target"]:
            if len({"".join(spelling.casefold().split()) for spelling in targets}) > 1:
                clashes.setdefault(name, list(targets.unique()))
        return problems + [
            f"[mirna] {listing(map(repr, targets))} are different assays under one name. Keep them "
            "apart with `aliases`, or leave one out with `ignore`."
            for targets in clashes.values()
        ]
