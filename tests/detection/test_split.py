from dataclasses import replace

import numpy as np
import pytest

from bnn.detection.split import backbone, run_heads
from bnn.errors import BnnError
from bnn.network import reference
from tests.detectors import random_detector
from tests.spiking import random_clips


@pytest.mark.parametrize("seed", range(3))
def test_the_heads_on_the_backbone_give_the_whole_network(seed):
    graph = random_detector(seed)
    front, clips = backbone(graph), random_clips(graph, seed=seed)
    assert (front.outputs, front.boxes) == (("map0", "map1"), {})
    assert front.notes == {**graph.notes, "backbone": True}
    assert not [layer for layer in front.layers if layer.name.startswith("head")]
    maps, whole = reference.frames(front, clips), reference.frames(graph, clips)
    assert all(0.05 < spikes.mean() < 0.95 for spikes in maps.values())
    np.testing.assert_equal(run_heads(graph, maps), whole)
    one = run_heads(graph, {name: spikes[1, 2].astype(np.uint8) for name, spikes in maps.items()})
    np.testing.assert_equal(one, {name: values[1, 2] for name, values in whole.items()})
    maps["map1"][0, 0, 0, 0, 0] ^= 1
    assert not np.array_equal(run_heads(graph, maps)["head1"], whole["head1"])


def test_a_head_with_memory_is_refused():
    graph = random_detector()
    last = replace(graph.layers[-1], decay=graph.layers[-1].decay + 1)
    with pytest.raises(BnnError, match=r"'head1' .* no spike or memory"):
        backbone(replace(graph, layers=(*graph.layers[:-1], last)))
    with pytest.raises(BnnError, match="no detector"):
        backbone(backbone(graph))
