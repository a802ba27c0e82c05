import subprocess
import sys

from tests.studies import ROOT

LOOP = "from gpu_thyro.compute.jit import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"


def test_a_cached_loop_is_compiled_again_when_a_loop_that_it_calls_has_changed(tmp_path):
    def result_and_cache_hits():
        program = (
            f"import sys; sys.path.insert(0, {str(tmp_path)!r}); from outer import outer; "
            "print(outer(), len(outer.stats.cache_hits))"
        )
        return subprocess.check_output([sys.executable, "-B", "-c", program], cwd=ROOT).split()

    (tmp_path / "outer.py").write_text(LOOP.format("from inner import inner", "outer", "inner()"))
    (tmp_path / "inner.py").write_text(LOOP.format("", "inner", 1))
    assert [result_and_cache_hits(), result_and_cache_hits()] == [[b"1", b"0"], [b"1", b"1"]]
    (tmp_path / "inner.py").write_text(LOOP.format("", "inner", 2))
    assert result_and_cache_hits() == [b"2", b"0"]
