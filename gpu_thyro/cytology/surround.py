"""Finding the field inside a dark frame, or inside the dark surround of an eyepiece.

What shuts the light out is dark and has no stain's colour, reaches a corner of the image, and
leaves a convex field: a rectangle, a disc, or a disc that the image's sides cut. A dense cluster at
the edge is stained, and bulges into the field. A frame may also lie inside the blank margin of a
figure or a screenshot. An image with neither a dark corner nor a dark line costs almost nothing.
"""

from dataclasses import dataclass

import numpy as np

from gpu_thyro.compute.jit import compiled
from gpu_thyro.cytology.particles.runs import BEGIN, END, ROW, connect, find_runs
from gpu_thyro.cytology.refusals import MIN_SIDE

# A dark pixel has at most this share of the glass's brightness, and channels this close together.
_DARK_SHARE, _NEUTRAL_LEVELS = 0.4, 30
# A border this flat is painted. In any colour, it is a frame if it is this much darker than usual.
_FLAT_LEVELS, _PAINTED_SHARE = 10, 0.7
# A smaller share of the image is no field, but a bright caption on dim glass.
_LEAST_FIELD_SHARE = 0.04
# Smaller patches of light than this share of the largest are captions or reflections.
_LEAST_PATCH_SHARE = 0.1
# This share of the rim must have light just inside it and darkness just outside it. Four dark
# corners are evidence enough to allow for more cells on the rim.
_LEAST_AGREEMENT, _LEAST_AGREEMENT_ALL_ROUND = 0.8, 0.5
# Where the light rises by more than a level a pixel, the rolling ball would leave a dark ring.
_SLOPE_SPAN, _MOST_RISE = 4, 4
_LEAST_SAMPLES, _RIM_SAMPLES = 32, 2000
# A slanted rim cuts through pixels, and through the blocks in which the background is estimated.
_SLANTED_MARGIN = 1
# A frame's sides are looked for on this many lines across the image, and must cross half of them.
_PROBES = 16
# JPEG and captions leave only this share of a frame dark, and of a margin blank and unstained.
_DARK_OF_FRAME, _BLANK_OF_MARGIN, _UNSTAINED_OF_MARGIN = 0.9, 0.7, 0.999


@dataclass(frozen=True)
class Aperture:
    """The part of an image that is the field."""

    rows: slice
    columns: slice
    inside: np.ndarray | None = None
    """Which pixels of that rectangle belong to the field, or None if all do."""

    @property
    def area_px(self) -> int:
        if self.inside is not None:
            return int(np.count_nonzero(self.inside))
        return (self.rows.stop - self.rows.start) * (self.columns.stop - self.columns.start)

    def moved(self, down: int, across: int) -> "Aperture":
        rows = slice(self.rows.start + down, self.rows.stop + down)
        columns = slice(self.columns.start + across, self.columns.stop + across)
        return Aperture(rows, columns, self.inside)


@dataclass(frozen=True)
class _Rim:
    """The sides of the light's convex hull that are not sides of the image, as rows of x and y."""

    starts: np.ndarray
    ends: np.ndarray
    inwards: np.ndarray

    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """Return evenly spaced points on the rim, and the inward direction at each."""
        reach = np.cumsum([0, *np.hypot(*(self.ends - self.starts).T)])
        along = (np.arange(_RIM_SAMPLES) + 0.5) * reach[-1] / _RIM_SAMPLES
        side = np.searchsorted(reach, along) - 1
        share = (along - reach[side]) / np.diff(reach)[side]
        points = self.starts[side] + share[:, None] * (self.ends - self.starts)[side]
        return points, self.inwards[side]


def find_aperture(rgb: np.ndarray) -> Aperture:
    """Return the field, which is the whole image unless something dark surrounds it."""
    height, width, _ = rgb.shape
    whole = Aperture(slice(0, height), slice(0, width))
    darkest_light, most_colour = _limits_of_darkness(rgb)
    if frame := _frame_in_a_margin(rgb, darkest_light):
        framed = np.ascontiguousarray(rgb[frame.rows, frame.columns])
        if (field := find_aperture(framed)).area_px < frame.area_px:
            return field.moved(frame.rows.start, frame.columns.start)
    if _corners(rgb).max(axis=2).min() >= darkest_light:
        return whole
    lit = _lit(rgb, darkest_light, most_colour)
    if not _is_shut_in(lit) or (rim := _rim_of(lit)) is None or not _follows_the_dark(rim, lit):
        return whole
    return _within(rim, _margin(rim, rgb, darkest_light), height, width) or whole


