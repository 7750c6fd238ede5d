"""The integer network that every front end lowers to and every back end reads."""

from bnn.network.chain import DenseChain, chain_graph, dense_chain
from bnn.network.graph import Graph
from bnn.network.layer import Layer
from bnn.network.levels import Input, Requantise, Threshold
from bnn.network.neurons import SPIKES, Neurons
from bnn.network.powers import Powers
from bnn.network.scaling import Ranks, Rescale, Scores
from bnn.network.spatial import Add, Concat, Pool, Reshape, Upsample
from bnn.network.values import BINARY, TERNARY, Tensor, ValueSet
from bnn.network.weighted import Conv, Dense, Weighted

__all__ = [
    "BINARY",
    "SPIKES",
    "TERNARY",
    "Add",
    "Concat",
    "Conv",
    "Dense",
    "DenseChain",
    "Graph",
    "Input",
    "Layer",
    "Neurons",
    "Pool",
    "Powers",
    "Ranks",
    "Requantise",
    "Rescale",
    "Reshape",
    "Scores",
    "Tensor",
    "Threshold",
    "Upsample",
    "ValueSet",
    "Weighted",
    "chain_graph",
    "dense_chain",
]
