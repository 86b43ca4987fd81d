"""The library, the client and `lateo fit` use nothing that Windows lacks."""

import subprocess
import sys

# Modules and functions that Python's documentation marks as available on Unix only.
PROGRAM = """
import asyncio, importlib, os, pkgutil, signal, sys

import httpx, numba, platformdirs, polars, psutil, scipy.linalg, threadpoolctl, typer

for name in "fcntl grp pty pwd resource syslog termios tty uvloop".split():
    sys.modules[name] = None
for name in "fork geteuid getuid mkfifo nice pread sched_getaffinity sync sysconf O_NONBLOCK".split():
    delattr(os, name)
for name in "SIGALRM SIGHUP SIGKILL SIGPIPE alarm setitimer".split():
    delattr(signal, name)

import lateo
from lateo_cli.main import main

for module in pkgutil.walk_packages(lateo.__path__, "lateo."):
    importlib.import_module(module.name)
try:
    main()
finally:
    assert not {"lateo_store", "lateo_service", "lateo_worker"} & sys.modules.keys()
"""


def test_every_module_imports_and_a_fit_runs_without_posix(tmp_path):
    (tmp_path / "counts.csv").write_text("A,B,AB,O\n186,38,13,284\n")
    command = [sys.executable, "-c", PROGRAM, "fit", "abo", "counts.csv", "--out", "results"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert "0.21359" in (tmp_path / "results" / "frequencies.csv").read_text()
