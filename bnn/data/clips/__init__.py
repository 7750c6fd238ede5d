"""Recordings of events and of sound, as clips of frames. See docs/events.md."""
