"""Every benchmark, or those named, on whichever devices there are."""

import platform
import subprocess
import sys

from benchmarks.race import devices

BENCHMARKS = (
    "whole_commands",
    "maldi_speed",
    "maldi_index",
    "maldi_kernels",
    "maldi_learning",
    "maldi_accuracy",
    "maldi_growth",
    "maldi_study",
    "cytology_speed",
    "cytology_nuclei",
    "cytology_slide",
    "cytology_study",
    "tree_speed",
    "mirna_permutations",
    "clinical_bootstrap",
    "custom_tables",
    "table_growth",
    "loaded_model",
    "all_cores",
    "report_size",
    "ray_scaling",
    "validity",
    "validity_of_calls",
    "testing_in_order",
)

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"There is no {', '.join(unknown)}. Choose from: {', '.join(BENCHMARKS)}.")
print(f"Python {platform.python_version()}; {'; '.join(devices().values())}")
failed = []
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    # A process each, so that none inherits another's memory or threads.
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
        failed.append(name)
sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)
