"""Sweeps of designs: what to try, where it runs, and the record. See docs/explore.md."""
