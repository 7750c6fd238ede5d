"""Counts in messages."""


def plural(count: float, noun: str) -> str:
    """Like "1 sample" and "1,000 samples". The noun may have words before it."""
    ending = "" if count == 1 else "es" if noun.endswith(("ch", "s", "x")) else "s"
    return f"{count:,.15g} {noun}{ending}"
