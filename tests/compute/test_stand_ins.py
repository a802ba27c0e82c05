import ast
from pathlib import Path

import gpu_thyro
from tests.cuda_on_host.check_api import mismatches
from tests.cuda_on_host.stand_ins import STAND_INS


def gpu_names_in(source):
    """What is imported from a GPU library, and each chain of attributes on a handle to one."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Attribute) and "(" not in (chain := ast.unparse(node)):
            yield chain.removeprefix("self._").replace("filters.", "cucim.skimage.filters.")


def test_every_gpu_name_in_the_product_has_a_stand_in():
    sources = (path.read_text() for path in Path(gpu_thyro.__file__).parent.rglob("*.py"))
    used = {name for source in sources for name in gpu_names_in(source)}
    used = {name for name in used if name.startswith(("cupy.", "cupyx.", "cucim.", "cuml."))}
    assert len(used) > 15
    assert not [
        name for name in used if not any(f"{own}.".startswith(f"{name}.") for own in STAND_INS)
    ]


def test_the_api_check_finds_wrong_members_and_arguments():
    class Real:
        def __init__(self, *, depth=1): ...

        def fit(self, x, y, weights=None): ...

        def launch(self, **options):
            """launch(*, shared=0)"""

    class StandIn:
        def __init__(self, *, width): ...

        def fit(self, x, /): ...

        def launch(self, *, shared, stream): ...

        def predict(self): ...

    found = mismatches("lib", StandIn, Real)
    assert len(found) == 4
    for problem, word in zip(found, ("width", "'y'", "stream", "predict"), strict=True):
        assert word in problem
    assert mismatches("lib", lambda *, depth: None, Real) == []
