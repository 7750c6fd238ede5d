"""Export small random networks from snnTorch, Norse and SpikingJelly, import them, compare spikes.

It needs torch, nirtorch and the three frameworks, which the project does not depend on.
"""

import tempfile
from functools import partial
from pathlib import Path

import nir
import numpy as np
import torch
from torch import nn

import bnn
from benchmarks.tables import row
from bnn.network import reference

CLIPS, FRAMES, FLAT, MAP = 32, 25, (40,), (2, 8, 8)
FORMATS = ("Q8.8", "Q8.12", "Q8.22")


def network(shape, neurons, gain):
    """`neurons` takes the shape of its source. `gain` makes the weights large enough to fire."""
    torch.manual_seed(0)
    if shape == FLAT:
        layers = [nn.Linear(40, 32), neurons((32,)), nn.Linear(32, 10), neurons((10,))]
    else:
        layers = [nn.Conv2d(2, 4, 3, padding=1), nn.AvgPool2d(2), neurons((4, 4, 4))]
        layers += [nn.Flatten(), nn.Linear(64, 10), neurons((10,))]
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d):
            layer.weight.data *= gain
    return layers


def snntorch_cases():
    import snntorch as snn
    from snntorch.export_nir import export_to_nir

    def case(kind, shape=FLAT, reset="subtract", delay=True, gain=3, **decays):
        def neurons(size):
            values = {key: torch.full(size, x) for key, x in (decays | {"threshold": 1.0}).items()}
            return kind(**values, reset_mechanism=reset, reset_delay=delay, init_hidden=True)

        def build():
            return nn.Sequential(*network(shape, neurons, gain))

        name = f"snnTorch {kind.__name__}, beta {decays['beta']}, {reset}"
        name += ", no delay" * (not delay) + ", conv" * (shape == MAP)
        name += ", weak weights" * (kind is snn.Leaky and gain == 1)
        graph = export_to_nir(build(), torch.zeros(1, *shape), ignore_dims=[0])
        options = {"framework": "snntorch", "reset": reset, "reset_delay": delay}
        return name, shape, graph, build(), options

    yield case(snn.Leaky, reset="zero", beta=0.9)
    yield case(snn.Leaky, MAP, reset="zero", beta=0.9)
    yield case(snn.Leaky, beta=0.9)
    yield case(snn.Leaky, beta=0.5)
    yield case(snn.Leaky, beta=1.0)
    yield case(snn.Leaky, delay=False, beta=0.9)
    yield case(snn.Leaky, delay=False, gain=1, beta=0.9)
    yield case(snn.Synaptic, gain=1, alpha=0.8, beta=0.9)
    yield case(snn.Synaptic, reset="zero", delay=False, gain=1, alpha=0.8, beta=0.9)


def norse_cases():
    import norse.torch as norse

    def case(name, kind, parameters, gain, **values):
        def neurons(size):
            return kind(parameters(**{key: torch.full(size, x) for key, x in values.items()}))

        def step(frame):
            nonlocal state
            spikes, state = model(frame, state)
            return spikes

        model, state = norse.SequentialState(*network(FLAT, neurons, gain)), None
        graph = norse.to_nir(model, torch.zeros(1, *FLAT))
        return f"Norse {name}", FLAT, graph, step, {"framework": "norse", "dt": 0.001}

    box = {"tau_mem_inv": 200.0, "v_leak": 0.0, "v_th": 1.0}
    yield case("LIFBoxCell", norse.LIFBoxCell, norse.LIFBoxParameters, 10, **box)
    yield case(
        "LIFBoxCell, v_leak 0.25",
        norse.LIFBoxCell,
        norse.LIFBoxParameters,
        10,
        **box | {"v_leak": 0.25},
    )
    yield case("IAFCell", norse.IAFCell, norse.IAFParameters, 3, v_th=1.0)
    yield case("LIFCell", norse.LIFCell, norse.LIFParameters, 3, tau_syn_inv=200.0, **box)


def spikingjelly_cases():
    from spikingjelly.activation_based import neuron
    from spikingjelly.activation_based.nir_exchange import export_to_nir

    def case(name, neurons, gain, shape=FLAT):
        model = nn.Sequential(*network(shape, lambda _: neurons(), gain))
        graph = export_to_nir(model, torch.zeros(1, *shape))
        options = {"framework": "spikingjelly", "dt": 1e-4}
        return f"SpikingJelly {name}", shape, graph, model, options

    yield case("IFNode", neuron.IFNode, 3)
    yield case("LIFNode", neuron.LIFNode, 8)
    yield case("LIFNode, conv", neuron.LIFNode, 8, MAP)
    yield case("LIFNode, v_reset -0.25", partial(neuron.LIFNode, 3.0, False, v_reset=-0.25), 4)
    yield case("ParametricLIFNode", partial(neuron.ParametricLIFNode, 2.7), 8)
    yield case("CUBALIFNode", neuron.CUBALIFNode, 1)


def compare(name, shape, graph, step, options):
    clips = (np.random.default_rng(0).random((CLIPS, FRAMES, *shape)) < 0.3).astype(np.float32)
    theirs = np.stack([step(torch.tensor(frame)).detach() for frame in clips.swapaxes(0, 1)], 1)
    found = []
    with tempfile.TemporaryDirectory() as folder:
        nir.write(path := Path(folder, "model.nir"), graph)
        for form in FORMATS:
            imported = bnn.import_model(path, formats=form, check=False, **options).network
            (ours,) = reference.frames(imported.graph, clips).values()
            found.append(ours)
    shares = (f"{np.mean(ours == theirs):.2%}" for ours in found)
    row(name, int(theirs.sum()), int(found[0].sum()), *shares)


if __name__ == "__main__":
    row("Neurons", "Their spikes", f"Ours at {FORMATS[0]}", *FORMATS)
    for cases in (snntorch_cases, spikingjelly_cases, norse_cases):
        for one in cases():
            compare(*one)
