"""The command line: parse, call the workflow, show progress."""

from gpu_thyro.cli.commands import app


def main() -> None:
    app(prog_name="gpu-thyro")
