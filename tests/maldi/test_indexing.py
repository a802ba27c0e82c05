"""The quick way through regular XML must give exactly what Expat alone gives."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from pyimzml.compression import NoCompression, ZlibCompression

from gpu_thyro import DamagedFileError
from gpu_thyro.maldi.imzml import header, indexing
from tests.cubes import write_cube
from tests.mutations import edits, mutated


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(indexing, "_BLOCK_BYTES", 25_000)
    monkeypatch.setattr(indexing, "_LEAST_BYTES", 1)


def cube(folder, compression=NoCompression):
    axes = [np.arange(1.0, 3 + 17 * (pixel % 7)) for pixel in range(40)]
    options = {"intensity_compression": compression()}
    return write_cube(
        folder / "a.imzML", [own.astype(np.float32) ** 2 for own in axes], axes, **options
    )


def both_ways(path):
    def read(shortcuts):
        try:
            found = indexing.read_header(path, shortcuts=shortcuts)
        except DamagedFileError as error:
            return str(error)
        return found.table.tolist(), found.encodings, found.warnings

    quick, slow = read(True), read(False)
    assert quick == slow
    return quick


@pytest.mark.parametrize("compression", [NoCompression, ZlibCompression])
def test_most_spectra_are_never_parsed(tmp_path, monkeypatch, compression):
    path, parsed, add = cube(tmp_path, compression), [], header.HeaderScanner._add_pixel
    monkeypatch.setattr(header.HeaderScanner, "_add_pixel", lambda own: parsed.append(add(own)))
    assert len(both_ways(path)[0]) == 40
    assert len(parsed) < 40 + 15


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"(?s)<spectrum [^>]*index=.(7|8|9)\".*?</spectrum>", rb"<!-- \g<0> -->"),
        (rb"(?s)(<spectrum [^>]*index=.5\".*index=.25\".*?</spectrum>)", rb"<![CDATA[\1]]>"),
        (rb'(position x" value=")2"', rb'\1-2"'),
        (rb'(position y" value=")(\d)"', rb'\1\2.0e+00"'),
        (rb'(position y" value=")9"', rb'\1&#57;"'),
        (rb'(position y" value=")9"', rb'\g<1>99999999999"'),
        (rb'(array length" value=")19"', rb'\g<1>0"'),
        (rb'"', b"'"),
        (rb"<(/?)(?=\w)", rb"<\1mz:"),
        (rb">\s+<", b"><"),
    ],
)
def test_irregular_xml(tmp_path, pattern, replacement):
    path = cube(tmp_path)
    text, changes = re.subn(pattern, replacement, path.read_bytes())
    path.write_bytes(text)
    assert changes
    both_ways(path)


def test_mutated_xml(tmp_path):
    path = cube(tmp_path, ZlibCompression)
    original = path.read_bytes()

    @settings(max_examples=200)
    @given(edits)
    def check(changes):
        path.write_bytes(mutated(original, changes))
        both_ways(path)

    check()


@pytest.mark.shared
def test_other_softwares_files(shared):
    paths = [own for own in (shared / "data/maldi").rglob("*") if own.suffix.lower() == ".imzml"]
    assert len(list(map(both_ways, paths))) > 20
