"""A float model as a network of shifts and adds, with no retraining. See docs/compression.md."""
