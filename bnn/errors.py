"""The errors that users see: one line that names the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager


class BnnError(Exception):
    """Bad input or a missing tool. The command line exits with status 2."""


class CheckError(BnnError):
    """A check ran and failed, such as a mismatch. The command line exits with status 1."""


HOW_TO_NARROW = "Put a quantizer before it, or import the model with --quantise 8 and --data"

# What reading well-formed JSON of the wrong structure can raise.
MALFORMED = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


@contextmanager
def reading_record(subject: str) -> Iterator[None]:
    """For what a network's file says of its `subject`, which may have any structure."""
    try:
        yield
    except (BnnError, *MALFORMED) as error:
        raise BnnError(
            f"The network's record of its {subject} is damaged. Copy it again."
        ) from error


def briefly(error: Exception) -> str:
    """Another library's message, cut to fit into one line of ours."""
    words = "".join(c if c.isprintable() else " " for c in str(error)[:400]).split()
    return " ".join(words)[:120] or type(error).__name__
