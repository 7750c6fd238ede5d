"""The `train` extra, for the tests that need it."""

from importlib import import_module
from importlib.util import find_spec

import pytest

# Not `importorskip`: that would import TensorFlow before the kit has chosen its Keras.
needs_training = pytest.mark.skipif(find_spec("larq") is None, reason="needs the train extra")


def backend():
    return import_module("bnn.backend")
