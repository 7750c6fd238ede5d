"""Names that are safe in VHDL, Verilog, C, Tcl and file systems."""

import re
import unicodedata

_MAX_LENGTH = 48


def identifier(name: str) -> str:
    """`bnn_` and the name's letters and digits. No language reserves such a word."""
    plain = unicodedata.normalize("NFKD", name.casefold()).encode("ascii", "ignore").decode()
    words = re.findall("[a-z0-9]+", plain)
    stem = "_".join(words[1:] if words[:1] == ["bnn"] else words)[:_MAX_LENGTH].rstrip("_")
    # `bnn_support` is the VHDL package that every design uses.
    return f"bnn_network_{stem}".rstrip("_") if stem in ("", "support") else f"bnn_{stem}"


def network_entity(name: str) -> str:
    """The engine or pipeline inside a design that has a sensing block."""
    return f"{name}_network"
