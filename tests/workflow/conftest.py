import shutil

import pytest

from tests.cubes import write_cohort
from tests.studies import run_rows


@pytest.fixture(scope="session")
def rows(tmp_path_factory):
    """Ten training and four test patients."""
    return write_cohort(tmp_path_factory.mktemp("cubes"))


@pytest.fixture(scope="session")
def finished(tmp_path_factory, rows):
    """The output folder of a plain run, to be read and not changed."""
    return run_rows(tmp_path_factory.mktemp("finished"), rows)


@pytest.fixture
def resumable(tmp_path, finished):
    """A folder of the test's own, whose `out` holds a copy of that run."""
    shutil.copytree(finished, tmp_path / "out")
    return tmp_path
