"""The maps, ion images and overlays, as the page's script reads them.

The page holds thumbnails, as many as its size allows. The full-size pictures stay in their files.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from PIL import Image

from gpu_thyro.modality.pages import data_url
from gpu_thyro.modality.panels import Chart, Gallery, Picture, Quality
from gpu_thyro.report.section import Section

MOST_SHOWN = 24
"""How many of a gallery's pictures the page lays out. The rest are reached from their nodules."""
_LARGEST_THUMBNAIL_BYTES, _THUMBNAIL_SIDE = 12_000, 200
_BYTES_TO_NAME_ONE = 24


class Shown(NamedTuple):
    """One of the pictures that are laid out."""

    key: str
    picture: Picture
    thumbnail: str
    address: str
    """Of its full-size file, or empty."""


@dataclass(frozen=True)
class Galleries:
    every: list[tuple[Section, Gallery]]
    drawn: Mapping[tuple[str, str], Picture]
    """The rendered charts, among which are the galleries' legends."""

    @classmethod
    def of(cls, sections: Sequence[Section], drawn: Mapping[tuple[str, str], Picture]) -> Self:
        return cls([(section, each) for section in sections for each in _galleries(section)], drawn)

    def legend(self, gallery: Gallery) -> str:
        """The legend as an address that holds the picture itself, or empty if there is none."""
        if not callable(gallery.legend):
            return data_url(gallery.legend) if gallery.legend else ""
        section, _ = self.every[self._number(gallery)]
        return data_url(self.drawn[section.name, _legend_name(gallery)].image)

    def _number(self, gallery: Gallery) -> int:
        return next(number for number, pair in enumerate(self.every) if pair[1] is gallery)

    def shown(self, gallery: Gallery) -> Iterator[Shown]:
        number = self._number(gallery)
        for place, picture in enumerate(gallery.pictures[:MOST_SHOWN]):
            file = picture.file and address(self.every[number][0], picture.file)
            yield Shown(f"{number}.{place}", picture, _thumbnail(picture), file)

    def content(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """A picture's `nodule` is a place among the `names`, and its title is empty if the same."""
        places = {name: place for place, name in enumerate(names)}
        return [
            {
                "test": section.title,
                "heading": gallery.title,
                "explanation": gallery.caption,
                "legend": self.legend(gallery),
                "of_photographs": gallery.of_photographs,
                "nodule": [places[picture.nodule] for picture in gallery.pictures],
                "title": [picture.title if picture.sample else "" for picture in gallery.pictures],
                "caption": [picture.caption for picture in gallery.pictures],
                "files": [
                    [
                        address(section, path)
                        for path in (picture.file, *picture.other_files)
                        if path
                    ]
                    for picture in gallery.pictures
                ],
            }
            for section, gallery in self.every
        ]

    def further_thumbnails(self, names: Sequence[str], room: int) -> dict[str, str]:
        """Those that are not laid out, nodule by nodule in this order, up to `room` bytes."""
        places = {name: place for place, name in enumerate(names)}
        further = [
            (f"{number}.{place}", picture)
            for number, (_, gallery) in enumerate(self.every)
            for place, picture in enumerate(gallery.pictures[MOST_SHOWN:], MOST_SHOWN)
        ]
        thumbnails = {}
        for key, picture in sorted(further, key=lambda pair: places[pair[1].nodule]):
            thumbnail = _thumbnail(picture)
            if (room := room - len(thumbnail) - _BYTES_TO_NAME_ONE) < 0:
                break
            thumbnails[key] = thumbnail
        return thumbnails


def legend_charts(section: Section) -> list[Chart]:
    """The legends that have to be drawn. They are not saved for print."""
    return [
        Chart(_legend_name(gallery), "", "", gallery.legend, formats=())
        for gallery in _galleries(section)
        if callable(gallery.legend)
    ]


def _legend_name(gallery: Gallery) -> str:
    return f"legend of {gallery.title}"


def _galleries(section: Section) -> list[Gallery]:
    panels = (panel.panel if isinstance(panel, Quality) else panel for panel in section.panels)
    return [panel for panel in panels if isinstance(panel, Gallery)]


def address(section: Section, path: str) -> str:
    """Where the page finds one of a section's files."""
    return quote(f"{section.name}/{path}")


def _thumbnail(picture: Picture) -> str:
    if len(picture.image) <= _LARGEST_THUMBNAIL_BYTES:
        return data_url(picture.image)
    image, small = Image.open(io.BytesIO(picture.image)).convert("RGBA"), io.BytesIO()
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    flat = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    flat.convert("RGB").save(small, "jpeg", quality=70, optimize=True)
    return data_url(min(picture.image, small.getvalue(), key=len))
