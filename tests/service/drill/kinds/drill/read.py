import os
import re
import signal
import time
from pathlib import Path
from types import SimpleNamespace


def read(sources, options, runner):
    if options.read_log:
        with Path(options.read_log).open("a") as log:
            print(os.getpid(), file=log)
    if options.read_gate:
        while not Path(options.read_gate).exists():
            time.sleep(0.02)
        sources["data"].content.read_bytes()
    misbehave(options.reading)
    model = sources["model_from"].content["value"].to_numpy() if "model_from" in sources else None
    return SimpleNamespace(seconds=options.seconds, model=model)


def misbehave(how):
    match how:
        case "abort":
            os.abort()
        case "fault":
            os.kill(os.getpid(), signal.SIGSEGV)
        case "spin":
            # Native code, which holds the GIL.
            re.match("(a+)+b", "a" * 100)
        case "hoard":
            hoard = [b"x" * (10 << 20) for _ in range(100)]
            time.sleep(len(hoard))
        case "sleep":
            time.sleep(100)
        case "compile":
            from numba.core.compiler_lock import global_compiler_lock

            with global_compiler_lock:
                began = time.process_time()
                while time.process_time() - began < 1.2:
                    pass
