"""Event-driven stages for spiking networks. See docs/spiking-hardware.md."""
