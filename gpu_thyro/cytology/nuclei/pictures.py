"""Nuclei outlined on their field, and a slide's overview with its fields' risks."""

import numpy as np
import shapely
from PIL import Image, ImageDraw

from gpu_thyro.compute.jit import compiled
from gpu_thyro.compute.ragged import starts_of
from gpu_thyro.cytology.drawing import Colour, add_scale_bar, draw_dot, font_of, letters_for
from gpu_thyro.cytology.nuclei.table import Nuclei
from gpu_thyro.cytology.qupath.regions import mask_of, rings_of
from gpu_thyro.cytology.slides import Region

# These differ in lightness too, so colour blindness does not merge them. Each is drawn inside a
# black line, and one of the two stands out from any stain.
NUCLEUS, FOLLICULAR, DROPPED, REGION = (255, 230, 0), (90, 225, 255), (230, 70, 0), (255, 255, 255)
_RISK_COLOURS = np.array([(0, 114, 178), (245, 245, 245), (213, 94, 0)])
_TINT = 0.6


def key_of(*, is_filtered: bool, has_regions: bool) -> dict[str, Colour]:
    key = {"Nucleus": NUCLEUS, "In a group of ten or more": FOLLICULAR}
    key |= {"Filtered out": DROPPED} if is_filtered else {}
    return key | ({"Region measured": REGION} if has_regions else {})


def draw_nuclei(
    picture: np.ndarray,
    region: Region,
    step: float,
    nuclei: Nuclei,
    colours: np.ndarray,
    width: int,
) -> None:
    """Outline nuclei on a picture of a region, one pixel of which is `step` pixels of the image."""
    centres = np.repeat(nuclei.centroids, nuclei.vertex_counts, axis=0)
    outwards = nuclei.vertices - centres
    outwards /= np.maximum(np.hypot(*outwards.T), 1e-9)[:, None]
    points, starts = (nuclei.vertices - region[:2]) / step, starts_of(nuclei.vertex_counts)
    # A line of even width is centred on a corner of a pixel, and not on its middle.
    points += 0.5 if width % 2 == 0 else 0
    # The lines lie just outside the nucleus, so that they hide none of a small one.
    for reach, inks in ((width + 0.5, np.zeros_like(colours)), (width / 2, colours)):
        _draw_polygons(picture, (points + reach * outwards).astype(int), starts, inks, width)


@compiled
def _draw_polygons(
    picture: np.ndarray, corners: np.ndarray, starts: np.ndarray, colours: np.ndarray, width: int
) -> None:
    for polygon in range(len(colours)):
        previous, colour = starts[polygon + 1] - 1, colours[polygon]
        for corner in range(starts[polygon], starts[polygon + 1]):
            x, y = corners[previous, 0], corners[previous, 1]
            across, down = corners[corner, 0] - x, corners[corner, 1] - y
            steps = max(abs(across), abs(down), 1)
            for step in range(steps):
                share = step / steps
                draw_dot(picture, x + round(across * share), y + round(down * share), width, colour)
            previous = corner


def with_area(
    picture: np.ndarray, region: Region, step: float, area: shapely.Geometry
) -> np.ndarray:
    """The picture of a region, with the border of the area that a user drew."""
    page = Image.fromarray(picture)
    draw = ImageDraw.Draw(page)
    for ring in rings_of(area):
        points = ((shapely.get_coordinates(ring) - region[:2]) / step).ravel().tolist()
        draw.line(points, "black", 4)
        draw.line(points, REGION, 2)
    return np.array(page)


def tinted(
    overview: np.ndarray, step: float, fields: np.ndarray, risks: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    """Tint each field (left, top, width, height) by its risk, and faintly where trust is low."""
    picture = Image.fromarray(overview)
    draw, opacities = ImageDraw.Draw(picture, "RGBA"), (255 * _TINT * trust).astype(int).tolist()
    for (left, top, width, height), risk, opacity in zip(
        fields / step, risks, opacities, strict=True
    ):
        box = round(left), round(top), round(left + width), round(top + height)
        if box[2] > box[0] and box[3] > box[1]:
            draw.rectangle((*box[:2], box[2] - 1, box[3] - 1), (*_colour_of(risk), opacity))
    return np.array(picture)


def only_inside(
    picture: np.ndarray, elsewhere: np.ndarray, step: float, area: shapely.Geometry
) -> np.ndarray:
    """One picture of a whole scan inside the drawn area, and another outside it."""
    whole = 0, 0, picture.shape[1], len(picture)
    inside = mask_of(shapely.transform(area, lambda points: points / step), whole)
    return with_area(np.where(inside[..., None], picture, elsewhere), whole, step, area)


def risk_map(
    overview: np.ndarray, step: float, pixel_size_um: float, suspects: np.ndarray
) -> np.ndarray:
    """Number the suspects' places on a tinted overview, and give it a scale bar and a key."""
    picture = Image.fromarray(overview)
    draw, letters = ImageDraw.Draw(picture), letters_for(picture.width)
    for number, (x, y) in enumerate(suspects / step, start=1):
        draw.circle((x, y), letters * 0.7, outline="white", width=4)
        draw.circle((x, y), letters * 0.7 - 1, outline="black", width=2)
        badge = x + letters * 1.2, y - letters * 0.9
        draw.circle(badge, letters * 0.75, "white", "black")
        draw.text(badge, str(number), "black", font_of(letters), "mm")
    page = np.array(_with_risk_key(picture, letters))
    add_scale_bar(page[: picture.height, : picture.width], step, pixel_size_um)
    return page


def _with_risk_key(picture: Image.Image, letters: int) -> Image.Image:
    width, top = max(picture.width, 20 * letters), picture.height + letters // 2
    page = Image.new("RGB", (width, top + 3 * letters // 2), "white")
    page.paste(picture)
    left, right = width // 2 - 4 * letters, width // 2 + 6 * letters
    for x in range(left, right):
        page.paste(_colour_of((x - left) / (right - left)), (x, top, x + 1, top + letters))
    draw, middle = ImageDraw.Draw(page), top + letters / 2
    draw.text((left - 5, middle), "Field's risk: 0", "black", font_of(letters), "rm")
    draw.text((right + 5, middle), "100%", "black", font_of(letters), "lm")
    return page


def _colour_of(risk: float) -> Colour:
    red, green, blue = (int(np.interp(risk, (0, 0.5, 1), channel)) for channel in _RISK_COLOURS.T)
    return red, green, blue
