"""The MALDI paper's whole study: MALDIquant and caret to pixel maps, beside `gpu-thyro run`.

As in the paper, 32 cubes train and 11 are a test set. The paper gives no number of pixels; 1,500
are 15 square millimetres at its raster of 100 micrometres. Pass another number to change it.

R reads every cube twice, as we do: for its mean spectrum, and later for its map. Both passes are
timed on one short cube and scaled up. R selects and tunes once, as the paper did, and that is timed
in full. Our run does it again in each of 20 folds, verifies checksums, and writes a report.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

import pandas as pd

from benchmarks.cubes import DISTINCT_SPECTRA, POINTS, write_cube
from benchmarks.race import command, devices, has_r

CUBES, TRAINING_CUBES, PIXELS = 43, 32, 1500
_FEW_PIXELS = 6


def write_study(folder: Path, pixels: int) -> Path:
    paths = [folder / f"{number:02}.imzML" for number in range(CUBES)]
    with ProcessPoolExecutor() as writers:
        list(writers.map(write_cube, paths, repeat(pixels), repeat(POINTS), range(CUBES)))
    rows = [
        (f"n{path.stem}", number % 2, "train" if number < TRAINING_CUBES else "validation", path)
        for number, path in enumerate(paths)
    ]
    sheet = pd.DataFrame(rows, columns=["sample", "label", "split", "file"])
    sheet.to_csv(folder / "cohort.csv", index=False)
    study = folder / "study.toml"
    study.write_text('[cohort]\nsheet = "cohort.csv"\n[maldi]\nmethod = "paper"\n')
    return study


def peers_seconds(small_study: Path, our_features: int, pixels: int) -> dict[str, float]:
    """R fits on the small study, whose peak matrix has as many rows as the large one's."""
    if not (has_r("MALDIquantForeign") and has_r("caret")):
        return {}
    short = write_cube(small_study.with_name("short.imzML"), DISTINCT_SPECTRA)
    script, sheet = Path(__file__).with_name("maldi_study.R"), small_study.with_name("cohort.csv")
    printed = subprocess.check_output(["Rscript", script, sheet, short], text=True)
    mean, fitting, mapping, features = map(float, printed.splitlines()[-1].split())
    if features != our_features:
        raise SystemExit(f"MALDIquant's matrix has {features:g} peaks, and ours {our_features}.")
    times = CUBES * pixels / DISTINCT_SPECTRA
    return {
        "  MALDIquant to mean spectra, 1 core, scaled up": times * mean,
        "  Binning, caret and e1071, 1 core": fitting,
        "  MALDIquant and e1071 to maps, 1 core, scaled up": times * mapping,
    }


def main(pixels: int = PIXELS) -> None:
    print(f"{CUBES} simulated cubes of {pixels:,} spectra of {POINTS:,} points, timed once.")
    with tempfile.TemporaryDirectory() as name:
        # The small study also compiles our loops, as the first command after installing does.
        folder = Path(name)
        small = write_study(folder / "small", _FEW_PIXELS)
        command("run", small, "--out", folder / "warm", "--device", "cpu", "--ray", "off")
        features = pd.read_csv(folder / "warm/maldi/features.csv").shape[1] - 1
        peers = peers_seconds(small, features, pixels)
        study = write_study(folder / "study", pixels)
        os.sync()

        together = sum(peers.values())
        print(f"{'':<52}{'seconds':>9}{'ratio':>9}{'in passes over spectra':>24}")
        for title, seconds in ({"The peers together": together} | peers).items() if peers else ():
            print(f"{title:<52}{seconds:>9,.1f}")
        for device, title in devices().items():
            out = folder / device
            seconds = command("run", study, "--out", out, "--device", device, "--ray", "off")
            stages = json.loads((out / "run.json").read_text())["stages"]
            passes = sum(
                stage["seconds"]
                for stage in stages
                if stage["stage"].startswith(("maldi extract", "maldi maps"))
            )
            ratio, row = f"{together / seconds:.1f}x" if peers else "", f"Our whole run, {title}"
            print(f"{row:<52}{seconds:>9,.1f}{ratio:>9}{passes / seconds:>24.0%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
