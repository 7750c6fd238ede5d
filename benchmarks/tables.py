"""Printing Markdown rows."""

import statistics


def row(*cells):
    texts = (f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in cells)
    print("|", " | ".join(texts), "|", flush=True)


def spread(shares, digits=1):
    """The mean and the range."""
    mean, least, most = (f"{f(shares):.{digits}%}" for f in (statistics.mean, min, max))
    return f"{mean} ({least} to {most})"
