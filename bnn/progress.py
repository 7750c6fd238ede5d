"""Progress and notes, on standard error so that standard output stays the result.

A step that lasts shows a bar on a terminal, and a plain line now and then elsewhere.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_QUIET_SECONDS, _SECONDS_A_REDRAW, _SECONDS_A_LINE = 0.5, 0.2, 15.0
_changing_bars = threading.Lock()


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def working(message: str) -> Iterator[None]:
    """Announce a long step that has nothing to count."""
    if not _bars().console.is_terminal:
        note(message)
    with watching(message):
        yield


def counted(items: Iterable[Item], message: str) -> Iterator[Item]:
    """The items, with a count of those that are finished if they take a while."""
    done = 0
    with watching(message, lambda: done, len(items) if isinstance(items, Sized) else None):
        for item in items:
            yield item
            done += 1


@contextmanager
def watching(
    message: str, done: Callable[[], int] | None = None, total: int | None = None
) -> Iterator[None]:
    """Another thread asks how much is `done`, so the work may be a tool's."""
    ended, start = threading.Event(), time.monotonic()

    def state() -> tuple[int, str]:
        count, elapsed = done() if done else 0, timedelta(seconds=int(time.monotonic() - start))
        share = f"{count:,}" + (f" of {total:,}" if total else "")
        return count, f"{message}: {f'{share}, ' if done else ''}{elapsed} so far"

    def show() -> None:
        if ended.wait(_QUIET_SECONDS):
            return
        if _bars().console.is_terminal:
            _draw(state, total, ended)
            return
        while not ended.wait(max(_SECONDS_A_LINE, (time.monotonic() - start) / 4)):
            note(state()[1])

    (watcher := threading.Thread(target=show, daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()


def _draw(state: Callable[[], tuple[int, str]], total: int | None, ended: threading.Event) -> None:
    """Steps may lie within each other, so all share one display."""
    with _changing_bars:
        task = (bars := _bars()).add_task(state()[1], total=total)
        bars.start()
    while not ended.wait(_SECONDS_A_REDRAW):
        count, text = state()
        bars.update(task, completed=count, description=text)
    with _changing_bars:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@cache
def _bars() -> Progress:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = BarColumn(20), TextColumn("{task.description}", markup=False)
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
