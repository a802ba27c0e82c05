"""A header's index, kept so that the XML is parsed once however often its cube is opened."""

import json
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from gpu_thyro.files import atomic_path
from gpu_thyro.maldi.imzml.header import Encoding, Header
from gpu_thyro.maldi.imzml.indexing import read_header

# Below this, parsing is as quick as loading.
_LEAST_PIXELS = 100


def remembered_header(path: Path, memo: Path) -> Header:
    """`memo` must be named for this state of the file."""
    with (
        suppress(FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile),
        np.load(memo) as own,
    ):
        encodings, uuid, checksum, *rest = json.loads(str(own["facts"]))
        encodings = [Encoding(np.dtype(dtype), is_zlib) for dtype, is_zlib in encodings]
        return Header(own["table"], encodings, uuid, checksum and tuple(checksum), *rest)
    header = read_header(path)
    if len(header.table) >= _LEAST_PIXELS:
        encodings = [(own.dtype.str, own.is_zlib) for own in header.encodings]
        facts = encodings, header.uuid, header.checksum, header.representation, header.warnings
        with atomic_path(memo) as partial:
            np.savez(partial, table=header.table, facts=json.dumps(facts))
    return header
