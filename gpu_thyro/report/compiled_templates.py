"""Keeping the report's compiled templates beside Python's own bytecode.

Compiling them takes longer than rendering a small report.
"""

from contextlib import suppress
from pathlib import Path

from jinja2 import FileSystemBytecodeCache
from jinja2.bccache import Bucket

from gpu_thyro.engine.provenance import software_key


class CompiledTemplates(FileSystemBytecodeCache):
    def __init__(self) -> None:
        super().__init__(str(Path(__file__).with_name("__pycache__")))
        self._software = software_key()

    def get_source_checksum(self, source: str) -> str:
        """The compiled code also depends on Jinja's version, and on our filters and options."""
        return super().get_source_checksum(self._software + source)

    def dump_bytecode(self, bucket: Bucket) -> None:
        # An installation that this user cannot write to compiles them each time.
        with suppress(OSError):
            super().dump_bytecode(bucket)
