"""One study as a Ray job. It takes the arguments of `gpu-thyro run`.

ray job submit --working-dir jobs -- python run_study.py /data/study.toml --out /data/results
"""

import sys

from gpu_thyro.cli.commands import app

if __name__ == "__main__":
    app(["run", *sys.argv[1:]], prog_name="gpu-thyro")
