"""Kernels are kept on disk where that is possible, and never outlive their sources."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from lateo.compiled import jit, waiting
from lateo.em.runner import Runner

HELPER = "from lateo.compiled.jit import kernel\n\n@kernel\ndef value():\n    return {}\n"
CALLER = """\
from lateo.compiled.jit import kernel
{}

@kernel
def doubled():
    return 2 * {}()
"""
PROGRAM = "from lateo.sample.caller import doubled as f; print(f(), sum(f.stats.cache_hits.values()))"
# Root would write to a read-only folder.
OBEYING_MODES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture
def package(tmp_path):
    """A lateo that holds only `jit` and two kernels, of which one calls the other."""
    for folder in ("compiled", "sample"):
        (tmp_path / "lateo" / folder).mkdir(parents=True)
    (tmp_path / "lateo" / "__init__.py").touch()
    for module in jit, waiting:
        shutil.copy(module.__file__, tmp_path / "lateo" / "compiled")
    sample = tmp_path / "lateo" / "sample"
    (sample / "helper.py").write_text(HELPER.format(1))
    (sample / "caller.py").write_text(CALLER.format("from lateo.sample.helper import value", "value"))
    return sample


def run(package, cache):
    """The kernel's answer, and whether it came from the cache."""
    command = [*OBEYING_MODES, sys.executable, "-B", "-c", PROGRAM]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    answer, hits = subprocess.check_output(command, cwd=package.parents[1], env=environment).split()
    return int(answer), bool(int(hits))


def test_a_kernel_is_compiled_again_when_a_module_that_it_imports_changes(package, tmp_path):
    (package / "caller.py").write_text(CALLER.format("from lateo.sample import helper", "helper.value"))
    assert run(package, tmp_path / "cache") == (2, False)
    (package / "helper.py").write_text(HELPER.format(5))
    assert run(package, tmp_path / "cache") == (10, False)


def test_a_cache_folder_that_cannot_be_made_is_done_without(package):
    assert run(package, Path(os.devnull, "cache")) == (2, False)
    assert not list(package.parent.rglob("*.nb?"))


def test_on_a_read_only_disk_the_cache_is_read_and_what_it_lacks_is_compiled(package, tmp_path):
    assert run(package, tmp_path / "cache") == (2, False)
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    assert run(package, tmp_path / "cache") == (2, True)
    assert run(package, tmp_path / "other") == (2, False)
    assert not (tmp_path / "other").exists()


def test_a_fit_is_told_while_a_kernel_compiles_and_not_while_it_loads(monkeypatch, tmp_path):
    def one():
        return 1

    monkeypatch.setattr(jit, "_CACHE_ROOT", tmp_path)
    told = []
    for _ in range(2):
        with (runner := Runner(1, told.append)).active():
            assert jit.kernel(one)() == 1
        assert runner.progress.activity is None and gc.isenabled()
    assert [each.activity.split()[0] for each in told] == ["compiling"]
