"""Indexing a 50,000-pixel imzML file, beside pyimzML."""

import tempfile
from pathlib import Path

from pyimzml.ImzMLParser import ImzMLParser

from benchmarks.cubes import write_cube
from benchmarks.race import move_bytes, race, timed
from gpu_thyro.maldi.imzml.cube import Cube

PIXELS = 50_000


def with_pyimzml(path: Path) -> float:
    with ImzMLParser(str(path)) as parser:
        return sum(parser.intensityOffsets) + sum(map(sum, parser.coordinates)) - PIXELS


def ours(path: Path, memo: Path | None) -> float:
    cube = Cube(path, memo=memo)
    return int(cube.header.intensity.offset.sum() + cube.coordinates.sum())


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = write_cube(Path(folder, "cube.imzML"), PIXELS, points=100)
        print(
            f"{path.stat().st_size / 1e6:.0f} MB of XML. Found: the sum of offsets and positions."
        )
        contenders = {
            "pyimzML": timed(PIXELS, with_pyimzml, path),
            "gpu_thyro": timed(PIXELS, ours, path, None),
            "gpu_thyro, from its cache": timed(PIXELS, ours, path, Path(folder, "memo.npz")),
            "The floor": timed(PIXELS, move_bytes, [path], "cpu"),
        }
        race(contenders, "pixels")


if __name__ == "__main__":
    main()
