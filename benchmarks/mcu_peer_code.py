"""A Keras model as the C of emlearn or of qualia-codegen-core, ready for the kit's own bench."""

import contextlib
import logging
import re
from pathlib import Path

import emlearn
import keras
import numpy as np
from qualia_codegen_core import Converter
from qualia_codegen_core.graph import Quantization
from qualia_codegen_core.graph.KerasModelGraph import KerasModelGraph
from qualia_codegen_core.graph.RoundMode import RoundMode

from bnn.sim.cores import Subject

# Importing emlearn makes every underflow an error.
np.seterr(all="warn", under="ignore")
# Qualia warns at each conversion that it cannot draw the graph.
logging.getLogger("qualia_codegen_core").setLevel(logging.ERROR)

ADAPTER = """
#include "peer.h"
int peer(char *arena, const uint8_t *pixels, {number} *scores)
{{
    static {number} input[{side} * {side}];
    {number} *to = input;
    int best = 0;
    for (int y = 0; y < {side}; y++) {{
        const uint8_t *at = pixels + 28 * {block} * y + 29 * {margin};
        for (int x = 0; x < {side}; x++, at += {block}) *to++ = ({total}) {scaling};
    }}
    {call};
    for (int i = 1; i < 10; i++) if (scores[i] > scores[best]) best = i;
    return best;
}}
"""
# The bench links no libm. A ReLU network calls none of these, and so pays no flash for them.
NO_LIBM = "".join(f"float {f}(float x) {{ return x; }}\n" for f in ("expf", "logf", "tanhf"))


def shrunk(pixels, side, block):
    """What the adapter computes: the means of `side` × `side` central blocks, ÷ 256."""
    margin = (28 - side * block) // 2
    middle = pixels[:, margin:, margin:].astype(np.float32)
    end = side * block
    parts = (middle[:, y:end:block, x:end:block] for y, x in np.ndindex(block, block))
    return sum(parts)[..., None] / (256 * block**2)


def emlearn_code(work, model, number, inputs):
    """Its fixed-point networks are not implemented, and its `inline` form is slower."""
    dense = [layer for layer in model.layers if isinstance(layer, keras.layers.Dense)]
    # The converter builds a test program in the current folder.
    with contextlib.chdir(work):
        code = emlearn.convert(keras.Sequential(dense), method="loadable").save(name="net")
    for header in Path(emlearn.includedir).glob("*.h"):
        (work / header.name).write_bytes(_quoted(header.read_text("utf-8")).encode())
    return _quoted(code) + NO_LIBM, f"net_regress(input, {inputs[0].size}, scores, 10)", 0


def _quoted(code):
    """The bench has no include path."""
    return re.sub(r"<(eml_\w+\.h)>", r'"\1"', code)


def qualia_code(work, model, number, inputs):
    """Sums have 32 bits for every type. The 16 that its command gives to int8 would overflow."""
    graph, width = KerasModelGraph(model).convert(), 8 * number.itemsize
    values = inputs
    for node in graph.nodes:
        layer = model.get_layer(node.layer.name)
        if number.kind == "f":
            modes = {"weights_round_mode": RoundMode.NONE, "output_round_mode": RoundMode.NONE}
            node.q = Quantization(
                float, 32, 32, weights_scale_factor=0, output_scale_factor=0, **modes
            )
            continue
        node.q = Quantization(int, width, 32, weights_scale_factor=0)
        node.q.weights_round_mode = RoundMode.NEAREST
        node.q.output_round_mode = RoundMode.NEAREST if width == 8 else RoundMode.FLOOR
        values = np.array(layer(values)) if node.innodes else values
        if layer.weights:
            kernel, bias = (_fraction_bits(each, width) for each in layer.get_weights())
            node.q.weights_scale_factor, node.q.bias_scale_factor = kernel, min(kernel, bias)
        if layer.weights or not node.innodes:
            point = _fraction_bits(values, width)
        node.q.output_scale_factor = point
    code = Converter(work / "qualia").convert_model(graph)
    return code, "cnn((void *)input, scores)", graph.nodes[0].q.output_scale_factor


def _fraction_bits(values, width):
    """Of 16 bits, 12 are used, so that no sum overflows."""
    return min(width, 12) - 2 - int(np.floor(np.log2(np.abs(values).max())))


def write_subject(work, generate, model, number, block, pixels):
    """`pixels` are training pictures, from which the ranges of fixed point are found."""
    side, number = model.input_shape[1], np.dtype(number)
    code, call, point = generate(work, model, number, shrunk(pixels, side, block))
    name = "float" if number.kind == "f" else f"{number}_t"
    shift = int(np.log2(256 * block**2)) - point
    scaling = f">> {shift}" if shift > 0 else f"<< {-shift}"
    adapter = ADAPTER.format(
        number=name,
        side=side,
        block=block,
        margin=(28 - side * block) // 2,
        total=" + ".join(f"at[{28 * y + x}]" for y, x in np.ndindex(block, block)),
        scaling=f"* 0x1p-{shift}f" if number.kind == "f" else scaling,
        call=call,
    )
    (work / "peer.c").write_text(code + adapter)
    (work / "peer.h").write_text(
        f"#include <stdint.h>\nint peer(char *, const uint8_t *, {name} *);\n"
    )
    return Subject(["peer.c"], "peer.h", "peer", "char", "uint8_t", name, 10, number)