def _border(image: np.ndarray) -> np.ndarray:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def _corners(image: np.ndarray) -> np.ndarray:
    return image[:: len(image) - 1, :: image.shape[1] - 1]


def _limits_of_darkness(rgb: np.ndarray) -> tuple[int, int]:
    """Return the least brightness that is light, and how far apart a dark pixel's channels are."""
    step = max(1, min(rgb.shape[:2]) // 32)
    brightness = np.sort(rgb[::step, ::step].max(axis=2), axis=None)
    usual, glass = (int(brightness[int(share * len(brightness))]) for share in (0.5, 0.98))
    darkest_light, most_colour = int(_DARK_SHARE * glass) + 1, _NEUTRAL_LEVELS
    if _corners(rgb).max() < max(darkest_light, _PAINTED_SHARE * usual):
        low, paint, high = np.quantile(_border(rgb), [0.1, 0.5, 0.9], axis=0)
        if (high - low).max() <= _FLAT_LEVELS:
            darkest_light = max(darkest_light, int(paint.max()) + _FLAT_LEVELS)
            most_colour = max(most_colour, int(np.ptp(paint)) + _FLAT_LEVELS)
    if _corners(rgb).max() < darkest_light:
        # A camera's white balance tints the darkness, which unlike stained cells is even.
        border = _border(rgb)
        shade = border[border.max(axis=1) < darkest_light]
        low, tint, high = np.quantile(shade, [0.2, 0.5, 0.8], axis=0)
        if (high - low).max() <= 2 * _FLAT_LEVELS:
            most_colour = max(most_colour, int(np.ptp(tint)) + _NEUTRAL_LEVELS)
    return darkest_light, most_colour


def _frame_in_a_margin(rgb: np.ndarray, darkest_light: int) -> Aperture | None:
    """Return the outside of a dark rectangle that has nothing but blank paper and print beyond."""
    spans = []
    for lines in (rgb, rgb.swapaxes(0, 1)):
        probed = lines[:, :: max(1, lines.shape[1] // _PROBES)].max(axis=2)
        dark = np.flatnonzero((probed < darkest_light).mean(axis=1) >= 0.5)
        if not len(dark) or np.ptp(dark) < MIN_SIDE:
            return None
        spans.append(slice(int(dark[0]), int(dark[-1]) + 1))
    rows, columns = spans
    if (_border(rgb[rows, columns]).max(axis=1) < darkest_light).mean() < _DARK_OF_FRAME:
        return None
    is_margin = np.ones(rgb.shape[:2], bool)
    is_margin[rows, columns] = False
    if not len(margin := rgb[is_margin]):
        return None
    brightness = margin.max(axis=1)
    paper = np.median(brightness)
    is_blank = (np.abs(brightness - paper) <= _FLAT_LEVELS).mean() >= _BLANK_OF_MARGIN
    is_unstained = (np.ptp(margin, axis=1) <= _NEUTRAL_LEVELS).mean() >= _UNSTAINED_OF_MARGIN
    return Aperture(rows, columns) if paper >= darkest_light and is_blank and is_unstained else None


@compiled
def _lit(rgb: np.ndarray, darkest_light: int, most_colour: int) -> np.ndarray:
    lit = np.empty(rgb.shape[:2], np.bool_)
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            red, green, blue = rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2]
            most = max(red, green, blue)
            lit[y, x] = most >= darkest_light or most - min(red, green, blue) > most_colour
    return lit


def _is_shut_in(lit: np.ndarray) -> bool:
    """Say whether all four corners are dark, or one is and as much border as a short side."""
    dark_corners = np.count_nonzero(~_corners(lit))
    dark_border = np.count_nonzero(~_border(lit))
    return bool(dark_corners == 4 or (dark_corners and dark_border >= min(lit.shape)))


def _rim_of(lit: np.ndarray) -> _Rim | None:
    from scipy.spatial import ConvexHull

    height, width = lit.shape
    runs = find_runs(lit)
    patches, _ = connect(runs, diagonals=True)
    areas = np.bincount(patches, runs[:, END] - runs[:, BEGIN], minlength=1)
    if areas.max() < max(MIN_SIDE**2, _LEAST_FIELD_SHARE * lit.size):
        return None
    runs = runs[areas[patches] >= _LEAST_PATCH_SHARE * areas.max()]
    rows, firsts = np.unique(runs[:, ROW], return_index=True)
    # The corners of each row's outermost pixels.
    sides = runs[firsts, BEGIN], np.maximum.reduceat(runs[:, END], firsts)
    points = np.vstack([np.column_stack([x, y]) for x in sides for y in (rows, rows + 1)])
    hull = ConvexHull(points)
    starts, ends = points[hull.simplices.T].astype(float)
    on_border = ((starts == ends) & ((starts == 0) | (starts == (width, height)))).any(axis=1)
    if on_border.all():
        return None
    return _Rim(starts[~on_border], ends[~on_border], -hull.equations[~on_border, :2])


def _at(image: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y = np.clip(points, 0, np.array(image.shape[1::-1]) - 1).astype(int).T
    return image[y, x]


def _follows_the_dark(rim: _Rim, lit: np.ndarray) -> bool:
    """Say whether the hull's rim is the edge of the darkness, as it is only if that is concave."""
    points, inwards = rim.samples()
    leeway = inwards * max(2.5, 0.01 * min(lit.shape))
    agrees = _at(lit, points + leeway) & ~_at(lit, points - leeway)
    least = _LEAST_AGREEMENT if _corners(lit).any() else _LEAST_AGREEMENT_ALL_ROUND
    return bool(agrees.mean() >= least)


def _margin(rim: _Rim, rgb: np.ndarray, darkest_light: int) -> int:
    """Return how many pixels inside the rim the light has stopped rising, on the softest side."""
    points, inwards = rim.samples()
    depths = np.arange(min(rgb.shape[:2]) // 8 + _SLOPE_SPAN)
    light = np.array([_at(rgb, points + (depth + 0.5) * inwards).max(axis=1) for depth in depths])
    rises = light[_SLOPE_SPAN:].astype(int) - light[:-_SLOPE_SPAN]
    facing = np.rint(np.arctan2(*inwards.T) / (np.pi / 2)) % 4
    margins = [0]
    for side in (facing == quarter for quarter in range(4)):
        if side.sum() >= _LEAST_SAMPLES:
            is_light = np.quantile(light[:-_SLOPE_SPAN, side], 0.75, axis=1) >= darkest_light
            is_level = np.median(rises[:, side], axis=1) <= _MOST_RISE
            margins.append(int(np.append(is_light & is_level, True).argmax()))
    is_slanted = (rim.starts != rim.ends).all(axis=1).any()
    return max(margins) + (_SLANTED_MARGIN if is_slanted else 0)


def _within(rim: _Rim, margin: int, height: int, width: int) -> Aperture | None:
    """Return the pixels whose centres are `margin` inside the rim, or None if they are too few."""
    y = np.arange(height) + 0.5
    lefts, rights = np.zeros(height), np.full(height, float(width))
    for (across, down), start in zip(rim.inwards, rim.starts, strict=True):
        # Inside this side, across * x >= least.
        least = margin + across * start[0] - down * (y - start[1])
        if abs(across) < 1e-9:
            rights[least > 0] = 0
        elif across > 0:
            lefts = np.maximum(lefts, least / across)
        else:
            rights = np.minimum(rights, least / across)
    firsts, afters = np.rint(lefts).astype(int), np.rint(rights).astype(int)
    rows = np.flatnonzero(firsts < afters)
    if len(rows) < MIN_SIDE or (afters - firsts).max() < MIN_SIDE:
        return None
    top, bottom = int(rows[0]), int(rows[-1]) + 1
    left, right = int(firsts[rows].min()), int(afters[rows].max())
    x = np.arange(left, right)
    inside = (x >= firsts[top:bottom, None]) & (x < afters[top:bottom, None])
    return Aperture(slice(top, bottom), slice(left, right), None if inside.all() else inside)


def touches_the_rim(
    foreground: np.ndarray, inside: np.ndarray, x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """Say, for each of these foreground pixels, whether its particle is next to the surround."""
    from scipy import ndimage

    neighbours = np.ones((3, 3), bool)
    labels, _ = ndimage.label(foreground, neighbours)
    return np.isin(labels[y, x], labels[ndimage.binary_dilation(~inside, neighbours) & inside])
