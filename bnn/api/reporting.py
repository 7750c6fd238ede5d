"""`report`: one HTML page and its tables, for a network, a build or a sweep. See docs/report.md."""

from __future__ import annotations

import platform
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from bnn.api.analysis import evaluate, evaluate_samples, inspect
from bnn.api.doctor import doctor
from bnn.api.evaluation import Evaluation
from bnn.api.network import Network, NetworkLike, load, shipped_networks
from bnn.api.simulation_results import SimulationResult
from bnn.api.synthesis import SynthesisResult, check_flow, synthesise
from bnn.build.devices import find_device
from bnn.build.folder import MANIFEST, Build, open_build
from bnn.data import DataLike, Dataset
from bnn.data.sources import load_for_network
from bnn.errors import BnnError, CheckError
from bnn.files import StrPath, check_folder, write_file, write_folder
from bnn.progress import working
from bnn.raster.dataset import holds_scenes
from bnn.reporting import accuracy, curves, hardware, layers
from bnn.reporting.anatomy import anatomy_of
from bnn.reporting.document import Missing, Page, Part
from bnn.reporting.exports import table_files
from bnn.reporting.front import sweep_parts
from bnn.reporting.page import as_html
from bnn.sweep.record import is_sweep, read_sweep

_PAGE = "report.html"
_JOB = "report"
_NO_FRONT = Missing("Pareto front", "Report a folder from `bnn explore`.")


@dataclass(frozen=True)
class Report:
    """`files` has the page first. `missing` says how to get each section that was left out.

    `problems` are the checks that failed, such as a design that does not fit. The page shows them.
    """

    page: Path
    files: list[Path]
    sections: list[str]
    missing: dict[str, str]
    problems: list[str]


@dataclass(frozen=True)
class _Checks:
    """The tools that a build is to go through."""

    device: str | None
    route: bool
    simulate: int | None
    simulator: str | None

    @property
    def synthesise(self) -> bool:
        return bool(self.device or self.route)


def report(
    subject: NetworkLike,
    output: StrPath,
    *,
    data: DataLike | None = None,
    label: str | None = None,
    device: str | None = None,
    route: bool = False,
    simulate: int | None = None,
    simulator: str | None = None,
) -> Report:
    """Write a page that stands alone, and its tables as CSV and LaTeX.

    `subject` is a network, or a folder from `build_design` or `explore`. `output` is a folder, or
    `NAME.html`, whose tables go into `NAME-tables`. `data` adds the confusion matrix and the wrong
    samples, and `label` is as in `evaluate`.

    A build's figures are estimated, unless it is synthesised for a `device`, placed with `route`,
    or simulated on `simulate` samples, by the `simulator` named or else the fastest.
    """
    path, tables = _places(Path(output))
    if label and data is None:
        raise BnnError("--label names a column of the data. Add --data.")
    if simulator and simulate is None:
        raise BnnError("--simulator needs samples to run. Add --simulate N.")
    page = _page(subject, data, label, _Checks(device, route, simulate, simulator))
    html, files = as_html(page), table_files(page)
    if path == Path(output):
        written = [path, *write_folder(tables, files, _JOB)]
        write_file(path, html)
    else:
        inside = {f"{tables.name}/{name}": content for name, content in files.items()}
        written = write_folder(output, {_PAGE: html} | inside, _JOB)
    missing = {part.title: part.remedy for part in page.missing}
    return Report(path, written, [n.title for n in page.sections], missing, list(page.problems))


def _places(output: Path) -> tuple[Path, Path]:
    """Of the page and of its tables. An obstacle is refused now, and not after synthesis."""
    if output.suffix.lower() in (".html", ".htm") and not output.is_dir():
        check_folder(tables := output.with_name(f"{output.stem}-tables"), {"tools.csv": None}, _JOB)
        return output, tables
    if output.suffix[1:].isalpha() and not output.is_dir():
        raise BnnError(f"A report is HTML, and {output} is not named so. Use .html, or a folder.")
    check_folder(output, dict.fromkeys([_PAGE, "tables/tools.csv"]), _JOB)
    return output / _PAGE, output / "tables"


def _page(subject: NetworkLike, data: DataLike | None, label: str | None, checks: _Checks) -> Page:
    folder = None if isinstance(subject, Network) or not Path(subject).is_dir() else Path(subject)
    if folder and (folder / MANIFEST).exists():
        return _build_page(open_build(folder), data, label, checks)
    if folder and not is_sweep(folder):
        if str(subject) not in shipped_networks():
            raise BnnError(f"{folder} is no build and no sweep. Give one of those, or a network.")
        folder = None
    if checks.synthesise or checks.simulate is not None:
        raise BnnError("--device, --route and --simulate are for a folder from `bnn build`.")
    if folder:
        if data is not None:
            raise BnnError("A sweep holds its own accuracies. Leave out --data.")
        return _sweep_page(folder)
    network = load(subject)
    parts = [*_network_parts(network, data, label), layers.memory_section(inspect(network))]
    unbuilt = Missing("Logic and stage load", "Report a folder from `bnn build`.")
    kind = "spiking network" if network.graph.spiking else "network"
    return Page(network.name, kind, [*parts, unbuilt, _NO_FRONT], _own_tools())


