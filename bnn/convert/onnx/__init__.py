"""QONNX models, in and out. See docs/import.md."""
