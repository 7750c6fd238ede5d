"""The same answers for MyHDL's use of `inspect`, without most of its cost.

For each block and process, MyHDL reads the source of every frame on the stack, and tokenises the
process again. That would be three quarters of a build's time. MyHDL's version is pinned.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import CodeType, FrameType, SimpleNamespace
from typing import Any

# MyHDL looks no further up the stack.
_FRAMES = 6


def hasten_myhdl() -> None:
    quick = {"stack": _stack, "getsource": _source, "getsourcelines": _source_lines}
    for module in ("_block", "_instance", "_util"):
        vars(import_module(f"myhdl.{module}"))["inspect"] = SimpleNamespace(**vars(inspect) | quick)
    utilities = vars(import_module("myhdl._util"))
    utilities["_dedent"] = cache(utilities["_dedent"])


def _stack() -> list[tuple[FrameType, None, None, str]]:
    """With only the fields that MyHDL reads: each frame, and its function's name."""
    frames = [sys._getframe(1)]
    while len(frames) < _FRAMES and (caller := frames[-1].f_back):
        frames.append(caller)
    return [(frame, None, None, frame.f_code.co_name) for frame in frames]


def _source(function: Callable[..., Any]) -> str:
    return "".join(_source_lines(function)[0])


def _source_lines(function: Callable[..., Any]) -> tuple[list[str], int]:
    code = inspect.unwrap(function).__code__
    return _lines_of(code, code.co_filename)


@cache
def _lines_of(code: CodeType, _file: str) -> tuple[list[str], int]:
    return inspect.getsourcelines(code)
