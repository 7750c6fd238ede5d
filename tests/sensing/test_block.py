"""The sensing block's packets, against plain arithmetic on fractions."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from myhdl import Simulation, StopSimulation, delay

import bnn
from bnn.build.folder import open_build
from bnn.data import TableSettings
from bnn.rtl.sensing.core import sensing_design
from bnn.rtl.sensing.encoder import table_bits
from bnn.rtl.sensing.spec import Packing, SensingSpec, Sensor
from bnn.rtl.top import elaborate
from tests.sensing.sensors import classifier, input_layer, stating
from tests.shifted import Shifted


def play(design, codes, packets, offer=lambda cycle, sent: True, take=lambda cycle: True):
    """The packets, the cycle in which each ended, and the cycles in which a code had to wait."""
    parts = elaborate(design)
    clock, source, sink = parts.clocking.clock, parts.source, parts.sink
    got, ends, waits = [[]], [], []

    def bench():
        sent = 0
        for cycle in range(-3, 100_000):
            parts.clocking.resetn.next = cycle > -2
            source.valid.next = cycle >= 0 and sent < len(codes) and bool(offer(cycle, sent))
            # Bits above the sample's, `user` and `last` mean nothing.
            source.data.next = int(codes[min(sent, len(codes) - 1)])
            source.user.next, source.last.next = cycle % 4, cycle % 3 == 0
            sink.ready.next = bool(take(cycle))
            yield delay(1)
            sent += bool(source.valid and source.ready)
            waits.extend([cycle] * bool(source.valid and not source.ready))
            if sink.valid and sink.ready:
                got[-1].append(int(sink.data))
                if sink.last:
                    got.append([])
                    ends.append(cycle)
            if len(ends) == packets:
                break
            clock.next = True
            yield delay(1)
            clock.next = False
        raise StopSimulation

    simulation = Simulation(parts.top, bench())
    try:
        simulation.run(quiet=1)
    finally:
        simulation.quit()
    return got[:-1], ends, waits


def wanted_packets(rows, thresholds, cut, form, width):
    means = [
        [Fraction(sum(column), cut.decimate) for column in zip(*block, strict=True)]
        for block in rows.reshape(-1, cut.decimate, rows.shape[1]).tolist()
    ]
    levels = [[sum(mean > t for t in thresholds[c]) for c, mean in enumerate(row)] for row in means]
    count = len(thresholds[0])
    bits = count.bit_length() if form == "levels" else 1
    for first in range(0, len(levels) - cut.window + 1, cut.hop):
        values = [level for row in levels[first : first + cut.window] for level in row]
        planes = {
            "levels": [values],
            "planes": [[level >> n & 1 for level in values] for n in range(count.bit_length())],
            "thermometer": [[int(level > n) for level in values for n in range(count)]],
        }[form]
        yield [
            sum(piece << bits * lane for lane, piece in enumerate(plane[n : n + width // bits]))
            for plane in planes
            for n in range(0, len(plane), width // bits)
        ]


@settings(max_examples=10)
@given(st.integers(0, 2**32), st.sampled_from(["levels", "planes", "thermometer"]))
def test_packets_under_stalls(seed, form):
    rng = np.random.default_rng(seed)
    bits, channels, window, hop, decimate = rng.integers([2, 1, 1, 1, 1], [17, 4, 6, 8, 5]).tolist()
    half, count = 2 ** (bits - 1), rng.choice([1, 2, 5, 15] + [254, 255] * (form == "levels"))
    ends = np.sort(rng.uniform(-1.2, 1.2, (2, channels))) * half
    # Quarters lie on averages, so ties occur, and are exact as floats.
    thresholds = np.sort(np.round(4 * np.linspace(*ends, count).T) / 4)
    if rng.random() < 0.4:
        thresholds = np.sort(rng.integers(-5 * half, 5 * half, (channels, count)) / 4)
    cut = TableSettings(window=window, hop=hop, decimate=decimate)
    layer = input_layer((window, channels), thresholds, thermometer=form == "thermometer")
    spec = SensingSpec(Sensor(bits, channels, cut), layer, Packing.of(layer, form == "planes"), 32)
    rows = rng.integers(-half, half, (cut.span + 11 * cut.stride, channels))
    rows[:decimate], rows[decimate : 2 * decimate] = -half, half - 1
    wanted = list(wanted_packets(rows, thresholds.tolist(), cut, form, 16))
    codes = rows.ravel() % (2 * half) + 2 * half * rng.integers(0, 9, rows.size)
    offers, takes = rng.choice([0.4, 1, 1], 2)
    got, _, _ = play(
        sensing_design(spec, 16),
        codes,
        len(wanted),
        lambda cycle, sent: rng.random() < offers,
        lambda cycle: cycle > 90 and rng.random() < takes,
    )
    assert got == wanted


@given(st.integers(0, 2**32))
def test_sums_round_as_floats_do(seed):
    rng = np.random.default_rng(seed)
    decimate, step = int(rng.integers(1, 8)), rng.choice([0.1, 1 / 3, 0.007])
    sensor = Sensor(5, 1, TableSettings(window=1, decimate=decimate, step=float(step)))
    thresholds = np.sort([*rng.integers(-17, 17, 9) * step, -np.inf, np.inf])
    (least,) = sensor.least_sums(input_layer((1, 1), thresholds))
    for total in range(-16 * decimate, 15 * decimate + 1):
        assert sum(total >= least) == sum(total / decimate * step > thresholds)


def test_even_thresholds_need_little_table():
    spacings = np.array([[37.3], [5.71], [64]])
    assert table_bits(np.ceil(spacings * np.arange(255)).astype(int)) <= 2 * 3 * 255
    assert table_bits(np.array([[3], [20]]) * np.arange(255)) == 0
    assert table_bits(np.arange(255)[None] ** 2) > 8 * 255


def convolutional():
    net = Shifted(3, (12, 2), plain_input=True, most_bits=2)
    return net.graph(net.dense(net.threshold(net.conv("input", 3)), 3))


@pytest.mark.parametrize(
    ("graph", "options"),
    [
        (convolutional(), {"cycles": 150}),
        (classifier(input_layer((12, 2), [-9, 0, 9])), {"lanes": 16}),
    ],
)
def test_no_sample_waits_at_the_stated_rate(graph, options, tmp_path):
    graph = stating(graph, 2, window=12, hop=5, decimate=2)
    built = bnn.build_design(
        bnn.Network(graph), tmp_path, sensing=True, clock_mhz=1, hdl="verilog", **options
    )
    assert built.cycles_per_sample <= options.get("cycles", np.inf)
    clocks = 1e6 / built.sensing.fastest_sample_rate
    codes = np.random.default_rng(0).integers(0, 200, 2 * (24 + 20 * 10))

    def at(rate, replies):
        design = open_build(tmp_path).design()
        return play(design, codes, replies, lambda cycle, sent: cycle * rate >= sent // 2 * clocks)

    _, ends, waits = at(1, 8)
    delays = [end - (23 + 10 * n) * clocks for n, end in enumerate(ends)]
    assert len(ends) == 8 and not waits and max(delays) <= built.sensing.reply_cycles
    assert built.architecture == "pipeline" or at(20, 2)[2]
