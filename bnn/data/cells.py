"""What the text of one cell stands for: a name, a number or a label."""

from __future__ import annotations

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable

MISSING = frozenset({"", "nan", "na", "n/a", "#n/a", "null", "?"})

_NUMBERS = {
    mark: re.compile(rf"[-+]?(\d+[{mark}]?\d*|[{mark}]\d+)([eE][-+]?\d+)?", re.ASCII)
    for mark in ".,"
}
_WORDS = {"true": 1.0, "false": 0.0}
# Numbers as people dress them, such as (1,234.50), 12 % or $5. Dates do not match.
_DRESSED = re.compile(
    r"(?!\d+\.\d+\.\d{4}$|\d{4}\.\d+\.\d+$)[-+−($€£ ]*\d[\d.,'\s]*[-)%€]?|[-+]?inf(inity)?",
    re.IGNORECASE,
)


def plain(text: str) -> str:
    """Without padding, and with one spelling for each accent."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def folded(name: str) -> str:
    """The form in which names are compared."""
    return unicodedata.normalize("NFKC", plain(name)).casefold()


def number_in(text: str, decimal: str = ".") -> float:
    """NaN where the text is no plain number. True and false are 1 and 0."""
    text = text.strip().replace("−", "-")
    if _NUMBERS[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    return _WORDS.get(text.lower(), math.nan)


def looks_numeric(text: str) -> bool:
    """Whether a number was meant, even one that `number_in` does not take."""
    text = text.strip()
    return bool(_DRESSED.fullmatch(text)) or any(
        not math.isnan(number_in(text, mark)) for mark in ".,"
    )


def label_in(text: str, decimal: str = ".") -> str:
    """One name for 1, 01 and 1.0. Empty where the label is missing."""
    text = plain(text)
    if text.lower() in _WORDS:
        return text.lower()
    if re.fullmatch(r"[-+]?[0-9]{1,40}", text):
        return str(int(text))  # a float would merge long ids
    if math.isfinite(number := number_in(text, decimal)):
        return repr(number + 0.0).removesuffix(".0")
    return "" if text.lower() in MISSING else text


def by_value(name: str) -> tuple[bool, float, str]:
    """A sort key that puts numbers first, and 2 before 10."""
    number = number_in(name)
    return (True, 0.0, name) if math.isnan(number) else (False, number, name)


def quoted(text: str) -> str:
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def listed(names: Iterable[str], width: int = 200) -> str:
    """Names for a message of one line."""
    texts = (name if name.isprintable() else repr(name) for name in names)
    return textwrap.shorten(", ".join(texts), width, placeholder=" ...")
