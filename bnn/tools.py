"""Running outside tools, so that none outlives an interrupted command."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bnn.errors import BnnError


@dataclass(frozen=True)
class Tool:
    name: str
    command: tuple[str, ...]
    environment: Mapping[str, str] = field(default_factory=dict)

    def attempt(self, arguments: Sequence[str], folder: Path) -> tuple[bool, str]:
        """Whether the tool succeeded, and all that it printed."""
        with subprocess.Popen(
            [*self.command, *arguments],
            cwd=folder,
            env=os.environ | dict(self.environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                log, _ = process.communicate()
            except BaseException:
                _end_with_children(process.pid)
                raise
        return process.returncode == 0, log

    def run(self, arguments: Sequence[str], folder: Path) -> str:
        succeeded, log = self.attempt(arguments, folder)
        if not succeeded:
            raise BnnError(f"{self.name} failed: {first_error(log)}")
        return log


def first_error(log: str) -> str:
    """The line of a tool's log that most likely names the cause."""
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["it printed nothing"]
    errors = [line for line in lines if re.search(r"(?i)\berror\b|^\S+:\d+:\d+: ", line)]
    return (errors[0] if errors else lines[-1])[:300]


def end_children(pid: int, within: Path | None = None) -> None:
    """Kill all that a process has started, or only those that work `within` a folder."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if within is None or Path(child.cwd()).is_relative_to(within.resolve()):
                    child.kill()


def _end_with_children(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        # Stopped first, so that it starts no more children while they are listed.
        parent.suspend()
        end_children(pid)
        parent.kill()
