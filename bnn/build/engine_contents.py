"""An engine's part of a build folder."""

from __future__ import annotations

from typing import Any

from bnn.build.contents import Contents, encoding_facts
from bnn.build.convert import CONVERTERS
from bnn.build.folder import IMAGE, MANIFEST_VERSION, engine_design
from bnn.network import Graph, dense_chain
from bnn.pack.image import load_image
from bnn.pack.packets import is_one_bit_each
from bnn.pack.program import pack_network
from bnn.pack.romfiles import FORMATS
from bnn.pack.schedule import sample_beats, timing
from bnn.pack.spec import EngineSpec
from bnn.pack.words import as_words, rom_files
from bnn.rtl.top import elaborate


def engine_contents(graph: Graph, spec: EngineSpec, name: str) -> Contents:
    program = pack_network(dense_chain(graph), spec)
    design = engine_design(spec, None if spec.loadable else program)
    roms = rom_files(as_words(program), FORMATS["mem"], name)
    memories = {f"rom/{rom}": content for rom, content in roms.items()}
    if spec.loadable:
        memories[IMAGE] = load_image(program, spec)

    def hdl(suffix: str) -> str:
        return CONVERTERS[suffix](elaborate(design).top, name)

    return Contents(graph, spec, hdl, memories, _manifest(graph, spec))


def _manifest(graph: Graph, spec: EngineSpec) -> dict[str, Any]:
    chain = dense_chain(graph)
    cycles, inputs = timing(chain, spec), chain.dense_layers[0].fan_in
    return {
        # Older releases can read all others.
        "version": 1 if is_one_bit_each(chain.input) and not spec.multi_bit else MANIFEST_VERSION,
        "architecture": "engine",
        "cycles_per_sample": cycles.cycles_per_sample,
        "latency_cycles": cycles.latency_cycles,
        "layer_sizes": [inputs, *(layer.neurons for layer in chain.dense_layers)],
        "input_stream": {
            "width": spec.stream_width,
            "values_per_beat": spec.stream_width,
            "beats": sample_beats(chain, spec),
            "byte_order": "little",
            "shape": graph.input.shape,
            **encoding_facts(chain.input),
        },
        "output_stream": {
            "width": spec.output_width,
            "values_per_beat": 1,
            "beats": graph.classes + 1,
            "byte_order": "little",
            "class_names": graph.class_names,
        },
        "engine": spec.to_json(),
    }
