"""Training spiking networks. See docs/spiking-training.md."""
