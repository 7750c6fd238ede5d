"""The text of a program's header and C file."""

from __future__ import annotations

import textwrap
from itertools import accumulate
from typing import Any

import numpy as np

from bnn.build.templating import templates
from bnn.mcu.code import Table, least_type
from bnn.mcu.program import Program, comment_text
from bnn.mcu.raw import RawInput
from bnn.network import Graph
from bnn.network.units import unit_of
from bnn.plan.packets import has_label


def render(template: str, program: Program, name: str, **more: Any) -> str:
    graph = program.graph
    facts = {"name": name, "NAME": name.upper(), "program": program, "graph": graph}
    page = templates("bnn.mcu").get_template(f"{template}.j2")
    return page.render(facts | {"has_label": has_label(graph), "verb": program.verb} | more)


def c_sources(program: Program, name: str) -> dict[str, str]:
    return {f"{name}.h": _header(program, name), f"{name}.c": _body(program, name)}


def _header(program: Program, name: str) -> str:
    graph = program.graph
    outputs = [
        {
            "first": first,
            "name": comment_text(n),
            "shape": " x ".join(map(str, graph.tensors[n].sizes)),
        }
        for n, first in zip(graph.outputs, accumulate([0, *program.output_sizes]), strict=False)
    ]
    unit = unit_of(graph.layer(graph.outputs[0]))
    columns = ", ".join(comment_text(column).replace(" ", "_") for column in column_names(graph))
    return render(
        "model.h",
        program,
        name,
        outputs=outputs,
        unit=unit,
        columns=textwrap.wrap(columns, 94, break_on_hyphens=False),
        floats=RawInput.usual(graph.input).floats,
        blank=program.raw.may_look_scaled,
    )


def column_names(graph: Graph) -> list[str]:
    """Empty unless the network was trained on a table."""
    columns = graph.front_end.get("columns")
    return [str(column) for column in columns] if isinstance(columns, list) else []


def name_tables(graph: Graph) -> tuple[Table, Table]:
    """The class names, and where each starts. As numbers, no name can be anything but text."""
    names = [graph.class_name(n).encode(errors="replace") + b"\0" for n in range(graph.classes)]
    starts = [*accumulate(map(len, names[:-1]), initial=0)]
    return (
        Table("names", np.frombuffer(b"".join(names), np.uint8)),
        Table("name_starts", np.array(starts, least_type(0, starts[-1]))),
    )


def _body(program: Program, name: str) -> str:
    kernels, (names, name_starts) = program.kernels, name_tables(program.graph)
    sizes = [table.values.nbytes for f in program.functions for table in f.code.tables]
    return render(
        "model.c",
        program,
        name,
        kernels=kernels,
        methods=[settings[0] for settings in kernels.values() if settings],
        names=names,
        name_starts=name_starts,
        largest_table=max(sizes, default=0),
        all_table_bytes=sum(sizes),
    )
