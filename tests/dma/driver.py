"""The C driver, compiled and seen through ctypes."""

import ctypes as c
import subprocess

import numpy as np

from bnn.network import reference
from tests.dma.cases import TOP
from tests.engines import needs_tools

BAD_ARGUMENT, WRONG_HARDWARE, TIMEOUT, TRANSFER_FAILED = -32, -33, -34, -35
Read = c.CFUNCTYPE(c.c_uint32, c.c_void_p, c.c_size_t)
Write = c.CFUNCTYPE(None, c.c_void_p, c.c_size_t, c.c_uint32)
Maintain = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p, c.c_size_t)
Now = c.CFUNCTYPE(c.c_uint32, c.c_void_p)


class Network(c.Structure):
    _fields_ = (
        ("inputs", c.c_uint32),
        ("classes", c.c_uint32),
        ("channels", c.c_uint32),
        ("thresholds", c.POINTER(c.c_int16)),
        # Only a driver for inputs with levels has these. The network ends the device.
        ("steps", c.c_uint32),
        ("thermometer", c.c_uint32),
        ("leading_channels", c.c_uint32),
    )


class Platform(c.Structure):
    _fields_ = (
        ("context", c.c_void_p),
        ("read", Read),
        ("write", Write),
        ("flush", Maintain),
        ("invalidate", Maintain),
        ("now", Now),
        ("wrapper_base", c.c_size_t),
        ("dma_base", c.c_size_t),
        ("memory", c.c_void_p),
        ("memory_bus_address", c.c_uint64),
        ("memory_size", c.c_size_t),
        ("longest_transfer", c.c_uint32),
        ("timeout", c.c_uint32),
    )


class Device(c.Structure):
    _fields_ = (("platform", Platform), ("network", Network))


def packed_samples(graph, raw, stream_width):
    """The header's layout: all planes but the last fill whole beats."""
    values = graph.input.values
    levels = (reference.encode(graph, raw) - values.low) // values.step
    spare = -levels.shape[1] % stream_width
    planes = [np.pad(levels >> n & 1, ((0, 0), (0, spare))) for n in range(values.bits)]
    bits = np.hstack(planes)
    return np.packbits(bits[:, : bits.shape[1] - spare], axis=1, bitorder="little")


def packed_levels(graph, raw, stream_width):
    """The header's layout for a pipeline: whole levels in turn, and none across two beats."""
    values, rows = graph.input.values, []
    lanes = stream_width // values.bits
    for levels in ((reference.encode(graph, raw) - values.low) // values.step).tolist():
        places = [n // lanes * stream_width + n % lanes * values.bits for n in range(len(levels))]
        number = sum(level << place for level, place in zip(levels, places, strict=True))
        rows.append(list(number.to_bytes((places[-1] + values.bits + 7) // 8, "little")))
    return np.array(rows, np.uint8)


def compile_driver(folder):
    needs_tools("cc")
    warnings = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
    command = ["cc", *warnings, "-O2", "-shared", "-fPIC", f"{TOP}.c", "-o", "driver.so"]
    subprocess.run(command, cwd=folder, check=True)


def library(folder):
    return c.CDLL(str(folder / "driver.so"))


def call(folder, function, *arguments):
    """Structures and arrays go by pointer, and integers as `size_t`."""

    def converted(argument):
        if isinstance(argument, np.ndarray):
            return c.c_void_p(argument.ctypes.data)
        if isinstance(argument, c.Structure):
            return c.byref(argument)
        return c.c_size_t(argument) if isinstance(argument, int) else argument

    return getattr(library(folder), f"{TOP}_{function}")(*map(converted, arguments))
