"""How a fit learns that it is waiting for the compiler. Nothing here loads numba."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

while_compiling: ContextVar[Callable[[], AbstractContextManager[None]]] = ContextVar(
    "while_compiling", default=nullcontext
)
"""Entered while a kernel that is not on disk is compiled, with its helpers."""