def _sweep_page(folder: Path) -> Page:
    sweep = read_sweep(folder)
    tools = _own_tools() | {f"{name}, in the sweep": text for name, text in sweep.tools.items()}
    return Page(sweep.name, f"sweep on {sweep.device}", sweep_parts(sweep), tools)


def _build_page(build: Build, data: DataLike | None, label: str | None, checks: _Checks) -> Page:
    device = find_device(checks.device or build.device or "xc7")
    if checks.synthesise:
        check_flow(device, checks.route)
    anatomy, problems = anatomy_of(build, device), list[str]()
    network_parts = _network_parts(Network(build.graph, build.name), data, label)
    run = _simulated(build, data, label, checks, problems)
    synthesis = _synthesised(build, checks, problems) if checks.synthesise else None
    used = [run.simulator] if run else []
    used += ["yosys"] * checks.synthesise + [f"nextpnr-{device.family.name}"] * checks.route
    found = doctor() if used else []
    tools = _own_tools() | {tool.name: str(tool.version) for tool in found if tool.name in used}
    parts: list[Part] = [
        hardware.speed_figures(build, run),
        hardware.logic_section(build, anatomy, device, synthesis),
        hardware.load_section(build, anatomy, synthesis),
        hardware.memory_map_section(build, anatomy),
        *network_parts,
    ]
    if not run:
        parts.append(Missing("Simulated cycles", "Add `--simulate N`, for N samples."))
    if not checks.synthesise:
        parts.append(Missing("Synthesised logic", "Add `--device NAME`."))
    if not checks.route:
        parts.append(Missing("Routed speed", "Add `--route`, on an ECP5 or iCE40 device."))
    return Page(build.name, anatomy.architecture, [*parts, _NO_FRONT], tools, problems)


def _simulated(
    build: Build, data: DataLike | None, label: str | None, checks: _Checks, problems: list[str]
) -> SimulationResult | None:
    if checks.simulate is None:
        return None
    from bnn.api.simulation import simulate

    if label and data is not None and not holds_scenes(data):
        data = load_for_network(data, build.graph, label)
    run = simulate(build.folder, data, count=checks.simulate, simulator=checks.simulator)
    assert isinstance(run, SimulationResult)
    if run.mismatches:
        problems.append(f"The design differs from the reference. {run.first_mismatch}")
    return run


def _synthesised(build: Build, checks: _Checks, problems: list[str]) -> SynthesisResult | None:
    try:
        result = synthesise(build.folder, checks.device, route=checks.route)
    except CheckError as error:
        problems.append(str(error))
        return None
    if result.timing_met is False:
        problems.append(f"The design reaches {result.fmax_mhz:g} MHz, not {result.clock_mhz:g}.")
    return result


def _network_parts(network: Network, data: DataLike | None, label: str | None) -> list[Part]:
    notes = network.graph.notes
    parts = [layers.layers_section(inspect(network)), curves.curves_section(notes)]
    if notes.get("backbone"):
        return [*parts, Missing("Detection", "This is only a backbone. Report the whole detector.")]
    if data is None:
        lacking = "Detection" if network.graph.boxes else "Confusion matrix and wrong samples"
        return [curves.recorded_figures(notes), *parts, Missing(lacking, "Add `--data DATA`.")]
    with working("Measuring the network"):
        return [*parts, *_accuracy_parts(network, data, label)]


def _accuracy_parts(network: Network, data: DataLike, label: str | None) -> list[Part]:
    name = data.name if isinstance(data, Dataset) else Path(data).resolve().name
    if not (network.graph.boxes or holds_scenes(data)):
        figures, split, predicted = evaluate_samples(network, data, label)
        wrong = accuracy.wrong_section(network.graph, split, predicted)
        return [accuracy.confusion_section(figures, name, "sample"), wrong]
    result = evaluate(network, data, label=label)
    if isinstance(result, Evaluation):
        masks = Missing("Wrong samples", "`bnn predict` draws a scene's mask.")
        return [accuracy.confusion_section(result, name, "pixel"), masks]
    boxes = Missing("Confusion matrix and wrong samples", "`bnn detect --picture` draws boxes.")
    return [accuracy.precision_section(result, name), boxes]


def _own_tools() -> dict[str, str]:
    packages = {name: metadata.version(name) for name in ("bnn-kit", "numpy", "numba", "myhdl")}
    return packages | {"python": platform.python_version()}
