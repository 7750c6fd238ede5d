"""A network as C for microcontrollers, and as an Arduino library. See docs/microcontrollers.md."""
