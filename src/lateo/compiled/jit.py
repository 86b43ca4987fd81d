"""The one place where numba's options are set."""

import gc
import hashlib
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Self, TypeVar, cast

import numba
from numba.core import caching, compiler
from platformdirs import user_cache_path

from lateo.compiled.waiting import while_compiling

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[2]
_CACHE_ROOT = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("lateo"))
_IMPORT = re.compile(r"^from (lateo[\w.]+) import (\([^)]*|.*)", re.MULTILINE)
# Without `forceinline`, a process that compiled a kernel calls another copy of its helpers than one that
# loaded it from disk, and the two copies may order their sums differently.
_OPTIONS = {"nogil": True, "error_model": "numpy", "forceinline": True, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, keep the code on disk, and release the GIL while it runs."""
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered and fused to use SIMD. Infinity and NaN keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inline_kernel(function: Function) -> Function:
    """A small helper pasted into its callers, which spares a hot loop numba's array reference counts."""
    return _compile(function, inline="always")


def _compile(function: Function, **options: Any) -> Function:
    compiled = numba.njit(**_OPTIONS, **options, pipeline_class=_Compiler)(function)
    # As `cache=True` would, but that refuses a folder that it cannot write to.
    compiled._cache = _Cache(function)
    return cast(Function, compiled)


class _Compiler(compiler.Compiler):  # type: ignore[misc]
    """numba compiles one kernel at a time, and its helpers within it."""

    is_busy = False

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        if _Compiler.is_busy:
            return super().compile_extra(function)
        with while_compiling.get()():
            # Compiling makes millions of objects. Looking among them for garbage adds 7% to its time.
            _Compiler.is_busy, was_collecting = True, gc.isenabled()
            gc.disable()
            try:
                return super().compile_extra(function)
            finally:
                _Compiler.is_busy = False
                if was_collecting:
                    gc.enable()


class _Folder(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """One for each set of sources: numba watches a kernel's own file only, and would run stale helpers."""

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: str) -> Self:
        return cls(function, path)

    def get_cache_path(self) -> str:
        path = Path(self._py_file)
        return str(_CACHE_ROOT / _digest(path) / self.get_suitable_cache_subpath(path))


class _Format(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Folder,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A folder that is missing, full or read-only costs only the time to compile what is not in it."""

    _impl_class = _Format

    def load_overload(self, *arguments: Any) -> Any:
        with suppress(OSError):
            return super().load_overload(*arguments)

    def save_overload(self, *arguments: Any) -> None:
        with suppress(OSError):
            super().save_overload(*arguments)


@cache
def _digest(path: Path) -> str:
    """A hash of a source file and of every lateo module that it imports, directly or not."""
    source = path.read_text(encoding="utf-8")
    names = []
    for parent, members in _IMPORT.findall(source):
        names += [parent, *(f"{parent}.{member}" for member in re.findall(r"\b[a-z]\w*", members))]
    imported = (_SOURCE_ROOT / f"{name.replace('.', '/')}.py" for name in names)
    digests = "".join(_digest(module) for module in imported if module.exists())
    return hashlib.sha256((source + digests).encode()).hexdigest()[:16]
