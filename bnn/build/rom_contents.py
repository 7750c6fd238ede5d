"""Yosys and Verilator read a ROM from a file many times faster than from assignments."""

from __future__ import annotations

import re
from collections import defaultdict
from functools import partial
from pathlib import Path


def move_rom_contents(source: Path) -> None:
    """Rewrites a working copy. The tool must then run in its folder."""
    files: dict[str, list[str]] = defaultdict(list)

    def move(module: int, match: re.Match[str]) -> str:
        array, row, is_hexadecimal, digits = match.groups()
        name = f"{source.stem}.{module}.{array}.hex"
        files[name].append(f"@{int(row):x} {digits if is_hexadecimal else f'{int(digits):x}'}\n")
        return f'initial $readmemh("{name}", {array});\n' if len(files[name]) == 1 else ""

    assignment = r"^initial (\w+)\[(\d+)\] = (\d+'h)?((?(3)[0-9a-fA-F]|[0-9])+);\n"
    # Modules may have arrays of the same name.
    modules = source.read_text("utf-8", errors="replace").split("endmodule")
    moved = (
        re.sub(assignment, partial(move, n), text, flags=re.M) for n, text in enumerate(modules)
    )
    text = "endmodule".join(moved)
    if files:
        source.write_text(text, "utf-8")
    for name, rows in files.items():
        (source.parent / name).write_text("".join(rows), "ascii")
