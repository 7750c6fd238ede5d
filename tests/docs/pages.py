"""Reading the manual: its pages, their blocks of code, and the commands in those."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# At the end of a line, a comment with this covers the line. Alone, it covers the rest of its block.
NOT_RUN = "not in CI"
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    runs: bool = False
    in_background: bool = False


@dataclass(frozen=True)
class Python:
    source: str
    runs: bool


def steps(text):
    """Each command and each block of Python, in the reader's order."""
    for language, code in FENCE.findall(text):
        if language == "sh":
            yield from commands(code)
        elif language == "python":
            yield Python(code, NOT_RUN not in code)


def commands(code):
    rest_runs = True
    for line in code.replace("\\\n", " ").splitlines():
        words, marked = shlex.split(line, comments=True), NOT_RUN in line
        if not words:
            rest_runs &= not marked
            continue
        for part in shlex.join(words).split(" '&&' "):
            words = shlex.split(part)
            detached = words[-1] == "&"
            yield Command(
                tuple(words[: -1 if detached else None]), rest_runs and not marked, detached
            )


def prose(text):
    return FENCE.sub("", text)


def quoted_commands(text):
    """Those in backticks within the prose. They may leave out arguments."""
    for span in re.findall(r"`([^`]+)`", prose(text)):
        if re.match(r"(bnn|python) ", span):
            yield Command(tuple(span.split()))


def links(text):
    return re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]*`", "", prose(text)))


def anchors(text):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}
