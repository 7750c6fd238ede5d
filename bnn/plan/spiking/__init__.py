"""An event-driven pipeline as plain data. See docs/spiking-hardware.md."""
