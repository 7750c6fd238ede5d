"""Ports with no device of ours behind them, and devices that talk nonsense."""

import json
import random
import socket
import zlib
from binascii import crc_hqx

import numpy as np
import pytest

import bnn
from bnn.host.client import Client
from bnn.host.description import design_record, read_design
from bnn.network import dense_chain
from bnn.pack.shape import Shape
from bnn.pack.sizing import size_engine
from tests.link.wires import Wire
from tests.networks import random_graph

GRAPH = random_graph([8, 3])
ENGINE = size_engine(dense_chain(GRAPH), Shape(1, 8), stream_width=8)
RECORD = design_record(ENGINE, GRAPH, 0, None)


def record_of(text):
    packed = zlib.compress(text.encode())
    return len(packed).to_bytes(2, "little") + packed


def device_that_replies(status, reply):
    def unescaped(frame):
        return frame[1:-1].replace(b"\x7d\x5e", b"\x7e").replace(b"\x7d\x5d", b"\x7d")

    def play(frame):
        command, sequence, page = unescaped(frame)[:3]
        description = RECORD[128 * page :][:128].ljust(128, b"\0")
        flags, payload = {0: (1, b""), 1: (status, reply), 4: (1, description)}[command]
        body = bytes([sequence, flags, len(payload)]) + payload
        body += crc_hqx(body, 0xFFFF).to_bytes(2, "big")
        return b"\x7e" + body.replace(b"\x7d", b"\x7d\x5d").replace(b"\x7e", b"\x7d\x5e") + b"\x7e"

    return Client(Wire(play).channel())


def test_a_missing_port_gets_one_line(tmp_path):
    for port in (tmp_path / "absent", "nothing://here"):
        with pytest.raises(bnn.BnnError, match=r"^Cannot open the port [^\n]*$"):
            bnn.connect(port)


def test_a_silent_port_gets_one_line():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"socket://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(bnn.BnnError, match="does not answer"):
            bnn.connect(url, timeout=0.1)


@pytest.mark.parametrize(
    "play",
    [lambda sent: sent, lambda _: random.Random(0).randbytes(5000), lambda _: b"\x7e" * 100_000],
    ids=["echo", "noise", "delimiters"],
)
def test_a_port_that_babbles_is_given_up(play):
    with pytest.raises(bnn.BnnError, match="nothing that makes sense"):
        Client(Wire(play).channel())


def test_scores_are_signed():
    scores = device_that_replies(1, bytes([0xFE, 3, 3, 1])).scores(np.zeros(8))
    assert scores.tolist() == [[-2, 3, 3]]


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (1, [1, 2, 3, 0], "does not match"),
        (1, [1, 2, 1], "does not match"),
        (1, [], "does not match"),
        (3, [1], "does not match"),
        (3, [], "does not match"),
        (5, [99], "does not match"),
        (5, [2], "refused a sample: wrong length"),
        (5, [3], "is empty"),
    ],
)
def test_a_reply_that_cannot_be_right_gives_no_score(status, reply, message):
    with pytest.raises(bnn.BnnError, match=message):
        device_that_replies(status, bytes(reply)).scores(np.zeros(8))


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (("engine", "stream_width"), 12),
        (("engine", "capacity", "classes"), 10**9),
        (("engine", "capacity", "sum_bits"), 10**6),
        (("engine", "shape"), None),
        (("engine", "banks"), []),
        (("network", "shape"), [10**6, 10**6]),
        (("network", "thresholds"), ["x"]),
        (("network", "range"), [1]),
        (("network", "names"), ["too few"]),
        (("network", "classes"), 2.5),
        (("picture",), [10**5, 10**5]),
        (("note_bytes",), -1),
    ],
)
def test_a_description_is_checked(path, value):
    holder = content = json.loads(zlib.decompress(RECORD[2:]))
    assert read_design(record_of(json.dumps(content))).spec == ENGINE
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    with pytest.raises(bnn.BnnError, match="damaged"):
        read_design(record_of(json.dumps(content)))


def test_a_description_that_is_cut_off_huge_or_newer_is_refused():
    for record in (b"", RECORD[:-1], record_of(" " * 2**24 + "{}"), record_of("[" * 10**5)):
        with pytest.raises(bnn.BnnError, match="damaged"):
            read_design(record)
    with pytest.raises(bnn.BnnError, match="another release"):
        read_design(record_of('{"protocol": 2, "image": 1}'))
