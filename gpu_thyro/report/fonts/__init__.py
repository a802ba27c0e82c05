"""The figures' font: DejaVu Sans, cut down to Latin and Greek letters and the usual symbols.

Matplotlib parses a whole font for each PDF that it embeds it in, which for the full DejaVu Sans
takes longer than drawing the figure. Any other character still comes from the full font.
`python -m gpu_thyro.report.fonts` makes the files anew from Matplotlib's own copies.
"""

from pathlib import Path

FAMILY = "DejaVu Sans Short"
FILES = {
    original: Path(__file__).with_name(original.replace("Sans", "SansShort"))
    for original in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")
}
"""Each file, by the name of the one that it was cut from."""
