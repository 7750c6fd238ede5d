"""NIR graphs as real-valued spiking networks. See docs/nir.md."""
