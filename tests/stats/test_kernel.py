import subprocess
import sys

KERNEL = "from tremula.stats.kernel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_change_to_a_called_kernel_renews_the_callers_cache(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format("from middle import middle", "outer", "middle()"))
    (tmp_path / "middle.py").write_text(KERNEL.format("from inner import inner", "middle", "inner()"))
    for value in (1, 20):
        (tmp_path / "inner.py").write_text(KERNEL.format("", "inner", value))
        script = "from outer import outer; print(outer())"
        assert int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)) == value
