"""What an earlier release stored for one loadable engine still means the same."""

from bnn.host.description import read_design
from bnn.network import dense_chain
from bnn.pack.image import load_image
from bnn.pack.packets import sample_packets
from bnn.pack.program import pack_network
from tests.networks import random_bytes, random_graph

GRAPH = random_graph([20, 6, 3], 4, [1], "scaled")
IMAGE = bytes.fromhex(
    "424e4e0102000800bda9dcf1012080001800828701040208010110f99fff03fd5fff03fc9fff0306c00000010000"
    "00ebfeffff0e0000003bfcffffc100000080fbffffc00000007f9272f7fbf92afeb18cf1f05ba3d416f2f2daf3c2"
    "f0dfffccff9244ca01"
)
DESCRIPTION = bytes.fromhex(
    "0b0178da4d50d16ec3200cfc179ed194a4ed56f557a20a39c40ba80410184551957f9f499b6a6f77b6cfe7f353c4"
    "1428e8e0c4ad95c2ce30e18ed04fd6337c8a6c20eec06349c16771eb78d0c7420caf9b14039036bb28534298d562"
    "47e2c2550a176084c1b19c52c13aea1facea2f6d77e7711d12aa6cec2f899b2fce49a12182b6b456bfc3a36dbab3"
    "14c68e237af539e255d50e72c64abfd90d564c79378e0e3cbe4e5dd04e86540a0b733696ef206a4aa1c43ad39c59"
    "91cbac06bbfb9d8ed35efcc412aa29de3b9a8d43fb40dc5f098fa5d16a2a098f201e6909e9f1ef817dd770663209"
    "b3096eac6f68bb9faf0b1713f8faf6be91dda5f24f2abe640482cf52986bb5bf6fdb1f628a906b"
)


def test_a_device_built_earlier_gets_the_same_image_and_samples():
    device, raw = read_design(DESCRIPTION), random_bytes(GRAPH, 1)
    assert load_image(pack_network(dense_chain(GRAPH), device.spec), device.spec) == IMAGE
    bits = sum(int(value > 127) << n for n, value in enumerate(raw[0]))
    assert sample_packets(device.network.graph, raw, 32)[0].beats == (bits,)
