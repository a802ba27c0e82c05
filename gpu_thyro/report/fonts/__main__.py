"""Cut the figures' font from Matplotlib's DejaVu Sans."""

from pathlib import Path

import matplotlib
from fontTools import subset  # type: ignore[import-untyped]

from gpu_thyro.report.fonts import FAMILY, FILES

_CHARACTERS = (
    *range(0x20, 0x100),  # Latin-1
    *range(0x391, 0x3CA),  # Greek
    *range(0x2010, 0x2027),  # Dashes, quotation marks and the ellipsis
    *map(ord, "\N{MINUS SIGN}≤≥→"),
)
_FAMILY_NAME_IDS = (1, 16)

for original, target in FILES.items():
    # The old `kern` table has the same pairs as the OpenType tables, which are slow to parse.
    options = subset.Options(legacy_kern=True, notdef_outline=True, name_IDs=[0, 1, 2, 4, 6, 16])
    options.drop_tables += ["GDEF", "GPOS", "GSUB", "MATH", "FFTM"]
    font = subset.load_font(Path(matplotlib.get_data_path(), "fonts", "ttf", original), options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=_CHARACTERS)
    subsetter.subset(font)
    for record in font["name"].names:
        if record.nameID in _FAMILY_NAME_IDS:
            record.string = FAMILY
    subset.save_font(font, target, options)
