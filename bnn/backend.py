"""Imports TensorFlow and Larq in the one way that works. Other modules take them from here."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bnn.errors import BnnError

# Larq needs Keras 2, and TensorFlow settles which Keras it uses on first use.
os.environ["TF_USE_LEGACY_KERAS"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# With oneDNN, convolutions train twice as fast.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")


@contextmanager
def _native_logs_dropped() -> Iterator[None]:
    """TensorFlow's libraries write to standard error as they load, whatever the log level."""
    original = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


try:
    with _native_logs_dropped():
        import tensorflow as tf
        import tf_keras as keras

        if tf.keras.layers.Layer is not keras.layers.Layer:
            raise BnnError(
                "TensorFlow was imported with Keras 3, and Larq needs Keras 2. Set the environment "
                "variable TF_USE_LEGACY_KERAS=1 before importing TensorFlow, and start again."
            )
        import larq
except ImportError as error:
    raise BnnError(
        f"Training needs TensorFlow and Larq ({error.name or 'one of them'} cannot be imported). "
        'With the kit on Python 3.11 or 3.12, run: pip install "bnn-kit[train]"'
    ) from error

__all__ = ["keras", "larq", "tf"]
