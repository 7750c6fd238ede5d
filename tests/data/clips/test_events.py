import contextlib
import itertools

import faery
import numpy as np
import pytest
from faery.extension import evt
from hypothesis import given, settings
from hypothesis import strategies as st

from bnn.data import read_events
from bnn.data.clips import packets
from bnn.data.clips.events import open_events
from bnn.errors import BnnError
from tests.event_files import dat, evt2, evt3, nmnist, written

FORMATS = [
    ("a.bin", nmnist, 23),
    ("a_td.dat", dat, 32),
    ("two.raw", evt2, 34),
    ("three.RAW", evt3, 24),
]
EVENTS = [(5, 1, 2, 1), (70, 33, 0, 0), (70, 0, 33, 1)]


@pytest.fixture
def small_packets(monkeypatch):
    monkeypatch.setattr(packets, "_PACKET_WORDS", 7)


def random_events(count=3000):
    """Runs along rows, which EVT3 packs into vectors."""
    rng, events = np.random.default_rng(0), np.zeros(count, faery.EVENTS_DTYPE)
    for name, most in (("t", 10**5), ("y", 40), ("on", 2)):
        values = rng.integers(most, size=count // 10)
        events[name] = (np.sort(values) if name == "t" else values).repeat(10)
    events["x"] = rng.integers(1, 6, (count // 10, 10)).cumsum(axis=1).ravel()
    return events


@pytest.mark.parametrize(("name", "encode", "bits"), FORMATS)
def test_time_keeps_rising_through_wraps(tmp_path_factory, small_packets, name, encode, bits):
    path = tmp_path_factory.mktemp("wraps") / name
    pauses = st.integers(0, 99) | st.integers(0, 2**bits // 2 - 1)
    event = st.tuples(pauses, st.integers(0, 33), st.integers(0, 33), st.integers(0, 1))

    @settings(max_examples=30, derandomize=True, deadline=None)
    @given(st.lists(event, min_size=1, max_size=30))
    def check(steps):
        times = itertools.accumulate(step[0] for step in steps)
        events = [(t, *step[1:]) for t, step in zip(times, steps, strict=True)]
        assert read_events(written(path, encode(events))).tolist() == events

    check()
    edge = [(2**bits - 1, 1, 1, 1), (2**bits, 2, 2, 0)]
    assert read_events(written(path, encode(edge))).tolist() == edge


@pytest.mark.parametrize("version", ["evt2", "evt3"])
@pytest.mark.parametrize("zero_t0", [False, True])
def test_reads_what_faery_writes(tmp_path, small_packets, version, zero_t0):
    events = random_events(500)
    with evt.Encoder(tmp_path / "a.raw", version, zero_t0, (64, 40), True) as encoder:
        encoder.write({"events": events})
    theirs = np.concatenate(list(faery.events_stream_from_file(tmp_path / "a.raw")))
    assert read_events(tmp_path / "a.raw").tolist() == theirs.tolist()
    assert len(theirs) == 500 and open_events(tmp_path / "a.raw").size == (40, 64)


def test_evt3_vectors_keep_their_own_base_and_polarity(tmp_path, small_packets):
    words = [0x8001, 0x6005, 3, 0x3800 | 10, 0x4801, 0x2000 | 100, 0xA001, 0x8001, 0x5F81, 0x8002]
    content = b"% evt 3.0\n" + np.array([*words, 0x4001], "<u2").tobytes()
    found = [(4101, 10, 1), (4101, 21, 1), (4101, 100, 0), (4101, 22, 1), (4101, 29, 1)]
    expected = [(t, x, 3, on) for t, x, on in [*found, (8192, 30, 1)]]
    assert read_events(written(tmp_path / "a.raw", content)).tolist() == expected


def test_nmnist_overflow_markers_move_time_on(tmp_path, small_packets):
    marker = (0, 0, 240, 0)
    content = nmnist([(8000, 1, 1, 1), *[marker] * 15, (10, 2, 2, 0)])
    expected = [(8000, 1, 1, 1), (15 * 8192 + 10, 2, 2, 0)]
    assert read_events(written(tmp_path / "a.bs2", content)).tolist() == expected


@pytest.mark.parametrize(
    ("header", "size"),
    [
        (b"% evt 2.0\n", None),
        (b"% evt 2.0\r\n% geometry 64x48\r\n", (48, 64)),
        (b"% by Ren\xe9\n%\n% format EVT2;height=48;width=64\n% end\n", (48, 64)),
    ],
)
def test_headers_end_before_a_word_that_looks_like_one(tmp_path, header, size):
    events = [(int.from_bytes(b"% \n", "little") << 6, 1, 10, 1)]
    path = written(tmp_path / "a.raw", evt2(events, header))
    assert (read_events(path).tolist(), open_events(path).size) == (events, size)


def test_late_events_are_kept_and_sorted(tmp_path):
    path = written(tmp_path / "a.raw", evt2([(900, 1, 1, 1), (700, 2, 2, 0), (950, 3, 3, 1)]))
    assert read_events(path)["x"].tolist() == [2, 1, 3]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *((name, encode(EVENTS)[:-1], "cut off") for name, encode, _ in FORMATS),
        *((name, b"", "empty") for name in ("a.bin", "a.dat", "a.raw", "a.aedat4")),
        ("a.dat", dat([(5, 304, 0, 1)]), "x=304"),
        ("a.dat", dat([(10**9, 1, 1, 1), *EVENTS]), "runs back by 1,000.0 s"),
        ("a.dat", b"% Version 2\n\x0e\x08", "triggers"),
        ("a.dat", b"1 2 3 4 5\n", "not Prophesee's DAT"),
        ("a.raw", evt2([(10**9, 1, 1, 1), *EVENTS]), "runs back"),
        ("a.raw", evt2(EVENTS, b""), "names no format"),
        ("a.raw", evt2(EVENTS, b"% evt 2.1\n"), "the format '2.1'"),
        ("a.raw", evt2(EVENTS, b"% evt 2.0\n% geometry big\n"), "header gives"),
        ("a.aedat4", b"#!AER-DAT2.0\r\n", "does not start"),
        ("a.txt", b"1", "no recording of events"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_are_refused(tmp_path, name, content, cause):
    with pytest.raises(BnnError, match=f"{name}.*{cause}"):
        read_events(written(tmp_path / name, content))


def test_damaged_aedat4_is_refused_or_whole(tmp_path):
    events, path = random_events(100), tmp_path / "a.aedat4"
    faery.events_stream_from_array(events, (64, 40)).to_file(path, zero_t0=False)
    assert read_events(path).tolist() == events.tolist()
    content = path.read_bytes()
    first_packet = 18 + int.from_bytes(content[14:18], "little")
    for place in [*range(70), *range(first_packet, first_packet + 30)]:
        with pytest.raises(BnnError):
            read_events(written(path, content[:place]))
        damaged = content[:place] + bytes([content[place] ^ 0x7F]) + content[place + 1 :]
        with contextlib.suppress(BnnError):
            assert len(read_events(written(path, damaged))) == 100


@pytest.mark.parametrize("compression", [None, ("lz4", 1), ("zstd", 3)])
def test_aedat4_is_read_in_each_compression(tmp_path, compression):
    events, path = random_events(20_000), tmp_path / "a.aedat4"
    stream = faery.events_stream_from_array(events, (64, 40))
    stream.to_file(path, zero_t0=False, compression=compression)
    assert read_events(path).tolist() == events.tolist()


def test_a_small_aedat4_cannot_unpack_to_gigabytes(tmp_path):
    path = tmp_path / "a.aedat4"
    stream = faery.events_stream_from_array(random_events(10), (64, 40))
    stream.to_file(path, compression=("zstd", 3))
    content = path.read_bytes()
    first = 18 + int.from_bytes(content[14:18], "little")
    table = first + 8 + int.from_bytes(content[first + 4 : first + 8], "little")
    # A Zstandard frame of 8,193 blocks, each of which repeats one byte 2¹⁷ times.
    zeros = bytes.fromhex("28b52ffd0058" + "02001000" * 8192 + "03001000")
    moved = content[:first].replace(
        table.to_bytes(8, "little"), (first + 8 + len(zeros)).to_bytes(8, "little")
    )
    packet = bytes(4) + len(zeros).to_bytes(4, "little") + zeros
    for large in (moved + packet + content[table:], content[:table] + zeros):
        with pytest.raises(BnnError, match="limit of 1 GB"):
            read_events(written(path, large))


def test_real_recordings(outside_data):
    events = read_events(outside_data / "events/evt2.raw")
    assert (len(events), events["on"].sum()) == (521_252, 185_861)
    assert events[[0, -1]].tolist() == [(913716224, 35, 443, 1), (913812095, 12, 471, 0)]
    events = read_events(outside_data / "events/sample_ncars.dat")
    assert (len(events), events["on"].sum(), events["t"][-1]) == (2009, 1350, 99952)
    assert events[0].tolist()[:3] == (0, 25, 8)
    assert open_events(outside_data / "events/sample_ncars.dat").extent() == (42, 78)
    path = outside_data / "events/sample.aedat4"
    with faery.extension.aedat.Decoder(path) as decoder:
        table = decoder.file_data_definitions()
    assert len(read_events(path)) == sum(row.elements_count for row in table if not row.track_id)
    assert open_events(path).size == (240, 320)
