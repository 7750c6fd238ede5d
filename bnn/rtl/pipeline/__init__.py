"""The streaming pipeline: one stage for each layer. `bnn.plan` says what each stage does."""
