"""Prove a card: run the tests, the sanitizer and the main job on it, and time it beside the CPU.

It needs no network, R or Java, and uses Ray and cuML only where they are installed.
"""

import argparse
import platform
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import date
from pathlib import Path

from benchmarks.gpu_check import cohorts, correctness, in_memory
from benchmarks.gpu_check.results import ROOT, Check, Section, markdown_table
from benchmarks.gpu_check.sizes import TINY, Sizes
from gpu_thyro import __version__
from gpu_thyro.compute.device import probe_cuda, usable_cores
from gpu_thyro.engine.provenance import installed_versions


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "docs/gpu-results.md")
    parser.add_argument("--sanitizer", default="compute-sanitizer", help="its name or its path")
    parser.add_argument("--tiny", action="store_true", help="to test the check itself")
    options = parser.parse_args()
    if not (card := probe_cuda()).gpus:
        sys.exit(f"There is no GPU to check: {card.detail}.")

    started = time.perf_counter()
    versions = installed_versions() | {
        "gpu_thyro": __version__,
        "Python": platform.python_version(),
    }
    sections = [
        "# Results of `make gpu-check`",
        f"Written by that command on {date.today()}. The card is {card.detail}, beside "
        f"{usable_cores()} cores of {_processor()}. [GPU](gpu.md) explains the checks.",
        "Versions: " + ", ".join(f"{name} {version}" for name, version in versions.items()) + ".",
    ]

    def add(*paragraphs: str) -> None:
        """The file is written as the work goes, so a check that is cut short leaves its part."""
        sections.extend(paragraphs)
        print("\n\n".join(paragraphs), end="\n\n", flush=True)
        options.out.write_text("\n\n".join(sections) + "\n", encoding="utf-8")

    with tempfile.TemporaryDirectory() as name:
        checks = correctness.run_all(Path(name), options.sanitizer, is_tiny=options.tiny)
        add("## Correctness", markdown_table(Check._fields, checks))
        sizes = TINY if options.tiny else Sizes.for_this_machine(Path(name))
        for section in _timings(Path(name), sizes):
            add(
                f"## {section.title}",
                section.method,
                markdown_table(section.headings, section.rows),
            )
            checks += section.checks
            if section.checks:
                add(markdown_table(Check._fields, section.checks))
    failed = [check.check for check in checks if check.outcome == "FAILED"]
    verdict = f"Failed: {'; '.join(failed)}." if failed else "Nothing failed."
    add(f"{verdict} It took {time.perf_counter() - started:.0f} s.")
    return 1 if failed else 0


def _timings(folder: Path, sizes: Sizes) -> Iterator[Section]:
    yield in_memory.time_spectra(sizes)
    yield in_memory.time_nuclei(sizes)
    for time_cohort in (cohorts.time_cubes, cohorts.time_fields):
        with tempfile.TemporaryDirectory(dir=folder) as name:
            yield time_cohort(Path(name), sizes)


def _processor() -> str:
    described = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in described if line.startswith("model name"))
    return next(names, platform.machine())


if __name__ == "__main__":
    sys.exit(main())
