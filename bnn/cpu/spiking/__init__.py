"""Spiking networks on the CPU: lists of events, sums over them, and the neurons' update."""
