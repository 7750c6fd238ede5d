"""How large a network an engine takes."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Capacity:
    """The most that a network may need of each resource. `planes` are those of a weight."""

    inputs: int
    hidden_neurons: int
    classes: int
    layers: int
    planes: int
    weight_rows: int
    neuron_groups: int
    sum_bits: int
    score_bits: int
    table_rows: int


@dataclass(frozen=True)
class MultiBit:
    """The further resources of an engine that weighs planes."""

    input_bits: int
    activation_bits: int
    threshold_rows: int
