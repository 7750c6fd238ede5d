"""Writes docs/back-ends.md from what the back ends do: `python -m tests.conformance.table`."""

import re
import tempfile
from pathlib import Path

import bnn
from bnn.files import write_file
from tests.conformance.back_ends import BACK_ENDS
from tests.conformance.features import BY_TITLE, FEATURES
from tests.conformance.nets import SAMPLES

PAGE = Path(__file__).parents[2] / "docs" / "back-ends.md"
COMMAND = "python -m tests.conformance.table"

_INTRODUCTION = f"""# Features and back ends

A back end gives the reference's scores exactly, or refuses the network and names the layer.
`{COMMAND}` writes this page, and `pytest tests/conformance` fails if it is
stale. Each row is a tiny network, and each "yes" a run of {SAMPLES} synthetic samples in which every
score matched. A number leads to the [refusal](#refusals).

| Back end | How it is run |
| --- | --- |
| [CPU](cpu.md) | `Network.outputs`, or `Network.frames` for a spiking network |
| [Engine](engine.md) | `bnn build --arch engine`, then its VHDL simulated in GHDL |
| [Pipeline](pipeline.md) | `bnn build --arch pipeline`, likewise. Spiking stages are [event-driven](spiking-hardware.md). Of a detector, the backbone is built, and the heads run on the host |
| [C](microcontrollers.md) | `bnn export --to c`, compiled and run on the host |
| [QONNX](import.md) | `bnn export --to qonnx`, run in the qonnx executor, then imported again |

Without `--arch`, `bnn build` takes the pipeline for each row that the engine refuses. Shift-add
weights are plain integers in the engine and in QONNX; only the pipeline has stages of shifts and adds.
"""  # noqa: E501


def outcome(feature, back_end, folder):
    """None for the reference's scores, or else the refusal with NAME for its layer."""
    try:
        BACK_ENDS[back_end](feature.graph, feature.graph, feature.tile, folder)
    except bnn.BnnError as error:
        form = re.fullmatch(r"Layer '(\w+)' (.+\. [A-Z].+\.)", str(error))
        assert form, f"This is not one line with a layer, a cause and a remedy: {error}"
        assert form[1] in feature.layers, f"This names another layer: {error}"
        return f"Layer NAME {form[2]}"
    return None


def row(feature, folder):
    return [outcome(feature, name, folder / name) for name in BACK_ENDS]


def render(rows):
    """`rows` has the outcomes of each feature, by its title."""
    numbers, lines = {}, [_INTRODUCTION]

    def cell(refusal):
        return f"no ({numbers.setdefault(refusal, len(numbers) + 1)})" if refusal else "yes"

    for group, features in FEATURES.items():
        table = [("Feature", *BACK_ENDS), ("---",) * (1 + len(BACK_ENDS))]
        table += [(feature.title, *map(cell, rows[feature.title])) for feature in features]
        lines += [f"## {group}\n", *(f"| {' | '.join(cells)} |" for cells in table), ""]
    lines += ["## Refusals\n", *(f"{number}. {text}" for text, number in numbers.items()), ""]
    return "\n".join(lines)


def rows_in(page):
    """The reverse of `render`."""
    refusals = {f"no ({n})": text for n, text in re.findall(r"^(\d+)\. (.+)", page, re.MULTILINE)}
    found = re.findall(r"^\| (.+?) \|((?: (?:yes|no \(\d+\)) \|)+)$", page, re.MULTILINE)
    return {
        title: [refusals.get(cell.strip()) for cell in cells.split("|")[:-1]]
        for title, cells in found
    }


def main():
    rows = {}
    for title, feature in BY_TITLE.items():
        with tempfile.TemporaryDirectory() as folder:
            rows[title] = row(feature, Path(folder))
    write_file(PAGE, render(rows))


if __name__ == "__main__":
    main()
