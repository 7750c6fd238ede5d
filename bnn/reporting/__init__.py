"""The page and the tables of `bnn report`. See docs/report.md."""
