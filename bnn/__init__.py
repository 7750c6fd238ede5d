"""bnn-kit: from a binarized neural network to verified VHDL. See docs/python.md."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bnn.errors import BnnError, CheckError

if TYPE_CHECKING:
    from bnn.api.analysis import evaluate as evaluate
    from bnn.api.analysis import inspect as inspect
    from bnn.api.analysis import predict as predict
    from bnn.api.compressing import compress as compress
    from bnn.api.demo import build_demo as build_demo
    from bnn.api.detecting import detect as detect
    from bnn.api.distilling import distill as distill
    from bnn.api.doctor import doctor as doctor
    from bnn.api.exploring import explore as explore
    from bnn.api.exporting import export as export
    from bnn.api.fitting import fit as fit
    from bnn.api.hardware import build_design as build_design
    from bnn.api.importing import import_model as import_model
    from bnn.api.link import connect as connect
    from bnn.api.link import listen as listen
    from bnn.api.link import run as run
    from bnn.api.network import Network as Network
    from bnn.api.network import load as load
    from bnn.api.packing import pack_weights as pack_weights
    from bnn.api.quickstart import quickstart as quickstart
    from bnn.api.reporting import report as report
    from bnn.api.segmenting import segment as segment
    from bnn.api.simulation import simulate as simulate
    from bnn.api.synthesis import synthesise as synthesise
    from bnn.api.tiling import tiled as tiled
    from bnn.api.training import train_network as train_network

# Imported on first use, so that the command line starts in a moment.
_HOMES = {
    "Network": "network",
    "build_demo": "demo",
    "build_design": "hardware",
    "compress": "compressing",
    "detect": "detecting",
    "distill": "distilling",
    "evaluate": "analysis",
    "explore": "exploring",
    "export": "exporting",
    "import_model": "importing",
    "inspect": "analysis",
    "connect": "link",
    "listen": "link",
    "run": "link",
    "load": "network",
    "pack_weights": "packing",
    "predict": "analysis",
    "quickstart": "quickstart",
    "report": "reporting",
    "segment": "segmenting",
    "simulate": "simulation",
    "doctor": "doctor",
    "fit": "fitting",
    "synthesise": "synthesis",
    "tiled": "tiling",
    "train_network": "training",
}

__all__ = ["BnnError", "CheckError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bnn' has no attribute {name!r}")
    return getattr(import_module(f"bnn.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
