"""The layer classes that are read, and the settings that each honours. All others are refused."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, NamedTuple

from bnn.convert.inputs import BYTES, Scaling, suits_bytes
from bnn.convert.keras import functions, layers
from bnn.convert.keras.calls import Call, Calls
from bnn.convert.real import Real
from bnn.convert.source import Known


class Kind(NamedTuple):
    lower: Callable[..., Real]
    settings: frozenset[str]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _kinds(names: Iterable[str], lower: Callable[..., Real], settings: str = "") -> dict[str, Kind]:
    return dict.fromkeys(names, Kind(lower, _words(settings)))


def _in_1d_and_2d(*names: str) -> list[str]:
    return [f"{name}{axes}D" for name in names for axes in (1, 2)]


_WEIGHTED = "activation use_bias input_quantizer kernel_quantizer"
_CONV = f"""{_WEIGHTED} filters kernel_size strides padding pad_values data_format dilation_rate
    groups depth_multiplier depthwise_quantizer pointwise_quantizer"""
_CONVS = _in_1d_and_2d("Conv", "DepthwiseConv", "SeparableConv")
_ONLY_IN_TRAINING = _words(
    """ActivityRegularization AlphaDropout Dropout GaussianDropout GaussianNoise Identity
    RandomBrightness RandomContrast RandomFlip RandomRotation RandomTranslation RandomZoom
    SpatialDropout1D SpatialDropout2D"""
)

KINDS = {
    **_kinds(["Dense", "QuantDense"], layers.dense, f"{_WEIGHTED} units"),
    **_kinds([*_CONVS, *(f"Quant{name}" for name in _CONVS)], layers.conv, _CONV),
    **_kinds(["BatchNormalization"], layers.batch_norm, "axis epsilon center scale renorm"),
    **_kinds(["Normalization"], layers.normalization, "axis mean variance"),
    **_kinds(["Rescaling"], layers.rescaling, "scale offset"),
    **_kinds(["Activation"], layers.activation, "activation"),
    **_kinds(["Softmax"], layers.softmax, "axis"),
    **_kinds(["ReLU"], layers.relu, "max_value negative_slope threshold"),
    **_kinds(["ELU"], layers.elu, "alpha"),
    **_kinds(["LeakyReLU", "PReLU"], layers.leaky_relu, "alpha negative_slope shared_axes"),
    **_kinds(
        _in_1d_and_2d("MaxPooling", "AveragePooling", "GlobalMaxPooling", "GlobalAveragePooling"),
        layers.pool,
        "pool_size strides padding data_format keepdims",
    ),
    **_kinds(_in_1d_and_2d("UpSampling"), layers.upsampling, "size data_format interpolation"),
    **_kinds(_in_1d_and_2d("ZeroPadding"), layers.zero_padding, "padding data_format"),
    **_kinds(["Flatten"], layers.flatten, "data_format"),
    **_kinds(["Reshape"], layers.reshape, "target_shape"),
    **_kinds(["Permute"], layers.permute, "dims"),
    **_kinds(["Add", "Average", "Subtract"], layers.merge),
    **_kinds(["Concatenate"], layers.concatenate, "axis"),
    **_kinds(_ONLY_IN_TRAINING, layers.unchanged),
    **{name: Kind(layers.quantizer, frozenset(own)) for name, own in functions.QUANTIZERS.items()},
}

# These never change what a trained layer gives.
_HARMLESS = _words(
    """autocast batch_input_shape beta clip_value dtype metrics momentum name renorm_clipping
    renorm_momentum synchronized trainable virtual_batch_size"""
)
_HARMLESS_ENDINGS = ("_constraint", "_initializer", "_regularizer")

_TRANSPOSED = _words(f"{_CONV} output_padding")
TEACHER_SETTINGS = {kind: each.settings for kind, each in KINDS.items()} | {
    **dict.fromkeys(("Conv1DTranspose", "Conv2DTranspose"), _TRANSPOSED),
    **dict.fromkeys(_in_1d_and_2d("Cropping"), _words("cropping data_format")),
    **dict.fromkeys(("Maximum", "Minimum", "Multiply"), _words("")),
    "GroupNormalization": _words("groups axis epsilon center scale"),
    "LayerNormalization": _words("axis epsilon center scale"),
    "Resizing": _words("height width interpolation data_format fill_mode fill_value"),
}
"""A teacher is only run, so it may have layers that have no integer form."""


def admit(calls: Calls) -> None:
    for call in calls.calls:
        _admit_call(call, KINDS, "See docs/import.md")
        _need_float32(call)


def admit_teacher(calls: Calls) -> None:
    for call in calls.calls:
        _admit_call(call, TEACHER_SETTINGS, "Export the model as ONNX")


def known_input(calls: Calls) -> Known:
    first = next((call for call in calls.calls if call.kind not in _ONLY_IN_TRAINING), None)
    scaled = first.config if first and first.kind == "Rescaling" else {}
    shrinks = "scale" in scaled and suits_bytes(scaled["scale"], scaled.get("offset", 0))
    whole = calls.input.get("dtype") == "uint8"
    return Known(Scaling(raw_range=BYTES) if shrinks or whole else None, whole=whole)


def _admit_call(call: Call, kinds: Collection[str], remedy: str) -> None:
    if call.kind == "Lambda":
        call.refuse("is a Lambda, which holds code. Use built-in layers, such as Rescaling")
    if call.kind not in kinds:
        call.refuse(f"is a {call.kind[:60]!r}, which is not supported. {remedy}")
    if call.kind in _ONLY_IN_TRAINING:
        return
    for setting, value in call.config.items():
        known = setting in TEACHER_SETTINGS[call.kind] or setting in _HARMLESS
        if value and not known and not setting.endswith(_HARMLESS_ENDINGS):
            call.refuse(f"has the setting {setting[:60]!r}, which is not supported")


def _need_float32(call: Call) -> None:
    policy: Any = call.config.get("dtype") or "float32"
    if isinstance(policy, Mapping):
        # After Keras 3's `quantize`, a policy has a mode in place of a name.
        policy = policy["config"].get("mode") or policy["config"]["name"]
    if policy != "float32":
        call.refuse(f"computes in {str(policy)[:40]}; only float32 is supported")
