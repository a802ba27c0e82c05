"""The draw stage: each chart's files, made on other cores while the report is put together.

Only the processes that draw import Matplotlib. A chart whose data are unchanged is not drawn again.
"""

import hashlib
import io
import pickle
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import is_dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from gpu_thyro.compute.device import usable_cores
from gpu_thyro.engine.cache import Cache
from gpu_thyro.engine.local.standby import Standby, standing_by
from gpu_thyro.engine.placement import Flags
from gpu_thyro.engine.provenance import software_key
from gpu_thyro.engine.runner import Runner
from gpu_thyro.files import PRIVATE_FOLDER, digest_of, write_bytes
from gpu_thyro.modality.panels import Chart, Picture
from gpu_thyro.modality.passes import Progress
from gpu_thyro.study.settings import Settings

Place = tuple[str, str]
"""The name of a chart's section, which is empty for the whole study's, and its own name."""


class Drawings(Mapping[Place, Picture]):
    """The page's pictures. Drawing begins at once, and the first look at a picture waits for it."""

    def __init__(
        self,
        runner: Runner,
        charts: Sequence[tuple[str, Chart]],
        out: Path,
        trained_in: Path | None,
    ) -> None:
        """`charts` are each beside their section's name.

        `trained_in` is the output folder of the model's own run, which drew the model's charts.
        """
        self._cache, software = _cache_in(out), software_key()
        self._charts = {(section, chart.name): chart for section, chart in charts}
        self._keys = {place: _key(chart, software) for place, chart in self._charts.items()}
        caches = [self._cache, _cache_in(trained_in)] if trained_in else [self._cache]
        self._known = {key: _files_in(caches, key) for key in self._keys.values()}
        self._cache.keep_only(self._known)
        by_key = {key: self._charts[place] for place, key in self._keys.items()}
        self._missing = [key for key, known in self._known.items() if not known]
        jobs = [partial(_render, by_key[key]) for key in self._missing]
        self._wait = runner.begin("Drawing figures", jobs)

    def __getitem__(self, place: Place) -> Picture:
        chart = self._charts[place]
        return Picture(chart.title, chart.caption, self._files[self._keys[place]]["png"])

    def __iter__(self) -> Iterator[Place]:
        return iter(self._charts)

    def __len__(self) -> int:
        return len(self._charts)

    def save_for_print(self, folder: Path) -> None:
        for (section, name), chart in self._charts.items():
            files = self._files[self._keys[section, name]]
            for kind in chart.formats:
                write_bytes(folder / section / "figures" / f"{name}.{kind}", files[kind])

    @cached_property
    def _files(self) -> dict[str, dict[str, bytes]]:
        """The content of each chart's files, by its key and their format."""
        drawn = dict(zip(self._missing, self._wait(), strict=True))
        for key, files in drawn.items():
            self._cache.save(key, {kind: np.frombuffer(files[kind], np.uint8) for kind in files})
        return self._known | drawn


def _cache_in(out: Path) -> Cache:
    return Cache(out / PRIVATE_FOLDER / "figures")


def _files_in(caches: Sequence[Cache], key: str) -> dict[str, bytes]:
    """A chart's files by their format, or none if no cache has them."""
    found = next(filter(None, (cache.load(key) for cache in caches)), None)
    return {kind: content.tobytes() for kind, content in found.items()} if found else {}


def ready_to_draw(flags: Flags) -> AbstractContextManager[Standby | None]:
    """A process that loads Matplotlib. Start it first, while the other cores have nothing to do."""
    return standing_by(min(flags.workers or usable_cores(), usable_cores()), _warm_up)


def _warm_up() -> None:
    from gpu_thyro.report.printing import warm_up

    warm_up()


def _render(chart: Chart, progress: Progress) -> dict[str, bytes]:
    from gpu_thyro.report.printing import render

    return render(chart)


class _KeyPickler(pickle.Pickler):
    """Gives equal values equal bytes, by leaving out what they remember of their use."""

    def reducer_override(self, value: object) -> Any:
        kind = type(value)
        # Settings also hold a set, whose order differs from one process to the next.
        if isinstance(value, Settings):
            return kind, (dict(value),)
        if is_dataclass(kind) and hasattr(value, "__dict__"):
            return kind, tuple(
                (name, held)
                for name, held in vars(value).items()
                if not isinstance(getattr(kind, name, None), cached_property)
            )
        return NotImplemented


def _key(chart: Chart, software: str) -> str:
    """A pickle holds the drawing function's name and all of its data. It is never loaded."""
    pickler = _KeyPickler(content := io.BytesIO())
    # Otherwise the bytes would also depend on which equal values happen to be the same object.
    pickler.fast = True
    pickler.dump(chart.draw)
    return digest_of(software, chart.formats, hashlib.sha256(content.getbuffer()).hexdigest())
