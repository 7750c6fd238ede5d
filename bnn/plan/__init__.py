"""A pipeline as plain data: its stages, their schedules and timing. See docs/pipeline.md."""
