"""The C driver against the simulated wrapper, as cocotb tests. test_driver.py runs them."""

import ctypes

import cocotb
import numpy as np
from cocotb.simtime import get_sim_time
from cocotb.task import bridge, resume

from bnn.network import reference
from bnn.pack.spec import EngineSpec
from tests.dma import buses as b
from tests.dma import driver as d
from tests.dma.axi_dma import BUS_ADDRESS, SEND, STATUS, AxiDma
from tests.dma.cases import Case
from tests.networks import random_bytes

CASE = Case.of_this_simulation()
GRAPH, LOADABLE = CASE.graph, CASE.spec.loadable
WRAPPER_BASE, DMA_BASE = 0x43C0_0000, 0x4040_0000
MEMORY_SIZE, LENGTH_BITS, TIMEOUT_CYCLES = 600, 8, 1500
THRESHOLD = ctypes.pointer(ctypes.c_int16(127))


def bench(when=True):
    return cocotb.test(timeout_time=500, timeout_unit="us", skip=not when)


class System:
    """A processor whose cache holds all the memory, so only maintenance moves data in or out."""

    def __init__(self, buses):
        self.buses, self.device = buses, d.Device()
        self.cache, self.ram = np.full(MEMORY_SIZE, 0xA5, np.uint8), bytearray(MEMORY_SIZE)
        self.dma = AxiDma(buses, self.ram, LENGTH_BITS)
        self.platform = d.Platform(
            read=d.Read(resume(self._read)),
            write=d.Write(resume(self._write)),
            flush=d.Maintain(self._flush),
            invalidate=d.Maintain(self._invalidate),
            now=d.Now(resume(self._now)),
            wrapper_base=WRAPPER_BASE,
            dma_base=DMA_BASE,
            memory=self.cache.ctypes.data,
            memory_bus_address=BUS_ADDRESS,
            memory_size=MEMORY_SIZE,
            longest_transfer=2**LENGTH_BITS - 1,
            timeout=TIMEOUT_CYCLES,
        )

    @classmethod
    async def opened(cls, dut):
        system = cls(await b.Buses.after_reset(dut))
        assert await system.call("open", system.platform) == 0
        return system

    async def call(self, function, *arguments):
        return await bridge(d.call)(CASE.folder, function, self.device, *arguments)

    async def load(self, graph, image=None):
        image = image or CASE.image(graph)
        steps = graph.input.thresholds.shape[1]
        thresholds = (ctypes.c_int16 * steps)(*graph.input.thresholds[0].astype(int))
        self.network = network = d.Network(
            graph.input.shape[0], graph.classes, 1, thresholds, steps, 0, 1
        )
        return await self.call("load", network, image, len(image))

    async def classify(self, graph, samples, function="classify"):
        labels = np.zeros(len(samples), np.int32)
        scores = np.zeros((len(samples), graph.classes), CASE.item)
        error = await self.call(function, samples, len(samples), labels, scores)
        return error, labels.tolist(), scores.tolist()

    async def check(self, graph, count):
        raw = random_bytes(graph, count)
        scores = reference.scores(graph, raw)
        assert await self.classify(graph, raw) == (0, scores.argmax(1).tolist(), scores.tolist())

    async def _read(self, _, address):
        if address >= WRAPPER_BASE:
            return await self.buses.lite.read_dword(address - WRAPPER_BASE)
        await self.buses.idle(20)
        return self.dma.read(address - DMA_BASE)

    async def _write(self, _, address, value):
        if address >= WRAPPER_BASE:
            await self.buses.lite.write_dword(address - WRAPPER_BASE, value)
        else:
            self.dma.write(address - DMA_BASE, value)

    async def _now(self, _):
        """It wraps early in the run."""
        return (round(get_sim_time("ns")) // b.PERIOD_NS - 300) % 2**32

    def _span(self, start, size):
        start -= self.cache.ctypes.data
        return slice(start, start + size)

    def _flush(self, _, start, size):
        self.ram[self._span(start, size)] = self.cache[self._span(start, size)].tobytes()

    def _invalidate(self, _, start, size):
        self.cache[self._span(start, size)] = list(self.ram[self._span(start, size)])


@bench()
async def many_samples_get_the_references_scores(dut):
    system = await System.opened(dut)
    if LOADABLE:
        assert await system.load(GRAPH) == 0
        assert len(system.dma.sent) > 1
        system.dma.sent.clear()
    await system.check(GRAPH, 23)
    assert 1 < len(system.dma.sent) < 23 / 3
    raw = random_bytes(GRAPH, 3, seed=1)
    pack = d.packed_samples if isinstance(CASE.spec, EngineSpec) else d.packed_levels
    packed = pack(GRAPH, raw, CASE.spec.stream_width)
    result = await system.classify(GRAPH, packed, "classify_packed")
    assert result[2] == reference.scores(GRAPH, raw).tolist()
    labels = np.zeros(3, np.int32)
    assert await system.call("classify", raw, 3, labels, None) == 0
    assert labels.tolist() == result[1]
    assert await system.call("classify", None, 0, None, None) == 0


@bench(when=LOADABLE)
async def loads_are_judged_and_change_the_network(dut):
    system = await System.opened(dut)
    raw = random_bytes(GRAPH, 2)
    assert (await system.classify(GRAPH, raw))[:2] == (-b.NO_NETWORK, [-b.NO_NETWORK] * 2)
    assert await system.load(CASE.other, CASE.image(CASE.other)[:-5]) == -b.BAD_IMAGE
    assert await system.call("load", d.Network(10**6, 3, 1, THRESHOLD), b"x", 1) == d.BAD_ARGUMENT
    for graph in (CASE.other, GRAPH):
        assert await system.load(graph) == 0
        await system.check(graph, 4)


@bench()
async def a_stuck_or_failed_transfer_ends_in_an_error_and_recovers(dut):
    system = await System.opened(dut)
    raw = random_bytes(GRAPH, 2)
    system.buses.sink.clear_pause_generator()
    system.buses.sink.pause = True
    assert (await system.classify(GRAPH, raw))[:2] == (d.TIMEOUT, [d.TIMEOUT] * 2)
    system.buses.sink.pause = False
    system.dma.failing = True
    assert (await system.classify(GRAPH, raw))[:2] == (d.TRANSFER_FAILED, [d.TRANSFER_FAILED] * 2)
    if LOADABLE:
        system.dma.failing = True
        assert await system.load(GRAPH) == d.TRANSFER_FAILED
        assert await system.load(GRAPH) == 0
    await system.check(GRAPH, 3)


@bench()
async def the_wrong_hardware_or_memory_is_refused(dut):
    system = System(await b.Buses.after_reset(dut))
    for field, value, error in [
        ("wrapper_base", WRAPPER_BASE + 4, d.WRONG_HARDWARE),
        ("memory_bus_address", BUS_ADDRESS + 4, d.BAD_ARGUMENT),
        ("memory_size", 64, d.BAD_ARGUMENT),
    ]:
        platform = d.Platform.from_buffer_copy(system.platform)
        setattr(platform, field, value)
        assert await system.call("open", platform) == error
    system.dma.registers[SEND + STATUS] |= 0x8
    assert await system.call("open", system.platform) == d.WRONG_HARDWARE
    system.dma.reset()
    system.platform.longest_transfer = 15
    assert await system.call("open", system.platform) == 0
    assert (await system.classify(GRAPH, random_bytes(GRAPH, 1)))[1] == [d.BAD_ARGUMENT]
