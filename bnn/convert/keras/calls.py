"""A Keras configuration as a flat list of layer calls. Nothing in it is ever run or imported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

from bnn.errors import BnnError
from bnn.network.storage import MAX_LAYERS

MAX_NESTING = 16

MODELS = ("Functional", "Model", "Sequential")
INPUT = "input"

_OWN_MODULES = ("builtins", "keras", "larq", "tensorflow", "tf_keras")
_TENSOR_OPERATIONS = {"__operators__.add": "Add", "math.add": "Add", "math.subtract": "Subtract"}

Place = tuple[tuple[str, str, int], ...]
"""From the outermost model in: each layer's name, its class, and how many of that class precede."""


@dataclass(frozen=True, eq=False)
class Call:
    """`inputs` and `key` name tensors. A layer that is used twice has a call for each use."""

    kind: str
    config: Mapping[str, Any]
    place: Place
    inputs: tuple[str, ...]
    key: str

    @property
    def name(self) -> str:
        return self.place[-1][0]

    def refuse(self, cause: str) -> NoReturn:
        raise BnnError(f"Layer {self.name!r} {cause}.")


@dataclass(eq=False)
class Calls:
    """`input` is the configuration that gives the model's input shape."""

    calls: list[Call] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    input: Mapping[str, Any] = field(default_factory=dict)
    _keys: set[str] = field(default_factory=lambda: {INPUT})
    _visits: int = 0

    @property
    def declared_shape(self) -> Sequence[int | None] | None:
        sizes = (self.input.get(key) for key in ("batch_input_shape", "batch_shape", "input_shape"))
        return next((shape[1:] for shape in sizes if shape), None)

    @classmethod
    def of(cls, model: Mapping[str, Any]) -> Calls:
        if class_of(model) not in MODELS:
            raise BnnError(
                f"The model is a {class_of(model)}, whose layers only its own code knows. Rebuild "
                "it as a Sequential or functional model."
            )
        found = cls()
        found.outputs = found._model(model, (), (INPUT,))
        found.input = found.input or model.get("build_config") or {}
        return found

    def _model(self, model: Mapping[str, Any], place: Place, inputs: Sequence[str]) -> list[str]:
        if len(place) > MAX_NESTING:
            raise BnnError(f"The model nests other models past the limit of {MAX_NESTING} deep.")
        config = model["config"]
        layers = config if isinstance(config, list) else config["layers"]
        self._count(len(layers))
        counts: dict[str, int] = {}
        places = []
        for layer in layers:
            kind = layer["class_name"]
            counts[kind] = counts.get(kind, -1) + 1
            name = str(layer.get("name") or layer["config"]["name"])
            places.append((*place, (name, kind, counts[kind])))
        if class_of(model) != "Sequential":
            return self._functional(config, places, inputs)
        for layer, own in zip(layers, places, strict=True):
            inputs = self._layer(layer, own, inputs)
        return list(inputs)

    def _functional(
        self, config: Mapping[str, Any], places: Sequence[Place], inputs: Sequence[str]
    ) -> list[str]:
        layers = {p[-1][0]: (layer, p) for layer, p in zip(config["layers"], places, strict=True)}
        starts = list(_references(config["input_layers"]))
        if len(starts) != len(inputs):
            raise BnnError(f"The model has {len(starts)} inputs. Join them into one.")
        results = {
            (name, 0): self._layer(*layers[name], [given])
            for (name, _, _), given in zip(starts, inputs, strict=True)
        }
        ends = list(_references(config["output_layers"]))
        waiting = [
            (name, number, node)
            for name, (layer, _) in layers.items()
            for number, node in enumerate(layer["inbound_nodes"])
        ]
        self._count(len(waiting))
        # A nested model's uses are numbered from 1 where its own graph counts as use 0.
        from_zero = {n for n, use, _ in (*ends, *_references([w[2] for w in waiting])) if not use}
        while waiting:
            later = []
            for name, number, node in waiting:
                sources = list(_references(node))
                if not all((source, use) in results for source, use, _ in sources):
                    later.append((name, number, node))
                    continue
                layer, own = layers[name]
                _need_plain_call(name, node)
                use = number + (class_of(layer) in MODELS and name not in from_zero)
                results[name, use] = self._layer(
                    layer, own, [results[s, u][t] for s, u, t in sources]
                )
            if len(later) == len(waiting):
                raise ValueError("a layer's input is missing")
            waiting = later
        return [results[name, use][tensor] for name, use, tensor in ends]

    def _layer(self, layer: Mapping[str, Any], place: Place, inputs: Sequence[str]) -> list[str]:
        kind, config = class_of(layer), layer["config"]
        if kind in MODELS:
            return self._model(layer, place, inputs)
        if not self.input and (config.get("batch_input_shape") or config.get("batch_shape")):
            self.input = config if tuple(inputs) == (INPUT,) else {}
        if kind == "InputLayer":
            return list(inputs)
        kind = "ReLU" if kind == "Relu" else kind  # as Keras 3 records keras.ops.relu
        if kind == "TFOpLambda":
            kind, config = (
                _TENSOR_OPERATIONS.get(config["function"], f"tf.{config['function']}"),
                {},
            )
        key = place[-1][0]
        while key in self._keys:
            key = f"{key}_{len(self._keys)}"
        self._keys.add(key)
        settings = {setting: _plain(value) for setting, value in config.items()}
        self.calls.append(Call(kind, settings, place, tuple(inputs), key))
        return [key]

    def _count(self, visits: int) -> None:
        self._visits += visits
        if self._visits > 2 * MAX_LAYERS:
            raise BnnError(f"The model has more than the limit of {MAX_LAYERS:,} layers.")


def class_of(thing: Mapping[str, Any]) -> str:
    """A class that is not Keras's or Larq's keeps its module, so that it matches none of theirs."""
    # The .h5 files of Keras 2 name no modules. Other files give None for the user's own script.
    module, name = thing.get("module", "keras") or "__main__", thing["class_name"]
    return str(name) if module.partition(".")[0] in _OWN_MODULES else f"{module}.{name}"


def _plain(setting: Any) -> Any:
    """Keras writes an array as if it were an object of a class."""
    array = isinstance(setting, dict) and setting.get("class_name") in ("__numpy__", "__tensor__")
    return setting["config"]["value"] if array else setting


def _references(node: Any) -> Iterator[tuple[str, int, int]]:
    """The tensors in a call's arguments, each as a layer's name, its use, and which output."""
    if isinstance(node, list):
        if len(node) >= 3 and isinstance(node[0], str) and isinstance(node[1], int):
            yield node[0], node[1], node[2]
            node = node[3:]
        for part in node:
            yield from _references(part)
    elif isinstance(node, dict):
        yield from _references(list(node.values()))


def _need_plain_call(name: str, node: Any) -> None:
    """Arguments such as `training=True` or a constant operand would change the result."""
    if isinstance(node, dict):
        arguments = [*node["args"], *node.get("kwargs", {}).values()]
    else:
        entries = [node] if isinstance(node[0], str) else node
        arguments = [value for entry in entries for extra in entry[3:] for value in extra.values()]
        arguments += [True for entry in entries if entry[1] < 0]
    for argument in arguments:
        for part in argument if isinstance(argument, list) and None in argument else [argument]:
            if part is not None and part is not False and not any(_references(part)):
                raise BnnError(
                    f"Layer {name!r} is called with the argument {str(part)[:40]}. Call it on "
                    "tensors alone; a Rescaling layer can multiply or add a constant."
                )
