"""Teachers for `bnn distill`, and samples that stand in where data is short."""
