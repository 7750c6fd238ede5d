"""The frames on the wire. The client and the RTL both derive from this."""

from __future__ import annotations

from binascii import crc_hqx
from dataclasses import dataclass
from enum import IntEnum

from bnn.pack.shape import ceil_div, index_bits
from bnn.pack.spec import EngineSpec
from bnn.plan.designs import Spec

PROTOCOL_VERSION = 1
USUAL_BAUD = 115_200
BITS_PER_BYTE = 10  # with the start and the stop bit

DELIMITER, ESCAPE, ESCAPED_BIT = 0x7E, 0x7D, 0x20
CRC_START = 0xFFFF
MAX_PAYLOAD = 255
# Both delimiters, and every byte of the header, the payload and the CRC escaped.
MAX_FRAME_BYTES = 2 + 2 * (4 + MAX_PAYLOAD + 2)
PAGE_BYTES, MAX_PAGES = 128, 256
# The argument of FEED holds `tuser` below this bit.
ENDS_PACKET_BIT = 2


class Command(IntEnum):
    OPEN = 0
    FEED = 1
    WRITE_NOTE = 2
    READ_NOTE = 3
    READ_DESIGN = 4
    READ_PEEK = 5


@dataclass(frozen=True)
class Response:
    """`more` of the design's reply waits, whose `tuser` is `kind`. `replaced` says that a load has
    begun since reset, and `noted` that the note was written after it."""

    sequence: int
    in_session: bool
    more: bool
    kind: int
    replaced: bool
    noted: bool
    payload: bytes


def request_frame(command: Command, sequence: int, argument: int, payload: bytes) -> bytes:
    body = bytes([command, sequence, argument, len(payload)]) + payload
    body += crc_hqx(body, CRC_START).to_bytes(2, "big")
    for special in (ESCAPE, DELIMITER):
        body = body.replace(bytes([special]), bytes([ESCAPE, special ^ ESCAPED_BIT]))
    return bytes([DELIMITER, *body, DELIMITER])


def parse_response(escaped: bytes) -> Response | None:
    """The response in the bytes between two delimiters, or None if they are damaged."""
    body = escaped
    for special in (DELIMITER, ESCAPE):
        body = body.replace(bytes([ESCAPE, special ^ ESCAPED_BIT]), bytes([special]))
    payload = body[3:-2]
    if len(body) < 5 or body[2] != len(payload) or crc_hqx(body, CRC_START):
        return None
    in_session, more, _, _, replaced, noted = (bool(body[1] >> n & 1) for n in range(6))
    return Response(body[0], in_session, more, body[1] >> 2 & 3, replaced, noted, payload)


def reply_beat_bytes(spec: Spec) -> int:
    """How much of each output beat is sent. The rest of it only repeats the sign."""
    if not isinstance(spec, EngineSpec):
        return spec.output_width // 8
    capacity = spec.capacity
    return ceil_div(max(capacity.score_bits, index_bits(capacity.classes) + 1), 8)
