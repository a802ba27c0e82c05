"""The paper's gates, and its 86 features of a field."""

from dataclasses import dataclass

import numpy as np

from gpu_thyro.cytology.particles.measurements import MEASUREMENTS, Particles

_MID = (
    *("Area", "Circ", "Feret", "IntDen", "Kurt", "Mean"),
    *("Median", "MinFeret", "Mode", "Perim", "Skew", "Solidity"),
)
_SHAPE = ("AR", "Circ", "Feret", "MinFeret", "Perim", "Round", "Solidity")
_CHROMATIN = tuple(name for name in MEASUREMENTS if name not in (*_SHAPE, "Area"))


def _names(gate: str, measurements: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{gate}.{name}.{summary}" for name in measurements for summary in ("mean", "sd"))


_CELLULARITY = ("mid.Count", "mid.TotalArea")
_MID_POWER = (*_CELLULARITY, *(f"mid.{name}.mean" for name in _MID))
_HIGH_POWER = _names("single", MEASUREMENTS) + _names("cluster", MEASUREMENTS)
FEATURES = _MID_POWER + _HIGH_POWER

_MEDIUM_GROUPS = {
    "chromatin": _names("single", _CHROMATIN) + _names("cluster", _CHROMATIN),
    "shape": _names("single", _SHAPE),
    "size": _names("single", ("Area",)),
}
GROUPS = {
    group: np.isin(FEATURES, names)
    for group, names in {
        "mid_power": _MID_POWER,
        "high_power": _HIGH_POWER,
        "cellularity": _CELLULARITY,
        "architecture": _names("cluster", ("Area", *_SHAPE)),
        "cytology": sum(_MEDIUM_GROUPS.values(), ()),
        **_MEDIUM_GROUPS,
    }.items()
}
"""The paper's eight models, widest first, as masks over `FEATURES`."""


@dataclass(frozen=True)
class Gates:
    """The limits of single nuclei and of clusters. A particle exactly on the border is in both."""

    single_area: tuple[float, float]
    single_min_circularity: float
    cluster_min_area: float

    def singles(self, particles: Particles) -> np.ndarray:
        area, (smallest, largest) = particles["Area"], self.single_area
        is_round = particles["Circ"] >= self.single_min_circularity
        return (area >= smallest) & (area <= largest) & is_round

    def clusters(self, particles: Particles) -> np.ndarray:
        return particles["Area"] >= self.cluster_min_area


def field_features(particles: Particles, singles: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Return a field's features in the order of `FEATURES`, with NaN for the undefined ones."""
    table = np.array([particles[name] for name in MEASUREMENTS])
    means = dict(zip(MEASUREMENTS, _means_and_deviations(table)[:, 0], strict=True))
    mid_power = len(particles["Area"]), particles["Area"].sum(), *(means[name] for name in _MID)
    gated = (_means_and_deviations(table.compress(gate, axis=1)) for gate in (singles, clusters))
    return np.concatenate([mid_power, *gated], axis=None)


def _means_and_deviations(table: np.ndarray) -> np.ndarray:
    """Return the mean and the standard deviation of each row, leaving NaN out."""
    summary, count = np.full((len(table), 2), np.nan), table.shape[1]
    if count > 0:
        summary[:, 0] = table.mean(axis=1)
    if count > 1:
        summary[:, 1] = table.std(axis=1, ddof=1)
    is_undefined = np.isnan(table)
    for row in np.flatnonzero(is_undefined.any(axis=1)):
        summary[row] = _means_and_deviations(table[row][~is_undefined[row]][None])
    return summary
