"""The block that turns a sensor's samples into a design's packets. See docs/sensing.md."""
