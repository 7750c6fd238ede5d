"""The wrapper's contract, as cocotb tests. test_wrapper.py runs them."""

import cocotb
import numpy as np
from cocotb.simtime import get_sim_time

from bnn.network import reference
from tests.dma import buses as b
from tests.dma.cases import Case
from tests.networks import random_bytes

CASE = Case.of_this_simulation()
GRAPH, LOADABLE, WORD = CASE.graph, CASE.spec.loadable, CASE.width // 8
ITEM = CASE.item
NO_SCORE = np.iinfo(ITEM).min


def bench(when=True):
    return cocotb.test(timeout_time=300, timeout_unit="us", skip=not when)


def sample_bytes(graph):
    return -(-graph.input.shape[0] // 8)


def buffer_of(graph, count, seed=0):
    """Samples with noise in their padding, and the reference's results."""
    raw = random_bytes(graph, count, seed)
    bits = np.random.default_rng(seed).random((count, -(-raw.shape[1] // CASE.width) * CASE.width))
    bits = bits < 0.5
    bits[:, : raw.shape[1]] = raw > 127
    scores = reference.scores(graph, raw)
    results = np.column_stack([scores, scores.argmax(axis=1)]).tolist()
    return np.packbits(bits, axis=1, bitorder="little").tobytes(), results


def failure(error, graph=GRAPH):
    return [NO_SCORE] * graph.classes + [-error]


class Host(b.Buses):
    @classmethod
    async def ready(cls, dut, pausing=True):
        host = await cls.after_reset(dut, pausing)
        if LOADABLE:
            assert await host.load(CASE.image(GRAPH)) == 1
        return host

    async def read(self, *offsets):
        return [await self.lite.read_dword(offset) for offset in offsets]

    async def load(self, image, piece=5 * WORD, size=None):
        await self.lite.write_dword(b.LOAD_BYTES, size or len(image))
        assert await self.read(b.STATUS, b.LOAD_RESULT) == [3, 0]
        for start in range(0, len(image), piece):
            await self.source.send(image[start : start + piece])
        while await self.lite.read_dword(b.STATUS):
            await self.idle(10)
        return await self.lite.read_dword(b.LOAD_RESULT)

    async def receive(self, classes=GRAPH.classes):
        frame = await self.sink.recv()
        return np.frombuffer(frame.tdata, ITEM).reshape(-1, classes + 1).tolist()

    async def check(self, graph=GRAPH, count=2):
        buffer, results = buffer_of(graph, count, seed=9)
        await self.source.send(buffer)
        assert await self.receive(graph.classes) == results


@bench()
async def each_buffer_gets_one_buffer_of_the_references_scores(dut):
    host = await Host.ready(dut)
    buffers = [buffer_of(GRAPH, count, seed) for seed, count in enumerate([1, 1, 1, 7, 2, 1, 4])]
    host.sink.clear_pause_generator()
    host.sink.pause = True
    for buffer, _ in buffers:
        await host.source.send(buffer)
    await host.idle(200)
    host.sink.set_pause_generator(b.pauses(7))
    for _, results in buffers:
        assert await host.receive() == results
    counts = await host.read(b.MAGIC, b.STATUS, b.SAMPLES, b.RESULTS, b.ERRORS)
    assert counts == [0x424E4E01, 0, 17, 17, 0]


@bench()
async def a_cut_off_sample_is_an_error_in_its_own_place(dut):
    host = await Host.ready(dut)
    buffer, results = buffer_of(GRAPH, 2)
    stride, needed = len(buffer) // 2, sample_bytes(GRAPH)
    cuts = sorted({1, WORD, needed - 1} & set(range(1, needed)))
    for cut in cuts:
        await host.source.send(buffer[:cut])
        await host.source.send(buffer[: stride + cut])
    await host.source.send(buffer[: stride + needed])
    for _ in cuts:
        assert await host.receive() == [failure(b.WRONG_LENGTH)]
        assert await host.receive() == [results[0], failure(b.WRONG_LENGTH)]
    assert await host.receive() == results, "the last sample needs no padding"
    assert await host.read(b.ERRORS, b.LAST_ERROR) == [2 * len(cuts), b.WRONG_LENGTH if cuts else 0]


@bench()
async def the_engine_or_the_dma_sets_the_pace(dut):
    host = await Host.ready(dut, pausing=False)
    count, ends = 2 * CASE.spec.batch + 4 * (CASE.spec.batch == 1), []
    buffer, results = buffer_of(GRAPH, count)
    for _ in range(5):
        await host.source.send(buffer)
    for _ in range(5):
        assert await host.receive() == results
        ends.append(round(get_sim_time("ns")) / b.PERIOD_NS)
    words_in, words_out = len(buffer) / count / WORD, (GRAPH.classes + 1) * ITEM.itemsize / WORD
    engine = CASE.cycles
    # Scores that are wider than the DMA make the engine wait.
    engine += max(0, words_out - (GRAPH.classes + 1))
    assert (ends[3] - ends[1]) / (2 * count) <= max(engine, words_in + 1)


@bench()
async def a_write_that_would_do_harm_is_refused(dut):
    host = await Host.ready(dut)
    writes = [(b.CLASSES, 0), (b.CLASSES, 1 << 16 | 1), (b.SAMPLE_BYTES, 0), (b.LOAD_BYTES, 0)]
    writes += [(b.SAMPLE_BYTES, sample_bytes(GRAPH) + 1), (b.MAGIC, 1), (0x3C, 1)]
    for offset, value in writes:
        await host.lite.write_dword(offset, value)
    await host.lite.write_byte(b.RESET, 1)
    buffer, results = buffer_of(GRAPH, 3)
    host.sink.clear_pause_generator()
    host.sink.pause = True
    await host.source.send(buffer)
    await host.idle(20)
    await host.lite.write_dword(b.CLASSES, 1)
    await host.lite.write_dword(b.LOAD_BYTES, 8)
    assert await host.read(b.STATUS, b.ERRORS, b.LAST_ERROR, 0x3C) == [1, 10, b.WRITE_REFUSED, 0]
    host.sink.pause = False
    assert await host.receive() == results


@bench()
async def a_soft_reset_drains_the_dma_and_ends_an_abandoned_load(dut):
    host = await Host.after_reset(dut)
    await host.lite.write_dword(b.LOAD_BYTES, 1000)
    await host.source.send(bytes(3 * WORD))
    await host.source.wait()
    await host.lite.write_dword(b.RESET, 1)
    await host.source.send(buffer_of(GRAPH, 9)[0])
    await host.source.wait()
    await host.idle(2)
    await host.lite.write_dword(b.RESET, 0)
    assert await host.read(b.STATUS, b.SAMPLES, b.ERRORS) == [0, 0, 0]
    if LOADABLE:
        await host.source.send(buffer_of(GRAPH, 2)[0])
        assert await host.receive() == [failure(b.NO_NETWORK)] * 2
        assert await host.load(CASE.image(GRAPH), piece=10_000) == 1
    await host.check()


@bench(when=not LOADABLE)
async def a_preloaded_design_refuses_a_load(dut):
    host = await Host.ready(dut)
    assert await host.load(bytes(50)) == b.UNKNOWN_REQUEST
    await host.check()


@bench(when=LOADABLE)
async def a_bad_load_is_reported_and_gives_no_scores(dut):
    host = await Host.after_reset(dut)
    image = CASE.image(CASE.other)
    assert await host.load(image[:-9] + bytes([image[-9] ^ 1]) + image[-8:]) == b.BAD_IMAGE
    assert await host.load(b"X" + image[1:]) == b.FOREIGN_IMAGE
    assert await host.load(image[:70], piece=70, size=40) in (b.BAD_IMAGE, b.FOREIGN_IMAGE)
    await host.source.send(buffer_of(GRAPH, 2)[0])
    assert await host.receive() == [failure(b.NO_NETWORK)] * 2
    assert await host.read(b.ERRORS, b.SAMPLES) == [5, 2]
    # Pieces that end within a word arrive whole, or not at all.
    if await host.load(CASE.image(GRAPH), piece=4 * WORD + 1) == 1:
        await host.check()
    else:
        await host.source.send(buffer_of(GRAPH, 1)[0])
        assert await host.receive() == [failure(b.NO_NETWORK)]


@bench(when=LOADABLE)
async def another_network_changes_the_sizes(dut):
    host, other = await Host.ready(dut), CASE.other
    assert await host.load(CASE.image(other) + bytes(3 * WORD), 10_000, len(CASE.image(other))) == 1
    await host.lite.write_dword(b.SAMPLE_BYTES, sample_bytes(other))
    for classes in (other.classes - 1, other.classes + 1, other.classes + 2):
        await host.lite.write_dword(b.CLASSES, classes)
        await host.source.send(buffer_of(other, 2)[0])
        assert [result[-1] for result in await host.receive(classes)] == [-b.WRONG_CLASSES] * 2
    await host.lite.write_dword(b.CLASSES, other.classes)
    await host.check(other, 5)
